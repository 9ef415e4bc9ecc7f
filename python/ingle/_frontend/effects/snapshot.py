"""Finds and undoes changes to Python objects, which torch.export drops without a word."""

import collections
import copy
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import torch

from ingle._frontend.compat.modules import REGISTRIES, RNN_CACHES
from ingle._frontend.compat.tensors import is_fake, untraced
from ingle._frontend.effects.mutable_objects import (
    MISSING,
    PLAIN,
    AttributesPart,
    CachePart,
    GlobalsPart,
    IteratorPart,
    Part,
    RandomPart,
    TensorPart,
    holds,
    is_same,
)
from ingle._frontend.effects.references import (
    code_of,
    may_hold_model_state,
    parts_of,
    shallow_parts_of,
    variables_in,
    variables_of,
)
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.tensors import is_spellable

_Part = TypeVar("_Part", bound=Part)


@dataclass(eq=False)
class Holder:
    """A place for a tensor: an item of a dict or a list, or of the tuples in such an item."""

    name: str
    container: Any
    key: Any
    indices: tuple[int, ...] = ()

    def get(self) -> torch.Tensor | None:
        """None if there is no longer a tensor here."""
        try:
            value = self.container[self.key]
            for index in self.indices:
                value = value[index] if isinstance(value, tuple) else None
        except LookupError:
            return None
        return value if isinstance(value, torch.Tensor) else None

    def set(self, tensor: torch.Tensor | None) -> None:
        def rebuild(value: Any, indices: tuple[int, ...]) -> Any:
            if not indices:
                return tensor
            items = list(value)
            items[indices[0]] = rebuild(items[indices[0]], indices[1:])
            return getattr(value, "_make", type(value))(items)

        self.container[self.key] = rebuild(self.container[self.key], self.indices)


class Change(NamedTuple):
    name: str
    part: Part
    key: Any
    # Either may be `MISSING`.
    old: Any
    new: Any
    # Whether the roots hold it, and not just their code.
    is_own: bool


