"""A model works on a thread with a small stack, and a daemon thread does not spoil the exit."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from conftest import BIN, link_with_runtime
from torch import nn

import ingle


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its kernel keeps several rows on the stack."""
    folder = tmp_path_factory.mktemp("model")
    module = nn.Sequential(nn.LayerNorm(4096), nn.Softmax(-1)).eval()
    ingle.compile(module, (torch.ones(64, 4096),)).save(folder)
    return folder


PRELUDE = """
import sys, threading, time
import ingle, numpy

model, x = ingle.load(sys.argv[1], threads=2), numpy.ones((64, 4096), "f")

def load():
    return ingle.load(sys.argv[1], weights=lambda name: numpy.ones(4096, "f"))
"""


def run_python(program, folder):
    command = [sys.executable, "-c", PRELUDE + program, folder]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_a_python_thread_with_the_least_stack(folder):
    program = """
def use():
    other, inner = load(), []
    outer = model.forward.with_sink(lambda *_: inner.append(other(x)))(x)
    try:
        model.forward.with_sink(lambda *_: 1 / 0)(x)
    except ingle.Error as error:
        print(4096 * outer.max(), 4096 * inner[0].min(), type(error.__cause__).__name__)

load()
threading.stack_size(32768)
threading.Thread(target=use).start()
"""
    assert run_python(program, folder).split() == ["1.0", "1.0", "ZeroDivisionError"]


def test_small_stacks_from_c_and_under_a_low_limit(folder, tmp_path):
    link_with_runtime(Path(__file__).with_name("small_stacks.c"), tmp_path / "program", "-pthread")
    for command in [tmp_path / "program", folder], [BIN / "ingle-run", folder, "--benchmark"]:
        limited = ["sh", "-c", 'ulimit -s 48 && exec "$@"', "sh", *command]
        process = subprocess.run(limited, capture_output=True, text=True, timeout=120, env={})
        assert process.returncode == 0, process.stdout + process.stderr


DAEMONS = """
def repeat(action, started):
    while True:
        action()
        started.set()

for action in actions:
    started = threading.Event()
    threading.Thread(target=repeat, args=(action, started), daemon=True).start()
    started.wait()

class Lingering:
    # Python is finalizing by now, and ends each thread that asks for the GIL.
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

sys.lingering = Lingering()
"""


def test_daemon_threads_at_exit(folder):
    actions = """
def wait(*_):
    time.sleep(0.01)
    return numpy.ones(4096, "f")

sinking = model.fork().forward.with_sink(wait)
actions = [
    lambda: model(x),
    lambda: model(x),
    lambda: sinking(x),
    lambda: ingle.load(sys.argv[1], weights=wait),
    load,
    model.fork,
]
"""
    run_python(actions + DAEMONS, folder)


def test_daemon_threads_that_free_tensors_at_exit(folder):
    actions = """
import torch

def call(model=model):
    model(torch.ones(64, 4096))

actions = [call, lambda other=model.fork(): call(other)] * 2
actions.append(lambda: ingle.load(sys.argv[1], weights=lambda name: torch.ones(4096)))
"""
    run_python(actions + DAEMONS, folder)
