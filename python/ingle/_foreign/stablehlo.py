"""Lowers StableHLO to linalg, by way of the converter in the torch-mlir package."""

import collections
import mmap
import re
from pathlib import Path

from ingle._errors import Error
from ingle._foreign.converter import ConversionFailure, convert

# An op in text, or a dialect in bytecode's table of strings.
_MARK = re.compile(rb'(?:= |\n) *"?(?:stablehlo|[cv]hlo)\.|(?:stablehlo|vhlo)\0')
_OP = re.compile(r'(?:= |^ *)"?((?:stablehlo|[cv]hlo)\.\w+)(?: (@\w+))?', re.MULTILINE)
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
    left = collections.Counter(" ".join(filter(None, op)) for op in _OP.findall(text))
    del left["stablehlo.return"]
    if left:
        advice = "; export the function for fixed shapes" if "<?x" in text or "x?" in text else ""
        raise Error(f"torch-mlir's converter has no linalg for {', '.join(left)}{advice}")
    return text


def _read_if_stablehlo(source: str | Path) -> bytes | None:
    if isinstance(source, str):
        content = source.encode() if "hlo." in source else b""
        return content if _MARK.search(content) else None
    try:
        with source.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
            return view[:] if view.find(b"hlo") >= 0 and _MARK.search(view) else None
    except (OSError, ValueError):
        return None  # The compiler says what is wrong with the file.
