"""Ingle replaces no input, no file of a model as an output, and no file that it did not write."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import BIN, BUILD, refusal, run_llvm_tool, run_tool, try_tool
from safetensors.torch import save_file
from torch import nn

import ingle
from ingle._tuning.records import RecordFile

LIBRARY, WEIGHTS = "model.so", "weights.safetensors"
COMPILE = ["ingle-compile", "m.mlir", "--weights=w.safetensors", "--static-library=net"]
MODEL_FILES = ["libnet.a", LIBRARY, "net.h", WEIGHTS]
X = np.ones(4, np.float32)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.count = nn.Linear(4, 4), nn.Buffer(torch.zeros(1))

    def forward(self, x):
        self.count += 1
        return self.fc(x), x * self.count


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("sources"), Counter().eval()
    (folder / "m.mlir").write_text(ingle.to_mlir(module, (torch.ones(4),)))
    save_file(module.state_dict(), folder / "w.safetensors")
    np.save(folder / "x.npy", X)
    try_tool(*COMPILE, "-o", "model", cwd=folder).check_returncode()
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(sources, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sources, tmp_path / "copy"))


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(cause, *command, **settings):
    """The tool, or the function, fails and changes no file."""
    before = read_tree()
    if callable(command[0]):
        assert cause in refusal(*command)
    else:
        process = try_tool(*command, **settings)
        assert process.returncode == 1 and cause in process.stderr, process.stderr
    assert read_tree() == before


def list_spellings(path):
    name = Path(path).name
    os.symlink(path, f"soft-{name}")
    os.link(path, f"hard-{name}")
    return [path, os.path.abspath(f"model/../{path}"), f"soft-{name}", f"hard-{name}"]


# Files whose names Ingle chooses


@pytest.mark.parametrize("name", [*MODEL_FILES, "model.so.previous"])
@pytest.mark.parametrize("content", [b"// My own.\n", b""])
def test_a_file_of_the_users_is_not_replaced(name, content):
    os.mkdir("out")
    Path("out", name).write_bytes(content)
    cause = f"out/{name}: is not a file that Ingle wrote"
    assert_refused(cause, *COMPILE, "-o", "out")
    if "net" not in name:
        assert_refused(cause, ingle.load("model").save, "out")


def test_another_projects_library_is_not_replaced():
    """This one even has the name of Ingle's symbol in it, and Ingle's weights beside it."""
    model = ingle.load("model")
    shutil.copyfile(BUILD / "lib/libingle-runtime.so", f"model/{LIBRARY}")
    assert_refused("is not a file that Ingle wrote", model.save, "model")
    assert_refused("is not a file that Ingle wrote", *COMPILE, "-o", "model")


def test_an_archive_that_the_user_added_to_is_not_replaced():
    run_llvm_tool("llvm-ar", "r", "model/libnet.a", "x.npy")
    assert_refused("libnet.a: is not a file that Ingle wrote", *COMPILE, "-o", "model")


def test_a_checkpoint_that_is_cut_short_is_not_replaced():
    os.mkdir("out")
    Path("out", WEIGHTS).write_bytes(Path("w.safetensors").read_bytes()[:-4])
    assert_refused("is a checkpoint", ingle.load("model").save, "out")


def test_ingles_own_files_are_replaced_even_if_cut_short():
    before = read_tree()
    for name in MODEL_FILES:
        os.truncate(f"model/{name}", os.path.getsize(f"model/{name}") - 20)
    run_tool(*COMPILE, "-o", "model")
    assert read_tree() == before


def test_compiling_without_weights_keeps_the_model():
    assert_refused("would be lost", "ingle-compile", "m.mlir", "-o", "model")
    for _ in range(2):
        run_tool("ingle-compile", "m.mlir", "-o", "alone")


# Outputs that the user names


def run_with(*options):
    return "ingle-run", "model", "--input=x.npy", *options


def test_ingle_run_replaces_no_input():
    for path in list_spellings("x.npy") + list_spellings("w.safetensors"):
        command = run_with("--weights=w.safetensors", "--output=y.npy", f"--output={path}")
        assert_refused(f"{path}: is an input", *command)
    assert_refused("is an input", *run_with("--profile", "--trace=x.npy"))


def test_ingle_run_replaces_no_file_of_a_checkpoint():
    os.makedirs("shards/parts")
    os.rename("w.safetensors", "shards/parts/0")
    index = Path("shards/model.safetensors.index.json")
    names = Counter().state_dict()
    index.write_text(json.dumps({"weight_map": dict.fromkeys(names, "parts/0")}))
    for weights in "shards", index:
        for path in "shards/parts/0", index:
            command = run_with(f"--weights={weights}", "--output=/dev/null", f"--output={path}")
            assert_refused(f"{path}: is an input", *command)


def test_no_output_replaces_a_file_of_a_model():
    shutil.copytree("model", "other")
    model = ingle.load("model")
    for path in [*list_spellings(f"model/{WEIGHTS}"), *(f"other/{name}" for name in MODEL_FILES)]:
        cause = f"{path}: is a file of a saved model"
        assert_refused(cause, *run_with("--output=y.npy", f"--output={path}"))
        assert_refused(cause, *run_with("--profile", f"--trace={path}"))
        assert_refused(cause, "ingle-opt", "m.mlir", "-o", path)
        assert_refused(cause, model.save_state, path)
        assert_refused("no tuning record", RecordFile, path)


def test_only_new_state_replaces_state_that_is_an_input():
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.randn(4))

        def forward(self, x):
            return self.total.add_(x).clone()

    ingle.compile(Total().eval(), (X,)).save("total")
    ingle.load("total").save_state("state")
    command = "ingle-run", "total", "--input=x.npy", "--weights=state", "--output=state"
    assert_refused("state: is an input", *command)
    model = ingle.load("total", weights="state")
    assert_refused("state: is an input", model.profile(X).save_trace, "state")
    model(X)
    model.save_state("state")
    assert np.array_equal(ingle.load("total", weights="state")(X), model(X))


def test_python_replaces_no_input():
    model = ingle.load("model", weights="w.safetensors")
    profile = model.profile(X)
    assert_refused("is an input", model.save_state, "w.safetensors")
    assert_refused("is an input", profile.save_trace, "w.safetensors")
    assert_refused("is a file of a saved model", profile.save_trace, f"model/{LIBRARY}")


def test_two_outputs_are_not_one_file():
    os.symlink("y.npy", "dangling")
    os.symlink(".", "here")
    for path in "dangling", "here/y.npy":
        assert_refused("given for two outputs", *run_with("--output=y.npy", f"--output={path}"))
    Path("y.npy").touch()
    os.link("y.npy", "hard")
    command = run_with("--output=y.npy", "--output=/dev/null", "--profile", "--trace=hard")
    assert_refused("given for two outputs", *command)
    run_tool(*run_with("--output=/dev/null", "--output=/dev/null"))


def test_ingle_opt_replaces_no_input():
    for path in list_spellings("m.mlir"):
        assert_refused(f"{path}: is an input", "ingle-opt", "m.mlir", "-o", path)
    Path("my records").write_text("\n")
    pipeline = '--ingle-to-tasks=target=x86-64 tuning="my records"'
    assert_refused("is an input", "ingle-opt", "m.mlir", pipeline, "-o", "my records")
    before = read_tree()
    with open("m.mlir") as source:
        process = subprocess.run([BIN / "ingle-opt", "-o", "m.mlir"], stdin=source)
    assert process.returncode == 1 and read_tree() == before


def test_a_failing_pipeline_leaves_its_output_as_it_was():
    Path("out.mlir").write_text("// An earlier result.\n")
    for path in "out.mlir", "new.mlir":
        assert_refused("'avx'", "ingle-opt", "m.mlir", "--ingle-to-llvm=target=avx", "-o", path)


def test_any_other_output_is_replaced():
    for name in "y.npy", "out.mlir", "state":
        Path(name).write_text("My own.\n" * 1000)
    os.symlink("y.npy", "link")
    run_tool(*run_with("--output=/dev/null", "--output=link"))
    assert np.array_equal(np.load("y.npy"), X)
    run_tool("ingle-opt", "m.mlir", "-o", "out.mlir")
    assert Path("out.mlir").read_text() == run_tool("ingle-opt", "m.mlir")
    for _ in range(2):
        ingle.load("model").save_state("state")
        ingle.load("model").load_state("state")


# Saving again


def test_a_save_keeps_the_permissions():
    model = ingle.load("model")
    model.save_state("model/state")
    modes = dict(zip([*MODEL_FILES, "state"], [0o664, 0o750, 0o444, 0o600, 0o640], strict=True))
    for name, mode in modes.items():
        os.chmod(f"model/{name}", mode)
    for save in (
        lambda: model.save("model"),
        lambda: run_tool(*COMPILE, "-o", "model"),
        lambda: model.save_state("model/state"),
    ):
        save()
        assert {path.name: path.stat().st_mode & 0o777 for path in Path("model").iterdir()} == modes


def test_a_save_removes_what_a_killed_one_left(tmp_path):
    shim, code = tmp_path / "shim.so", Path(__file__).with_name("kill_at_rename.c")
    subprocess.run(["cc", "-shared", "-fPIC", code, "-o", shim], check=True)
    os.chmod(f"model/{LIBRARY}", 0o710)
    model = ingle.load("model")
    for call, at in ("save('model')", 1), ("save('model')", 2), ("save_state('model/state')", 1):
        command = [sys.executable, "-B", "-c", f"import ingle; ingle.load('model').{call}"]
        environment = os.environ | {"LD_PRELOAD": str(shim), "KILL_AT_RENAME": str(at)}
        assert subprocess.run(command, env=environment).returncode == -signal.SIGKILL
        assert any(".ingle-tmp" in name for name in os.listdir("model"))
        model.save_state("model/state")
        model.save("model")
        assert set(os.listdir("model")) == {*MODEL_FILES, "state"}
    assert os.stat(f"model/{LIBRARY}").st_mode & 0o777 == 0o710


def test_a_save_removes_only_what_is_ingles_and_abandoned():
    os.chdir("model")
    for name in ".ingle-Ab12Cd", ".ingle-config", ".ingle-tmpAtWork":
        os.mkdir(name, 0o700)
    for name in ".ingle-Ab12Cd/model.so", "model.so.tmp4096", "model.so.tmp.bak":
        shutil.copyfile(LIBRARY, name)
    for name in ".ingle-config/notes", "weights.safetensors.tmp1":
        Path(name).write_text("My own.\n")
    before = set(os.listdir())
    at_work = os.open(".ingle-tmpAtWork", os.O_RDONLY)
    fcntl.flock(at_work, fcntl.LOCK_EX)
    ingle.load(".").save(".")
    os.close(at_work)
    assert set(os.listdir()) == before - {".ingle-Ab12Cd", "model.so.tmp4096"}
