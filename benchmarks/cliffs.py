"""Times every op of the conformance runner beside eager PyTorch, and lists the worst ratios."""

import argparse
import fnmatch
import inspect
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from enlarged_samples import EAGER_ERRORS, enlarge, opinfo

from comparison import UNINITIALISED  # isort: skip
from timing import describe_machine, format_time, make_parser, positive, print_table, time_calls
from torch.utils._pytree import tree_leaves, tree_map_only

import ingle

ELEMENTS = {"small": 2**10, "large": 2**20}
LAYOUTS = ["contiguous", "transposed"]
DTYPES = ["float32", "bfloat16"]
# Long enough for the other engine's threads to stop spinning.
PAUSE_SECONDS = 0.02
TURN_SECONDS = 0.005
# This finds a result that is garbage. The conformance runner is the test of accuracy.
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.1}


@dataclass
class Row:
    entry: str
    size: str
    layout: str
    dtype: str
    shapes: str
    # Whether Ingle's result is near eager's.
    agrees: bool
    ingle_seconds: float = 0
    eager_seconds: float = 0

    @property
    def ratio(self) -> float:
        return self.eager_seconds / self.ingle_seconds


@dataclass
class Trial:
    row: Row
    on_ingle: Callable[[], object]
    on_eager: Callable[[], object]


def _swap_axes(x: torch.Tensor, back: bool) -> torch.Tensor:
    """An image gets its channels last, and another tensor its last two axes swapped."""
    if x.dim() > 3:
        return x.movedim(-1, 1) if back else x.movedim(1, -1)
    return x.mT if x.dim() > 1 else x


def _call(sample: opinfo.Sample, layout: str, *inputs: torch.Tensor) -> Any:
    return sample([_swap_axes(x, back=True) for x in inputs] if layout != LAYOUTS[0] else inputs)


def _call_eagerly(call: Callable[..., Any], inputs: Sequence[torch.Tensor]) -> Any:
    """Ingle's results are dense and have memory of their own, so eager's must too."""
    given = {x.untyped_storage().data_ptr() for x in inputs}

    def own(x: torch.Tensor) -> torch.Tensor:
        is_view = x.untyped_storage().data_ptr() in given
        return x.clone(memory_format=torch.contiguous_format) if is_view else x.contiguous()

    result = call(*inputs)
    if isinstance(result, torch.Tensor):
        return own(result)
    return tree_map_only(torch.Tensor, own, result)


