"""ONNX's ops against ONNX Runtime, where torch-mlir's converter alone fails or is wrong.

Each group of cases is one graph with named axes, compiled once and run at several sizes.
"""

import random
import re

import numpy as np
import pytest
from conftest import choose_seeds, run_tool

import ingle

pytest.importorskip("torch_mlir", reason="torch-mlir is not installed")

import ml_dtypes
import onnx_nodes
from onnx import TensorProto, numpy_helper
from onnx_graphs import Op, assert_same, open_session, save

from ingle._foreign.onnx.model import import_model

RANDOM = np.random.default_rng(0)
FIRST = -(2**63)
INPUTS = {
    "x": ("float32", ["n", 4, "h", "w"]),
    "rows": ("float32", ["n", "h", 4]),
    "fixed": ("float32", [1, 4, 5, 6]),
    "ints": ("int32", ["n", "h"]),
    "bytes": ("uint8", ["n", 4, "h", "w"]),
}


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def levels(*shape, dtype=np.int8):
    """Of 7 bits, since ONNX Runtime's kernels for AVX2 saturate with more."""
    return RANDOM.integers(-63 if dtype == np.int8 else 0, 64, shape, dtype)


def size(axis, of="x"):
    return Op("Gather", Op("Shape", of), [axis])


def shape(*sizes):
    return Op("Concat", *(s if isinstance(s, Op) else [s] for s in sizes), axis=0)


def resize(scales, of="x", **attributes):
    return Op("Resize", of, None, [1.0, 1.0, *scales], **attributes)


# What PyTorch writes for expand(n, -1, h).
WANTED = shape(size(0), -1, size(2))
ONES = Op("ConstantOfShape", Op("Shape", WANTED), value=numpy_helper.from_array(np.array([1])))
EXPANDED = Op("Where", Op("Equal", WANTED, Op("Mul", ONES, -1)), ONES, WANTED)
FROM_DATA = Op("Cast", Op("ReduceMax", "ints", [0, 1], keepdims=0), to=TensorProto.INT64)
FROM_DATA = Op("Unsqueeze", FROM_DATA, [0])
HUGE = Op("Mul", "rows", 200.0)
SPIKE = Op("Mul", "rows", [1, 1e30, 1, 1.0])
HALVES = Op("Cast", Op("Round", HUGE), to=TensorProto.FLOAT16)

