"""Sorts what a traced call did to Python values, which its graph drops.

Some changes are refused at once. The rest may fill a cache, which `_verify.caches` decides.
"""

from collections.abc import Iterable
from typing import Any, NoReturn

import torch

from ingle._errors import Error
from ingle._frontend.compat.symbols import hint_of
from ingle._frontend.effects.call_log import CallLog
from ingle._frontend.effects.mutable_objects import (
    SYMBOLIC,
    IteratorPart,
    RandomPart,
    TensorPart,
    are_alike,
    holds,
)
from ingle._frontend.effects.snapshot import Change
from ingle._frontend.module.checks import list_names
from ingle._frontend.tensors import static_extents


def refuse_changes(names: list[str], reason: str = "") -> NoReturn:
    raise Error(
        f"the module changes Python values when it is called: {list_names(names)}. Only a "
        "tensor that the module holds from the start can be state: keep the value in a buffer "
        "(register_buffer), or compile torch.jit.script(module), whose numbers can be state"
        + (f"\nnote: this is no cache, because {reason}" if reason else "")
    )


def sort_changes(changes: Iterable[Change], path: CallLog) -> dict[str, bool]:
    """Whether each change is more than a new copy of constants, by its name."""

    def is_copy(old: torch.Tensor, new: torch.Tensor) -> bool:
        is_alike = (old.dtype, static_extents(old)) == (new.dtype, static_extents(new))
        return is_alike and not path.comes_from_inputs(new)

    changes = list(changes)
    if names := [change.name for change in changes if _is_no_cache(change)]:
        refuse_changes(list(dict.fromkeys(names)))
    return {change.name: not are_alike(change.old, change.new, is_copy) for change in changes}


def _is_no_cache(change: Change) -> bool:
    is_progress = isinstance(change.part, IteratorPart | RandomPart | TensorPart)
    return is_progress or holds((change.key, change.new), _comes_from_elements)


def _comes_from_elements(value: Any) -> bool:
    return isinstance(value, SYMBOLIC) and hint_of(value) is None
