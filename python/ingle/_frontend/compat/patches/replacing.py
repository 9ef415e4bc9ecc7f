"""Replaces a function for a while, for all threads or for the one that is compiling."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from ingle._frontend.compat.version import get_private


def patch(owner: object, name: str, value: object) -> contextlib.AbstractContextManager[Any]:
    """Gives an attribute another value, which all threads see."""
    get_private(owner, name)
    return mock.patch.object(owner, name, value)


@contextlib.contextmanager
def patch_for_this_thread(
    owner: object, name: str, replacement: Callable[..., Any]
) -> Iterator[None]:
    """`replacement` gets the original function, and then the arguments."""
    with contextlib.ExitStack() as undo:
        function = for_this_thread(get_private(owner, name), replacement, undo)
        with patch(owner, name, function):
            yield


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
