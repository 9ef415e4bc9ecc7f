"""Finds the tensors of the layers that `full_precision` names, and the name for a weight."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.names import join_path, valid_unicode
from ingle._frontend.tensors import own_tensors

Layer = str | torch.nn.Module

_MOST_SHOWN = 3


def check_layers(given: Any) -> list[Layer]:
    if given is None:
        return []
    is_single = isinstance(given, Layer) or not isinstance(given, Iterable)
    layers: list[Any] = [given] if is_single else [*given]
    for layer in layers:
        if not isinstance(layer, Layer):
            raise Error(
                f"full_precision has a {type(layer).__name__}; give a list of layers, or of their "
                'names in named_modules(), such as ["lm_head"]'
            )
    return layers


class LayerNames:
    """The paths of a module's layers and tensors. What is tied has several.

    `others` are the importer's names for tensors, since not every one is a layer's attribute.
    """

    def __init__(self, module: torch.nn.Module, others: Iterable[str] = ()) -> None:
        self._layers = {
            valid_unicode(path): layer
            for path, layer in module.named_modules(remove_duplicate=False)
        }
        self.tensors = {
            join_path(path, valid_unicode(name)): tensor
            for path, layer in self._layers.items()
            for name, tensor in own_tensors(layer)
        }
        tied = defaultdict(list)
        for path, tensor in self.tensors.items():
            tied[id(tensor)].append(path)
        # For each path of a tensor, all its paths.
        self._aliases = {name: [name] for name in others}
        self._aliases |= {path: tied[id(tensor)] for path, tensor in self.tensors.items()}

    def spell(self, layers: Iterable[Layer]) -> list[str]:
        return [name for layer in layers for name in self._spell_one(layer)]

    def _spell_one(self, layer: Layer) -> list[str]:
        if isinstance(layer, str):
            return [valid_unicode(layer)]
        for path, candidate in self._layers.items():
            if candidate is layer:
                return [path]
        # A slice, as in `module.layers[:2]`, is a new container of the module's own layers.
        if isinstance(layer, torch.nn.ModuleList | torch.nn.Sequential):
            holders = [child for child in layer.children() if LayerNames(child).tensors]
            if holders:
                return self.spell(holders)
        raise Error(
            f"full_precision has a {type(layer).__name__} that is no layer of this module; give "
            "one of the module's own layers, or its name"
        )

    def find_paths(self, layers: Sequence[Layer]) -> list[str]:
        """Every path of each tensor in these layers."""
        found: list[str] = []
        for name in self.spell(layers):
            if not (paths := self._match(name, self._aliases)):
                raise Error(self._explain_no_match(name))
            found += (alias for path in paths for alias in self._aliases[path])
        return list(dict.fromkeys(found))

    def name_weight(self, weight: str, among: Collection[str]) -> str:
        """The name that picks it, and no other of these weights: if possible, its layer's."""
        aliases = self._aliases.get(weight, [weight])
        owners = [path.rpartition(".")[0] for path in aliases if path in self.tensors]
        # A tied embedding loses its digits as the layer that multiplies by it.
        owners.sort(key=lambda path: isinstance(self._layers.get(path), torch.nn.Embedding))
        for owner in filter(None, owners):
            if not any(other in among for other in set(self.find_paths([owner])) - {*aliases}):
                return owner
        return weight

    def _match(self, name: str, paths: Iterable[str]) -> list[str]:
        is_literal = name in self._layers or name in self._aliases
        parts = [name] if is_literal else name.split("*")
        # The module itself has the empty name.
        end = r"(\Z|[.\[])" if name else ""
        pattern = re.compile(".*".join(map(re.escape, parts)) + end, re.DOTALL)
        return list(filter(pattern.match, paths))

    def _explain_no_match(self, name: str) -> str:
        if self._match(name, self._layers):
            return (
                f"full_precision names {name!r}, which holds no weight; name the layer that holds "
                "the weight which it multiplies by"
            )
        known = [path for path in self._layers if path] + list(self._aliases)
        # A user may have left out the first parts of a name, or copied a wrapper's.
        near = [p for p in known if p.endswith(f".{name}") or name.endswith(f".{p}")]
        advice = f"; for every layer whose name ends so, give {f'*.{name}'!r}"
        advice = advice if self._match(f"*.{name}", self._aliases) else ""
        near += difflib.get_close_matches(name, known, _MOST_SHOWN, cutoff=0)
        shown = ", ".join(map(repr, list(dict.fromkeys(near))[:_MOST_SHOWN]))
        return f"full_precision names {name!r}, but the module has no such layer" + (
            f"; the nearest names are {shown}{advice}" if shown else ""
        )
