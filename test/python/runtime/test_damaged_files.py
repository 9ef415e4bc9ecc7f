"""A damaged file gets an error that names it, from Python, C and ingle-run alike."""

import ctypes
import json
import os
import re

import numpy as np
import pytest
import torch
from conftest import BIN, BUILD, ROOT, refusal, try_tool
from hand_written import PACKED, read_library, save_model
from safetensors.numpy import save, save_file

import ingle
from ingle._tuning.records import RecordFile

LIBRARY, WEIGHTS, STATE = "model.so", "weights.safetensors", "state.safetensors"
FIRST = np.array([1, 10, 100], np.float32)


@pytest.fixture
def folder(tmp_path):
    save_model(tmp_path, read_library("Stateful"), {"first": FIRST})
    ingle.load(tmp_path).save_state(tmp_path / STATE)
    np.save(tmp_path / "x.npy", FIRST)
    return tmp_path


# Each of these loads the folder and its state, and returns the error, or "".


def load_in_python(folder):
    try:
        ingle.load(folder, threads=1).load_state(folder / STATE)
    except ingle.Error as error:
        return str(error)
    return ""


C = ctypes.CDLL(str(BUILD / "lib/libingle-runtime.so"))
for function in C.ingleProgramLoad, C.ingleInstanceCreate, C.ingleInstanceLoadState:
    function.restype = ctypes.c_void_p
C.ingleErrorMessage.restype = ctypes.c_char_p


def load_in_c(folder):
    program, instance = ctypes.c_void_p(), ctypes.c_void_p()
    error = ctypes.c_void_p(
        C.ingleProgramLoad(bytes(folder), ctypes.byref(program))
        or C.ingleInstanceCreate(program, 1, ctypes.byref(instance))
        or C.ingleInstanceLoadState(instance, bytes(folder / STATE))
    )
    message = C.ingleErrorMessage(error).decode(errors="replace") if error else ""
    C.ingleErrorFree(error)
    C.ingleInstanceFree(instance)
    C.ingleProgramFree(program)
    return message


def load_in_the_tool(folder):
    """It takes no state."""
    process = try_tool("ingle-run", folder, f"--input={folder}/x.npy")
    assert process.returncode == bool(process.stderr), process
    return process.stderr.removeprefix("ingle-run: error: ")


def list_loaders(name):
    return [load_in_python, load_in_c, *([] if name == STATE else [load_in_the_tool])]


