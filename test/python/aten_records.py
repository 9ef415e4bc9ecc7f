"""The torch dialect's records of ATen ops, as TableGen reads them."""

import runpy
from functools import cache
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).resolve().parents[2]
_KINDS = ["Any", "Bool", "Device", "Float", "Generator", "Int", "Scalar", "Str", "Tensor"]
_LIST, _OPTIONAL = "a list, each element ", " or None"


class Schema(NamedTuple):
    """A kind is spelt as in the record: `Opt<List<Int>>`."""

    name: str
    operands: list[tuple[str, str]]  # The kind and the name of each.
    results: list[str]


@cache
def read_schemas():
    reader = runpy.run_path(str(_ROOT / "scripts/reference.py"))["Records"]
    records = reader(_ROOT / "include/ingle/Dialect/Torch/IR")
    plain = {records.by_name[kind]["summary"]: kind for kind in _KINDS}

    # TableGen keeps no template's argument, but each kind's summary is built from its argument's.
    def spell(summary, is_optional=False):
        if summary.startswith(_LIST) and not is_optional:
            return f"List<{spell(summary.removeprefix(_LIST))}>"
        if summary.endswith(_OPTIONAL):
            return f"Opt<{spell(summary.removesuffix(_OPTIONAL))}>"
        return plain[summary]

    def list_values(dag):
        kinds = [(records.follow(kind), name) for kind, name in dag["args"]]
        return [(spell(k["summary"], "Opt" in k["!superclasses"]), name) for k, name in kinds]

    return sorted(
        Schema(
            op["opName"],
            list_values(op["arguments"]),
            [kind for kind, _ in list_values(op["results"])],
        )
        for op in records.of_class("Aten")
    )
