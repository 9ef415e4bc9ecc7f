"""The exception that Ingle raises."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any


class Error(Exception):
    """The base of every refusal: a model, an argument or a file that Ingle cannot take."""

    __module__ = "ingle"


def encode_path(path: Any, parameter: str) -> bytes:
    try:
        return os.fsencode(path)
    except (TypeError, ValueError):
        raise Error(f"{parameter} is {path!a:.60}; give a path") from None


@contextlib.contextmanager
def reading_users_objects() -> Iterator[None]:
    """Merely looking at a module or an argument runs code of theirs, which may raise anything."""
    try:
        yield
    except (Error, MemoryError, Warning):
        raise
    except Exception as error:
        raise Error(
            f"cannot read the module or its arguments: {type(error).__name__}: {error}\n"
            "note: if their own code did not raise this, it is a bug in Ingle; please report it "
            "with the traceback"
        ) from error