SIZES = {
    "heads": Op("Reshape", "rows", shape(size(0), 0, 2, -1)),
    "expand": Op("Expand", floats(3, 1), EXPANDED),
    "range": Op("Range", Op("Squeeze", size(3)), -1, -2),
    "backwards": Op("Slice", "x", [-1, 100], [FIRST, 0], [1, 3], [-1, -2]),
    "backwards_from_before": Op("Slice", "x", [-100], [FIRST], [2], [-1]),
    "to_a_size": Op("Slice", floats(1, 20), [0], size(2), [1]),
    "uneven_split": Op("Split", "x", axis=3, num_outputs=2, outputs=2, output=1),
    "tile": Op("Tile", floats(2, 1), shape(size(0), 2)),
    "backwards_to_data": Op("Slice", "x", [-1], Op("Min", FROM_DATA, FIRST), [2], [-1]),
    "no_sizes_from_data": Op("ConstantOfShape", Op("Slice", FROM_DATA, [0], [0])),
    "all_empty": Op("Concat", *[Op("Slice", "fixed", [0], [0], [1])] * 2, axis=-3),
    "flatten": Op("Flatten", "x", axis=-2),
    "sizes_as_data": Op("Mul", Op("Cast", Op("Shape", "x"), to=TensorProto.FLOAT), 0.5),
    "reflect": Op("Pad", "rows", [0, 2, 1, 0, 1, 3], mode="reflect"),
    "edge": Op("Pad", "rows", [1, -1, 0, 0, 2, 0], mode="edge"),
    "pad_to_a_multiple": Op("Pad", "rows", shape(0, 0, 0, 0, Op("Mod", Op("Neg", size(2)), 4), 0)),
}
CORRECTED = {
    "integer_division": Op("Div", "ints", np.int32(-3)),
    "constant_division": Op("Add", Op("Div", np.int32(-7), np.int32(2)), "ints"),
    "log_softmax": Op("LogSoftmax", Op("Round", "rows"), axis=1),
    "integer_sum": Op("ReduceSum", "ints", [1]),
    "integer_mean": Op("ReduceMean", "ints", [-1]),
    "norm_of_doubles": Op("ReduceL2", Op("Cast", SPIKE, to=TensorProto.DOUBLE), [1]),
    "norm_of_halves": Op("ReduceL2", HALVES, [1]),
    "diagonal": Op("EyeLike", "ints", k=-2),
    "scatter_one": Op("ScatterND", "ints", [-1, 1], np.int32(99)),
    "gather_by_int32": Op("GatherElements", "ints", np.int32([[-1, 0]]), axis=1),
    "scatter_by_int32": Op("ScatterElements", "ints", *np.int32([[[-1, 0]], [[8, 9]]]), axis=1),
    "no_bounds": Op("Clip", "rows"),
    "cast_like": Op("CastLike", "ints", "rows"),
    "softplus": Op("Softplus", HUGE),
    "logsumexp": Op("ReduceLogSumExp", Op("Mul", HUGE, 9.0), [-1], keepdims=0),
    "gemm": Op("Gemm", Op("Flatten", "rows", axis=2), floats(3, 4), alpha=0.5, transB=1),
    "last_maximum": Op("ArgMax", Op("Sign", "rows"), axis=1, select_last_index=1),
    "exclusive_sum": Op("CumSum", SPIKE, 2, exclusive=1),
    "prelu": Op("PRelu", Op("Slice", "fixed", [0], [4], [3]), floats(4)),
    "depth_to_space": Op(
        "DepthToSpace", Op("Concat", "x", "x", "x", axis=1), blocksize=2, mode="CRD"
    ),
    "layer_norm": Op("LayerNormalization", "rows", floats(4), floats(4)),
    "zero_norm": Op("LpNormalization", Op("Mul", "rows", [1, 0, 1, 1.0]), axis=1),
    "gather_nd": Op("GatherND", "rows", [[0, -1], [-1, 2]]),
    "scatter_nd": Op("ScatterND", "rows", [[0, -1], [-1, 1]], floats(2, 4)),
    "one_hot": Op("OneHot", Op("Cast", "ints", to=TensorProto.INT64), 5, [2.0, 3.0], axis=1),
    "sum": Op("Sum", floats(4), floats(1), "rows"),
    "bfloat16": Op("Cast", floats(40).astype(ml_dtypes.bfloat16), to=TensorProto.FLOAT),
    "upper_bound": Op("Clip", "rows", None, 0.5),
    "lower_bound": Op("Clip", "bytes", np.uint8(9)),
    "ties": Op("TopK", Op("Sign", "rows"), [3], outputs=2, output=1),
}
WINDOWS = {
    "same": Op("Conv", "x", floats(2, 4, 2, 3), auto_pad="SAME_LOWER", strides=[2, 1]),
    "transposed": Op("ConvTranspose", "x", floats(4, 1, 3, 2), strides=[2, 1], pads=[0, 1, 1, 0]),
    "max_pool": Op("MaxPool", "x", kernel_shape=[2, 3], pads=[0, 2, 1, 0]),
    "average_pool": Op("AveragePool", "x", kernel_shape=[2, 3], auto_pad="SAME_UPPER"),
    "ceiling": Op(
        "AveragePool", "fixed", kernel_shape=[2, 3], strides=[2, 2], pads=[0, 2, 1, 1], ceil_mode=1
    ),
    "global_pool": Op("GlobalAveragePool", "x"),
    "lrn": Op("LRN", "x", size=3, alpha=0.5),
    "repeated": resize([2.0, 3.0]),
    "nearest": resize([1.5, 0.6], nearest_mode="ceil"),
    "linear": Op("Resize", "x", None, None, shape(size(0), 4, 3, size(2)), mode="linear"),
    "cubic": resize([1.0, 2.0], mode="cubic", coordinate_transformation_mode="align_corners"),
    "lstm": Op(
        "LSTM",
        *("rows", floats(2, 12, 4), floats(2, 12, 3), floats(2, 24)),
        direction="bidirectional",
        hidden_size=3,
    ),
    "gru": Op(
        "GRU",
        *("rows", floats(1, 9, 4), floats(1, 9, 3), floats(1, 18)),
        direction="reverse",
        hidden_size=3,
        linear_before_reset=1,
    ),
}
OLD = {
    "softmax": Op("Softmax", "rows"),
    "unsqueeze": Op("Unsqueeze", "rows", axes=[3, 0]),
    "mean": Op("ReduceMean", "x", axes=[0, -1], keepdims=0),
    "slice": Op("Slice", "rows", starts=[1], ends=[1000], axes=[1]),
    "clip": Op("Clip", "rows", min=0.0),
    "pad": Op("Pad", "rows", pads=[0, 1, 0, 0, 0, 2], value=2.0),
    "split": Op("Split", "rows", axis=2, split=[1, 3], outputs=2, output=1),
    "upsample": Op("Upsample", "x", [1, 1, 2, 1.5], mode="linear"),
    "batch_norm": Op("BatchNormalization", "x", *floats(3, 4), np.abs(floats(4))),
}


