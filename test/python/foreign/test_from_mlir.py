"""ingle.from_mlir: the forms of its source, its options, and StableHLO."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, refusal, run_tool

import ingle

needs_torch_mlir = pytest.mark.skipif(
    not importlib.util.find_spec("torch_mlir"), reason="torch-mlir is not installed"
)

X = np.linspace(-1, 1, 128, dtype=np.float32).reshape(2, 64)
WEIGHT = np.random.default_rng(0).standard_normal((64, 32), np.float32)
LINEAR = """
func.func @main(%x: tensor<2x64xf32>, %w: tensor<64x32xf32> {ingle.name = "head.weight"})
    -> tensor<2x32xf32> attributes {ingle.num_inputs = 1 : i64} {
  %zeros = arith.constant dense<0.0> : tensor<2x32xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x64xf32>, tensor<64x32xf32>)
      outs(%zeros : tensor<2x32xf32>) -> tensor<2x32xf32>
  return %y : tensor<2x32xf32>
}"""
# As JAX writes lax.erf, but with a shorter decomposition.
COMPOSITE = """
func.func public @main(%x: tensor<2x64xf32>) -> tensor<2x64xf32> {
  %y = stablehlo.composite "mine.cube" %x {composite_attributes = {power = 3 : i64},
      decomposition = @mine.cube.impl, version = 1 : i32} : (tensor<2x64xf32>) -> tensor<2x64xf32>
  return %y : tensor<2x64xf32>
}
func.func private @mine.cube.impl(%x: tensor<2x64xf32>) -> tensor<2x64xf32> {
  %square = stablehlo.multiply %x, %x : tensor<2x64xf32>
  %cube = stablehlo.multiply %square, %x : tensor<2x64xf32>
  return %cube : tensor<2x64xf32>
}"""


def find_error(source, **options):
    model = ingle.from_mlir(source, weights={"head.weight": WEIGHT}, **options)
    return np.abs(model(X) - X @ WEIGHT).max()


def test_text_and_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-text.mlir").write_text(LINEAR)
    run_tool("ingle-opt", "--emit-bytecode", "-o", tmp_path / "bytecode.mlirbc", text=LINEAR)
    for source in LINEAR, "-text.mlir", tmp_path / "bytecode.mlirbc":
        assert find_error(source) < 1e-5


@needs_torch_mlir
def test_a_module_of_the_bindings():
    from torch_mlir import ir

    assert find_error(ir.Module.parse(LINEAR, ir.Context())) < 1e-5


def test_comments_and_strings_do_not_make_a_text_stablehlo(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_mlir", None)
    text = LINEAR.replace("tensor<2x64xf32>", 'tensor<2x64xf32> {ingle.name = "stablehlo.x"}', 1)
    assert find_error(text + "\n// It was %y = stablehlo.dot %x, %w") < 1e-5


def test_precision_and_kept_weights():
    assert 1e-4 < find_error(LINEAR, precision="bf16") < 0.1
    assert find_error(LINEAR, precision="bf16", full_precision="head") < 1e-5


def test_errors(tmp_path):
    assert "head.weight" in refusal(ingle.from_mlir, LINEAR)
    assert "No such file" in refusal(ingle.from_mlir, "missing.mlir")
    assert "source is a bytes" in refusal(ingle.from_mlir, LINEAR.encode())
    (tmp_path / "bad.mlir").write_text("\nfunc.func {")
    assert "bad.mlir:2:" in refusal(ingle.from_mlir, tmp_path / "bad.mlir")


@needs_torch_mlir
def test_stablehlo_needs_no_torch(tmp_path):
    (tmp_path / "cube.mlir").write_text(COMPOSITE)
    program = """if True:
        import sys, ingle, numpy
        x = numpy.full((2, 64), 2, numpy.float32)
        assert (ingle.from_mlir("cube.mlir")(x) == 8).all() and "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@needs_torch_mlir
def test_stablehlo_that_is_refused(monkeypatch):
    call = "stablehlo.custom_call @lapack(%x) : (tensor<2x64xf32>) -> tensor<2x64xf32>"
    text = COMPOSITE.replace("stablehlo.multiply %x, %x : tensor<2x64xf32>", call)
    assert "has no linalg for stablehlo.custom_call @lapack" in refusal(ingle.from_mlir, text)
    misspelt = COMPOSITE.replace("multiply", "times")
    assert "cannot convert StableHLO" in refusal(ingle.from_mlir, misspelt)
    portable = '\nvhlo.func_v1 @main() -> () {\n"vhlo.return_v1"() : () -> ()\n} {arg_attrs = '
    portable += "#vhlo.array_v1<[]>, res_attrs = #vhlo.array_v1<[]>, "
    portable += 'sym_visibility = #vhlo.string_v1<"">}'
    assert "portable artifact" in refusal(ingle.from_mlir, portable)
    monkeypatch.setitem(sys.modules, "torch_mlir", None)
    assert "ingle[stablehlo]" in refusal(ingle.from_mlir, COMPOSITE)


@needs_torch_mlir
def test_the_example_of_jax():
    subprocess.run([sys.executable, ROOT / "examples/compile_jax.py"], check=True)
