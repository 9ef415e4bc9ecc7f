"""The names that a module's tensors may have in a checkpoint."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator

import torch

from ingle._empty import find_discarded
from ingle._importer import text
from ingle._importer.state import address

# What older versions of BERT and of weight_norm called the same tensors.
_OLDER_ENDINGS = {
    "LayerNorm.weight": "LayerNorm.gamma",
    "LayerNorm.bias": "LayerNorm.beta",
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


def identity(tensor: torch.Tensor) -> Hashable:
    """Tracing, freezing and loading may wrap the same elements in a new tensor."""
    if not tensor.numel():
        return id(tensor)
    flags = (tensor.is_conj(), tensor.is_neg())
    return address(tensor), tensor.dtype, tensor.shape, tensor.stride(), flags


class CheckpointNames:
    """Knows which tensors `load_state_dict` would set. The others are constants."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._names: dict[Hashable, list[str]] = defaultdict(list)
        self._storages: set[int] = set()
        renamed = dict(_find_renamings(module))
        for name, saved in _saved_tensors(module):
            names = [name, renamed.get(name, name), *_older_spellings(name)]
            for tensor in (saved, find_discarded(saved)):
                if tensor is not None and text.is_spellable(tensor):
                    self._names[identity(tensor)] += map(text.valid_unicode, names)
                    self._storages.add(tensor.untyped_storage()._cdata)

    def is_constant(self, tensor: torch.Tensor) -> bool:
        # A view of a parameter changes with it.
        return tensor.untyped_storage()._cdata not in self._storages

    def write_attribute(
        self, weights: dict[str, torch.Tensor], literals: dict[str, torch.Tensor]
    ) -> str | None:
        """The module's attribute that lists the names. The text has the data of `literals`."""
        entries = []
        for name, tensor in (weights | literals).items():
            names = [*dict.fromkeys(self._names.get(identity(tensor), [name]))]
            if self.is_constant(tensor):
                names = []
            if names != [name] or name in literals:
                entries.append(f"{text.quote(name)} = [{', '.join(map(text.quote, names))}]")
        if not entries:
            return None
        listing = ",\n    ".join(entries)
        return f"ingle.checkpoint_names = {{\n    {listing}}}"


def _saved_tensors(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors of `state_dict`, without running its hooks."""
    for path, child in module.named_modules(remove_duplicate=False):
        for name, tensor in (*child._parameters.items(), *child._buffers.items()):
            if tensor is not None and name not in child._non_persistent_buffers_set:
                yield text.join_path(path, name), tensor


def _older_spellings(name: str) -> Iterator[str]:
    for ending, older in _OLDER_ENDINGS.items():
        if f".{name}".endswith(f".{ending}"):
            yield name.removesuffix(ending) + older


def _find_renamings(module: torch.nn.Module, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each name in a transformers model, and what `save_pretrained` would write for it."""
    modeling = sys.modules.get("transformers.modeling_utils")
    # Before version 5, transformers renamed nothing.
    mapping = sys.modules.get("transformers.conversion_mapping")
    if not modeling or not mapping:
        return
    if not isinstance(module, modeling.PreTrainedModel):
        for name, child in module.named_children():
            yield from _find_renamings(child, f"{prefix}{name}.")
        return
    # The runtime finds prefixes by itself, and converters do more than rename.
    renamings = [
        step.reverse_transform()
        for step in reversed(mapping.get_model_conversion_mapping(module, add_legacy=False))
        if isinstance(step, mapping.WeightRenaming) and type(step).__name__ != "PrefixChange"
    ]
    for name, _ in _saved_tensors(module):
        saved = name
        for renaming in renamings:
            saved, _ = renaming.rename_source_key(saved)
        yield prefix + name, prefix + saved
