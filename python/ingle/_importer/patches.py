"""Replaces a function for the thread that is compiling, and for no other."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch


def for_this_thread(original: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """A function that calls `replacement(original, ...)` on this thread, and else `original`."""
    thread = threading.get_ident()

    @functools.wraps(original)
    def choose(*args: Any, **kwargs: Any) -> Any:
        # Dynamo reads the functions of cond and while_loop, and cannot ask for the thread.
        if torch.compiler.is_dynamo_compiling() or threading.get_ident() == thread:
            return replacement(original, *args, **kwargs)
        return original(*args, **kwargs)

    return choose


def patch(
    owner: object, name: str, replacement: Callable[..., Any]
) -> contextlib.AbstractContextManager[Any]:
    return mock.patch.object(owner, name, for_this_thread(getattr(owner, name), replacement))
