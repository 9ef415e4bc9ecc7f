"""Checks the bundle's models against eager PyTorch on this machine's GPU, and times them."""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from binding import open_model
from cases import Case, make_case

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-4
# In 16 bits, Ingle may be this many times as far from float32 as eager is.
SLACK = 2

Engine = Callable[..., Any]


def run(case: Case, engine: Engine) -> torch.Tensor:
    for name, args in case.calls:
        result = engine(name, *args)
    return result


def in_eager(case: Case) -> Engine:
    return lambda name, *args: getattr(case.module, name)(*args)


def compile_in_torch(case: Case) -> Engine:
    """With CUDA graphs, as Ingle has them."""
    compile_method = partial(torch.compile, dynamic=False, mode="reduce-overhead")
    methods = {name: compile_method(getattr(case.module, name)) for name, _ in case.calls}
    return lambda name, *args: methods[name](*args)


def find_error(case: Case, engine: Engine, exact: torch.Tensor) -> float:
    """The worst of three calls. Later ones replay a graph, which must follow their addresses."""
    held, errors = [], []
    for _ in range(3):
        calls = [(name, tuple(arg.clone() for arg in args)) for name, args in case.calls]
        result = run(replace(case, calls=calls), engine)
        errors.append((result.float() - exact).norm() / exact.norm())
        # A later call that writes nothing must not find the answer in this memory.
        held.append((calls, result.fill_(torch.nan)))
    return float(torch.stack(errors).max())


def find_seconds(case: Case, engine: Engine, turn_seconds: float) -> float:
    """The median of five turns, or one call if they are to take no time."""

    def time_turn(count: int) -> float:
        wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
        wait()
        start = time.perf_counter()
        for _ in range(count):
            run(case, engine)
        wait()
        return (time.perf_counter() - start) / count

    once = time_turn(1)
    if not turn_seconds:
        return once
    return statistics.median(time_turn(max(1, round(turn_seconds / once))) for _ in range(5))


@torch.no_grad()
def check(name: str, manifest: dict[str, Any], options: argparse.Namespace) -> bool:
    device = "cpu" if options.emulator else "cuda"
    torch.backends.cudnn.allow_tf32 = False
    reference = make_case(name, manifest["is_small"]).to(device, torch.float32)
    exact = run(reference, in_eager(reference))
    case = make_case(name, manifest["is_small"], device)
    weights = dict(case.module.named_buffers()) | case.module.state_dict()
    weights = {key: weight.to("cpu", copy=True) for key, weight in weights.items()}
    limit = TOLERANCE + SLACK * find_error(case, in_eager(case), exact)
    seconds: dict[str, float] = {}

    def report(label: str, open_engine: Callable[[], AbstractContextManager[Engine]]) -> bool:
        try:
            with open_engine() as engine:
                error = find_error(case, engine, exact)
                own = find_seconds(case, engine, options.seconds)
        except Exception as failure:  # torch.compile needs Triton and a C compiler.
            print(f"| {label} | | | FAILED: {str(failure).splitlines()[:1]} |", flush=True)
            return False
        ratio, is_right = next(iter(seconds.values()), own) / own, error <= limit
        mark = "" if is_right else " WRONG"
        print(f"| {label} | {own * 1e3:.3f} ms | {ratio:.2f} | {error:.1e}{mark} |", flush=True)
        if is_right:
            seconds[label] = own
        return is_right

    print(f"\n| `{name}` | Time | Speed over eager | Error |\n|---|---|---|---|")
    report("cuBLAS" if name.startswith("product") else "Eager", lambda: nullcontext(in_eager(case)))
    variants = manifest["cases"][name][: options.variants + 1]
    right = []
    for number, variant in enumerate(variants):
        folder = HERE / "models" / name / str(number)
        if report(variant, partial(open_model, HERE / "libingle-runtime.so", folder, weights)):
            right.append(variant)
    if options.torch_compile:
        report("torch.compile", lambda: nullcontext(compile_in_torch(case)))
    if right:
        print(f"\nFastest: {min(right, key=seconds.__getitem__)}", flush=True)
    return right == variants


def check_apart(*arguments: Any) -> bool:
    """Checks in a new process, since a kernel's fault spoils all of one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(check, *arguments).result()
        except Exception:
            traceback.print_exc()
            return False


def main() -> int:
    manifest = json.loads((HERE / "manifest.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(manifest['cases'])}")
    parser.add_argument("--emulator", action="store_true", help="use that in place of a GPU")
    parser.add_argument("--variants", type=int, default=99, help="the most for each model")
    parser.add_argument("--seconds", type=float, default=0.1, help="of a turn; 0 times one call")
    parser.add_argument("--torch-compile", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(manifest["cases"]):
        parser.error(f"the bundle has no {', '.join(sorted(unknown))}")
    if options.emulator:
        os.environ["INGLE_CUDA_DRIVER"] = str(HERE / "libingle-cuda-emulator.so")
    elif not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --emulator checks the results without one")

    machine = "The emulator, whose times mean nothing"
    machine = machine if options.emulator else torch.cuda.get_device_name()
    print(f"{machine}; target {manifest['target']}; torch {torch.__version__}", flush=True)
    outcomes = [check_apart(name, manifest, options) for name in options.cases or manifest["cases"]]
    print(f"\n{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
