"""Shows the compiling thread other times, and other entropy, where a call has read them."""

import contextlib
import datetime
import functools
import gc
import os
import time
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ingle._frontend.compat.patches.replacing import for_this_thread
from ingle._frontend.effects.watch import DATETIME64, TODAY, Reading


def is_clock(source: Any) -> bool:
    return isinstance(source, type) or getattr(source, "__self__", None) is time


class Clocks:
    def __init__(self, readings: Mapping[Any, Reading]) -> None:
        self._readings = readings
        self._partials = [partial for reading in readings.values() for partial in reading.partials]
        # A frame does not lead to its function.
        codes = [code for reading in readings.values() for code in reading.codes]
        holders = gc.get_referrers(*codes) if codes else []
        self._functions = [item for item in holders if type(item) is types.FunctionType]
        scopes = [vars(time), vars(os), vars(datetime)] if readings else []
        scopes += [scope for reading in readings.values() for scope in reading.scopes]
        scopes += [f.__kwdefaults__ for f in self._functions if f.__kwdefaults__]
        self._scopes = list({id(scope): scope for scope in scopes}.values())

    @contextlib.contextmanager
    def showing(self, times: Iterator[float], entropy: Sequence[bytes]) -> Iterator[None]:
        """A clock gives the next of `times`. `os.urandom` first repeats each byte of `entropy`."""
        with contextlib.ExitStack() as undo:
            read = functools.partial(_read, times, iter(entropy))
            # A time in the past must not make the module wait for the present.
            stand_ins: dict[int, Any] = {
                id(time.sleep): for_this_thread(time.sleep, lambda *_: None, undo)
            }
            for source in self._readings:
                if isinstance(source, type):
                    stand_ins[id(source)] = _make_date_class(source, times, undo)
                elif is_clock(source) or source is os.urandom:
                    stand_ins[id(source)] = for_this_thread(source, read, undo)

            def swap(value: Any) -> Any:
                if type(value) is types.BuiltinMethodType and value.__name__ in TODAY:
                    return getattr(stand_ins.get(id(value.__self__)), value.__name__, value)
                return stand_ins.get(id(value), value)

            self._replace(swap, undo)
            yield

    def _replace(self, swap: Callable[[Any], Any], undo: contextlib.ExitStack) -> None:
        def replace(store: Callable[[Any], None], old: Any) -> None:
            if (new := swap(old)) is not old:
                undo.callback(store, old)
                store(new)

        for scope in self._scopes:
            for name, value in list(scope.items()):
                replace(functools.partial(scope.__setitem__, name), value)
        for partial in self._partials:
            replace(functools.partial(_set_function, partial), partial.func)
        for function in self._functions:
            for index, value in enumerate(function.__defaults__ or ()):
                replace(functools.partial(_set_default, function, index), value)
            for cell in function.__closure__ or ():
                with contextlib.suppress(ValueError):  # It is empty.
                    replace(functools.partial(setattr, cell, "cell_contents"), cell.cell_contents)


def _set_function(partial: Any, function: Any) -> None:
    partial.__setstate__((function, partial.args, partial.keywords, vars(partial)))


def _set_default(function: Any, index: int, value: Any) -> None:
    defaults = function.__defaults__
    function.__defaults__ = (*defaults[:index], value, *defaults[index + 1 :])


def _read(times: Iterator[float], entropy: Iterator[bytes], original: Any, *args: Any) -> Any:
    name = original.__name__
    if name == "urandom":
        return next(entropy, b"") * args[0] or original(*args)
    if name in ("localtime", "gmtime", "ctime"):
        return original(*(args or [next(times)]))
    if name in ("strftime", "asctime"):
        has_time = len(args) > (name == "strftime")
        return original(*args) if has_time else original(*args, time.localtime(next(times)))
    return int(next(times) * 1e9) if name.endswith("_ns") else next(times)


def _make_date_class(original: Any, times: Iterator[float], undo: contextlib.ExitStack) -> type:
    """A subclass whose instances are all of the original class, since other threads see it too."""

    def construct(_: Any, *args: Any, **kwargs: Any) -> Any:
        if original is DATETIME64 and args and type(args[0]) is str and args[0] in TODAY:
            now = original(int(next(times)), "s")
            args = now.astype("datetime64[D]") if args[0] == "today" else now, *args[1:]
        return original(*args, **kwargs)

    def read(_: Any, *args: Any, **kwargs: Any) -> Any:
        return original.fromtimestamp(next(times), *args, **kwargs)

    class Same(type):
        __call__ = staticmethod(for_this_thread(original, construct, undo))

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return issubclass(subclass, original)

    methods = {
        name: staticmethod(for_this_thread(getattr(original, name), read, undo))
        for name in TODAY
        if hasattr(original, name)
    }
    return Same(original.__name__, (original,), methods)
