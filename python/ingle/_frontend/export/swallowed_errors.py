"""Finds the errors that only tracing raises, and that the module's own code catches.

The graph would then hold the `except` branch, which eager does not take.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ingle._errors import Error
from ingle._frontend.compat.exporting import TRACING_ERRORS
from ingle._frontend.compat.patches.export import reporting_needed_values
from ingle._frontend.effects.watch import BOOKKEEPING, MACHINERY

# These need a tensor's data, and fail with errors of no special class.
_DATA_READERS = ("numpy", "__array__", "__dlpack__", "tolist", "data_ptr", "apply_", "map_")
_DATA_ADVICE = (
    "note: a tensor has no elements while it is traced, so compute with PyTorch's ops, and not "
    "with NumPy or with a Python function of each element"
)


def is_from_tracing(error: BaseException) -> bool:
    """Whether eager is sure not to raise this."""
    is_reader = _DATA_ADVICE in getattr(error, "__notes__", ())
    return is_reader or isinstance(error, (Error, *TRACING_ERRORS))


class CaughtErrors:
    def __init__(self) -> None:
        self._errors: list[Exception] = []

    def call(self, function: Callable[..., Any], name: str, *args: Any) -> Any:
        """Calls what stands for PyTorch's function of this name."""
        try:
            return function(*args)
        except Exception as error:
            if name in _DATA_READERS and not is_from_tracing(error):
                error.add_note(_DATA_ADVICE)
            if is_from_tracing(error):
                self._errors.append(error)
            raise

    @contextlib.contextmanager
    def raised_again(self) -> Iterator[None]:
        """Goes around the module's call."""
        # A test of `x.item()` raises this outside any function of a tensor.
        with reporting_needed_values(self._errors.append):
            yield
        for error in self._errors:
            # A traceback starts at the frame that caught the error.
            catcher = error.__traceback__
            if catcher and not catcher.tb_frame.f_code.co_filename.startswith(
                MACHINERY + BOOKKEEPING
            ):
                place = f"{catcher.tb_frame.f_code.co_filename}:{catcher.tb_lineno}"
                error.add_note(
                    f"{place}: note: the module catches this error, which eager does not raise, "
                    "so the graph would hold its except branch"
                )
                raise error
