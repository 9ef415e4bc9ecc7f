"""The names that a module's tensors may have in a checkpoint."""

import re
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import torch

from ingle._frontend.compat.modules import (
    buffers_of,
    children_of,
    non_persistent_buffers_of,
    parameters_of,
)
from ingle._frontend.compat.tensors import storage_id
from ingle._frontend.empty_weights import find_discarded
from ingle._frontend.module.load_hooks import find_load_hooks
from ingle._frontend.module.state import address
from ingle._frontend.names import join_path, valid_unicode
from ingle._frontend.tensors import is_spellable

# What older versions of BERT and of weight_norm called the same tensors.
_OLDER_ENDINGS = {
    "LayerNorm.weight": "LayerNorm.gamma",
    "LayerNorm.bias": "LayerNorm.beta",
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}
# Buffers that older versions of transformers saved, and that `from_pretrained` passes over.
_ONCE_SAVED = (r"rotary_emb\.inv_freq$", r"(^|\.)position_ids$", r"\.masked_bias$")
# Their layers compute each non-persistent buffer, and their loaders pass over a saved one.
_RECOMPUTING_PACKAGES = ("timm.", "transformers.")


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
        # The tensors in each storage, with their paths.
        self._storages: dict[int, list[tuple[str, torch.Tensor]]] = {}
        self._module = module
        self.all_names: list[str] = []
        renamed = dict(_find_renamings(module))
        for name, saved in _saved_tensors(module):
            names = [name, renamed.get(name, name), *_older_spellings(name)]
            self.all_names += dict.fromkeys(names)
            for tensor in (saved, find_discarded(saved)):
                if tensor is not None and is_spellable(tensor):
                    self._names[identity(tensor)] += map(valid_unicode, names)
                    storage = storage_id(tensor)
                    self._storages.setdefault(storage, []).append((name, tensor))

    def is_constant(self, tensor: torch.Tensor) -> bool:
        # A view of a parameter changes with it.
        return storage_id(tensor) not in self._storages

    def find_sharers(self, tensor: torch.Tensor) -> list[tuple[str, torch.Tensor]]:
        """The weights in a tensor's storage, with their paths."""
        return self._storages.get(storage_id(tensor), [])

    def find_names(self, tensor: torch.Tensor, own: str) -> list[str]:
        """The names to look for in a checkpoint, for the weight that the text calls `own`."""
        if self.is_constant(tensor):
            return []
        return [*dict.fromkeys(self._names.get(identity(tensor), [own]))]

    def describe_loading(self) -> dict[str, Sequence[Any]]:
        """What `load_state_dict` does beside copying, by the keys of `ingle.state_dict`."""
        return {
            "ignored": [*_find_ignored(self._module)],
            "renamings": [*_find_base_prefixes(self._module)],
            "hooks": [*find_load_hooks(self._module)],
        }


def _find_ignored(module: torch.nn.Module) -> Iterator[tuple[str, str]]:
    """A layer's prefix, and a pattern of the names that a checkpoint may have there in addition."""
    for path, child in module.named_modules(remove_duplicate=False):
        prefix = path and f"{path}."
        # A frozen batch norm drops this count of training steps as it loads.
        if "running_mean" in buffers_of(child) and "num_batches_tracked" not in buffers_of(child):
            yield prefix, "^num_batches_tracked$"
        declared = getattr(child, "_keys_to_ignore_on_load_unexpected", None) or ()
        patterns = {*declared, *(_ONCE_SAVED if _is_pretrained(child) else ())}
        if type(child).__module__.startswith(_RECOMPUTING_PACKAGES):
            patterns |= {f"^{re.escape(name)}$" for name in non_persistent_buffers_of(child)}
        yield from ((prefix, pattern) for pattern in sorted(patterns))
    yield from _find_other_heads(module)


def _find_other_heads(module: torch.nn.Module, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Beside the body of an outermost transformers model, a checkpoint may have other heads."""
    if not _is_pretrained(module):
        for name, child in module.named_children():
            yield from _find_other_heads(child, f"{prefix}{name}.")
    elif any(map(_is_pretrained, module.children())):
        own = "|".join(
            map(re.escape, [*children_of(module), *parameters_of(module), *buffers_of(module)])
        )
        yield prefix, rf"^(?!({own})(\.|$))"


def _is_pretrained(module: torch.nn.Module) -> bool:
    modeling = sys.modules.get("transformers.modeling_utils")
    return modeling is not None and isinstance(module, modeling.PreTrainedModel)


def _find_base_prefixes(module: torch.nn.Module) -> Iterator[tuple[str, str]]:
    """Each transformers model without a head, and its prefix in the checkpoints that have one."""
    for path, child in module.named_modules(remove_duplicate=False):
        if path and _is_pretrained(child) and child.base_model is child and child.base_model_prefix:
            yield f"{path}.", f"{child.base_model_prefix}."


def _saved_tensors(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors of `state_dict`, without running its hooks."""
    for path, child in module.named_modules(remove_duplicate=False):
        for name, tensor in (*parameters_of(child).items(), *buffers_of(child).items()):
            if tensor is not None and name not in non_persistent_buffers_of(child):
                yield join_path(path, name), tensor


def _older_spellings(name: str) -> Iterator[str]:
    for ending, older in _OLDER_ENDINGS.items():
        if f".{name}".endswith(f".{ending}"):
            yield name.removesuffix(ending) + older


def _find_renamings(module: torch.nn.Module, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each name in a transformers model, and what `save_pretrained` would write for it."""
    # Before version 5, transformers renamed nothing.
    mapping = sys.modules.get("transformers.conversion_mapping")
    if not mapping:
        return
    if not _is_pretrained(module):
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
