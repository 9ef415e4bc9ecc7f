"""Each family's test fails if one of its ops has no case. These tie the records to those tests."""

from pathlib import Path

from aten_records import read_schemas
from op_cases import list_lowerings


def test_records_and_lowerings_name_the_same_ops():
    records = {schema.name for schema in read_schemas()}
    # Ops on numbers alone need no such record, and nor do these.
    lowered = {lowering["op"] for lowering in list_lowerings() if not lowering["op_on_numbers"]}
    lowered -= {
        "aten.format",
        "prim.DictConstruct",
        "prim.Print",
        "prim.TupleIndex",
        "prim.tolist",
        "prim.type",
    }
    assert "aten.add.Tensor" in records
    assert records == lowered


def test_every_family_is_compared_with_eager():
    families = {lowering["family"] for lowering in list_lowerings()}
    assert "Arithmetic" in families
    for family in families:
        test = Path(__file__).with_name(f"test_{family.lower()}.py")
        assert f'assert_family_matches_eager("{family}"' in test.read_text()
