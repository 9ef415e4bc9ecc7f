"""Times Ingle, eager PyTorch and ONNX Runtime in one run, and prints a Markdown table."""

import argparse
import copy
import os
import platform
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from models import MODELS, Inputs
from numpy.typing import ArrayLike

import ingle

TOLERANCE = 1e-4
# Idle workers spin for a while, and would take the cores from the next engine.
PAUSE_SECONDS = 0.3
WARM_UP_CALLS = 3
CALLS_PER_ROUND = 10

Call = Callable[[], ArrayLike]


@dataclass
class Engine:
    """`calls` are the ordinary ways to run a model on an engine. The fastest counts."""

    name: str
    calls: list[Call]


def prepare_eager(module: torch.nn.Module, inputs: Inputs) -> Engine:
    calls: list[Call] = [lambda: module(*inputs)]
    if inputs[0].dim() == 4:
        other = copy.deepcopy(module).to(memory_format=torch.channels_last)
        image = inputs[0].contiguous(memory_format=torch.channels_last)
        calls.append(lambda: other(image))
    return Engine("Eager", [torch.inference_mode()(call) for call in calls])


def prepare_onnxruntime(module: torch.nn.Module, inputs: Inputs, threads: int) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(module, inputs, path, verbose=False)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feed = {info.name: x.numpy() for info, x in zip(session.get_inputs(), inputs, strict=True)}
    return Engine("ONNX Runtime", [lambda: session.run(None, feed)[0]])


def check(engine: Engine, expected: ArrayLike) -> float:
    """Returns the engine's relative L2 error. A wrong result ends the run."""
    wanted = np.asarray(expected, np.float64)
    results = [np.asarray(call()) for call in engine.calls]
    if any(result.shape != wanted.shape for result in results):
        sys.exit(f"{engine.name} gave a result of the wrong shape")
    error = np.max([np.linalg.norm(x - wanted) for x in results]) / np.linalg.norm(wanted)
    if not error <= TOLERANCE:
        sys.exit(f"{engine.name} has a relative error of {error:.1e}, above {TOLERANCE:.0e}")
    return float(error)


def median_seconds(engines: list[Engine], rounds: int) -> list[float]:
    samples: dict[Call, list[float]] = {call: [] for engine in engines for call in engine.calls}
    order = list(samples)
    for _ in range(rounds):
        for call in order:
            time.sleep(PAUSE_SECONDS)
            for _ in range(WARM_UP_CALLS):
                call()
            for _ in range(CALLS_PER_ROUND):
                start = time.perf_counter()
                call()
                samples[call].append(time.perf_counter() - start)
        order.append(order.pop(0))
    return [min(statistics.median(samples[call]) for call in engine.calls) for engine in engines]


def measure(name: str, options: argparse.Namespace) -> list[str]:
    """Returns one row of the table."""
    torch.manual_seed(0)
    module, inputs = MODELS[name](options.batch)
    start = time.perf_counter()
    model = ingle.compile(module, inputs, threads=options.threads)
    compile_seconds = time.perf_counter() - start
    engines = [
        Engine("Ingle", [lambda: model(*inputs)]),
        prepare_eager(module, inputs),
        prepare_onnxruntime(module, inputs, options.threads),
    ]
    with torch.no_grad():
        expected = module(*inputs)
    errors = [check(engine, expected) for engine in engines]
    seconds = median_seconds(engines, options.rounds)
    return [
        name,
        *(f"{value * 1e3:.2f}" for value in seconds),
        *(f"{value / seconds[0]:.2f}" for value in seconds[1:]),
        f"{compile_seconds:.1f}",
        f"{errors[0]:.1e}",
    ]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def describe_setup(options: argparse.Namespace) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs; "
        f"{options.threads} threads, batch {options.batch}, float32; "
        f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=["resnet18", "minilm"], help="what to time"
    )
    parser.add_argument("--threads", type=positive, default=2, help="for each engine")
    parser.add_argument("--batch", type=positive, default=1, help="images or texts in a call")
    parser.add_argument("--rounds", type=positive, default=10, help="turns for each engine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    header = ["Model", "Ingle (ms)", "Eager (ms)", "ONNX Runtime (ms)", "Eager / Ingle"]
    header += ["ONNX Runtime / Ingle", "Compile (s)", "Relative error"]
    rows = [header, ["---"] + ["---:"] * (len(header) - 1)]
    for name in options.models:
        print(f"Measuring {name}", file=sys.stderr)
        rows.append(measure(name, options))
    print(describe_setup(options) + "\n")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
