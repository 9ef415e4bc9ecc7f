"""Each family's test fails if one of its ops has no case. These tie the records to those tests."""

from pathlib import Path

from conftest import ROOT
from op_cases import FAMILIES, find_op_names


def test_records_and_lowerings_name_the_same_ops():
    records = find_op_names((ROOT / "include/ingle/Dialect/Torch/IR/AtenOps.td").read_text())
    # Ops on numbers alone, which come before addNumbers, need no record.
    sources = [path.read_text().rpartition("void addNumbers")[2] for path in FAMILIES.glob("*.cpp")]
    lowered = find_op_names("".join(sources)) - {
        "aten.format",
        "prim.Print",
        "prim.TupleIndex",
        "prim.type",
    }
    assert "aten.add.Tensor" in records
    assert records == lowered


def test_every_family_is_compared_with_eager():
    for source in FAMILIES.glob("*.cpp"):
        test = Path(__file__).with_name(f"test_{source.stem.lower()}.py")
        assert f'assert_family_matches_eager("{source.stem}"' in test.read_text()
