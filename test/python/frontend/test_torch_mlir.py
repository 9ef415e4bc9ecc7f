"""What torch-mlir writes, as torch, linalg or TOSA, compiles and matches eager."""

import pytest
import torch
import transformers
from conftest import assert_close, compile_text, refusal, run_llvm_tool, run_tool
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

fx = pytest.importorskip("torch_mlir.fx", reason="torch-mlir is not installed")


def cnn():
    norm = nn.BatchNorm2d(8)
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    layers = [nn.Conv2d(3, 8, 3, padding=1), norm, nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(8, 4, 3, stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5)]
    return nn.Sequential(*layers), torch.randn(2, 3, 12, 12)


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, activation="gelu")
    return nn.Sequential(nn.Embedding(20, 16), layer, nn.Linear(16, 20)), torch.randint(20, (2, 6))


def views():
    class Views(nn.Module):
        def forward(self, x):
            joined = torch.cat([x[:, 1::2], x.flip(0), x[:, :1] * 2], 1)
            padded = nn.functional.pad(joined, (2, 1), value=0.5)
            return padded.slice_scatter(x[:, :3], 1, 1, 7, 2), x.argmax(1), x.sum(0, keepdim=True)

    return Views(), torch.randn(3, 6)


def padding():
    layers = nn.ConstantPad2d((2, 1, 0, 3), 0.5), nn.ConvTranspose2d(2, 3, 3, stride=2)
    return nn.Sequential(*layers), torch.randn(1, 2, 4, 5)


TOSA_TO_LINALG = (
    "--pass-pipeline=builtin.module(func.func(tosa-optional-decompositions,tosa-to-linalg-named,"
    "tosa-to-linalg,tosa-to-arith{include-apply-rescale},tosa-to-tensor,tosa-to-scf),canonicalize)"
)


def export(module, x, dialect):
    text = str(fx.export_and_import(module.eval(), x, output_type=dialect))
    return run_llvm_tool("mlir-opt", TOSA_TO_LINALG, text=text) if dialect == "tosa" else text


@pytest.mark.parametrize(
    ("dialect", "make"),
    [
        *(
            (dialect, make)
            for dialect in ["raw", "linalg-on-tensors"]
            for make in [cnn, transformer]
        ),
        ("torch", cnn),
        ("linalg-on-tensors", views),
        ("tosa", cnn),
        ("tosa", padding),
    ],
)
def test_a_model_matches_eager(dialect, make, tmp_path):
    module, x = make()
    model = compile_text(export(module, x, dialect), tmp_path).main
    with torch.no_grad():
        assert_close(model(x), module(x))


@pytest.mark.parametrize(("family", "is_dynamic"), [("Llama", True), ("Bert", False)])
def test_a_language_model_has_attention(family, is_dynamic, tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=50, num_hidden_layers=1, use_cache=False, **sizes
    )
    module = getattr(transformers, f"{family}Model")(config).eval()
    # torch-mlir imports only the buffers of a state_dict.
    for layer in module.modules():
        layer._non_persistent_buffers_set.clear()
    shapes = ({0: Dim.AUTO, 1: Dim.AUTO},) if is_dynamic else None
    program = torch.export.export(module, (torch.randint(50, (2, 8)),), dynamic_shapes=shapes)
    ids = torch.randint(50, (3, 13) if is_dynamic else (2, 8))
    for dialect in "raw", "torch":
        text = str(fx.export_and_import(program, output_type=dialect))
        assert "te.attention" in run_tool("ingle-opt", "--ingle-to-tasks", text=text)
        with torch.no_grad():
            expected = tree_leaves(module(ids))
        assert_close(tree_leaves(compile_text(text, tmp_path / dialect).main(ids)), expected)


def test_an_assertion_in_a_body_is_a_check(tmp_path):
    module, ids = nn.Embedding(20, 16), torch.tensor([3, 19])
    model = compile_text(export(module, ids, "linalg-on-tensors"), tmp_path).main
    assert_close(model(ids), module(ids).detach())
    assert "index must be smaller" in refusal(model, ids + 1)


def test_an_index_out_of_bounds_is_an_error(tmp_path):
    module, ids = nn.Embedding(20, 16), torch.tensor([[0, 19]])
    model = compile_text(export(module, ids, "tosa"), tmp_path).main
    assert_close(model(ids), module(ids).detach())
    for wrong in ids + 1, ids - 1:
        assert "out of bounds for an axis of size 20" in refusal(model, wrong)


def test_an_index_outside_any_body_is_checked(tmp_path):
    text = """
    func.func @main(%x: tensor<3xf32>, %at: tensor<i64>) -> tensor<2xf32> {
      %number = tensor.extract %at[] : tensor<i64>
      %i = arith.index_cast %number : i64 to index
      %v = tensor.extract %x[%i] : tensor<3xf32>
      %y = tensor.splat %v : tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    model, x = compile_text(text, tmp_path).main, torch.arange(3.0)
    assert model(x, torch.tensor(2)).tolist() == [2, 2]
    assert "out of bounds for an axis of size 3" in refusal(model, x, torch.tensor(3))


def test_no_integer_division_traps(tmp_path):
    text = """
    func.func @main(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
      %y = linalg.div ins(%a, %b : tensor<2xi32>, tensor<2xi32>)
          outs(%a : tensor<2xi32>) -> tensor<2xi32>
      return %y : tensor<2xi32>
    }"""
    model, a = compile_text(text, tmp_path).main, torch.tensor([-(2**31), 7], dtype=torch.int32)
    assert model(a, a.new_tensor([-1, -1])).tolist() == [-(2**31), -7]
    assert "integer division by zero" in refusal(model, a, a.new_tensor([2, 0]))


@pytest.mark.parametrize("dialect", ["linalg-on-tensors", "tosa"])
def test_linalg_gets_the_same_kernels(dialect):
    """Winograd's method, and register tiles with an epilogue."""
    layers = nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 256, 1), nn.ReLU()
    text = export(nn.Sequential(*layers), torch.randn(1, 64, 28, 28), dialect)
    tasks = run_tool("ingle-opt", "--ingle-to-tasks=target=x86-64-v4", text=text)
    assert "te.choose" in tasks and "lanes = 16, vectors = 4, rows = 6" in tasks