def _call_and_clear(call: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
    """Ingle gives zeros where eager leaves memory as it finds it, so eager must write them too."""
    return call(*inputs).zero_()


def _agrees(result: Any, expected: Any, dtype: str) -> bool:
    """Only floats count, since positions differ where values are tied."""
    for got, want in zip(tree_leaves(result), tree_leaves(expected), strict=True):
        if isinstance(want, torch.Tensor) and want.is_floating_point():
            if got.shape != want.shape:
                return False
            got, want = (x.double().nan_to_num(0, 0, 0) for x in (got, want))
            if not (got - want).norm() <= TOLERANCES[dtype] * want.norm():
                return False
    return True


def prepare(
    entry: str, samples: dict[str, opinfo.Sample], dtype: str, options: argparse.Namespace
) -> list[Trial]:
    """Compiles one model, with a method for each size and layout that eager runs."""
    module, cases = torch.nn.Module().eval(), {}
    for size, sample in samples.items():
        tensors = [
            x.to(getattr(torch, dtype)) if x.is_floating_point() else x for x in sample.tensors
        ]
        for layout in options.layouts:
            if layout != LAYOUTS[0] and all(x.dim() < 2 for x in tensors):
                continue
            stored = tensors if layout == LAYOUTS[0] else [_swap_axes(x, False) for x in tensors]
            inputs = tuple(x.clone(memory_format=torch.contiguous_format) for x in stored)
            call = partial(_call, sample, layout)
            try:
                expected = _call_eagerly(call, [x.clone() for x in inputs])
            except EAGER_ERRORS:
                continue
            setattr(module, f"{size}_{layout}", _with_parameters(call, len(inputs)))
            shapes = ", ".join("x".join(map(str, x.shape)) or "()" for x in tensors[:4])
            cases[f"{size}_{layout}"] = size, layout, shapes, inputs, call, expected
    if not cases:
        return []
    methods = {name: ingle.Method(case[3]) for name, case in cases.items()}
    model = ingle.compile(module, methods=methods, threads=options.threads)
    trials = []
    for name, (size, layout, shapes, inputs, call, expected) in cases.items():
        method = getattr(model, name)
        result = method(*(x.clone() for x in inputs))
        agrees = entry in UNINITIALISED or _agrees(result, expected, dtype)
        row = Row(entry, size, layout, dtype, shapes, agrees)
        if entry in UNINITIALISED:
            call = partial(_call_and_clear, call)
        trials.append(Trial(row, partial(method, *inputs), partial(_call_eagerly, call, inputs)))
    return trials


def _with_parameters(call: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Plain parameters give a method the shortest call, as most users' modules have."""

    def method(*inputs: torch.Tensor) -> Any:
        return call(*inputs)

    kind = inspect.Parameter.POSITIONAL_ONLY
    parameters = [inspect.Parameter(f"x{index}", kind) for index in range(count)]
    method.__signature__ = inspect.Signature(parameters)
    return method


def _time(call: Callable[[], object]) -> float:
    call()
    return statistics.median([*time_calls(call, TURN_SECONDS), *time_calls(call, 0)])


def measure(trials: list[Trial], rounds: int) -> None:
    """Turns are short, so the best of them counts."""
    for _ in range(rounds):
        for engine in ("ingle", "eager"):
            time.sleep(PAUSE_SECONDS)
            for trial in trials:
                seconds = _time(getattr(trial, f"on_{engine}"))
                best = getattr(trial.row, f"{engine}_seconds") or seconds
                setattr(trial.row, f"{engine}_seconds", min(best, seconds))


def prepare_entry(
    entry: str, options: argparse.Namespace, left: dict[str, list[str]]
) -> list[Trial]:
    """Adds an entry that cannot be timed to `left`, under the reason."""
    grown = enlarge(entry, [ELEMENTS[size] for size in options.sizes])
    if grown is None:
        left["No sample grows"].append(entry)
        return []
    trials = []
    for dtype in options.dtypes:
        try:
            trials += prepare(entry, dict(zip(options.sizes, grown, strict=True)), dtype, options)
        except ingle.Error:
            left["Refused"].append(f"{entry} in {dtype}")
    return trials


def print_summary(rows: list[Row], least: float) -> None:
    groups: dict[tuple[str, str, str], list[float]] = {}
    for row in rows:
        groups.setdefault((row.size, row.layout, row.dtype), []).append(row.ratio)
    table = [
        [
            *key,
            str(len(ratios)),
            f"{statistics.geometric_mean(ratios):.2f}",
            str(sum(ratio < least for ratio in ratios)),
            f"{min(ratios):.2f}",
        ]
        for key, ratios in sorted(groups.items())
    ]
    header = ["Size", "Layout", "Dtype", "Ops", "Geometric mean", f"Under {least}", "Least"]
    print_table(header, table)


def print_worst(rows: list[Row], count: int) -> None:
    """Each entry's worst case."""
    worst = {row.entry: row for row in sorted(rows, key=lambda row: -row.ratio)}
    table = [
        [
            f"`{row.entry}`",
            row.shapes,
            row.layout,
            row.dtype,
            format_time(row.ingle_seconds),
            f"{format_time(row.eager_seconds)} ({row.ratio:.2f})",
        ]
        for row in sorted(worst.values(), key=lambda row: row.ratio)[:count]
    ]
    print_table(["Op", "Inputs", "Layout", "Dtype", "Ingle", "Eager"], table)


def print_report(rows: list[Row], left: dict[str, list[str]], options: argparse.Namespace) -> None:
    print(f"{describe_machine()}; {options.threads} threads\n")
    print_summary(rows, options.least)
    for size in options.sizes:
        print(f"The worst at the {size} size:\n")
        print_worst([row for row in rows if row.size == size], options.worst)
    unlike = dict.fromkeys(f"{row.entry} in {row.dtype}" for row in rows if not row.agrees)
    for reason, entries in (left | {"Unlike eager": list(unlike)}).items():
        if entries:
            print(f"{reason}: {', '.join(entries)}\n")


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("entries", nargs="*", default=["*"], help="names or patterns of OpInfo entries")
    add("--sizes", nargs="+", choices=ELEMENTS, default=list(ELEMENTS), help="to time")
    add("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS, help="to time")
    add("--dtypes", nargs="+", choices=DTYPES, default=DTYPES, help="to time")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--rounds", type=positive, default=2, help="turns for each engine")
    add("--least", type=float, default=0.8, help="a ratio under this counts as a cliff")
    add("--worst", type=positive, default=30, help="ops to list for each size")
    add("--json", type=Path, help="a file to write every case to")
    options = parser.parse_args()
    options.sizes = sorted(set(options.sizes), key=ELEMENTS.__getitem__)
    return options


def list_entries(patterns: list[str]) -> list[str]:
    names = opinfo.list_entries(torch.float32)
    return [n for n in names if any(fnmatch.fnmatchcase(n, pattern) for pattern in patterns)]


@torch.no_grad()
def main() -> None:
    options = parse_options()
    torch.set_num_threads(options.threads)
    warnings.simplefilter("ignore")
    rows: list[Row] = []
    left: dict[str, list[str]] = {"No sample grows": [], "Refused": []}
    for entry in list_entries(options.entries):
        print(f"Measuring {entry}", file=sys.stderr)
        trials = prepare_entry(entry, options, left)
        measure(trials, options.rounds)
        rows += [trial.row for trial in trials]
        if options.json:
            options.json.write_text(json.dumps(list(map(asdict, rows)), indent=2) + "\n")
    print_report(rows, left, options)


if __name__ == "__main__":
    main()
