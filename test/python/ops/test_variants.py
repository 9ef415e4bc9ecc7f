from math import inf

import torch
from conftest import compile_text
from op_cases import assert_family_matches_eager

aten, prims = torch.ops.aten, torch.ops.prims
CPU = torch.device("cpu")

TEXTS = [
    lambda x: aten.tensor_split.tensor_indices_or_sections(x, torch.tensor([1, -1]), 1),
    lambda: aten.logspace(-1, 2.5, 4, 3.0),
    lambda: [aten.logspace(1.9, 3.5, steps, 2.0, dtype=torch.int64) for steps in (1, 4)],
    lambda real, whole: [op.Tensor_Tensor(real, whole, 5) for op in (aten.linspace, aten.logspace)],
    lambda real: [op.Tensor_Scalar(real, 2, 1) for op in (aten.linspace, aten.logspace)],
    lambda real: [op.Scalar_Tensor(2, real, 3) for op in (aten.linspace, aten.logspace)],
    lambda x: [
        op(x) for op in (aten.alias_copy, aten.detach_copy, aten.lift_fresh_copy, aten.t_copy)
    ],
    lambda x: [op(x) for op in (aten.conj, aten.conj_physical, aten.real, aten.positive, aten.sgn)],
    lambda x: [op(x) for op in (aten.resolve_conj, aten.resolve_neg, prims.view_of, prims.sqrt)],
    lambda x: aten.cpu(x),
    lambda x: (aten.diagonal_copy(x, 1), aten.linalg_diagonal(x), aten.expand_copy(x, [2, -1, 4])),
    lambda x: (aten.narrow_copy(x, 1, 1, 2), aten.permute_copy(x, [1, 0]), aten.view_copy(x, [-1])),
    lambda x: (aten.select_copy.int(x, 1, -1), aten.slice_copy.Tensor(x, 1, 1, None, 2)),
    lambda x: (aten.split_copy.Tensor(x, 2), aten.split_with_sizes_copy(x, [1, 2])),
    lambda x: (
        aten.unsafe_split.Tensor(x, 2),
        aten.unbind_copy.int(x),
        aten.unfold_copy(x, 1, 2, 2),
    ),
    lambda ones: (
        aten.squeeze_copy(ones),
        aten.squeeze_copy.dim(ones, 0),
        aten.unsqueeze_copy(ones, 1),
    ),
    lambda ones, x: (aten.squeeze_copy.dims(ones, [2]), aten.transpose_copy.int(x, 0, 1)),
    lambda x, row: (
        aten.vdot(row, row),
        aten.clamp_min.Tensor(x, row),
        aten.clamp_max.Tensor(x, row),
    ),
    lambda x: [op(x, 0.5, False) for op in (aten.alpha_dropout, aten.feature_alpha_dropout)],
    lambda x, m: (
        aten._cast_Long(x),
        aten.remainder.Scalar_Tensor(7, m),
        aten.sym_constrain_range(3),
    ),
    lambda x: (aten.empty_strided([0, 2], [1, 1]), aten.new_empty_strided(x, [0], [1])),
    lambda: (aten.empty_permuted([2, 0], [1, 0]), aten.sym_constrain_range_for_size(3, max=4)),
    lambda: [op([True, False]) for op in (aten.all.bool, aten.any.bool)],
    lambda: prims.iota(4, start=9, step=-2, dtype=torch.int32, device=CPU, requires_grad=False),
    lambda image, row: aten.native_group_norm(image, row, row, 2, 4, 45, 2, 0.1),
    lambda image, row: aten.native_batch_norm(image, row, None, None, None, True, 0.1, 0.1),
    lambda image, row: aten._native_batch_norm_legit(
        image, row, row, row, row.abs(), False, 0.1, 0.1
    ),
    lambda x: aten._native_batch_norm_legit.no_stats(x, None, None, True, 0.1, 0.1),
    lambda image, kernel: aten._convolution_mode(image, kernel, None, [1, 1], "valid", [1, 1], 1),
]
VARYING = [
    lambda x, cube: (aten.linalg_norm.ord_str(x, "fro"), aten.linalg_matrix_norm(cube, -1)),
    lambda cube: aten.linalg_matrix_norm.str_ord(cube, "fro", [2, 0], True),
    lambda x, ids: [
        op(x, [ids, ids - 3]) for op in (aten.index.Tensor_hacked_twin, aten._unsafe_index.Tensor)
    ],
    lambda x, ids, row: [
        op(x, [ids], row, True)
        for op in (aten.index_put.hacked_twin, aten._unsafe_index_put, aten._index_put_impl)
    ],
    lambda cube: (
        prims.collapse(cube, 1, 2),
        prims.split_dim(cube, 2, 2),
        aten._shape_as_tensor(cube),
    ),
    lambda x, c: (
        aten._assert_tensor_metadata(x, [3, 4], None, x.dtype),
        aten._assert_async.msg(c[0], "no"),
    ),
    lambda x, b: (aten._log_softmax(x, 0, False), aten._safe_softmax(x.masked_fill(~b, -inf), 1)),
    lambda cube, x, y: aten.native_layer_norm(cube, [3, 4], x, y, 0.1),
    lambda image: (
        aten._adaptive_avg_pool2d(image, [3, 4]),
        aten._adaptive_avg_pool3d(image, [2] * 3),
    ),
    lambda cube: (
        aten.adaptive_max_pool1d(cube, [3]),
        aten.max_pool1d_with_indices(cube, [2], [], [1], [1]),
    ),
    lambda image: [op(image[0], [2, -1]) for op in (aten.reflection_pad1d, aten.replication_pad1d)],
    lambda image: [
        op(image, [1, 2, 3, 0]) for op in (aten.reflection_pad2d, aten.replication_pad2d)
    ],
    lambda image: [op(image, [1] * 6) for op in (aten.reflection_pad3d, aten.replication_pad3d)],
]


def test_cases():
    assert_family_matches_eager("Variants", texts=TEXTS, varying=VARYING, elsewhere=["prim.tolist"])


def test_a_tensor_becomes_a_list(tmp_path):
    text = """
    func.func @forward(%x: !torch.vtensor<[2],si64>) -> (!torch.int, !torch.int) {
      %list = torch.prim.tolist(%x) : !torch.vtensor<[2],si64> -> !torch.list<int>
      %a, %b = torch.prim.ListUnpack %list : !torch.list<int> -> !torch.int, !torch.int
      return %b, %a : !torch.int, !torch.int
    }"""
    assert list(compile_text(text, tmp_path)(torch.tensor([5, -7]))) == [-7, 5]
