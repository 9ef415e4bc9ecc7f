"""Runs the converters of the torch-mlir package.

They run as a child process: they hold another copy of LLVM, and crash on some bad input.
"""

import importlib.util
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ingle._errors import Error


class ConversionFailure(Exception):
    """Its text is what the converter printed."""


def require_extra(package: str, format: str) -> Path:
    """The folder of an optional package."""
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise Error(
            f"reading {format} needs the package {package.replace('_', '-')}; install Ingle with "
            f"the extra for it, as in pip install 'ingle[{format.lower()}]'"
        )
    return Path(next(iter(spec.submodule_search_locations)))


def convert(source: bytes, passes: Sequence[str], format: str) -> str:
    """The text of `source` after some of torch-mlir's passes."""
    tool = require_extra("torch_mlir", format) / "_mlir_libs/torch-mlir-opt"
    command = [str(tool), *passes, "--mlir-print-debuginfo"]
    try:
        process = subprocess.run(command, input=source, capture_output=True)
    except OSError as error:
        raise Error(f"cannot run {tool}: {error.strerror}; install torch-mlir again") from None
    if process.returncode < 0:
        raise ConversionFailure("torch-mlir's converter crashed")
    if process.returncode:
        raise ConversionFailure(process.stderr.decode(errors="backslashreplace").strip())
    return process.stdout.decode()
