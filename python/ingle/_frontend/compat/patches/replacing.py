"""Replaces a function for a while, for all threads or for the one that is compiling."""

import contextlib
import functools
import threading
import types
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


@contextlib.contextmanager
def patch_body_for_this_thread(function: Any, replacement: Callable[..., Any]) -> Iterator[None]:
    """For a plain function, which a module may have imported under a name of its own."""

    def forward(*args: Any, ingle_target: Any, **kwargs: Any) -> Any:
        return ingle_target(*args, **kwargs)

    code, keywords = function.__code__, function.__kwdefaults__
    original = types.FunctionType(code, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = keywords
    with contextlib.ExitStack() as undo:
        target = for_this_thread(original, lambda _, *a, **k: replacement(*a, **k), undo)
        undo.callback(setattr, function, "__kwdefaults__", keywords)
        undo.callback(setattr, function, "__code__", code)
        function.__kwdefaults__ = (keywords or {}) | {"ingle_target": target}
        function.__code__ = forward.__code__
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
