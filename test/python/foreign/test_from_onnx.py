"""ingle.from_onnx: names, axes, files and errors."""

import pickle
import sys

import numpy as np
import pytest
from conftest import refusal, run_tool

import ingle

pytest.importorskip("torch_mlir", reason="torch-mlir is not installed")

import onnx
import onnx.parser
from huggingface_hub import hf_hub_download
from onnx_graphs import Op, assert_same, make_model, open_session, save

from ingle._foreign.onnx.model import import_model

WEIGHT = np.random.default_rng(0).standard_normal((64, 32), np.float32)
INPUTS = {"input:0": ("float32", ["batch", 64]), "lambda": ("float32", ["batch", 1])}
PRODUCT = Op("MatMul", "input:0", WEIGHT)
OUTPUTS = {"out/scaled": Op("Mul", PRODUCT, "lambda"), "logits": PRODUCT}
X, SCALE = np.linspace(-1, 1, 192, dtype=np.float32).reshape(3, 64), np.ones((3, 1), np.float32)
VECTOR, ROW = {"x": ("float32", [4])}, Op("Reshape", "x", [1, 1, 4])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "model.onnx"
    return save(path, INPUTS, OUTPUTS, save_as_external_data=True, location="model.data")


@pytest.fixture(scope="module")
def model(path):
    return ingle.from_onnx(path, example_sizes={"batch": 3})


def parse(path, text):
    header = '<ir_version: 10, opset_import: ["": 18, "mine": 1]>'
    onnx.save(onnx.parser.parse_model(header + text), path)
    return path


def test_inputs_and_outputs_keep_their_names(model, tmp_path):
    model.save(tmp_path)
    for copy in model, ingle.load(tmp_path), pickle.loads(pickle.dumps(model)):
        for result in (
            copy(X, SCALE * 2),
            copy(**{"lambda": SCALE * 2, "input:0": X}),
            copy(np.asfortranarray(X), **{"lambda": SCALE * 2}),
        ):
            assert list(result) == ["out/scaled", "logits"]
            assert_same(result.logits, X @ WEIGHT)
            assert_same(result[0], X @ WEIGHT * 2)
    assert "the input's name is 'lambda'" in refusal(model, X, _lambda=SCALE)
    assert "input:0" in run_tool("ingle-run", tmp_path, "--describe")


def test_axes_of_one_name_must_be_equal(model):
    assert model(X[:0], SCALE[:0]).logits.shape == (0, 32)
    assert "must have 3 to agree with 'batch'" in refusal(model, X, SCALE[:1])


def test_weights_are_not_in_the_text(path):
    text, weights = import_model(path, None, {"batch": 3})
    assert len(text) < WEIGHT.nbytes and "ingle.example_size = 3" in text
    assert list(weights) == ["w0"]


def test_the_options_of_compile_apply(path, model):
    fixed = ingle.from_onnx(path, sizes={"batch": 3}, precision="bf16")
    assert "float32[3, 64]" in repr(fixed)
    assert 1e-4 < np.abs(fixed(X, SCALE).logits - X @ WEIGHT).max() < 0.1
    kept = ingle.from_onnx(path, sizes={"batch": 3}, precision="bf16", full_precision=["w0"])
    assert_same(kept(X, SCALE).logits, X @ WEIGHT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": {"bach": 1}}, "names 'bach', but the inputs' named axes are ['batch']"),
        ({"sizes": {"batch": -1}}, "sizes gives -1 for 'batch'"),
        ({"example_sizes": [1]}, "example_sizes is [1]; give a dict"),
        ({"precision": "fp8"}, "precision is 'fp8'"),
        ({"full_precision": [3]}, "full_precision has 3"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_bad_options_are_named(path, options, message):
    assert message in refusal(ingle.from_onnx, path, **options)


def test_functions_and_branches(tmp_path):
    text = """
    graph (float[n, 2] x, bool flip) => (float[m, 2] y) {
      s = mine.leak <slope = 0.5> (x)
      y = If (flip) <
        then_branch = a () => (float[m, 2] p) { p = Concat <axis = 0> (s, x) },
        else_branch = b () => (float[m, 2] q) { q = Neg (s) }>
    }
    <domain: "mine", opset_import: ["": 18]>
    leak <slope> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"""
    path = parse(tmp_path / "m.onnx", text)
    model, session = ingle.from_onnx(path), open_session(path)
    for flip in True, False:
        feeds = {"x": X[:, :2].copy(), "flip": np.array(flip)}
        assert_same(model(**feeds).y, session(**feeds)["y"])


def test_an_index_out_of_range_fails_the_call(tmp_path):
    inputs = {"x": ("float32", [2, 3]), "at": ("int64", [1, 2])}
    model = ingle.from_onnx(save(tmp_path / "m.onnx", inputs, {"y": Op("GatherND", "x", "at")}))
    assert model(X[:2, :3], np.array([[-1, -3]])).y == X[1, 0]
    for index in [0, 3], [1, -4]:
        assert "out of" in refusal(model, X[:2, :3], np.array([index]))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (Op("Det", "x"), "the Det node 'node0': the op Det is not supported"),
        (Op("Gelu", "x", domain="com.microsoft"), "the op com.microsoft.Gelu is not supported"),
        (Op("Bernoulli", "x"), "ONNX defines it by way of RandomUniformLike"),
        (Op("Resize", "x", None, [2.0], antialias=1), "Resize is not supported with antialias=1"),
        (Op("Resize", "x", None, "x"), "its scales must be a constant"),
        (Op("Relu", "x", slope=1), "it is not valid: Unrecognized attribute: slope"),
        (Op("Add", "x", [1.0, 2.0]), "not valid for the inputs float32[4], float32[2]"),
        (Op("Add", "x", "nowhere"), "it reads 'nowhere', which nothing before it gives"),
        (Op("Cast", "x", to=onnx.TensorProto.UINT32), "tensors of uint32 are not supported"),
        (Op("Slice", "x", [-1], [2**63 - 1], [0], [-1]), "disagree on slicing backwards"),
        (
            Op("MaxPool", ROW, kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1),
            "disagree on ceil_mode",
        ),
        (Op("Dropout", "x", 0.5, True), "in training it draws random numbers"),
        (
            Op("MaxPool", ROW, kernel_shape=[2], outputs=2, output=1),
            "its output 'node1.1' is not supported",
        ),
        (
            Op("ScatterElements", "x", [0], [1.0], reduction="max"),
            "the ScatterElements node 'node0': torch-mlir's converter does not take it",
        ),
    ],
)
def test_a_node_that_cannot_be_compiled_is_named(op, message, tmp_path):
    assert message in refusal(ingle.from_onnx, save(tmp_path / "m.onnx", VECTOR, {"y": op}))


