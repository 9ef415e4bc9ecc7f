"""Lifts attributes into inputs of a trace, and finds what the call did to them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import torch

from ingle._errors import Error
from ingle._frontend.compat.tensors import (
    detect_fake_mode,
    is_fake,
    mark_as_parameter,
    untraced,
)
from ingle._frontend.effects.snapshot import Holder
from ingle._frontend.module.state import Attribute, MoreState, layout, untraced_storage_id, version
from ingle._frontend.tensors import static_extents


class LiftedAttributes:
    """Puts traced tensors in the place of attributes for one call, and sees what it did.

    Only `attributes` can be state. Any other that is lifted is just read.
    """

    def __init__(self, attributes: list[Attribute], lifted: dict[Attribute, torch.Tensor]) -> None:
        self._attributes, self._lifted = attributes, lifted
        self._originals = {h: h.get() for attribute in lifted for h in attribute.holders}
        for attribute, tensor in lifted.items():
            if isinstance(attribute.tensor, torch.nn.Parameter):
                mark_as_parameter(tensor)
            for holder in attribute.holders:
                holder.set(tensor)
        self._before = {h: h.get() for attribute in attributes for h in attribute.holders}
        self._versions = {holder: version(t) for holder, t in self._before.items()}
        self._layouts = {attribute: layout(tensor) for attribute, tensor in lifted.items()}

    def find_resized(self) -> dict[Attribute, str]:
        """Those that were assigned another shape or dtype, each with the error for state."""
        resized = {}
        for attribute in self._attributes:
            for holder in attribute.holders:
                old, new = self._before[holder], holder.get()
                if old is None or new is None or new is old:
                    continue
                if (new.shape, new.dtype) != (old.shape, old.dtype):
                    resized[attribute] = (
                        f"the module assigns {_describe(new)} to '{attribute.name}', which was "
                        f"{_describe(old)}; state keeps its shape and dtype, so allocate the "
                        "largest size at the start and write to a part of it"
                    )
        return resized

    def check_nothing_else_is_written(self) -> None:
        others = [a for a in self._attributes if a not in self._lifted]
        if written := [a for a in others if any(map(self._is_written, a.holders))]:
            raise MoreState(written)

    def _is_written(self, holder: Holder) -> bool:
        old, new = self._before[holder], holder.get()
        return (new is not None and new is not old) or version(old) != self._versions[holder]

    def take_assignments(self) -> dict[Attribute, torch.Tensor]:
        """Undoes each assignment of a tensor to a lifted attribute, and returns the new values."""
        assigned = {}
        for attribute, old in self._lifted.items():
            if attribute not in self._attributes:
                continue
            if layout(old) != self._layouts[attribute]:
                raise Error(
                    f"the module changes the shape or strides of '{attribute.name}' in place; "
                    "state keeps its shape, so use the op without the final underscore"
                )
            values = [holder.get() for holder in attribute.holders]
            new = values[0]
            if new is None or any(v is None for v in values) or all(v is old for v in values):
                continue
            if any(value is not new for value in values):
                names = " and ".join(f"'{holder.name}'" for holder in attribute.holders)
                raise Error(
                    f"{names} are one tensor, and an assignment parts them; give each a tensor "
                    "of its own with .clone(), or write to it with .copy_()"
                )
            assigned[attribute] = new
            for holder in attribute.holders:
                holder.set(old)
        return assigned

    def find_aliases(
        self, assigned: dict[Attribute, torch.Tensor], outside: Iterable[torch.Tensor]
    ) -> Iterator[tuple[Attribute, Attribute | None]]:
        """`outside` has the arguments, and any other tensors that the method can reach."""
        if not assigned:
            return
        mode = detect_fake_mode(list(self._lifted.values()))
        assert mode

        fakes = []  # The mode remembers a fake only while it lives.

        def memory(tensor: torch.Tensor) -> int:
            # A view of a real tensor is a view of its fake.
            with untraced():
                fakes.append(tensor if is_fake(tensor) else mode.from_tensor(tensor))
            return untraced_storage_id(fakes[-1])

        owners: dict[int, list[Attribute | None]] = defaultdict(list)
        before = [(a, self._before[h]) for a in self._attributes for h in a.holders]
        held = {id(tensor) for _, tensor in before}
        others = [(None, tensor) for tensor in outside if id(tensor) not in held]
        for owner, tensor in (*before, *assigned.items(), *others):
            if tensor is not None:
                owners[memory(tensor)].append(owner)
        for attribute, tensor in assigned.items():
            yield from ((attribute, o) for o in owners[memory(tensor)] if o is not attribute)

    def find_owners(self, tensors: Iterable[torch.Tensor]) -> set[Attribute]:
        """The lifted attributes of which any of `tensors` is a view."""
        memory = set(map(untraced_storage_id, tensors))
        return {
            attribute
            for attribute, lifted in self._lifted.items()
            if untraced_storage_id(lifted) in memory
        }

    def end(self) -> None:
        for holder, tensor in self._originals.items():
            holder.set(tensor)


def _describe(tensor: torch.Tensor) -> str:
    extents = ", ".join("?" if size is None else str(size) for size in static_extents(tensor))
    return f"{str(tensor.dtype).removeprefix('torch.')}[{extents}]"