class Snapshot:
    """What some named objects, and all that they refer to, hold at one moment.

    With `follow_code`, that includes the globals and closures of their functions and methods.
    With an `activity`, what other threads change is neither reported nor undone.
    """

    def __init__(
        self,
        roots: dict[str, object],
        *,
        follow_code: bool = False,
        activity: Activity | None = None,
    ) -> None:
        self._activity = activity
        self._parts: list[Part] = []
        self._seen: dict[int, tuple[str, object]] = {}
        self._add(collections.deque(roots.items()), lambda _: True)
        self._own = set(map(id, self._parts))
        visited = 0
        while follow_code and visited < len(self._seen):
            referents: collections.deque[tuple[str, object]] = collections.deque()
            for path, value in list(self._seen.values())[visited:]:
                referents.extend(code_of(path, value))
                for part in variables_of(value, referents):
                    self._add_part(part, referents)
            visited = len(self._seen)
            self._add(referents, may_hold_model_state)

    def _add(
        self, pending: collections.deque[tuple[str, object]], enters: Callable[[object], bool]
    ) -> None:
        # Breadth first, so that each object gets its shortest name.
        while pending:
            path, value = pending.popleft()
            if isinstance(value, PLAIN) or id(value) in self._seen or path.endswith(RNN_CACHES):
                continue
            self._seen[id(value)] = path, value
            if isinstance(value, tuple):
                pending.extend((f"{path}[{i}]", item) for i, item in enumerate(value))
            if isinstance(value, torch.nn.Module):
                registries = (vars(value)[name] for name in REGISTRIES)
                self._seen.update((id(registry), (path, registry)) for registry in registries)
                pending.extend((cls.__name__, cls) for cls in type(value).__mro__)
            for part in parts_of(path, value) if enters(value) else ():
                self._add_part(part, pending)

    def _add_part(self, part: Part, pending: collections.deque[tuple[str, object]]) -> None:
        self._parts.append(part)
        # A vocabulary may have a million plain items.
        if not set(map(type, part.saved.values())).issubset(PLAIN):
            items = part.saved.items()
            pending.extend((part.name(key), item) for key, item in items if type(item) not in PLAIN)

    def add_variables(self, frame: types.FrameType, with_closure: bool) -> None:
        """Adds what the code of a frame names, before it runs."""
        self._parts.append(GlobalsPart("", frame.f_globals, list(frame.f_code.co_names)))
        for path, value in variables_in(frame, with_closure):
            self.add_alone(path, value)

    def add_alone(self, path: str, value: object) -> None:
        if id(value) not in self._seen:
            self._seen[id(value)] = path, value
            self._parts += shallow_parts_of(path, value)

    def find_tensors(self) -> Iterator[tuple[Holder, torch.Tensor]]:
        for part in self._parts:
            if isinstance(part.target, dict | list | collections.deque):
                for key, value in part.saved.items():
                    if type(value) not in PLAIN and not part.name(key).endswith(RNN_CACHES):
                        yield from _tensors_in(Holder(part.name(key), part.target, key), value)

    def back_up_real_tensors(self) -> None:
        """Lets `restore` undo writes to tensors too, at the cost of a copy of each."""
        copies: dict[int, torch.UntypedStorage] = {}
        with untraced():
            for part in self._parts:
                if isinstance(part, TensorPart) and not is_fake(part.target):
                    storage = part.target.untyped_storage()
                    if id(storage) not in copies:
                        copies[id(storage)] = storage.clone()
                    part.backup = copies[id(storage)]

    def tensors(self) -> list[torch.Tensor]:
        return [
            p.target for p in self._parts if isinstance(p, TensorPart) and is_spellable(p.target)
        ]

    def find_objects(self, kind: type) -> dict[str, Any]:
        return {path: value for path, value in self._seen.values() if type(value) is kind}

    def written_tensors(self) -> list[torch.Tensor]:
        return [part.target for part, _ in self._find_changes(TensorPart)]

    def find_used_generators(self) -> list[RandomPart]:
        return [part for part, _ in self._find_changes(RandomPart)]

    def find_counters(self) -> list[str]:
        """The names of the iterators that have moved on, and of the numbers that have changed."""
        return [part.path for part, _ in self._find_changes(IteratorPart)] + [
            part.name(key)
            for part, changes in self._find_changes(Part)
            for key, new in changes.items()
            if type(new) in (int, float) and key in part.saved
        ]

    def find_replaced_attributes(self) -> Iterator[tuple[dict[str, Any], str]]:
        """The `__dict__` and the name of each attribute that held no tensor and is now another."""
        for part in self._parts:
            if type(part) is AttributesPart:
                for name, old in part.saved.items():
                    is_kept = is_same(old, part.target.get(name, old)) or name in RNN_CACHES
                    if not is_kept and not isinstance(old, torch.Tensor):
                        yield part.target, name

    def changes(self, ignored: Iterable[torch.Tensor] = ()) -> list[str]:
        """The names of all that has changed since, but for the contents of `ignored`."""
        return list(dict.fromkeys(change.name for change in self.find_changes(ignored)))

    def find_changes(self, ignored: Iterable[torch.Tensor] = ()) -> Iterator[Change]:
        skipped = set(map(id, ignored))
        for part, keys in self._find_changes(Part):
            if id(part.target) in skipped or isinstance(part, CachePart):
                continue
            now = part.read()
            for key in (key for key in keys if not part.name(key).endswith(RNN_CACHES)):
                # A key that neither has stands for the order of a dict's keys, or a tensor's data.
                old, new = part.saved.get(key, MISSING), now.get(key, MISSING)
                new = None if old is new else new
                yield Change(part.name(key), part, key, old, new, id(part) in self._own)

    def find_new_keys(self) -> list[Any]:
        """Those of dicts, sets and memoised functions, and of the dicts that were made since."""
        keys = []
        for part, changes in self._find_changes(Part):
            keys += [key for key in changes if key not in part.saved]
            keys += [key for new in changes.values() if isinstance(new, dict) for key in new]
        return keys

    def find_foreign_changes(self, ignored: Iterable[torch.Tensor] = ()) -> list[str]:
        """The names of what `changes` leaves out, since other threads seem to have changed it."""
        if not (self._activity and self._activity.others_ran()):
            return []
        everything = copy.copy(self)
        everything._activity = None
        own = self.changes(ignored)
        return [name for name in everything.changes(ignored) if name not in own]

    def restore(self) -> bool:
        """Returns whether anything had changed."""
        found = list(self._find_changes(Part))
        with untraced():
            for part, changes in found:
                self._restore(part, changes)
        return bool(found)

    def _restore(self, part: Part, changes: dict[Any, Any]) -> None:
        if not (self._activity and self._activity.others_ran()):
            part.restore()
        # Rewinding would give another thread the same numbers twice.
        elif not isinstance(part, RandomPart):
            part.restore_keys(self._activity.find_appended(part.target) or changes)

    def restore_caches_and_generators(self) -> None:
        """Other changes may have had effects, such as a registration, that cannot be undone."""
        assert self._activity
        # Of two parts for one scope, the earlier has the older values.
        for part, changes in reversed(list(self._find_changes(Part))):
            if isinstance(part, RandomPart):
                self._restore(part, changes)
            elif holds(list(changes.items()), self._activity.has_made):
                part.restore_keys(changes)

    def _find_changes(self, kind: type[_Part]) -> Iterator[tuple[_Part, dict[Any, Any]]]:
        for part in self._parts:
            if not isinstance(part, kind) or not (changes := part.changes()):
                continue
            if self._activity and self._activity.others_ran():
                changes = {
                    key: new
                    for key, new in changes.items()
                    if holds((key, new), self._activity.has_made)
                    or (type(key) is str and key in RNN_CACHES)
                    or self._activity.may_have_changed(part, key)
                }
            if changes:
                yield part, changes


def _tensors_in(holder: Holder, value: Any) -> Iterator[tuple[Holder, torch.Tensor]]:
    if isinstance(value, torch.Tensor) and is_spellable(value):
        yield holder, value
    elif isinstance(value, tuple):
        for i, item in enumerate(value):
            inner = replace(holder, name=f"{holder.name}[{i}]", indices=(*holder.indices, i))
            yield from _tensors_in(inner, item)
