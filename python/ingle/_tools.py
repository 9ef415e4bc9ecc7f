"""Runs the tools that come with the package."""

import functools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from ingle._errors import Error

_BIN = Path(__file__).parent / "bin"


def run_tool(
    name: str,
    source: str | Path,
    options: Sequence[str | Path],
    on_line: Callable[[str], object] = lambda line: None,
) -> str:
    """Runs a tool on a text or a file of IR, and returns its warnings.

    `on_line` hears its output as it comes.
    """
    path, text = ("-", source) if isinstance(source, str) else (source.absolute(), "")
    # With one pipe, neither process can be left waiting for the other.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as errors:
        stdin.write(text.encode())
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                [_BIN / name, path, *options], stdin=stdin, stdout=subprocess.PIPE, stderr=errors
            )
        except OSError as error:
            raise Error(_explain_failure_to_start(name, error)) from None
        except ValueError as error:
            raise Error(f"cannot pass {[path, *options]!a} to {name}: {error}") from None
        with process:
            try:
                for line in process.stdout or ():
                    on_line(line.decode().rstrip("\n"))
            except BaseException:
                process.kill()
                raise
        errors.seek(0)
        message = errors.read().decode(errors="backslashreplace").strip()
    if process.returncode < 0:
        cause = signal.strsignal(-process.returncode)
        raise Error(
            f"the compiler was ended by a signal ({cause}). Unless memory ran out, this is a bug "
            f"in Ingle; please report it with the text from ingle.to_mlir.\n{message}".strip()
        )
    if process.returncode:
        raise Error(message)
    return message


def _explain_failure_to_start(name: str, error: OSError) -> str:
    return (
        f"cannot run {_BIN / name}: {error.strerror}; install Ingle again, or in a checkout run "
        "scripts/setup"
    )


def _become(name: str) -> NoReturn:
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(_BIN / name, [str(_BIN / name), *sys.argv[1:]])
    except OSError as error:
        sys.exit(_explain_failure_to_start(name, error))


# The commands that pip puts on the PATH.
compile_main = functools.partial(_become, "ingle-compile")
lsp_server_main = functools.partial(_become, "ingle-lsp-server")
opt_main = functools.partial(_become, "ingle-opt")
run_main = functools.partial(_become, "ingle-run")
