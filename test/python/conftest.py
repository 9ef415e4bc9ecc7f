"""Helpers for all the Python tests, which import them with `from conftest import ...`."""

import atexit
import copy
import functools
import gc
import inspect
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import ingle

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(ingle.__file__).parent / "bin"
BUILD = BIN.resolve().parent
EMULATOR = BUILD / "lib/libingle-cuda-emulator.so"
GPU = "cuda:sm_90a"
X86_TARGETS = [
    *["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v3+vnni"],
    *["x86-64-v4", "x86-64-v4+vnni", "x86-64-v4+bf16"],
]
ARM_TARGETS = ["aarch64", "aarch64+dotprod", "aarch64+i8mm"]
# For tests of integer products.
ALL_CPU_TARGETS = [*X86_TARGETS, *ARM_TARGETS]
# For other tests. Each target that is left out has the same code for floats as one of these.
CPU_TARGETS = [name for name in ALL_CPU_TARGETS if not name.endswith(("vnni", "dotprod", "i8mm"))]

# The relative L2 error allowed for each dtype. Every other dtype must be exact.
TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def pytest_collection_finish():
    # Each full collection would otherwise walk every object of torch and transformers.
    gc.freeze()
    # Triton, which parts of torch import, would report what that keeps alive as leaks.
    atexit.register(gc.unfreeze)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def on_gpu(monkeypatch):
    """Has `ingle.compile` compile for a GPU, which the emulator stands in for by default."""
    monkeypatch.setenv("INGLE_CUDA_DRIVER", os.environ.get("INGLE_TEST_DRIVER", str(EMULATOR)))
    monkeypatch.setattr(ingle, "compile", functools.partial(ingle.compile, target=GPU))


@pytest.fixture(scope="session")
def runner(tmp_path_factory):
    """Runs IR on any CPU target."""
    from cpu_targets import Runner

    return Runner(tmp_path_factory.mktemp("runner"))


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args, **kwargs):
        return self.function(*args, **kwargs)


def as_module(module_or_function):
    """The module in eval mode, or one whose forward calls the function."""
    is_module = isinstance(module_or_function, torch.nn.Module)
    return (module_or_function if is_module else Function(module_or_function)).eval()


def assert_close(actual, expected, tolerance=None, name="result"):
    """Compares structure, dtypes, shapes, the places of NaN and infinity, and then values."""
    if isinstance(expected, Mapping):
        assert list(actual) == list(expected), name
        for key in expected:
            assert_close(actual[key], expected[key], tolerance, f"{name}.{key}")
    elif isinstance(expected, tuple | list):
        assert isinstance(actual, tuple | list) and len(actual) == len(expected), name
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, tolerance, f"{name}.{index}")
    elif isinstance(expected, torch.Tensor):
        _assert_tensors_close(actual, expected, tolerance, name)
    else:
        assert type(actual) is type(expected) and actual == expected, name


def _assert_tensors_close(actual, expected, tolerance, name):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if expected.is_complex():
        actual, expected = (torch.view_as_real(z.resolve_conj()) for z in (actual, expected))
    shown = f"{name} is\n{actual}\nbut eager gives\n{expected}"
    if expected.dtype not in TOLERANCES:
        assert torch.equal(actual, expected), shown
        return
    for special in (torch.isnan, torch.isposinf, torch.isneginf):
        assert torch.equal(special(actual), special(expected)), shown
    finite = expected.isfinite()
    got, wanted = actual[finite].double(), expected[finite].double()
    if tolerance is None:
        tolerance = TOLERANCES[expected.dtype]
    # Scaling keeps the squares of huge and tiny values in range.
    scale = wanted.abs().max().item() if wanted.any() else 1
    error, size = ((got - wanted) / scale).norm(), (wanted / scale).norm()
    assert error <= tolerance * size, f"relative error {error / size:.2e}: {shown}"


def assert_matches_eager(module_or_function, *args, kwargs=None, tolerance=None):
    """Compiles for these arguments and compares one call with eager. Returns the model."""
    module, kwargs = as_module(module_or_function), kwargs or {}
    model = ingle.compile(module, args, kwargs)
    eager_args, eager_kwargs = copy.deepcopy((args, kwargs))
    with torch.no_grad():
        expected = module(*eager_args, **eager_kwargs)
    assert_close(model(*args, **kwargs), expected, tolerance)
    return model


def refusal(function, *args, **kwargs):
    with pytest.raises(ingle.Error) as caught:
        function(*args, **kwargs)
    return str(caught.value)


def find_line(function, fragment):
    """The number of the first line of a function or a class that has this text."""
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if fragment in line)


def try_tool(tool, *options, text="", **settings):
    """The finished process. `tool` is a name in build/bin, or a full path."""
    command = [BIN / tool, *options]
    return subprocess.run(
        command, input=text, capture_output=True, text=True, errors="replace", **settings
    )


def run_tool(tool, *options, text=""):
    """What a tool prints. It must succeed."""
    process = try_tool(tool, *options, text=text)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_llvm_tool(tool, *options, text=""):
    """The same for a stock tool, from the LLVM that Ingle was built with."""
    lit_config = (BUILD / "test/lit.site.cfg.py").read_text()
    folder = re.search(r'llvm_tools_dir = r"(.*)"', lit_config)[1]
    return run_tool(f"{folder}/{tool}", *options, text=text)


def compile_text(text, folder, *options, weights=None, threads=None):
    """Loads what ingle-compile makes of some IR, and of a `state_dict`."""
    if weights is not None:
        folder.mkdir(exist_ok=True)
        save_file(weights, folder / "original.safetensors")
        options += (f"--weights={folder}/original.safetensors",)
    run_tool("ingle-compile", "-", "-o", folder, *options, text=text)
    return ingle.load(folder, threads=threads)


def link_with_runtime(source, program, *flags, build=BUILD):
    """Builds a C program that uses the shared runtime."""
    link = ["-fuse-ld=lld", build / "lib/libingle-runtime.so", f"-Wl,-rpath,{build}/lib"]
    command = ["clang-22", *flags, f"-I{ROOT}/include", source, "-o", program, *link]
    subprocess.run(command, check=True)


@functools.cache
def find_host_target():
    text = run_tool("ingle-opt", "--ingle-set-target", text="func.func @f() { return }")
    return re.search(r'target = "(.*?)"', text)[1]


def runs_here(target):
    """A CPU runs its own target and those before it, but AVX-512 does not imply AVX-VNNI."""
    if target == "x86-64-v3+vnni":
        return "avx_vnni" in Path("/proc/cpuinfo").read_text().split()
    return target in ["host", *X86_TARGETS[: X86_TARGETS.index(find_host_target()) + 1]]


def skip_unless_it_runs_here(target):
    if not runs_here(target):
        pytest.skip(f"this CPU cannot run {target}")


def find_least_budget(folder):
    message = refusal(ingle.load, folder, memory_budget=1)
    return int(re.search(r"too small: the least that works is (\d+) bytes", message)[1])


def find_largest_workspace(folder):
    description = run_tool("ingle-run", folder, "--describe")
    return max(map(int, re.findall(r"workspace: (\d+) bytes", description)))


def choose_seeds(count):
    """INGLE_TEST_SEEDS, which is a count or a range such as 5:10, replaces `count`."""
    return range(*map(int, os.environ.get("INGLE_TEST_SEEDS", str(count)).split(":")))


@pytest.fixture
def undecomposed(monkeypatch):
    """For tests of what Python code does. Decomposing takes most of a small trace's time."""
    monkeypatch.setattr("ingle._frontend.export.trace.decompose", lambda program: program)
