"""A model in another format is named for what it is, by the tools that read IR."""

import struct

import onnx
import pytest
import safetensors.torch
import torch
from conftest import run_tool, try_tool

WEIGHTS = {"w": torch.ones(2)}
FUNCTION = "func.func @forward(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"


def write_bytecode(path, producer, version=None):
    """Ingle's own, under another header."""
    run_tool("ingle-opt", "--emit-bytecode", "-o", path, text=FUNCTION)
    data = path.read_bytes()
    number = data[4:5] if version is None else bytes([version << 1 | 1])
    path.write_bytes(data[:4] + number + producer + data[data.index(0, 5) :])


def write_onnx(path):
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], [])), path, "protobuf")


FILES = {
    "an ONNX model; compile it in Python, with ingle.from_onnx": write_onnx,
    "a GGUF file": lambda path: path.write_bytes(struct.pack("<4sIQQ", b"GGUF", 3, 0, 0)),
    "an archive such as PyTorch writes": lambda path: torch.save(WEIGHTS, path),
    "load it in Python with torch.load": lambda path: torch.save(
        WEIGHTS, path, _use_new_zipfile_serialization=False
    ),
    "a safetensors file": lambda path: safetensors.torch.save_file(WEIGHTS, path),
    "bytecode of MLIR99.0.0git, which is newer than Ingle's MLIR 22": lambda path: write_bytecode(
        path, b"MLIR99.0.0git", version=40
    ),
    "bytecode of StableHLO_v1.9.0; compile it in Python": lambda path: write_bytecode(
        path, b"StableHLO_v1.9.0", version=40
    ),
}


@pytest.mark.parametrize("tool", ["ingle-opt", "ingle-compile"])
@pytest.mark.parametrize("message", FILES)
def test_the_format_is_named(tool, message, tmp_path):
    FILES[message](tmp_path / "model")
    result = try_tool(tool, tmp_path / "model", "-o", tmp_path / "out")
    assert result.returncode == 1
    assert message in result.stderr


def test_newer_bytecode_that_can_be_read_is(tmp_path):
    write_bytecode(tmp_path / "model", b"MLIR99.0.0git")
    assert "@forward" in run_tool("ingle-opt", tmp_path / "model")
