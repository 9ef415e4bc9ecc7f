"""Makes static each Dim.AUTO axis with which the importer or the compiler refuses a module.

A refusal need not say which axis caused it, so the module is imported with one set of them after
another. The search for traces has a shorter way for a size that the module plainly fixes.
"""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import sympy

from ingle._errors import Error
from ingle._frontend.dynamic.shapes import Shapes
from ingle._frontend.method import Method

_Imported = TypeVar("_Imported")
# A method's name, and one of its sizes.
_Axis = tuple[str, sympy.Symbol]

_log = logging.getLogger(__name__)


class AutoAxes:
    """A method's `dynamic_shapes`, in which some Dim.AUTO axes are static after all."""

    def __init__(self, spec: Any, static: Collection[sympy.Symbol]) -> None:
        self.spec, self._static = spec, static
        # All the Dim.AUTO axes of the spec, once that has been read.
        self.found: list[sympy.Symbol] = []

    def apply(self, shapes: Shapes) -> Shapes:
        self.found = [symbol for symbol, size in shapes.sizes.items() if size.kind == "auto"]
        for symbol in self._static:
            shapes = shapes.without(symbol, shapes.sizes[symbol].example)
        return shapes


def import_with_auto_axes(
    calls: Mapping[str, Method],
    import_calls: Callable[[dict[str, Method]], _Imported],
    check_lowers: Callable[[_Imported], object],
) -> _Imported:
    """Both functions refuse by raising. If no axis is to blame, this is just `import_calls`."""
    # A method's axes are known only once an import has come as far as that method.
    axes: dict[_Axis, None] = {}
    unlowered: list[_Imported] = []
    errors: list[Error] = []

    def attempt(static: Collection[_Axis]) -> _Imported | None:
        specs = {
            name: AutoAxes(call.dynamic_shapes, [size for owner, size in static if owner == name])
            for name, call in calls.items()
            if call.dynamic_shapes is not None
        }
        changed = {n: Method(calls[n].args, calls[n].kwargs, spec) for n, spec in specs.items()}
        imported = None
        try:
            try:
                imported = import_calls({**calls, **changed})
            finally:
                axes.update(((name, size), None) for name in specs for size in specs[name].found)
            if axes:
                check_lowers(imported)
            return imported
        except Error as error:
            _log.debug("refused with these Dim.AUTO axes static: %s: %s", static, error)
            errors.append(error)
            unlowered.extend([] if imported is None else [imported])
            return None

    static: list[_Axis] = []
    while (imported := attempt(static)) is None:
        if len(static) < len(axes):
            static = list(axes)
        elif unlowered:
            return unlowered[0]
        else:
            raise errors[0]

    for axis in static:
        others = [other for other in static if other != axis]
        if others and (freer := attempt(others)) is not None:
            imported, static = freer, others
    return imported
