"""A process survives whatever is done to the files of a model that it is using."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import refusal
from hand_written import read_library
from torch import nn

import ingle

WEIGHTS = "weights.safetensors"
X = np.ones((64, 256), np.float32)


class Stages(nn.Module):
    """The sink gets the draft before the second layer is read."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(256, 256), nn.Linear(256, 512)

    def forward(self, x):
        draft = self.first(x)
        return draft, self.second(draft)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Two folders with the same library, and other weights."""
    old, new = (tmp_path_factory.mktemp(name) for name in ("old", "new"))
    ingle.compile(Stages().eval(), (X,)).save(old)
    ingle.load(old, weights=Stages().state_dict()).save(new)
    return old, new


@pytest.fixture
def live(models, tmp_path):
    return shutil.copytree(models[0], tmp_path / "live")


PRELUDE = """
import faulthandler, mmap, os, resource, shutil, signal, sys, ingle, numpy
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
x, path = numpy.ones((64, 256), "f"), "live/weights.safetensors"

def cut_during_a_call(model):
    model(x)
    heard = []
    def sink(index, name, tensor):
        heard.append(index)
        os.truncate(path, 0)
    for call in model.forward.with_sink(sink), model:
        try:
            call(x)
            sys.exit("the call gave a result")
        except ingle.Error as error:
            assert f"{path}: changed while in use" in str(error), error
    assert heard == [0]

def read_a_file_that_was_cut():
    with open("other", "w+b") as file:
        file.truncate(4096)
        mapping = mmap.mmap(file.fileno(), 4096)
        file.truncate(0)
        return mapping[0]
"""


def run_script(live, script):
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.run(command, cwd=live.parent, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    "script",
    [
        "model = ingle.load('live', threads=1)",
        "model = ingle.load('live', threads=3)",
        "model = ingle.load('live', memory_budget='8M')",
        "model = ingle.load('live'); faulthandler.enable()",
        "model = ingle.load('live'); signal.signal(signal.SIGBUS, signal.SIG_DFL)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGBUS})\n"
        "model = ingle.load('live', threads=3)",
        "model = ingle.load('live')\n"
        "if child := os.fork(): sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))",
    ],
    ids=["one thread", "threads", "budget", "later handler", "no handler", "blocked", "forked"],
)
def test_weights_that_are_cut_short_during_a_call(live, script):
    process = run_script(live, f"{script}\ncut_during_a_call(model)")
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize("mask", ["SIG_BLOCK", "SIG_UNBLOCK"])
def test_weights_that_are_cut_short_between_quick_calls(tmp_path, mask):
    """Such calls share their preparations."""
    ingle.compile(nn.Linear(256, 4).eval(), (X[:1],)).save(tmp_path / "tiny")
    script = f"""
signal.pthread_sigmask(signal.{mask}, {{signal.SIGBUS}})
for _ in range(20):
    shutil.copytree("tiny", "live", dirs_exist_ok=True)
    model, file = ingle.load("live", threads=1), os.open(path, os.O_WRONLY)
    try:
        for step in range(50):
            model(x[:1])
            if step == 40:
                os.ftruncate(file, 0)
    except ingle.Error as error:
        assert "changed while in use" in str(error), error
    assert step == 41
"""
    process = run_script(tmp_path / "live", script)
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize(
    "cause", ["read_a_file_that_was_cut()", "signal.raise_signal(signal.SIGBUS)"]
)
@pytest.mark.parametrize("has_handler", [False, True])
def test_other_bus_errors_still_end_the_process(live, cause, has_handler):
    handler = "faulthandler.enable()" * has_handler
    process = run_script(live, f"model = ingle.load('live')\n{handler}\nmodel(x)\n{cause}")
    assert process.returncode == -signal.SIGBUS
    assert process.stderr.count("Fatal Python error: Bus error") == has_handler


def test_the_previous_handler_gets_other_bus_errors(live):
    script = """
