"""A compiled model gives eager's results wherever it is loaded."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import BIN, BUILD, assert_close, run_tool
from safetensors import safe_open
from torch import nn

import ingle

EXAMPLE = BUILD / "test/unit/Runtime/run_model"


class Head(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(7, 33), activation, nn.Linear(33, 5))

    def forward(self, x):
        logits = self.layers(x)
        return {"logits": logits, "scores": logits.softmax(-1)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A saved model, an input for it, and eager's result."""
    torch.manual_seed(0)
    module, x = Head(nn.ReLU()).eval(), torch.randn(3, 7)
    folder = tmp_path_factory.mktemp("a mödel")
    ingle.compile(module, (torch.zeros(3, 7),)).save(folder)
    with torch.no_grad():
        return folder, x, module(x)


def run_natively(command, stdin=b""):
    """The command's output, once its loader is seen to bring in nothing heavy."""
    environment = {**os.environ, "LD_DEBUG": "files"}
    process = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    assert process.returncode == 0, process.stderr
    loaded = re.findall(r"file=(\S+)", process.stderr.decode())
    names = {os.path.basename(path) for path in loaded}
    assert "libc.so.6" in names
    assert not [name for name in names if re.search("(?i)python|torch|c10|llvm|mlir", name)]
    return process.stdout


def test_ingle_run(saved, tmp_path):
    folder, x, expected = saved
    np.save(tmp_path / "x.npy", x.numpy())
    outputs = [f"--output={tmp_path / name}.npy" for name in expected]
    run_natively([BIN / "ingle-run", folder, f"--input={tmp_path / 'x.npy'}", *outputs])
    actual = {name: torch.tensor(np.load(tmp_path / f"{name}.npy")) for name in expected}
    assert_close(actual, expected)


def test_c_example(saved):
    folder, x, expected = saved
    lines = run_natively([EXAMPLE, folder], x.numpy().tobytes()).splitlines()
    actual = [torch.tensor([float(word) for word in line.split()]) for line in lines]
    assert_close(actual, [tensor.flatten() for tensor in expected.values()])


def test_python_without_torch(saved, tmp_path):
    folder, x, expected = saved
    np.save(tmp_path / "x.npy", x.numpy())
    script = """
import sys, ingle, numpy
numpy.savez("y.npz", **ingle.load(sys.argv[1])(x=numpy.load("x.npy")))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, folder], cwd=tmp_path, check=True)
    with np.load(tmp_path / "y.npz") as actual:
        assert_close({name: torch.tensor(actual[name]) for name in actual}, expected)


def test_the_weights_are_valid_safetensors(saved):
    with safe_open(saved[0] / "weights.safetensors", "np") as file:
        assert file.metadata()["ingle.format"] == "1"
        names = file.keys()
        assert sum(file.get_tensor(name).nbytes for name in names) >= 4 * (7 * 33 + 33 * 5)


def test_another_model_takes_over_the_folder(saved, tmp_path):
    source, x, expected = saved
    folder = shutil.copytree(source, tmp_path / "model")
    first = ingle.load(folder)
    other = Head(nn.Tanh()).eval()
    ingle.compile(other, (x,)).save(folder)
    assert_close(ingle.load(folder)(x), other(x))
    assert_close(first(x), expected)
    first.save(folder)
    assert_close(ingle.load(folder)(x), expected)


def test_the_weights_of_another_model_are_refused(saved, tmp_path):
    folder, x, _ = saved
    ingle.compile(nn.Linear(7, 2).eval(), (x,)).save(tmp_path)
    shutil.copy(folder / "weights.safetensors", tmp_path)
    with pytest.raises(ingle.Error, match=r"weights\.safetensors: was packed for another library"):
        ingle.load(tmp_path)


@pytest.mark.parametrize("writer", ["save", "ingle-compile"])
def test_a_kill_leaves_the_previous_model_whole(saved, tmp_path, writer):
    source, x, expected = saved
    shim = tmp_path / "shim.so"
    code = Path(__file__).with_name("kill_at_rename.c")
    subprocess.run(["cc", "-shared", "-fPIC", code, "-o", shim], check=True)
    text = "func.func @forward(%x: tensor<3x7xf32>) -> tensor<3x7xf32> "
    text += "{ return %x : tensor<3x7xf32> }"
    folder = tmp_path / "model"
    command = [BIN / "ingle-compile", "-", "-o", folder]
    if writer == "save":
        run_tool("ingle-compile", "-", "-o", tmp_path / "new", text=text)
        script = "import ingle, sys; ingle.load(sys.argv[1]).save(sys.argv[2])"
        command = [sys.executable, "-B", "-c", script, tmp_path / "new", folder]

    def is_killed(at):
        environment = os.environ | {"LD_PRELOAD": str(shim), "KILL_AT_RENAME": str(at)}
        status = subprocess.run(command, input=text, text=True, env=environment).returncode
        assert status in (0, -signal.SIGKILL)
        return status != 0

    had_both_libraries = False
    for at in itertools.count(1):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(source, folder)
        if not is_killed(at):
            break
        assert_close(ingle.load(folder)(x), expected)
        if (folder / "model.so").exists() and (folder / "model.so.previous").exists():
            had_both_libraries = True
            # The next attempt has the previous library aside already, and one rename fewer.
            assert is_killed(at - 1)
            assert_close(ingle.load(folder)(x), expected)
    assert had_both_libraries
    assert torch.equal(ingle.load(folder)(x), x)
    assert sorted(os.listdir(folder)) == ["model.so", "weights.safetensors"]
