"""Models that are compiled for AArch64 run under qemu, with the runtime built for it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ARM_TARGETS, as_module, assert_close, link_with_runtime, refusal, run_tool
from cpu_targets import QEMU, build_runtime_for_arm
from torch import nn

import ingle


@pytest.fixture(scope="module")
def build():
    return build_runtime_for_arm()


def run_on_arm(build, *options, cpu="aarch64"):
    command = [*QEMU[cpu], build / "bin/ingle-run", "--threads=2", *options]
    return subprocess.run(command, capture_output=True, text=True)


def assert_matches_eager_on_arm(build, folder, module, *inputs, example=None, **options):
    module = as_module(module)
    ingle.compile(module, example or inputs, target="aarch64", **options).save(folder)
    with torch.no_grad():
        expected = module(*inputs)
    expected = expected if isinstance(expected, tuple) else (expected,)
    outputs = [folder / f"y{index}.npy" for index in range(len(expected))]
    files = [f"--output={path}" for path in outputs]
    for index, tensor in enumerate(inputs):
        np.save(folder / f"x{index}.npy", tensor.numpy())
        files.append(f"--input={folder}/x{index}.npy")
    process = run_on_arm(build, folder, *files)
    assert process.returncode == 0, process.stderr
    assert_close([torch.from_numpy(np.load(path)) for path in outputs], expected)


def test_conv_net(build, tmp_path):
    net = nn.Sequential(
        *[nn.Conv2d(3, 24, 3, padding=1), nn.BatchNorm2d(24), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(24, 24, 3, groups=24), nn.SiLU(), nn.Conv2d(24, 37, 3, padding=1)],
        *[nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(37, 10)],
    )
    assert_matches_eager_on_arm(build, tmp_path, net, torch.randn(2, 3, 20, 20))
    code = run_tool("/usr/bin/llvm-objdump-22", "-d", tmp_path / "model.so")
    assert "fmla\tv" in code
    table = run_on_arm(build, tmp_path, "--profile").stdout
    assert "target: aarch64" in table and "contraction" in table


def test_transformer_of_varying_length(build, tmp_path):
    layer = nn.TransformerEncoderLayer(48, 4, 96, activation="gelu", batch_first=True)
    net = nn.Sequential(nn.Embedding(100, 48), layer, nn.Linear(48, 100))
    ids = torch.randint(100, (1, 13))
    shapes = ({1: torch.export.Dim("length", max=64)},)
    assert_matches_eager_on_arm(
        build, tmp_path, net, ids, example=(ids[:, :8],), dynamic_shapes=shapes
    )


def test_libm_and_narrow_floats(build, tmp_path):
    def function(x):
        narrow = (x.half() * 3).bfloat16() + 1
        return x.sin(), x.double().exp(), x.fmod(0.7), narrow.float(), x.topk(5).indices

    assert_matches_eager_on_arm(build, tmp_path, function, torch.randn(3, 50))


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(8, 40)
        self.register_buffer("history", torch.randn(4, 40))
        self.register_buffer("count", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        hidden = self.cell(x, self.history.mean(0, keepdim=True))
        self.history.index_copy_(0, self.count, hidden)
        self.count += 1
        return hidden


def test_state_lasts_from_call_to_call(build, tmp_path):
    """Through the C API, since ingle-run makes only one call."""
    module, steps = Memory().eval(), torch.randn(4, 1, 8)
    ingle.compile(module, (steps[0],), target="aarch64").save(tmp_path)
    source, program = Path(__file__).with_name("run_steps.c"), tmp_path / "run_steps"
    link_with_runtime(source, program, "--target=aarch64-linux-gnu", build=build)
    command = [*QEMU["aarch64"], program, tmp_path]
    output = subprocess.check_output(command, input=steps.numpy().tobytes())
    with torch.no_grad():
        expected = torch.cat([module(x) for x in steps])
    assert_close(torch.frombuffer(bytearray(output), dtype=torch.float32), expected.flatten())


def test_each_architecture_refuses_the_other(build, tmp_path):
    module, x = Memory().eval(), torch.zeros(1, 8)
    model = ingle.compile(module, (x,), target="cortex-a72")
    for use in [lambda: model(x), lambda: model.state["count"], model.fork]:
        message = refusal(use)
        assert "compiled for aarch64, but this CPU is x86-64" in message and "save it" in message
    model.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.so", "weights.safetensors"]
    assert "model.so: compiled for aarch64, but this CPU" in refusal(ingle.load, tmp_path)
    assert "target: aarch64" in run_tool("ingle-run", tmp_path, "--describe")

    ingle.compile(module, (x,), target="x86-64").save(tmp_path)
    process = run_on_arm(build, tmp_path)
    assert process.returncode == 1
    assert "compiled for x86-64, but this CPU is aarch64" in process.stderr


@pytest.mark.parametrize("target", ARM_TARGETS[1:])
def test_a_core_refuses_instructions_that_it_lacks(build, tmp_path, target):
    text = "func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }"
    run_tool("ingle-compile", "-", "-o", tmp_path, f"--target={target}", text=text)
    np.save(tmp_path / "x.npy", np.zeros(4, np.float32))
    for cpu in ARM_TARGETS:
        process = run_on_arm(build, tmp_path, f"--input={tmp_path}/x.npy", cpu=cpu)
        if ARM_TARGETS.index(cpu) >= ARM_TARGETS.index(target):
            assert process.returncode == 0, process.stderr
        else:
            assert f"compiled for {target}, but this CPU is {cpu}; compile" in process.stderr
