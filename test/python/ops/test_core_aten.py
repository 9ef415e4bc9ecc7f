"""Each Core ATen op has a lowering, or else a case here or a reason to be absent."""

import torch
from op_cases import assert_cases_match_eager

from ingle._frontend.decompositions.table import list_lowered_ops, name_of

aten = torch.ops.aten

ABSENT = {
    "answered while tracing": {
        "sym_is_contiguous",
        "sym_numel",
        "sym_storage_offset",
        "sym_stride.int",
    },
}


def write_atan2(x, y):
    return aten.atan2.out(x, y, out=torch.empty_like(x))


def bag(x, ids, mode, weights):
    offsets = torch.arange(4).clamp(max=2) * 2
    return aten._embedding_bag(x, ids.flatten(), offsets, False, mode, False, weights, True, 1)[0]


def normalize_batch(cube, column):
    mean, variance = column[:, 0].clone(), column[:, 0].abs()
    return aten._native_batch_norm_legit(cube, mean, None, mean, variance, False, 0.3, 0.1)[0]


CASES = {
    "_embedding_bag": lambda x, ids, row: [
        bag(x, ids, *a) for a in ((0, row), (1, None), (2, None))
    ],
    "_log_softmax": lambda s: aten._log_softmax(s, 1, False),
    "_native_batch_norm_legit": normalize_batch,
    "_native_batch_norm_legit.no_stats": lambda cube, column: (
        aten._native_batch_norm_legit.no_stats(cube, None, column[:, 0], True, 0.3, 0.1)
    ),
    "as_strided": lambda x: aten.as_strided(x, [2, 2], [3, 1], 5),
    "atan2.out": write_atan2,
    "native_group_norm": lambda image, row: aten.native_group_norm(
        image, row, row, 2, 4, 45, 2, 0.1
    ),
    "native_layer_norm": lambda cube, x, y: aten.native_layer_norm(cube, [3, 4], x, y, 0.1),
    "reflection_pad1d": lambda x: aten.reflection_pad1d(x, [3, -1]),
    "reflection_pad2d": lambda image: aten.reflection_pad2d(image, [1, 2, 3, 0]),
    "reflection_pad3d": lambda image: aten.reflection_pad3d(image, [1, 2, 3, 0, 1, 1]),
    "replication_pad2d": lambda image: aten.replication_pad2d(image, [1, -2, 7, 0]),
    "replication_pad3d": lambda image: aten.replication_pad3d(image, [1, 2, 3, 0, 1, 1]),
    "resize_": lambda x: aten.resize_(x.clone(), [2, 5]),
}


def test_every_core_op_is_accounted_for():
    schemas = (s for s in torch._C._jit_get_all_schemas() if s.name.startswith("aten::"))
    packets = {getattr(aten, s.name.removeprefix("aten::")) for s in schemas}
    ops = (getattr(packet, name) for packet in packets for name in packet.overloads())
    core = {name_of(op) for op in ops if torch.Tag.core in op.tags}
    rest = {name.removeprefix("aten.") for name in core - list_lowered_ops()}
    assert {name for name in rest if "backward" not in name} == set(CASES).union(*ABSENT.values())


def test_cases():
    assert_cases_match_eager(list(CASES.values()))
