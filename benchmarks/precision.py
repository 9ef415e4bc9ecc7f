"""Times each precision of Ingle and of its peers, and measures its error, in one run."""

import argparse
import copy
import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from models import MODELS, SETS, Inputs
from peers import Runner, Workload, convert_for_openvino, load_in_openvino
from quantized_peers import calibrate_openvino, quantize_onnxruntime
from samples import draw_samples
from timing import (
    Engine,
    describe_setup,
    format_time,
    make_parser,
    median_seconds,
    positive,
    print_table,
)

import ingle

CALIBRATION_SAMPLES = 16
FLOAT32, INT8, PEER = "Ingle float32", "Ingle int8", "OpenVINO int8"


@dataclass
class Figures:
    seconds: float
    error: float


def compile_at(precision: str | None, work: Workload, _: list[Inputs]) -> Runner:
    return ingle.compile(work.module, work.inputs, precision=precision, threads=work.threads)


def compile_bfloat16_module(work: Workload, _: list[Inputs]) -> Runner:
    def narrow(inputs: Inputs) -> Inputs:
        return tuple(x.bfloat16() if x.is_floating_point() else x for x in inputs)

    module = copy.deepcopy(work.module).bfloat16()
    model = ingle.compile(module, narrow(work.inputs), threads=work.threads)
    return lambda *inputs: model(*narrow(inputs)).float()


# Each takes the samples that it may calibrate on.
ENGINES: dict[str, tuple[str, Callable[[Workload, list[Inputs]], Runner]]] = {
    "float32": (FLOAT32, partial(compile_at, None)),
    "bf16": ("Ingle bf16", partial(compile_at, "bf16")),
    "bfloat16-module": ("Ingle, a bfloat16 module", compile_bfloat16_module),
    "int8": (INT8, partial(compile_at, "int8")),
    "openvino": ("OpenVINO float32", lambda w, _: load_in_openvino(convert_for_openvino(w), w)),
    "openvino-int8": (PEER, calibrate_openvino),
    "onnxruntime-int8": ("ONNX Runtime int8", lambda work, _: quantize_onnxruntime(work)),
}


def find_mean_error(run: Runner, samples: list[Inputs], expected: list[np.ndarray]) -> float:
    return statistics.fmean(
        np.linalg.norm(np.asarray(run(*inputs), np.float64) - wanted) / np.linalg.norm(wanted)
        for inputs, wanted in zip(samples, expected, strict=True)
    )


@torch.no_grad()
def measure(name: str, options: argparse.Namespace) -> dict[str, Figures]:
    torch.manual_seed(0)
    module, example = MODELS[name](options.batch)
    samples = draw_samples(module, example, CALIBRATION_SAMPLES + options.samples)
    calibration, samples = samples[:CALIBRATION_SAMPLES], samples[CALIBRATION_SAMPLES:]
    expected = [module(*inputs).double().numpy() for inputs in samples]
    work = Workload(name, module, example, options.threads)
    runners = {ENGINES[key][0]: ENGINES[key][1](work, calibration) for key in options.engines}
    errors = [find_mean_error(run, samples, expected) for run in runners.values()]
    engines = [Engine(title, [partial(run, *samples[0])]) for title, run in runners.items()]
    seconds = median_seconds(engines, options.rounds)
    return dict(zip(runners, map(Figures, seconds, errors), strict=True))


def print_results(results: dict[str, dict[str, Figures]]) -> None:
    """A cell has the time and the error. The last columns have the speed of Ingle's int8."""
    titles = list(next(iter(results.values())))
    others = [title for title in (FLOAT32, PEER) if title in titles and INT8 in titles]
    speeds = {
        name: [figures[title].seconds / figures[INT8].seconds for title in others]
        for name, figures in results.items()
    }
    rows = [
        [
            f"`{name}`",
            *(f"{format_time(f.seconds)} ({f.error:.2g})" for f in figures.values()),
            *(f"{speed:.2f}" for speed in speeds[name]),
        ]
        for name, figures in results.items()
    ]
    print_table(["Model", *titles, *(f"int8 over {title}" for title in others)], rows)


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=SETS["precision"], help="of images or text")
    default = ["float32", "bf16", "int8", "openvino-int8", "onnxruntime-int8"]
    add("--engines", nargs="+", choices=ENGINES, default=default, help="to measure")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--batch", type=positive, default=1, help="images or texts in a call")
    add("--rounds", type=positive, default=5, help="turns for each engine")
    add("--samples", type=positive, default=8, help="inputs that the error is the mean of")
    add("--json", type=Path, help="a file to write the results to, for plot.py")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    results = {}
    for name in options.models:
        print(f"Measuring {name}", file=sys.stderr)
        results[name] = measure(name, options)
        if options.json:
            record = {"setup": describe_setup(options), "precisions": results}
            options.json.write_text(json.dumps(record, default=asdict, indent=2) + "\n")
    print(f"{describe_setup(options)}\n")
    print_results(results)


if __name__ == "__main__":
    main()
