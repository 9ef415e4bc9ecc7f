"""100,000 calls, and 1,000 loads, leave a process as it was. soak.c and soak.py make them."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import torch
from conftest import CPU_TARGETS, find_least_budget, link_with_runtime, run_tool
from safetensors.torch import save_file
from torch import nn

import ingle

HERE = Path(__file__).parent
# Below what the rarest path of a soak would add if it leaked: 166 of malloc's smallest chunks, of
# threads or of pages.
SLACK = {"heap": 4096, "threads": 0, "descriptors": 0, "mappings": 8, "mapped bytes": 1 << 19}
# Without its caches, glibc's counts are exact. Python's objects then count as well.
EXACT = {
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:"
    "glibc.pthread.stack_cache_size=0",
    "PYTHONMALLOC": "malloc",
    "OPENBLAS_NUM_THREADS": "1",
}


class Totals(nn.Module):
    """Only the longest input takes the slow path, whose weights a budget streams."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(8, 128)
        self.layers = nn.ModuleList(nn.Linear(128, 128) for _ in range(3))
        self.register_buffer("total", torch.zeros(128))

    def forward(self, ids):
        rows = self.table(ids)
        if ids.size(0) == 8:
            for layer in self.layers:
                # Layers that shared a task would need their weights at once. None does with a scan.
                rows = layer(rows).cumsum(0)
        self.total.add_(rows.sum(0))
        return rows + self.total


def is_asleep(folder):
    """Until then a thread may be reading weights ahead, or be listed though it was joined."""
    try:
        return all(") S " in (task / "stat").read_text() for task in (folder / "task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return False


def take_counts(process):
    assert process.stdout.readline(), "the process ended early"
    folder = Path(f"/proc/{process.pid}")
    while not is_asleep(folder):
        assert process.poll() is None
        time.sleep(0.001)
    maps = re.findall(r"(?m)^(\w+)-(\w+) [^[\n]*$", (folder / "maps").read_text())
    counts = {
        "threads": len(os.listdir(folder / "task")),
        "descriptors": len(os.listdir(folder / "fd")),
        "mappings": len(maps),
        # Neighbours that are alike merge into one mapping.
        "mapped bytes": sum(int(end, 16) - int(start, 16) for start, end in maps),
    }
    print(file=process.stdin, flush=True)
    return counts | {"heap": int(process.stdout.readline())}


def find_leaks(before, after):
    growth = {name: after[name] - before[name] for name in SLACK}
    return {name: amount for name, amount in growth.items() if amount > SLACK[name]}


def make_example():
    """A module, and the rest of the arguments that compile it."""
    shapes = ({0: torch.export.Dim("length", min=1, max=8)},)
    return torch.jit.script(Totals().eval()), {"args": (torch.arange(3),), "dynamic_shapes": shapes}


def test_every_target_can_stream_the_layers():
    module, example = make_example()
    text = ingle.to_mlir(module, **example)
    for target in CPU_TARGETS:
        tasks = run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=text)
        calls = re.findall(r"call @.*", tasks)
        assert max(call.count(".weight") for call in calls) == 1, target


def test_calls_and_loads_leak_nothing(tmp_path):
    module, example = make_example()
    model = ingle.compile(module, **example)
    model.save(folder := tmp_path / "model")
    save_file(module.state_dict(), tmp_path / "original.safetensors")
    # With room for the tensors that vary, but not for all the weights.
    budget = find_least_budget(folder) + (24 << 10)
    assert budget < (folder / "weights.safetensors").stat().st_size

    link_with_runtime(HERE / "soak.c", tmp_path / "soak")
    for program in [tmp_path / "soak"], [sys.executable, HERE / "soak.py"]:
        with subprocess.Popen(
            [*program, folder, str(budget)],
            cwd=tmp_path,
            env=os.environ | EXACT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            _, warm, called, loaded, leaked = (take_counts(process) for _ in range(5))
        assert process.returncode == 0
        assert find_leaks(warm, called) == {}
        assert find_leaks(called, loaded) == {}
        assert find_leaks(loaded, leaked).keys() == SLACK.keys()