signal.signal(signal.SIGBUS, lambda *_: print("heard"))
cut_during_a_call(ingle.load("live"))
signal.raise_signal(signal.SIGBUS)
"""
    process = run_script(live, script)
    assert (process.returncode, process.stdout) == (0, "heard\n"), process.stderr


def copy_and_keep_the_time(source, target):
    old = target.stat()
    shutil.copyfile(source, target)
    os.utime(target, ns=(old.st_atime_ns, old.st_mtime_ns))


def write_in_place(source, target):
    with target.open("r+b") as file:
        file.write(source.read_bytes())


@pytest.mark.parametrize("write", [shutil.copyfile, copy_and_keep_the_time, write_in_place])
@pytest.mark.parametrize("is_during_a_call", [False, True])
def test_other_weights_never_give_a_result(models, live, write, is_during_a_call):
    os.utime(live / WEIGHTS, (0, 0))
    model = ingle.load(live)
    model(X)

    def replace(*_):
        write(models[1] / WEIGHTS, live / WEIGHTS)

    call = model.forward.with_sink(replace) if is_during_a_call else replace() or model
    assert "changed while in use" in refusal(call, X)
    assert "changed while in use" in refusal(model.save, live.parent / "copy")
    assert np.array_equal(ingle.load(live)(X)[1], ingle.load(models[1])(X)[1])


@pytest.mark.parametrize("is_during_a_call", [False, True])
def test_a_write_that_keeps_the_size_and_the_time(live, is_during_a_call):
    os.utime(live / WEIGHTS, (0, 0))
    model = ingle.load(live)
    model(X)

    def hide_a_write(*_):
        old = os.fstat(file.fileno())
        os.pwrite(file.fileno(), b"\x40" * 4096, old.st_size // 2)
        os.utime(file.fileno(), (0, 0))
        # A coarse clock may not have moved.
        while os.fstat(file.fileno()).st_ctime_ns == old.st_ctime_ns:
            os.utime(file.fileno(), (0, 0))

    with (live / WEIGHTS).open("r+b") as file:
        model(X)
        call = model.forward.with_sink(hide_a_write) if is_during_a_call else model
        if not is_during_a_call:
            hide_a_write()
        assert "does not match its checksum" in refusal(call, X)
    assert "does not match its checksum" in refusal(model, X)


def test_what_leaves_the_weights_alone_does_not_disturb_a_call(models, live):
    model = ingle.load(live)
    expected = model(X)[1]

    def disturb(*_):
        (live / "model.so").write_bytes(b"")
        (live / "model.so").unlink()
        (live / WEIGHTS).chmod(0o600)
        ingle.load(models[1]).save(live)

    assert np.array_equal(model.forward.with_sink(disturb)(X)[1], expected)
    assert np.array_equal(model(X)[1], expected)


def test_loads_and_saves_at_once_give_whole_models(tmp_path):
    x = torch.ones(8)
    modules = [nn.Sequential(*(nn.Linear(8, 8) for _ in range(count))) for count in (1, 2)]
    models = [ingle.compile(module.eval(), (x,)) for module in modules]
    expected = [model(x).tolist() for model in models]
    models[0].save(tmp_path)

    def save(model):
        for _ in range(100):
            model.save(tmp_path)

    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(save, model) for model in models]
        while not all(each.done() for each in saves):
            assert ingle.load(tmp_path, threads=1)(x).tolist() in expected
        for each in saves:
            each.result()
    assert sorted(os.listdir(tmp_path)) == ["model.so", WEIGHTS]


def test_a_library_that_had_the_same_descriptor_is_left_alone(live):
    (live.parent / "other.so").write_bytes(read_library("Model"))
    script = """
import ctypes
expected = ingle.load("live")(x)[1]
numbers = [os.open("other.so", os.O_RDONLY) for _ in range(8)]
for number in numbers:
    for folder in "self/fd", f"{os.readlink('/proc/self')}/fd", f"{os.readlink('/proc/self')}/fd/.":
        ctypes.CDLL(f"/proc/{folder}/{number}")
    os.close(number)
list_pages = lambda: [line for line in open("/proc/self/maps") if "other.so" in line]
before = list_pages()
model = ingle.load("live")
assert numpy.array_equal(model(x)[1], expected) and list_pages() == before
"""
    process = run_script(live, script)
    assert (process.returncode, process.stderr) == (0, "")


def test_another_process_can_open_the_library_by_its_loaded_name(live):
    """As a debugger does."""
    script = """
import ctypes, subprocess
model, names = ingle.load("live"), []
class Info(ctypes.Structure):
    _fields_ = [("address", ctypes.c_size_t), ("name", ctypes.c_char_p)]
visit = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(Info), ctypes.c_size_t, ctypes.c_void_p)
ctypes.CDLL(None).dl_iterate_phdr(visit(lambda info, *_: names.append(info[0].name) or 0), None)
(name,) = (name for name in names if name.startswith(b"/proc/"))
subprocess.run(["cmp", name, "live/model.so"], check=True)
"""
    process = run_script(live, script)
    assert (process.returncode, process.stderr) == (0, "")
