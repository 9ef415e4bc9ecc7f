"""Lowers StableHLO to linalg, by way of the converter in the torch-mlir package."""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from ingle._errors import Error
from ingle._foreign.converter import ConversionFailure, convert

# An op's name and its callee. Comments and strings match too, with neither, so as to be skipped.
_OP = re.compile(
    rb'[=\n] *(?:"(?=[\w.]+"\())?((?:stablehlo|[cv]hlo)\.\w+)"?(?: (@\w+))?|//.*|"[^"\n]*"'
)
_BYTECODE = b"ML\xefR"
# A composite op means a call of its decomposition, but no pass here says so.
_COMPOSITE = re.compile(
    r'stablehlo\.composite "[^"]*" ?([^{\n]*?) \{.*\bdecomposition = (@[\w.$]+|@"[^"]*").*?\} :'
)
_PASSES = ["--inline", "--symbol-dce", "--stablehlo-legalize-to-linalg", "--canonicalize"]


def lower_if_stablehlo(source: str | Path) -> str | Path:
    content = _read_if_stablehlo(source)
    if content is None:
        return source
    try:
        # This gives text of one form, with one op on each line.
        text = convert(content, [], "StableHLO")
        if "vhlo.func" in text:
            raise Error(
                "this is StableHLO's portable artifact, which torch-mlir cannot convert; give the "
                "module itself, as from mlir_module() of what jax.export returns"
            )
        text = convert(_COMPOSITE.sub(r"func.call \2(\1) :", text).encode(), _PASSES, "StableHLO")
    except ConversionFailure as failure:
        raise Error(f"cannot convert StableHLO: {failure}") from None
    left = dict.fromkeys(op for op in _list_ops(text.encode()) if op != "stablehlo.return")
    if left:
        advice = "; export the function for fixed shapes" if "<?x" in text or "x?" in text else ""
        raise Error(f"torch-mlir's converter has no linalg for {', '.join(left)}{advice}")
    return text


def _list_ops(text: bytes | mmap.mmap) -> Iterator[str]:
    return (b" ".join(filter(None, op.groups())).decode() for op in _OP.finditer(text) if op[1])


def _is_stablehlo(content: bytes | mmap.mmap) -> bool:
    if content[:4] == _BYTECODE:
        # Its table of strings names each dialect.
        return content.find(b"stablehlo\0") >= 0 or content.find(b"vhlo\0") >= 0
    return content.find(b"hlo.") >= 0 and any(_list_ops(content))


def _read_if_stablehlo(source: str | Path) -> bytes | None:
    if isinstance(source, str):
        content = source.encode() if "hlo." in source else b""
        return content if _is_stablehlo(content) else None
    try:
        with source.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
            return view[:] if _is_stablehlo(view) else None
    except (OSError, ValueError):
        return None  # The compiler says what is wrong with the file.
