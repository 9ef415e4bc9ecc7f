"""Times this checkout against another one that has been built, such as the last release's."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import timing
import torch
from models import MODELS, SETS

import ingle


def serve(threads: int) -> None:
    """Answers each line with seconds: a model's name compiles it, and an empty line calls it."""
    torch.set_num_threads(threads)
    loaded = None
    for line in sys.stdin:
        if name := line.strip():
            if name != loaded:
                torch.manual_seed(0)
                loaded, (module, inputs) = name, MODELS[name](1)
            start = time.perf_counter()
            call = partial(ingle.compile(module, inputs, threads=threads), *inputs)
            seconds = time.perf_counter() - start
            with torch.no_grad():
                timing.check(timing.Engine("Ingle", [call]), module(*inputs))
        else:
            seconds = timing.time_turn(call)
        print(seconds, flush=True)


def start(checkout: Path, threads: int) -> subprocess.Popen[str]:
    command = [sys.executable, __file__, checkout, "--serve", f"--threads={threads}"]
    environment = os.environ | {"PYTHONPATH": str(checkout / "python")}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)


def ask(server: subprocess.Popen[str], request: str) -> float:
    print(request, file=server.stdin, flush=True)
    return float(server.stdout.readline() or sys.exit("a build failed"))


def main() -> None:
    parser = timing.make_parser(__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=SETS["main"])
    parser.add_argument("--threads", type=timing.positive, default=2)
    parser.add_argument("--rounds", type=timing.positive, default=20, help="of calls")
    parser.add_argument("--compilations", type=timing.positive, default=3, help="of each model")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.threads)
    if not (options.other / "python/ingle/bin").exists():
        parser.error(f"{options.other} is not a checkout in which scripts/setup has run")

    rows, ratios = [], []
    here = Path(__file__).resolve().parents[1]
    with start(here, options.threads) as ours, start(options.other, options.threads) as theirs:
        for name in options.models:
            rows.append([f"`{name}`"])
            for request, rounds in (name, options.compilations), ("", options.rounds):
                turns = [partial(ask, server, request) for server in (ours, theirs)]
                new, old = map(statistics.median, timing.take_turns(turns, rounds))
                ratios.append(new / old)
                rows[-1] += [f"{new * 1e3:.2f} ms", f"{new / old:.3f}"]
    means = [f"{statistics.geometric_mean(ratios[column::2]):.3f}" for column in (0, 1)]
    print(f"{timing.describe_machine()}. A ratio above 1 means that this checkout is slower.\n")
    timing.print_table(
        ["Model", "`ingle.compile`", "Ratio", "A call", "Ratio"],
        [*rows, ["Geometric mean", "", means[0], "", means[1]]],
    )


if __name__ == "__main__":
    main()
