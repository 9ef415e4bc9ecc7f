"""Measures compiling without weights, running under a memory budget, and the time to start."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil
import torch
from models import MODELS
from safetensors.torch import save_file
from stack import Stack
from timing import TOOLS

import ingle

MB = 10**6
THREADS = 2
HERE = Path(__file__).parent
INGLE_RUN = TOOLS / "ingle-run"


def peak_of_family(command: Sequence[str | Path]) -> int:
    """The most resident memory of a process and its children together.

    Each one counts with its own peak so far, so a spike between two samples is not missed.
    """
    peak = 0
    with psutil.Popen(command, cwd=HERE, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(map(peak_so_far, family)))
            except (psutil.Error, OSError, IndexError):
                pass  # One of them has just ended.
            time.sleep(0.002)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return peak


def peak_so_far(process: psutil.Process) -> int:
    # Until it runs its own program, a new child shows its parent's memory.
    if process.ppid() != os.getpid() and process.exe() == process.parent().exe():
        return 0
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def write_checkpoint(layers: int, folder: Path) -> int:
    """Writes a shard for each part, and returns the size of the weights."""
    with torch.device("meta"):
        module = Stack(layers)
    folder.mkdir()
    places, size = {}, 0
    for name, empty in module.state_dict().items():
        places[name] = f"{len(places)}.safetensors"
        save_file({name: torch.randn(empty.shape) * 0.02}, folder / places[name])
        size += empty.nbytes
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return size


def measure_peaks(scratch: Path, layer_counts: list[int]) -> None:
    baseline = peak_of_family([sys.executable, "-c", "import torch"])
    print("| Weights | Compile and save, above `import torch` | `ingle-run --memory-budget=128M` |")
    print("|---|---|---|")
    for layers in layer_counts:
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            checkpoint, model = Path(name, "checkpoint"), Path(name, "model")
            size = write_checkpoint(layers, checkpoint)
            compiling = peak_of_family([sys.executable, "stack.py", str(layers), checkpoint, model])
            ids, result = Path(name, "ids.npy"), Path(name, "result.npy")
            np.save(ids, Stack.example().numpy())
            options = [f"--input={ids}", f"--output={result}", "--memory-budget=128M"]
            running = peak_of_family([INGLE_RUN, model, *options, "--benchmark"])
            if not np.array_equal(np.load(result), ingle.load(model)(np.load(ids))):
                raise SystemExit("the streamed result differs from the resident one")
        print(
            f"| {size / MB:,.0f} MB | {(compiling - baseline) / MB:.0f} MB "
            f"| {running / MB:.0f} MB |"
        )
    print()


def drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_streaming(scratch: Path, rounds: int) -> None:
    module, inputs = MODELS["bert-base"](1)
    folder = scratch / "bert"
    ingle.compile(module, inputs).save(folder)
    weights = folder / "weights.safetensors"
    budgets = {"Resident": None, "Streamed": weights.stat().st_size // 4}

    def time_call(model: ingle.Model) -> float:
        start = time.perf_counter()
        model(*inputs)
        return (time.perf_counter() - start) * 1e3

    def load(name: str) -> ingle.Model:
        return ingle.load(folder, threads=THREADS, memory_budget=budgets[name])

    cold: dict[str, list[float]] = {name: [] for name in budgets}
    for _ in range(rounds):
        for name in budgets:
            drop_from_page_cache(weights)
            cold[name].append(time_call(load(name)))

    models = {name: load(name) for name in budgets}
    if not torch.equal(*(model(*inputs) for model in models.values())):
        raise SystemExit("the streamed result differs from the resident one")
    warm: dict[str, list[float]] = {name: [] for name in budgets}
    for _ in range(rounds * 4):
        for name, model in models.items():
            warm[name].append(time_call(model))

    print(f"| BERT-base, {weights.stat().st_size / MB:.0f} MB | Resident | A quarter | Ratio |")
    print("|---|---|---|---|")
    for label, samples in (("In the page cache", warm), ("Not in it", cold)):
        resident, streamed = map(statistics.median, samples.values())
        print(f"| {label} | {resident:.0f} ms | {streamed:.0f} ms | {streamed / resident:.2f} |")
    print()


def measure_start(scratch: Path, rounds: int) -> None:
    module, inputs = MODELS["resnet18"](1)
    paths = {"ingle": scratch / "resnet", "onnxruntime": scratch / "resnet.onnx"}
    ingle.compile(module, inputs).save(paths["ingle"])
    torch.onnx.export(module, inputs, paths["onnxruntime"], verbose=False)
    samples: dict[str, list[list[float]]] = {engine: [] for engine in paths}
    for _ in range(rounds):
        for engine, path in paths.items():
            command = [sys.executable, HERE / "first_result.py", engine, path, str(THREADS)]
            samples[engine].append(json.loads(subprocess.check_output(command)))
    ours, theirs = (np.median(values, axis=0) for values in samples.values())
    print("| ResNet-18, from loading to its first result | Ingle | ONNX Runtime | Ratio |")
    print("|---|---|---|---|")
    for index, (label, unit) in enumerate((("Time", "ms"), ("Memory added", "MB"))):
        print(
            f"| {label} | {ours[index]:.0f} {unit} | {theirs[index]:.0f} {unit} "
            f"| {theirs[index] / ours[index]:.2f} |"
        )
    print()


def main() -> None:
    parts = ["peaks", "streaming", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--layers", nargs="+", type=int, default=[18, 78])
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        if "peaks" in options.parts:
            measure_peaks(Path(scratch), options.layers)
        if "streaming" in options.parts:
            measure_streaming(Path(scratch), options.rounds)
        if "start" in options.parts:
            measure_start(Path(scratch), options.rounds)


if __name__ == "__main__":
    main()
