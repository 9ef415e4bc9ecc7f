"""Imports a module, and runs the compiler on it."""

from __future__ import annotations

import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingle._errors import Error
from ingle._model import Model, check_threads, load

if TYPE_CHECKING:
    import torch

    from ingle._importer import Imported

_INGLE_COMPILE = Path(__file__).parent / "bin" / "ingle-compile"


def to_mlir(
    module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
) -> str:
    """Returns a module's object graph as MLIR text, with its weights by name only.

    The arguments are those of `compile`.
    """
    return _import(module, args, kwargs).text


def compile(
    module: torch.nn.Module,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    target: str = "host",
    threads: int | None = None,
) -> Model:
    """Compiles `module(*args, **kwargs)` to native code. The module is left as it was.

    Args:
        module: A module in eval mode, on the CPU.
        args, kwargs: An example call. The model takes tensors of the same shapes and dtypes;
            their values do not matter. Numbers, strings and None become constants.
        target: The machine to compile for, as for `ingle-compile --target`.
        threads: How many threads a call uses, as for `load`.

    Raises:
        Error: If the module cannot be compiled. The message says why, and what to try.
    """
    check_threads(threads)
    imported = _import(module, args, kwargs)
    from ingle._importer.weights import save_weights

    with tempfile.TemporaryDirectory(prefix="ingle-") as scratch:
        weights, folder = Path(scratch, "original.safetensors"), Path(scratch, "model")
        save_weights(imported.weights, weights)
        _run_compiler(imported.text, ["-o", folder, f"--weights={weights}", f"--target={target}"])
        return load(folder, threads=threads)


def _import(
    module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any] | None
) -> Imported:
    from ingle._importer import import_module

    if not isinstance(args, tuple | list):
        raise Error(
            f"args must be a tuple of example arguments, but is a {type(args).__name__}; "
            "write (x,) for one argument, and pass keywords as kwargs"
        )
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise Error(f"kwargs must be a dict of example arguments, but is a {type(kwargs).__name__}")
    return import_module(module, args, kwargs or {})


def _run_compiler(text: str, options: list[str | Path]) -> None:
    try:
        process = subprocess.run(
            [_INGLE_COMPILE, "-", *options], input=text.encode(), capture_output=True
        )
    except OSError as error:
        raise Error(f"cannot run {_INGLE_COMPILE}: {error.strerror}; run scripts/setup") from None
    message = process.stderr.decode(errors="backslashreplace").strip()
    if process.returncode < 0:
        cause = signal.strsignal(-process.returncode)
        raise Error(
            f"the compiler was ended by a signal ({cause}). Unless memory ran out, this is a bug "
            f"in Ingle; please report it with the text from ingle.to_mlir.\n{message}".strip()
        )
    if process.returncode:
        raise Error(message)