def test_each_cause_is_reported_once(tmp_path):
    outputs = {"a": Op("Det", "x"), "b": Op("Relu", Op("Det", "x")), "c": Op("DFT", "x")}
    first, second = refusal(
        ingle.from_onnx, save(tmp_path / "m.onnx", VECTOR, outputs)
    ).splitlines()
    assert "the Det node 'node0' and 1 more" in first and "DFT" in second


@pytest.mark.parametrize(
    ("inputs", "opset", "message"),
    [
        (VECTOR, 6, "it has opset 6, but Ingle reads those from 7"),
        ({"x": ("float32", None)}, 18, "the input 'x' must be a tensor whose rank is stated"),
        ({"x": ("uint64", [1])}, 18, "for the input 'x', tensors of uint64 are not supported"),
    ],
)
def test_a_graph_that_cannot_be_compiled(inputs, opset, message, tmp_path):
    path = save(tmp_path / "m.onnx", inputs, {"y": Op("Abs", "x")}, opset)
    assert message in refusal(ingle.from_onnx, path)


def test_damaged_files(path, tmp_path):
    copy, whole = tmp_path / "model.onnx", path.read_bytes()
    assert "No such file" in refusal(ingle.from_onnx, copy)
    assert "give the path of a file" in refusal(ingle.from_onnx, make_model(INPUTS, OUTPUTS))
    for content in (
        b"",
        b"not a model",
        whole[: len(whole) // 2],
        whole.replace(b"mbda", b"\xff" * 4),
    ):
        copy.write_bytes(content)
        assert "is not an ONNX model, or is damaged" in refusal(ingle.from_onnx, copy)
    copy.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(ingle.from_onnx, copy)
    copy.write_bytes(whole)
    assert "cannot read the tensor 'w0'" in refusal(ingle.from_onnx, copy)
    (tmp_path / "model.data").write_bytes(WEIGHT.tobytes()[:-4])
    assert "cannot read the tensor 'w0'" in refusal(ingle.from_onnx, copy)


@pytest.mark.parametrize(("package", "name"), [("onnx", "onnx"), ("torch_mlir", "torch-mlir")])
def test_a_missing_package_is_named(path, package, name, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    message = refusal(ingle.from_onnx, path)
    assert f"needs the package {name};" in message and "ingle[onnx]" in message


def test_minilm():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model, session = ingle.from_onnx(path), open_session(path)
    random = np.random.default_rng(0)
    for shape in (1, 1), (3, 37), (2, 70):
        mask = np.ones(shape, np.int64)
        mask[-1, shape[1] // 2 + 1 :] = 0
        ids, kinds = random.integers(0, 30000, shape), random.integers(0, 2, shape)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": kinds}
        actual, expected = (run(**feeds)["last_hidden_state"] for run in (model, session))
        assert np.linalg.norm(actual - expected) < 1e-5 * np.linalg.norm(expected)
