"""Writes the outermost `module` op, whose attributes tie its weights to a checkpoint."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from ingle._frontend.mlir import text
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.names import valid_unicode

_START = "module attributes {"


@dataclass
class Imported:
    text: str
    # The tensors that the methods read, by the names that the text gives them.
    weights: dict[str, torch.Tensor]
    # Those of them that no checkpoint replaces.
    constants: set[str]
    # The tensors whose elements are in the text.
    literals: Collection[str]

    def keep_precision(self, names: Sequence[str]) -> "Imported":
        """The same, but `precision` will leave the weights of these names alone."""
        attribute = f"{_START}ingle.full_precision = {_write_list(names)}, "
        return replace(self, text=attribute + self.text.removeprefix(_START)) if names else self


def write_module(
    ops: list[str],
    checkpoint: CheckpointNames,
    weights: dict[str, torch.Tensor],
    literals: dict[str, torch.Tensor],
    sources: Collection[str] = (),
) -> Imported:
    constants = {name for name, tensor in weights.items() if checkpoint.is_constant(tensor)}
    files = f"ingle.external_modules = [{', '.join(map(text.quote, sources))}]" if sources else None
    attributes = ", ".join(filter(None, [*_write_names(checkpoint, weights, literals), files]))
    whole = text.region(_START + attributes + "}", ops)
    return Imported(whole + "\n", weights, constants, list(literals))


def _write_names(
    checkpoint: CheckpointNames, weights: dict[str, torch.Tensor], literals: dict[str, torch.Tensor]
) -> Iterator[str]:
    """The attributes that list the names in a checkpoint. The text has the data of `literals`."""
    entries = []
    for name, tensor in (weights | literals).items():
        names = checkpoint.find_names(tensor, name)
        if names != [name] or name in literals:
            entries.append(f"{text.quote(name)} = {_write_list(names)}")
    if entries:
        yield _write_dictionary("ingle.checkpoint_names", entries)
    loading = checkpoint.describe_loading()
    entries = [f"names = {_write_list(checkpoint.all_names)}"]
    entries += [f"{key} = {_write_list(items)}" for key, items in loading.items() if items]
    yield _write_dictionary("ingle.state_dict", entries)


def _write_list(items: Sequence[Any]) -> str:
    parts = (
        text.quote(valid_unicode(item)) if isinstance(item, str) else _write_list(item)
        for item in items
    )
    return f"[{', '.join(parts)}]"


def _write_dictionary(name: str, entries: list[str]) -> str:
    return f"{name} = {{\n    " + ",\n    ".join(entries) + "}"
