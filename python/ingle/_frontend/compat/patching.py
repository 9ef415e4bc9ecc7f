"""Replaces a function for the thread that is compiling, and for no other."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch


def for_this_thread(
    original: Any, replacement: Callable[..., Any], until: contextlib.ExitStack
) -> Callable[..., Any]:
    """A function that calls `replacement(original, ...)` on this thread, and else `original`.

    It stops once `until` is closed, since another thread may have imported it for good meanwhile.
    """
    threads = {threading.get_ident()}
    until.callback(threads.clear)

    @functools.wraps(original)
    def choose(*args: Any, **kwargs: Any) -> Any:
        # Dynamo reads the functions of cond and while_loop, and cannot ask for the thread.
        if torch.compiler.is_dynamo_compiling() or threading.get_ident() in threads:
            return replacement(original, *args, **kwargs)
        return original(*args, **kwargs)

    return choose


@contextlib.contextmanager
def patch(owner: object, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        function = for_this_thread(getattr(owner, name), replacement, undo)
        with mock.patch.object(owner, name, function):
            yield