def sample_lengths(size, count):
    """From the longest down: the first and last few, and about `count` between them."""
    ends = {*range(count // 8), *range(size - count // 8, size)}
    return sorted(ends & {*range(size)} | {*range(0, size, size // count + 1)}, reverse=True)


@pytest.mark.parametrize("name", [LIBRARY, WEIGHTS, STATE])
def test_a_truncated_file(folder, name):
    path = folder / name
    whole = path.read_bytes()
    for load in list_loaders(name):
        path.write_bytes(whole)
        assert load(folder) == ""
        for length in sample_lengths(len(whole), 24 if load is load_in_the_tool else 1000):
            os.truncate(path, length)
            message = load(folder)
            assert message.startswith(f"{path}: ") and "truncated" in message, (load, length)


def test_a_library_whose_copy_stopped_after_its_length_was_set(folder):
    path = folder / LIBRARY
    size = path.stat().st_size
    # Only the table of sections, which the loader does not read, comes after this.
    table = int.from_bytes(path.read_bytes()[40:48], "little")
    for step, length in enumerate(sample_lengths(table, 300)):
        os.truncate(path, length)
        os.truncate(path, size)
        for load in [load_in_the_tool] * (step % 16 == 0) + [load_in_python, load_in_c]:
            assert load(folder).startswith(f"{path}: "), (load, length)


def add_bytes_in_the_data(file):
    return file[:-8] + file[-12:]


def nest_the_description(file):
    start = file.index(b'{\n"target"')
    old = file[start : file.index(b"\0", start)]
    new = old.replace(b'"name": "x",', b'"name": "x", "new": ' + b"[" * 99 + b"]" * 99 + b",")
    return file[:start] + new + file[start + len(new) :]


def make_header(text):
    return len(text).to_bytes(8, "little") + text


OTHER_FILES = [
    (LIBRARY, lambda _: read_library("Newer"), "has ABI version 99.*upgrade Ingle"),
    (LIBRARY, lambda _: (BIN / "ingle-run").read_bytes(), "cannot load"),
    (LIBRARY, lambda file: file.replace(b"\n", b"\r\n"), "is damaged|truncated"),
    (LIBRARY, nest_the_description, "malformed description: it nests more than 64 deep"),
    (WEIGHTS, lambda _: save({}, PACKED | {"ingle.format": "2"}), "version 2.*upgrade Ingle"),
    (WEIGHTS, lambda file: file.replace(b"f00d", b"beef"), "packed for another library"),
    (WEIGHTS, lambda _: save({"first": FIRST[:2]}, PACKED), r"'first' is float32\[2\]"),
    (WEIGHTS, add_bytes_in_the_data, "its tensors take 12 bytes, but 16 follow its header"),
    (WEIGHTS, lambda _: make_header(b"[" * 100_000), "it nests more than 64 deep"),
    (WEIGHTS, lambda _: (10**8 + 1).to_bytes(8, "little"), "the limit of 100 MB"),
    (STATE, lambda _: save({}, {"ingle.state": "2"}), "version 2.*upgrade Ingle"),
    (STATE, lambda _: save({"first": FIRST}), "'first' is no state of the model"),
    (STATE, add_bytes_in_the_data, "is damaged"),
]


@pytest.mark.parametrize(("name", "change", "cause"), OTHER_FILES)
def test_a_newer_mismatched_or_damaged_file(folder, name, change, cause):
    path = folder / name
    path.write_bytes(change(path.read_bytes()))
    for load in list_loaders(name):
        message = load(folder)
        assert message.startswith(f"{path}: ") and re.search(cause, message), message


def test_a_checkpoints_index(folder):
    save_file({"scale": FIRST}, folder / "shard.safetensors")
    index = folder / "INDEX.JSON"
    good = json.dumps({"weight_map": {"scale": "shard.safetensors"}})

    def load(content, size=None):
        index.write_bytes(content)
        os.truncate(index, size or len(content))
        message = refusal(ingle.load, folder, weights=index)
        assert message.startswith(f"{index}: ")
        return message

    for length in range(len(good)):
        assert "not an index of shards: parse error" in load(good[:length].encode())
    assert "it is UTF-16; save it as UTF-8" in load(good.encode("utf-16"))
    assert "it nests more than 64 deep" in load(b"[" * 65 + b"]" * 65)
    assert "longer than the limit of 100 MB" in load(good.encode(), size=10**8 + 1)
    assert "a path cannot hold a null byte" in load(good.replace("shard", "\\u0000").encode())
    assert "gone.safetensors: cannot open" in load(good.replace("shard", "gone").encode())

    # Brackets in a string do not count, and 64 are allowed.
    extra = json.dumps('"' + "[" * 99)
    index.write_text(f'{good[:-1]}, "new": {"[" * 63}{extra}{"]" * 63}}}')
    assert ingle.load(folder, weights=index)(FIRST).tolist() == (2 * FIRST).tolist()


RECORD = {"version": 1, "hash": "0", "target": "t", "schedule": '}"]\\', "status": "failed"}
LINE = json.dumps(RECORD | {"new": [{}]}).encode() + b"\n"


def compile_with(records):
    source = ROOT / "test/tools/ingle-compile/Inputs/tokens.mlir"
    return try_tool("ingle-opt", source, f'--te-schedule=records="{records}"', "-o", os.devnull)


def test_tuning_records_that_were_cut_lose_only_their_last_line(tmp_path):
    path = tmp_path / "records.jsonl"
    for length in range(1, len(LINE) - 1):
        path.write_bytes(LINE + LINE[:length])
        # The compiler, which is slower to start, gets the cuts that might look whole.
        if LINE[length - 1] in b"\\}]":
            process = compile_with(path)
            assert process.returncode == 0, process.stderr
            assert re.match(f"{re.escape(str(path))}:2:.* warning: .* cut short", process.stderr)
        RecordFile(str(path))
        assert path.read_bytes() == LINE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINE.replace(b"\n", b"\r") * 2, "it is not a JSON object on a line of its own: "),
        (LINE.replace(b"}\n", b",}"), "it is not a JSON object on a line of its own: "),
        (LINE.decode().encode("utf-16"), "it is UTF-16; save it as UTF-8"),
        (b'{"version":' + b"[" * 200_000, "it nests more than 64 deep"),
        (LINE.replace(b'"failed"', b'"accepted", "seconds": 1' + b"0" * 400), "'.*seconds', a pos"),
    ],
    ids=["CR", "comma", "UTF-16", "deep", "huge"],
)
def test_other_tuning_records_are_neither_ignored_nor_removed(tmp_path, content, cause):
    (path := tmp_path / "records.jsonl").write_bytes(content)
    process = compile_with(path)
    assert process.returncode == 1
    for message in process.stderr, refusal(RecordFile, str(path)):
        assert message.startswith(f"{path}:1:") and re.search(cause, message), message
    assert path.read_bytes() == content


def test_a_compiled_model_with_zeros_in_it(tmp_path):
    ingle.compile(torch.nn.Linear(3, 2).eval(), (FIRST,)).save(tmp_path)
    library, weights = tmp_path / LIBRARY, tmp_path / WEIGHTS
    whole = library.read_bytes()
    # Each of these has a part of the code, or of what the loader reads.
    for start in range(0, whole.index(b'"target"'), 512):
        library.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        assert str(library) in load_in_the_tool(tmp_path), start
        assert try_tool("ingle-run", tmp_path, "--describe").returncode in (0, 1)

    library.write_bytes(whole)
    weights.write_bytes(weights.read_bytes()[:-1] + b"\0")
    for load in list_loaders(WEIGHTS):
        assert load(tmp_path).startswith(f"{weights}: its end is damaged")
