"""Times Ingle and its peers in one run, and prints Markdown tables."""

import argparse
import json
import os
import re
import statistics
import sys
import time
from dataclasses import asdict, dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch
from models import MODELS, SETS
from ops import LARGE_OPS, OPS
from peers import AVX2, AVX2_VARIABLES, PEERS, ROUTES, Peer, Workload
from timing import (
    Engine,
    check,
    count_weight_bytes,
    describe_setup,
    format_time,
    make_parser,
    median_seconds,
    positive,
    print_table,
)

import ingle

INGLE = "Ingle"
BEST = "Best of them"
SINGLE_OPS = OPS | LARGE_OPS
GROUPS = SETS | {"ops": list(OPS), "large-ops": list(LARGE_OPS)}


@dataclass
class Result:
    """One model's figures. The dictionaries go by the engine's name."""

    model: str
    compile_seconds: float
    # None if there are no weights.
    packed_ratio: float | None
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def find_packed_ratio(model: ingle.Model, module: torch.nn.Module) -> float | None:
    originals = {tensor.data_ptr(): tensor.nbytes for tensor in module.state_dict().values()}
    return count_weight_bytes(model) / sum(originals.values()) if originals else None


def list_peers(options: argparse.Namespace) -> list[Peer]:
    return [(PEERS | ROUTES)[key] for key in options.peers]


def measure(name: str, options: argparse.Namespace) -> Result:
    torch.manual_seed(0)
    is_op = name in SINGLE_OPS
    module, inputs = SINGLE_OPS[name]() if is_op else MODELS[name](options.batch)
    with torch.no_grad():
        expected = module(*inputs)

    start = time.perf_counter()
    model = ingle.compile(module, inputs, threads=options.threads, target=options.target)
    result = Result(name, time.perf_counter() - start, find_packed_ratio(model, module))
    engines = [Engine(INGLE, [lambda: model(*inputs)])]
    result.errors[INGLE] = check(engines[0], expected)

    work = Workload(name, module, inputs, options.threads, options.target == AVX2, is_op)
    for peer in list_peers(options):
        try:
            engine = Engine(peer.title, peer.prepare(work))
            result.errors[peer.title] = check(engine, expected)
            engines.append(engine)
        except Exception as error:
            # The ONNX exporter colours its messages.
            reason = re.sub(r"\x1b\[\d+m", "", f"{type(error).__name__}: {error}")
            result.failures[peer.title] = " ".join(reason.split())[:300]

    seconds = median_seconds(engines, options.rounds)
    result.seconds = {engine.name: value for engine, value in zip(engines, seconds, strict=True)}
    return result


def describe_run(options: argparse.Namespace) -> str:
    parts = [describe_setup(options), f"target {options.target}"]
    for package in dict.fromkeys(["torch", *(peer.package for peer in list_peers(options))]):
        try:
            parts.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            parts.append(f"no {package}")
    if options.target == AVX2:
        free = [peer.not_held for peer in list_peers(options) if peer.not_held]
        parts += [f"not held to AVX2: {' and '.join(free)}"] if free else []
    elif options.target != "host":
        parts.append("the peers are not held to that target")
    return "; ".join(parts)


def print_times(results: list[Result], peers: list[str]) -> None:
    """A peer's cell has its time, and that over Ingle's. The last column has the least of those."""
    rows = [[f"`{r.model}`", format_time(r.seconds[INGLE])] for r in results]
    means, minima = ["Geometric mean", ""], ["Least", ""]
    others = [peer for peer in peers if peer not in (route.title for route in ROUTES.values())]
    columns = {peer: [peer] for peer in peers} | ({BEST: others} if len(others) > 1 else {})
    for title, members in columns.items():
        ratios = []
        for row, result in zip(rows, results, strict=True):
            times = [result.seconds[peer] for peer in members if peer not in result.failures]
            if not times:
                row.append("Failed")
                continue
            ratios.append(min(times) / result.seconds[INGLE])
            shown = f"{ratios[-1]:.2f}"
            row.append(shown if title == BEST else f"{format_time(min(times))} ({shown})")
        share = "" if len(ratios) == len(results) else f", of {len(ratios)} models"
        means.append(f"{statistics.geometric_mean(ratios):.2f}{share}" if ratios else "")
        minima.append(f"{min(ratios):.2f}{share}" if ratios else "")
    print_table(["Model", INGLE, *columns], [*rows, means, minima] if peers else rows)
    for result in results:
        for peer, reason in result.failures.items():
            print(f"{peer} failed on `{result.model}`. {reason}\n")


def print_details(results: list[Result]) -> None:
    header = ["Model", "Error", "Compile", "Packed weights over the originals"]
    rows = []
    for r in results:
        packed = "" if r.packed_ratio is None else f"{r.packed_ratio:.2f}"
        row = [f"{r.errors[INGLE]:.1e}", f"{r.compile_seconds:.1f} s", packed]
        rows.append([f"`{r.model}`", *row])
    print_table(header, rows)


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    add = parser.add_argument
    names = [*GROUPS, *MODELS, *SINGLE_OPS]
    add("--models", nargs="+", choices=names, default=["main"], help="sets, models or ops")
    engines = [*PEERS, *ROUTES]
    add(
        "--peers", nargs="*", choices=engines, default=list(PEERS), help="what to time beside Ingle"
    )
    add("--threads", type=positive, default=2, help="for each engine")
    add("--batch", type=positive, default=1, help="images or texts in a call")
    add("--rounds", type=positive, default=10, help="turns for each engine")
    add("--target", default="host", help=f"for Ingle; {AVX2} holds the peers to AVX2 too")
    add("--json", type=Path, help="a file to write the results to, for plot.py")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if options.target == AVX2 and not AVX2_VARIABLES.items() <= os.environ.items():
        # The libraries may have read these when they were imported.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | AVX2_VARIABLES)
    torch.set_num_threads(options.threads)

    setup, results = describe_run(options), []
    for name in (name for choice in options.models for name in GROUPS.get(choice, [choice])):
        print(f"Measuring {name}", file=sys.stderr)
        results.append(measure(name, options))
        if options.json:
            record = {"setup": setup, "results": list(map(asdict, results))}
            options.json.write_text(json.dumps(record, indent=2) + "\n")
    print(f"{setup}\n")
    print_times(results, [peer.title for peer in list_peers(options)])
    print_details(results)


if __name__ == "__main__":
    main()
