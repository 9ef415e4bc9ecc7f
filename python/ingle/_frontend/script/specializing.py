"""Makes constants of as few of a module's numbers as let it compile.

TorchScript takes each number at run time, even one that decides a shape, such as a sample rate.
Only the compiler knows which it cannot do without, so it is asked, by lowering each attempt.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ingle._errors import Error
from ingle._frontend.mlir.module_op import Imported
from ingle._frontend.script.state_cases import Observations
from ingle._tools import run_tool

_NEEDS_CONSTANT = "known at compile time"

# An attribute's path, or the names of a method and of its parameter.
Number = str | tuple[str, str]


@dataclass(frozen=True)
class Assumptions:
    state: Observations = field(default_factory=Observations)
    constants: frozenset[Number] = frozenset()


def specialize(
    general: Imported,
    arguments: list[Number],
    observe: Callable[[], Observations] | None,
    write: Callable[[Assumptions], Imported],
) -> Imported:
    """`general` assumes nothing. `observe` is None if the methods assign only to numbers."""
    error = _find_error(general) if arguments or observe else None
    if error is None or not (observe or _NEEDS_CONSTANT in error):
        return general
    state = observe() if observe else Observations()
    numbers = [*arguments, *state.settled]
    if not (numbers or state.late):
        return general
    constants = frozenset(numbers)
    best = write(Assumptions(state, constants))
    # If it fails even so, its errors are those that the user has to mend.
    if numbers and _find_error(best) is None:
        for number in numbers:
            fewer = constants - {number}
            if (fewer or state.late) and not _find_error(other := write(Assumptions(state, fewer))):
                best, constants = other, fewer
    return best


def _find_error(imported: Imported) -> str | None:
    with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
        options = ["--ingle-to-te", "--emit-bytecode", "-o", str(Path(folder) / "lowered")]
        try:
            run_tool("ingle-opt", imported.text, options)
        except Error as error:
            return str(error)
    return None
