"""What each release stored still opens. `released` has a folder for each, which never changes.

Its model is a convolution and a linear layer, plus a running mean that is state. `x.npy` is the
input, and `float32.npy` and `int8.npy` are the results of a first call. The saved state and the
pickle are from after that call, so they give `second.npy`.
"""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import compile_text, run_tool, try_tool
from safetensors.torch import load_file

import ingle


@pytest.fixture(params=sorted((Path(__file__).parent / "released").iterdir()), ids=lambda p: p.name)
def release(request):
    return request.param


def assert_gives(model, release, *results):
    for name in results:
        actual = model(np.load(release / "x.npy"))
        np.testing.assert_allclose(actual, np.load(release / f"{name}.npy"), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("budget", [None, "1M"])
def test_models(release, budget):
    assert_gives(ingle.load(release / "int8", memory_budget=budget), release, "int8")
    model = ingle.load(release / "float32", memory_budget=budget)
    assert_gives(model, release, "float32", "second")


def test_ingle_run(release, tmp_path):
    run_tool(
        "ingle-run", release / "int8", f"--input={release}/x.npy", f"--output={tmp_path}/y.npy"
    )
    assert_gives(lambda _: np.load(tmp_path / "y.npy"), release, "int8")


def test_state(release):
    model = ingle.load(release / "float32")
    model.load_state(release / "state.safetensors")
    assert_gives(model, release, "second")


def test_pickle(release):
    model = pickle.loads((release / "model.pickle").read_bytes())
    assert_gives(pickle.loads(pickle.dumps(model)), release, "second")
    assert_gives(model, release, "second")


def test_a_pickled_result():
    """A result that was a subclass of dict, with the item `a` and the empty field `b`."""
    stored = (
        b"ccopy_reg\n_reconstructor\np0\n(cingle._structure\nRecord\np1\nc__builtin__\ndict\np2\n"
        b"(dp3\nVa\np4\nI1\nstp5\nRp6\n(dp7\nVb\np8\nNsb."
    )
    result = pickle.loads(stored)
    assert (result.a, result[0], result.b) == (1, 1, None)
    assert pickle.dumps(result, 0) == stored


def test_a_model_is_saved_again_and_saved_over(release, tmp_path):
    for name in "int8", "float32":
        for file in (release / "int8").iterdir():
            (tmp_path / file.name).write_bytes(file.read_bytes())
        ingle.load(release / name).save(tmp_path)
        assert_gives(ingle.load(tmp_path), release, name)


def test_a_library_takes_other_weights(release):
    weights = load_file(release / "checkpoint.safetensors")
    # It has no list of the module's names, so it cannot tell which tensors are extra.
    weights["unknown.weight"] = torch.ones(1)
    assert_gives(ingle.load(release / "int8", weights), release, "int8")


def test_ir(release, tmp_path):
    text, weights = (release / "model.mlir").read_text(), release / "checkpoint.safetensors"
    model = compile_text(text, tmp_path, f"--weights={weights}")
    assert_gives(model, release, "float32", "second")
    model.load_state(release / "state.safetensors")
    assert_gives(model, release, "second")


def test_tuning_records(release, tmp_path):
    text, records = (release / "model.mlir").read_text(), release / "records.jsonl"

    def find_schedules(options):
        process = try_tool("ingle-opt", f"--ingle-to-tasks=target=x86-64-v2 {options}", text=text)
        assert process.returncode == 0 and not process.stderr, process.stderr
        return re.findall(r"#te.schedule<.*?\]>", process.stdout)

    assert find_schedules(f'tuning="{records}"') != find_schedules("")
    options = ["--target=x86-64-v2", f"--tuning={records}"]
    model = compile_text(text, tmp_path, *options, f"--weights={release}/checkpoint.safetensors")
    assert_gives(model, release, "float32", "second")
