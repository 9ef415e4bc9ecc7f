"""ingle.from_onnx: names, axes, files and errors."""

import os
import pickle
import shutil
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
BRANCH = onnx.parser.parse_graph("branch () => (float[4] inner) { inner = Neg (x) }")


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


def test_a_name_may_be_any_text(tmp_path):
    names = ["self", 'a"b\\', "é\n\0", "%v1", "_a_b_", "constant", "w0"]
    graph = make_model(dict.fromkeys(names, ("float32", ['"}'])), {"keys": Op("Sum", *names[:-1])})
    graph.graph.node[0].name = '"(x)\n'
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(graph, tmp_path / "m.onnx")
    feeds = {name: X[0] * index for index, name in enumerate(reversed(names))}
    result = pickle.loads(pickle.dumps(ingle.from_onnx(tmp_path / "m.onnx")))(**feeds)
    for name, expected in (feeds | {"keys": X[0] * 21}).items():
        assert_same(result[name], expected, name)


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


def test_a_branch_of_a_function_may_read_an_input_that_is_left_out(tmp_path):
    text = """
    graph (float[2] x, float top, bool clips) => (float[2] y) { y = mine.limit (x, clips, , top) }
    <domain: "mine", opset_import: ["": 18]>
    limit (a, clips, least, most) => (b) {
      b = If (clips) <
        then_branch = a () => (float[2] p) { p = Clip (a, least, most) },
        else_branch = b () => (float[2] q) { q = Identity (a) }>
    }"""
    model = ingle.from_onnx(parse(tmp_path / "m.onnx", text))
    assert model(np.float32([-5, 5]), np.float32(1), np.array(True)).y.tolist() == [-5, 1]


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_constant_divided_by_zero_is_no_number(op, tmp_path):
    path = save(tmp_path / "m.onnx", {}, {"y": Op(op, [1, 2], [1, 0])})
    assert "division by zero" in refusal(lambda: ingle.from_onnx(path)())


def test_the_mask_of_an_old_dropout_is_refused(tmp_path):
    path = save(tmp_path / "m.onnx", VECTOR, {"y": Op("Dropout", "x", outputs=2, output=1)}, 7)
    assert "leaves open what the mask holds" in refusal(ingle.from_onnx, path)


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
        (Op("Squeeze", ROW, np.int64([])), "disagree on squeezing an empty list of axes"),
        (Op("Shrink", np.int32([1]), bias=0.5), "its bias must be whole"),
        (Op("Constant", value_int="one"), "it must hold numbers"),
        (Op("If", True, then_branch=1, else_branch=2), "one input and two branches"),
        (Op("If", "x", then_branch=BRANCH, else_branch=BRANCH), "is float32[4], but must be bool"),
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
    nested = make_model(VECTOR, {"y": Op("If", True, then_branch=BRANCH, else_branch=BRANCH)})
    assert "No such file" in refusal(ingle.from_onnx, copy)
    assert "give the path of a file" in refusal(ingle.from_onnx, make_model(INPUTS, OUTPUTS))
    for content in (
        b"",
        b"not a model",
        whole[: len(whole) // 2],
        whole.replace(b"mbda", b"\xff" * 4),
        nested.SerializeToString().replace(b"inner", b"\xff" * 5),
    ):
        copy.write_bytes(content)
        assert "is not an ONNX model, or is damaged" in refusal(ingle.from_onnx, copy)
    copy.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(ingle.from_onnx, copy)
    copy.write_bytes(whole)
    assert "cannot read the tensor 'w0'" in refusal(ingle.from_onnx, copy)
    (tmp_path / "model.data").write_bytes(WEIGHT.tobytes()[:-4])
    assert "cannot read the tensor 'w0'" in refusal(ingle.from_onnx, copy)


@pytest.mark.parametrize(
    ("link", "cause"), [(os.symlink, "is a symbolic link"), (os.link, "has multiple hard links")]
)
def test_data_behind_a_link_is_refused_with_the_way_round(path, link, cause, tmp_path):
    """The cache of the Hugging Face hub has a link for each file, to one with another name."""
    linked, copied = tmp_path / "snapshot", tmp_path / "copy"
    linked.mkdir()
    for index, name in enumerate(["model.onnx", "model.data"]):
        link(shutil.copy(path.with_name(name), tmp_path / f"blob{index}"), linked / name)
    message = refusal(ingle.from_onnx, linked / "model.onnx")
    assert f"'model.data' {cause}" in message and "cp -L" in message and "local_dir=" in message
    shutil.copytree(linked, copied)
    assert_same(import_model(copied / "model.onnx", None, None)[1]["w0"], WEIGHT)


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


def test_an_output_that_is_listed_twice(tmp_path):
    graph = "g (float[4] x) => (float[4] y, float[4] y, float[4] z) { y = Neg (x) z = Abs (x) }"
    parse(tmp_path / "twice.onnx", graph)
    assert "lists the output 'y' twice" in refusal(ingle.from_onnx, tmp_path / "twice.onnx")
