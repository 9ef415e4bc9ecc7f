"""The releases of PyTorch that Ingle is tested with, and what it says about any other."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from ingle._errors import Error

_OLDEST, _NEWEST = (2, 11), (2, 16)
_TESTED = "{}.{} to {}.{}".format(*_OLDEST, *_NEWEST)


def _is_tested() -> bool:
    # As in "2.15.0+cpu" and "2.17.0a0+git1234".
    release = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    return _OLDEST <= release <= _NEWEST


def warn_if_untested() -> None:
    if not _is_tested():
        warnings.warn(
            f"Ingle is tested with PyTorch {_TESTED}, but this is PyTorch {torch.__version__}. "
            "Compiling uses private parts of PyTorch, and may fail; saved models run with any "
            "release",
            stacklevel=1,
        )


@contextlib.contextmanager
def private_names() -> Iterator[None]:
    """Goes around code that imports or looks up private names, to explain a missing one."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        raise _explain(error) from error


def get_private(owner: object, name: str) -> Any:
    """A private attribute of one of PyTorch's objects."""
    try:
        return getattr(owner, name)
    except AttributeError as error:
        raise _explain(error) from error


def _explain(error: Exception) -> Error:
    if _is_tested():
        advice = f"Ingle is tested with PyTorch {_TESTED}, so please report this as a bug"
    else:
        advice = f"install a release that Ingle is tested with, {_TESTED}, or upgrade Ingle"
    return Error(
        f"PyTorch {torch.__version__} lacks a private name that Ingle needs ({error}); {advice}"
    )