def make_feeds(**sizes):
    feeds = {}
    for name, (dtype, axes) in INPUTS.items():
        dims = [sizes.get(axis, axis) for axis in axes]
        feeds[name] = floats(*dims) if dtype == "float32" else RANDOM.integers(-9, 99, dims)
        feeds[name] = feeds[name].astype(dtype)
    feeds["ints"] = feeds["ints"] % 15 - 7
    return feeds


def check(path):
    model, session = ingle.from_onnx(path), open_session(path)
    for sizes in {"n": 1, "h": 3, "w": 4}, {"n": 3, "h": 8, "w": 7}:
        feeds = make_feeds(**sizes)
        actual, expected = model(**feeds), session(**feeds)
        assert list(actual) == list(expected)
        for name in expected:
            assert_same(actual[name], expected[name], name)


@pytest.mark.parametrize(
    ("cases", "opset"),
    [(SIZES, 21), (CORRECTED, 21), (WINDOWS, 22), (OLD, 9)],
    ids=["sizes", "corrected", "windows", "old"],
)
def test_ops_match_onnx_runtime(cases, opset, tmp_path):
    check(save(tmp_path / "ops.onnx", INPUTS, cases, opset))


def test_quantized_products_are_of_integers(tmp_path):
    """The scales are powers of two, so that ONNX Runtime's floats round nothing."""
    zero, scales = np.uint8(7), 2.0 ** RANDOM.integers(-6, -3, 8).astype(np.float32)
    zeros, bias = np.zeros(8, np.int8), RANDOM.integers(-999, 999, 8, np.int32)
    image, result = ("bytes", 0.25, zero), (2.0, np.uint8(120))
    pixels = Op("Transpose", "bytes", perm=[0, 2, 3, 1])
    dynamic = [Op("DynamicQuantizeLinear", "rows", outputs=3, output=i) for i in (0, 2)]
    filters = Op("DequantizeLinear", levels(8, 4, 3, 3), scales, axis=0)
    convolved = Op("Conv", Op("DequantizeLinear", *image), filters, pads=[1] * 4)
    products = {
        "qdq": Op("QuantizeLinear", convolved, *result),
        "dynamic": Op("MatMulInteger", dynamic[0], levels(4, 8), dynamic[1], np.int8(3)),
        "conv_integer": Op("ConvInteger", "bytes", levels(8, 4, 1, 1, dtype=np.uint8), zero),
        "conv": Op("QLinearConv", *image, levels(8, 4, 2, 2), scales, zeros, *result, bias),
        "matmul": Op("QLinearMatMul", pixels, 0.25, zero, levels(4, 8), scales, zeros, *result),
        "gemm": Op(
            "QGemm",
            *(
                Op("Flatten", pixels, axis=3),
                0.25,
                zero,
                levels(8, 4),
                scales,
                zeros,
                bias,
                *result,
            ),
            transB=1,
            domain="com.microsoft",
        ),
    }
    nibbles = [RANDOM.integers(-8, 8, (rows, 3)).astype(ml_dtypes.int4) for rows in (4, 2)]
    blocks = Op("DequantizeLinear", nibbles[0], floats(2, 3), nibbles[1], axis=0, block_size=3)
    others = {
        "int4": Op("MatMul", "rows", blocks),
        "uint16": Op("DequantizeLinear", np.arange(40, dtype=np.uint16) * 1600, 0.5, np.uint16(9)),
        "add": Op("QLinearAdd", *image, *image, 0.25, zero, domain="com.microsoft"),
        "concat": Op("QLinearConcat", 0.125, zero, *image, *image, axis=1, domain="com.microsoft"),
        "sigmoid": Op("QLinearSigmoid", *image, 2.0**-7, zero, domain="com.microsoft"),
    }
    path = save(tmp_path / "quantized.onnx", INPUTS, products | others)
    check(path)
    passes = ["--ingle-to-te", "--te-fold-dequantization"]
    text = run_tool("ingle-opt", *passes, text=import_model(path, {}, {})[0])
    # Each term is a product of two bytes, with no zero point taken off.
    widened = r"arith.ext[su]i \S+ : i8 to i32\s+(?:\S+ = te.load.*\s+)?\S+ = "
    term = 2 * widened + r"arith.muli.*\s+te.yield"
    assert len(re.findall(term, text)) == len(products)


