"""Times `ingle.from_onnx` against ONNX Runtime, on files whose batch and length vary."""

import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import huggingface_hub
import torch
from cache import cached
from models import MODELS, Inputs
from peers import Workload, load_in_onnxruntime
from timing import (
    Engine,
    check,
    describe_machine,
    format_time,
    make_parser,
    median_seconds,
    positive,
    print_table,
)

import ingle


@dataclass
class File:
    """`calls` has the sizes of the named axes in each call. The first is the typical one."""

    make_inputs: Callable[..., Inputs]
    calls: list[dict[str, int]]
    # The axis of each name. Without any, the name is that of a file on the hub.
    axes: dict[int, str] | None = None


def _text(batch_size: int, sequence_length: int) -> Inputs:
    ids = torch.randint(30000, (batch_size, sequence_length))
    mask = torch.ones_like(ids)
    mask[-1, -sequence_length // 8 :] = 0
    return ids, mask, torch.zeros_like(ids)


def _classifier(size: int) -> File:
    calls = [{"batch": 1}, {"batch": 3}]
    return File(lambda batch: (torch.randn(batch, 3, size, size),), calls, {0: "batch"})


def _sequences(features: int, length: int) -> File:
    calls = [{"batch": 1, "length": length}, {"batch": 3, "length": 37}]
    return File(
        lambda batch, length: (torch.randn(batch, length, features),),
        calls,
        {0: "batch", 1: "length"},
    )


FILES = {
    "Xenova/all-MiniLM-L6-v2": File(
        _text, [{"batch_size": 1, "sequence_length": 128}, {"batch_size": 3, "sequence_length": 37}]
    ),
    "resnet18": _classifier(224),
    "mobilenet-v2": _classifier(224),
    "segformer": _classifier(256),
    "hifi-gan": _sequences(80, 80),
    "bilstm": _sequences(128, 100),
}


def find_file(name: str) -> Path:
    axes = FILES[name].axes
    if axes is None:
        return Path(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"))
    # An example's batch of 1 would be taken for a constant.
    module, inputs = MODELS[name](2)
    key = (Workload(name, module, inputs, 1).key, axes, version("onnx"), version("onnxscript"))
    export = partial(torch.onnx.export, module, inputs, dynamic_shapes=[axes], verbose=False)
    return cached(f"{name}.onnx", key, export)


def measure(name: str, threads: int, rounds: int) -> Iterator[tuple[str, float, float]]:
    """For each call: its sizes, Ingle's time and ONNX Runtime's."""
    torch.manual_seed(0)
    file, path = FILES[name], find_file(name)
    model = ingle.from_onnx(path, example_sizes=file.calls[0], threads=threads)
    session = load_in_onnxruntime(path, threads)
    for sizes in file.calls:
        arrays = [x.numpy() for x in file.make_inputs(**sizes)]
        ours = Engine("Ingle", [partial(lambda *inputs: model(*inputs)[0], *arrays)])
        theirs = Engine("ONNX Runtime", [partial(session, *arrays)])
        check(ours, session(*arrays))
        our_time, their_time = median_seconds([ours, theirs], rounds)
        yield " × ".join(map(str, sizes.values())), our_time, their_time  # noqa: RUF001


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=FILES, default=list(FILES), help="to time")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--rounds", type=positive, default=10, help="turns for each engine")
    options = parser.parse_args()

    rows, ratios = [], []
    for name in options.models:
        print(f"Measuring {name}", file=sys.stderr)
        for sizes, ours, theirs in measure(name, options.threads, options.rounds):
            ratios.append(theirs / ours)
            peer = f"{format_time(theirs)} ({ratios[-1]:.2f})"
            rows.append([f"`{name}`", sizes, format_time(ours), peer])
    rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
    print(f"{describe_machine()}; {options.threads} threads\n")
    print_table(["File", "Batch and length", "Ingle", "ONNX Runtime"], rows)


if __name__ == "__main__":
    main()
