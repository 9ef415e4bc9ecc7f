"""Paths, budgets and processes as users have them. test_runtime.py has arrays and .npy files."""

import json
import multiprocessing
import os
import pickle
import tempfile

import numpy as np
import pytest
import torch
from conftest import assert_close, refusal, try_tool
from hand_written import read_library, save_model
from safetensors.torch import save_file
from torch import nn

import ingle
from ingle._tuning.records import RecordFile
from ingle._tuning.tasks import find_tasks

NAME = 'Zoë\'s 模型, "v=2" #1 100%'
X = torch.linspace(-1, 1, 8).view(2, 4)


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 3)
        self.register_buffer("total", torch.zeros(2, 3))

    def forward(self, x):
        return self.total.add_(self.layer(x)) * 2


def test_every_path_may_have_spaces_and_any_letters(tmp_path, monkeypatch):
    (folder := tmp_path / NAME).mkdir()
    (temporary := folder / f"{NAME} tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(folder)

    def run(tool, *options):
        process = try_tool(tool, *options)
        assert process.returncode == 0, process.stderr
        return process.stderr

    module, trained = torch.jit.script(Running().eval()), Running().requires_grad_(False)
    save_file(trained.state_dict(), f"{NAME}.safetensors")
    index = folder / f"{NAME}.safetensors.index.json"
    places = dict.fromkeys(trained.state_dict(), f"{NAME}.safetensors")
    index.write_text(json.dumps({"weight_map": places}, ensure_ascii=False), "utf-8")
    first, second = trained(X), trained(X)

    # A record that does not fit gets a warning, which shows that the file was read.
    text, records = ingle.to_mlir(module, (X,)), folder / f"{NAME}.jsonl"
    task = find_tasks(text, "host")[0]
    record = {"hash": task.hash, "target": task.target, "schedule": "?", "status": "accepted"}
    RecordFile(str(records)).append([record | {"seconds": 1, "default_seconds": 2}])
    with pytest.warns(UserWarning, match=f"{NAME}.jsonl:1: using the default schedule"):
        model = ingle.compile(module, (X,), weights=index, tuning=records)
    assert_close(model(X), first)

    model.save(NAME)
    model.save_state(f"{NAME}.state")
    loaded = ingle.load(NAME, weights=folder, threads=1)
    loaded.load_state(folder / f"{NAME}.state")
    assert_close(pickle.loads(pickle.dumps(loaded))(X), second)
    loaded.profile(X).save_trace(f"{NAME} 1.json")

    # As an editor on Windows would save it.
    (folder / f"{NAME}.mlir").write_text(text, "utf-8-sig", newline="\r\n")
    np.save(f"{NAME}.npy", X.numpy())
    options = f"--weights={folder}", f"--tuning={records}", "-o", f"{NAME} 2"
    assert f"{records}:1: warning: " in run("ingle-compile", f"{NAME}.mlir", *options)
    files = f"--input={NAME}.npy", f"--output={NAME} y.npy", f"--trace={NAME} 2.json"
    run("ingle-run", f"{NAME} 2", f"--weights={index}", "--profile", "--threads=1", *files)
    assert_close(torch.tensor(np.load(f"{NAME} y.npy")), first)

    for number in "12":
        assert json.loads((folder / f"{NAME} {number}.json").read_text())["traceEvents"]
    assert not os.listdir(temporary)


@pytest.fixture
def make_folder(tmp_path):
    """Of the hand-written library that adds its input to its state, with a workspace to choose."""

    def make(workspace=12):
        library = read_library("Stateful")
        old = b'"role": "method", "workspace_bytes": 12,'
        new = b'"role":"method","workspace_bytes":%d,' % workspace
        start = library.index(old)
        end = library.index(b"\0", start) + 64
        edited = library[start:end].replace(old, new).ljust(end - start, b"\0")[: end - start]
        library = library[:start] + edited + library[end:]
        return save_model(tmp_path, library, {"first": np.zeros(3, np.float32)})

    return make


@pytest.mark.parametrize(
    ("text", "size"), [("128M", 2**27), ("128MB", 128e6), ("128MiB", 2**27), ("1.5g", 1.5 * 2**30)]
)
def test_a_budget_as_it_is_typed(make_folder, text, size):
    """A workspace a little smaller fits in it, and one of its size does not."""
    for workspace, fits in (size - 2**17, True), (size, False):
        folder = make_folder(workspace)
        np.save(folder / "x.npy", np.ones(3, np.float32))
        process = try_tool("ingle-run", ".", f"--memory-budget={text}", "--input=x.npy", cwd=folder)
        if fits:
            assert process.returncode == 0, process.stderr
            assert ingle.load(folder, memory_budget=text)(torch.ones(3)).tolist() == [1, 1, 1]
        else:
            assert "the memory budget is too small" in process.stderr
            assert "budget is too small" in refusal(ingle.load, folder, memory_budget=text)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_a_model_of_its_own(make_folder):
    folder, ones = make_folder(), np.ones(3, np.float32)
    models = [ingle.load(folder, threads=2), ingle.load(folder, threads=2)]
    for model in models:
        model(ones)
    del model

    def go_on():
        # The parent's threads are not here to be joined.
        models.pop()
        assert models[0](ones).tolist() == [2, 2, 2]
        models[0].save(folder / "child")
        assert ingle.load(folder / "child")(ones).tolist() == [1, 1, 1]
        models.pop().save_state(folder / "state")

    child = multiprocessing.get_context("fork").Process(target=go_on, daemon=True)
    child.start()
    child.join(timeout=120)
    assert child.exitcode == 0
    assert models[1](2 * ones).tolist() == [3, 3, 3]
    models[0].load_state(folder / "state")
    assert models[0](ones).tolist() == [3, 3, 3]
