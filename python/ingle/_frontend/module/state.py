"""Finds the tensors that a module's methods write, and checks that copies can stand for them.

Export follows writes to some attributes only, and not through a second name. It follows every
write to an input, so a tensor that is written is lifted: it becomes an input of the trace.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ingle._errors import Error
from ingle._frontend.compat.tensors import (
    storage_id,
    untraced,
    version_counter,
)
from ingle._frontend.effects.snapshot import Holder, Snapshot
from ingle._frontend.tensors import has_data


@dataclass(eq=False)
class Attribute:
    """A tensor that a module holds, with every place that holds it."""

    name: str
    tensor: torch.Tensor
    holders: list[Holder] = field(default_factory=list)


def find_attributes(module: torch.nn.Module) -> list[Attribute]:
    found: dict[int, Attribute] = {}
    for holder, tensor in Snapshot({"": module}).find_tensors():
        found.setdefault(id(tensor), Attribute(holder.name, tensor)).holders.append(holder)
    return list(found.values())


class MoreState(Exception):
    """A method writes to attributes that were not lifted, so it must be traced again."""

    def __init__(self, attributes: list[Attribute]) -> None:
        self.attributes = attributes


@dataclass
class Writes:
    """How a method writes. Among attributes, None stands for all other tensors."""

    in_place: set[Attribute | None] = field(default_factory=set)
    # An attribute that was assigned, and another owner of the memory that it was given.
    aliases: list[tuple[Attribute, Attribute | None]] = field(default_factory=list)
    # Those that were assigned a tensor with other strides, and one whose elements share memory.
    restrided: list[Attribute] = field(default_factory=list)
    repeating: list[Attribute] = field(default_factory=list)
    # Those whose strides decide what a write in place reaches.
    by_strides: set[Attribute] = field(default_factory=set)


def layout(tensor: torch.Tensor) -> object:
    with untraced():
        return tensor.shape, tensor.stride(), untraced_storage_id(tensor)


def check_aliases(methods: Sequence[Writes]) -> None:
    """An assignment is compiled as a copy, which only a write in place can tell from an alias."""
    in_place = set().union(*(writes.in_place for writes in methods))
    for attribute, other in (pair for writes in methods for pair in writes.aliases):
        if attribute in in_place or other in in_place:
            source = f"'{other.name}'" if other else "an argument or a global"
            raise Error(
                f"an assignment makes '{attribute.name}' share its memory with {source}, and the "
                "module writes to one of them in place; assign a .clone(), or use .copy_()"
            )


def check_strides(methods: Sequence[Writes]) -> None:
    """State keeps its elements but not their strides, so no write may depend on those."""
    in_place = set().union(*(writes.in_place for writes in methods))
    repeating = [a for a in in_place if a and repeats_elements(a.tensor)]
    repeating += [a for writes in methods for a in writes.repeating if a in in_place]
    if repeating:
        raise Error(
            f"the module writes in place to '{min(a.name for a in repeating)}', whose elements "
            "share memory, as after expand; give it a .clone() of that tensor"
        )
    by_strides = set().union(*(writes.by_strides for writes in methods))
    if restrided := [a for writes in methods for a in writes.restrided if a in by_strides]:
        raise Error(
            f"an assignment changes the strides of '{restrided[0].name}', which decide whether a "
            "write in place reaches it; use .copy_() for the assignment, or write to a .clone()"
        )


def repeats_elements(tensor: torch.Tensor) -> bool:
    """Whether several elements may have the same memory."""
    reach = 0
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step <= reach:
            return bool(tensor.numel())
        reach += (size - 1) * step
    return False


def steps(tensor: torch.Tensor) -> list[int]:
    """The strides that matter."""
    return [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def check_overlap(state: list[Attribute], read: Iterable[tuple[str, torch.Tensor]]) -> None:
    """Refuses state whose memory is also that of other state, or of a tensor that is `read`."""
    spans = [(*span_of(a.tensor), a.name, True) for a in state]
    spans += [(*span_of(tensor), name, False) for name, tensor in read]
    # What reaches furthest so far, among state and among the rest.
    furthest = {True: (0, ""), False: (0, "")}
    for start, end, name, is_state in sorted(span for span in spans if span[0] < span[1]):
        for kind in (True, False) if is_state else (True,):
            if start < furthest[kind][0]:
                written, other = (furthest[kind][1], name) if kind else (name, furthest[kind][1])
                other = f"'{other}'" if other else "a tensor that is not its attribute"
                raise Error(
                    f"the module writes to '{written}', which shares its memory with {other}; "
                    "keep one attribute, and take views of it in the method"
                )
        furthest[is_state] = max(furthest[is_state], (end, name))


def check_arrays(state: list[Attribute], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Refuses state that is also a NumPy array, whose values a trace takes for constants."""
    for name, array in arrays.items() if state else ():
        low, high = np.lib.array_utils.byte_bounds(array)
        for attribute in state:
            start, end = span_of(attribute.tensor)
            if max(start, low) < min(end, high):
                raise Error(
                    f"the module writes to '{attribute.name}', which shares its memory with the "
                    f"NumPy array '{name}'; read the tensor itself, or give the array a .copy()"
                )


def span_of(tensor: torch.Tensor) -> tuple[int, int]:
    if tensor.layout != torch.strided or not tensor.numel():
        return 0, 0
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    start = address(tensor)
    return start, start + (last + 1) * tensor.element_size()


def address(tensor: torch.Tensor) -> int:
    """Where a tensor starts. Each storage with no data gets made-up addresses of its own."""
    if has_data(tensor):
        return tensor.data_ptr()
    return (untraced_storage_id(tensor) << 64) + int(
        tensor.storage_offset()
    ) * tensor.element_size()


def untraced_storage_id(tensor: torch.Tensor) -> int:
    with untraced():
        return storage_id(tensor)


def version(tensor: torch.Tensor | None) -> int | None:
    with untraced():
        return None if tensor is None or tensor.is_inference() else version_counter(tensor)
