"""Runs test/fuzz on each reader, from seeds that are made here.

Each gets a fixed series of mutations. INGLE_FUZZ_SECONDS gives each a new one of that length.
"""

import io
import json
import os
import platform
import re
import subprocess

import numpy as np
import pytest
from conftest import BUILD
from hand_written import read_library
from safetensors.numpy import save, save_file

FUZZER = BUILD / "test/fuzz/fuzz-readers"
WEIGHT = np.ones((2, 3), np.float32)
# What the harness asks for.
TENSORS = {"layer.0.weight": WEIGHT, "layer.0.mask": np.ones(2, bool), "count": np.array(7)}


def read_libraries():
    return list(map(read_library, ["Model", "Stateful", "Dynamic", "Gpu"]))


def make_foreign(library):
    """The runtime reads a library for another architecture, and does not load it."""
    machine = b"\xb7" if platform.machine() == "x86_64" else b"\x3e"
    return library[:18] + machine + library[19:]


def make_safetensors(tensors, metadata=None):
    """A file, and the form in which the harness works out the header's length."""
    file = save(tensors, metadata)
    end = 8 + int.from_bytes(file[:8], "little")
    return [file, file[8:end] + b"\0" + file[end:]]


def make_npy(array, version):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    head, _, data = file.getvalue().partition(b"\n")
    return [file.getvalue(), head[head.index(b"{") :].rstrip() + b"\0" + data]


SEEDS = {
    "budget": lambda: [b"4096", b"128 MiB", b"1.5g", b"1e3kB"],
    "cgroup": lambda: [b"50000 100000\n", b"150000 100000\n"],
    "checkpoint": lambda: [
        *make_safetensors(TENSORS | {"head.weight": WEIGHT}),
        *make_safetensors({f"model.{name}": tensor for name, tensor in TENSORS.items()}),
        *make_safetensors(TENSORS | {"layer.0.weight": WEIGHT.astype(np.float16)}),
    ],
    "description": lambda: [re.search(rb'{\n"target"[^\0]*', each)[0] for each in read_libraries()],
    "index": lambda: [
        json.dumps({"weight_map": dict(zip(TENSORS, shards, strict=True))}).encode()
        for shards in ("aaa", "aba")
    ],
    "library": lambda: map(make_foreign, read_libraries()[1:3]),
    "npy": lambda: [
        *make_npy(WEIGHT, (1, 0)),
        *make_npy(np.asfortranarray(WEIGHT.astype(">f8")), (2, 0)),
        *make_npy(np.zeros((0, 2), bool), (3, 0)),
    ],
    "state": lambda: make_safetensors(TENSORS, {"ingle.state": "1"}),
}


@pytest.mark.skipif(not FUZZER.exists(), reason="built with -DINGLE_TEST_FUZZING=OFF")
@pytest.mark.parametrize("reader", SEEDS)
def test_a_reader_survives_mutations(reader, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    seeds = list(SEEDS[reader]())
    for index, seed in enumerate(seeds):
        (corpus / str(index)).write_bytes(seed)
    for shard in "ab":
        save_file(TENSORS, tmp_path / shard)

    seconds = os.environ.get("INGLE_FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=500"]
    # libFuzzer would take the peak memory of this process, which a child inherits, for its own.
    limits = ["-rss_limit_mb=0", "-malloc_limit_mb=256", "-timeout=60"]
    output = ["-verbosity=0", "-print_funcs=0", f"-artifact_prefix={tmp_path}/"]
    command = [FUZZER, f"--reader={reader}", "-mutate_depth=3", *length, *limits, *output, corpus]
    process = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
    )
    assert process.returncode == 0, process.stderr[-6000:]
    print(reader, process.stdout)
    # Seeds that were all refused would leave most of the reader unvisited.
    taken, refused = map(int, re.findall(r"\d+", process.stdout))
    assert taken >= len(seeds) and refused > 0