def test_attention_with_a_guard_against_nan_is_one_op(tmp_path):
    """A query that sees no key gives zeros, unless a value is not finite."""
    inputs = {name: ("float32", [2, "n", 16]) for name in "qkv"} | {"mask": ("float32", ["n", "n"])}
    scores = Op("Add", Op("MatMul", "q", Op("Transpose", "k", perm=[0, 2, 1])), "mask")
    weights = Op("Softmax", scores)
    y = Op("MatMul", Op("Where", Op("IsNaN", weights), 0.0, weights), "v")
    path = save(tmp_path / "attention.onnx", inputs, {"y": y})
    feeds = {name: floats(2, 5, 16) for name in "qkv"} | {"mask": floats(5, 5)}
    feeds["mask"][1], feeds["q"][0, 2, 0], feeds["v"][1, 3, :2] = -np.inf, np.nan, [np.nan, np.inf]
    assert_same(ingle.from_onnx(path)(**feeds).y, open_session(path)(**feeds)["y"])
    passes = ["--ingle-to-te", "--ingle-set-target", "--te-recognize-attention"]
    assert "te.attention" in run_tool("ingle-opt", *passes, text=import_model(path, {}, {})[0])


@pytest.mark.parametrize("seed", choose_seeds(1))
def test_a_sample_of_the_node_tests(seed, tmp_path):
    chooser = random.Random(seed)
    modules = chooser.sample(onnx_nodes.list_modules(), 8)
    cases = [case for module in modules for case in onnx_nodes.load_cases(module)]
    sample = chooser.sample(cases, min(len(cases), 10))
    outcomes = {case.name: onnx_nodes.run_case(case, tmp_path / "case.onnx") for case in sample}
    assert not {name: said for name, (kind, said) in outcomes.items() if kind == onnx_nodes.WRONG}
    assert onnx_nodes.RIGHT in {kind for kind, _ in outcomes.values()}
