"""What the runtime says when a GPU, its driver or a kernel fails."""

import gc
import subprocess
import sys

import emulator
import numpy as np
import pytest
import torch
from conftest import BUILD, refusal
from device_tensors import CudaTensor, OnDevice
from gpu_library import WEIGHT_BYTES, X, Y, folder, ingle_run, make_folder, model, use_emulator  # noqa: F401
from numpy.testing import assert_array_equal

import ingle


def old_driver(version):
    library = BUILD / "test/unit/Runtime/libOldDriver.so"
    return {"INGLE_CUDA_DRIVER": str(library), "OLD_DRIVER_VERSION": str(version)}


def test_a_device_tensor_for_a_cpu_model():
    model = ingle.compile(torch.nn.ReLU().eval(), (X,))
    assert "is on GPU 0, but is needed on the CPU" in refusal(model, OnDevice(X))


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"INGLE_CUDA_DRIVER": "/no/driver.so"}, "driver cannot be loaded (/no/driver.so: "),
        ({"INGLE_CUDA_DRIVER": "libm.so.6"}, "libm.so.6 is no CUDA driver: it has no cuInit"),
        ({"INGLE_EMULATOR_DEVICES": "0"}, "finds no GPU; check CUDA_VISIBLE_DEVICES"),
        (old_driver(11080), "that of CUDA 11.8, and Ingle needs 12.0 or later; upgrade"),
        (old_driver(12020), "that of CUDA 12.2, which is too old for PTX 7.0; upgrade"),
    ],
)
def test_no_driver_that_will_do(folder, environment, message):
    process = ingle_run(folder, "--benchmark", **environment)
    assert process.returncode == 1
    assert "compiled for cuda:sm_80, but " in process.stderr and message in process.stderr
    described = ingle_run(folder, "--describe", **environment).stdout
    assert described.startswith("target: cuda:sm_80\nhost: x86-64\n")


@pytest.mark.parametrize(
    ("target", "chip", "message"),
    [
        ('sm_80" ', 75, "is sm_75; compile the model again with the target host"),
        ('sm_90" ', 87, "is sm_87; compile the model again with the target cuda:sm_87"),
        ('sm_90a"', 103, "is sm_103; compile the model again with the target cuda:sm_103"),
        ('sm_80" ', 86, "bytes of shared memory for a block, and a kernel needs 102400"),
        ('sm_9x" ', 90, "a target that this runtime does not know"),
        ('sm_90a"', 90, None),
        ('sm_90" ', 100, None),
    ],
)
def test_chips(make_folder, monkeypatch, target, chip, message):
    monkeypatch.setenv("INGLE_EMULATOR_CHIP", str(chip))
    folder = make_folder('sm_80" ', target)
    if message:
        assert message in refusal(ingle.load, folder)
    else:
        assert_array_equal(ingle.load(folder).triple(X), 3 * X)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"x86-64" ', '"aarch64"', "for cuda:sm_80 with aarch64 as its host, but this CPU is"),
        ("add.rn.f32", "odd.rn.f32", "kernel 'add' does not load: "),
    ],
)
def test_code_that_cannot_run(make_folder, old, new, message):
    assert message in refusal(ingle.load, make_folder(old, new))


def test_code_for_the_cpu_that_uses_a_gpu(make_folder):
    mislabelled = make_folder('"cuda:sm_80"', '"x86-64"    ')
    assert "the library used a GPU in code for the CPU" in refusal(ingle.load, mislabelled)


def test_the_least_budget_is_the_gpus_even_where_it_cannot_run(monkeypatch):
    def refuse(target, chip):
        monkeypatch.setenv("INGLE_EMULATOR_CHIP", str(chip))
        module, args = torch.nn.Linear(4, 4).eval(), (torch.ones(1, 4),)
        return refusal(ingle.compile, module, args, target=target, memory_budget=1)

    message = refuse("cuda:sm_90", chip=75)
    assert "the least that works is" in message
    assert message == refuse("cuda:sm_90", chip=90) != refuse("host", chip=90)


def test_out_of_device_memory(model, monkeypatch):
    gc.collect()
    capacity = emulator.counters()["live_bytes"] + 2 * WEIGHT_BYTES
    monkeypatch.setenv("INGLE_EMULATOR_MEMORY", str(capacity))
    message = refusal(model, X)
    assert f"weight 'c': the GPU is out of memory: cannot allocate {WEIGHT_BYTES} bytes" in message
    assert "give the model a memory budget" in message
    monkeypatch.delenv("INGLE_EMULATOR_MEMORY")
    assert_array_equal(model(X), Y)


def test_a_forked_child(folder):
    script = f"""
import os, sys, ingle
model = ingle.load({str(folder)!r})
if os.fork():
    print(os.wait()[1], model.state["total"][0])
    sys.exit()
for use in (model.reset, model.fork, lambda: ingle.load({str(folder)!r})):
    try:
        use()
    except ingle.Error as error:
        print(error)
"""
    *errors, parent = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert len(errors) == 3 and parent == "0 200.0"
    assert all("a forked child cannot use the GPU" in line and "spawn" in line for line in errors)


def test_a_kernel_that_faults(model):
    message = refusal(model.misbehave, np.int64(1))
    assert "a kernel faulted on the GPU" in message and "CUDA_ERROR_ILLEGAL_ADDRESS" in message
    assert "restart it" in refusal(model, X)
    emulator.clear_error()


def test_launches_that_cannot_be_made(model):
    assert "launched kernel 2, which it does not have" in refusal(model.misbehave, np.int64(0))
    assert "needs 2147483648 blocks" in refusal(model.misbehave, np.int64(2**31))
    assert_array_equal(model(X), Y)


def test_what_needs_the_cpu(tmp_path):
    module = torch.nn.ReLU().eval()
    assert "compile from the CPU, with .cpu()" in refusal(
        ingle.compile, module, (CudaTensor.make(X),), target="cuda:sm_80"
    )
    assert "cannot tune for cuda:sm_80" in refusal(
        ingle.tune, module, (X,), target="cuda:sm_80", records=tmp_path / "records"
    )
