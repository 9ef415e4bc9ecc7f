"""What a call does to the dicts among its arguments, which the caller's dicts must show too."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any, NamedTuple

from ingle._model.structure.trees import find_children, map_leaves


class Update(NamedTuple):
    # The dict's index in `find_dicts` of the arguments.
    place: int
    removed: list[Any]
    assigned: dict[Any, Any]

    def apply(self, target: Any) -> None:
        for key in self.removed:
            del target[key]
        for key, value in self.assigned.items():
            target[key] = value


def find_dicts(arguments: tuple[Any, Mapping[str, Any]]) -> list[Any]:
    """The dicts in a call's `args` and `kwargs`, depth first."""

    def visit(value: Any) -> list[Any]:
        inner = [found for item in (find_children(value) or {}).values() for found in visit(item)]
        return [value, *inner] if isinstance(value, Mapping) else inner

    return visit([*arguments[0], *arguments[1].values()])


class DictArguments:
    """What the dicts among some arguments hold before a call."""

    def __init__(self, arguments: tuple[Any, Mapping[str, Any]]) -> None:
        self._before = [(target, dict(target)) for target in find_dicts(arguments)]

    def find_updates(self) -> list[Update]:
        """Each has a copy of the structures that were assigned, which `undo` cannot change."""
        updates = []
        for place, (target, old) in enumerate(self._before):
            removed = [key for key in old if key not in target]
            if list(target) != [key for key in old | dict(target) if key in target]:
                removed = list(old)  # Only assigning all of them gives this order.
            assigned = {
                key: map_leaves(value, lambda leaf: leaf)
                for key, value in target.items()
                if key not in old or key in removed or value is not old[key]
            }
            if (removed or assigned) and isinstance(target, MutableMapping):
                updates.append(Update(place, removed, assigned))
        return updates

    def undo(self, updates: list[Update]) -> None:
        for update in updates:
            target, old = self._before[update.place]
            # A ModelOutput takes new values, but gives up no key.
            is_same = list(target) == list(old)
            Update(update.place, [] if is_same else list(target), old).apply(target)


def apply_updates(
    arguments: tuple[Any, Mapping[str, Any]], updates: list[Update], fill: Callable[[Any], Any]
) -> None:
    """`fill` gives the value for each leaf of what the updates assign."""
    dicts = find_dicts(arguments)
    for update in updates:
        update._replace(assigned=map_leaves(update.assigned, fill)).apply(dicts[update.place])
