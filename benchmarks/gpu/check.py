"""Checks the bundle's models against eager PyTorch on this machine's GPU, and times them."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from binding import Model
from cases import Case, make_case

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-4
# In 16 bits, Ingle may be this many times as far from float32 as eager is.
SLACK = 2

Engine = Callable[..., Any]


def run(case: Case, engine: Engine) -> torch.Tensor:
    return [engine(name, *args) for name, args in case.calls][-1]


def in_eager(case: Case) -> Engine:
    return lambda name, *args: getattr(case.module, name)(*args)


def compile_in_torch(case: Case) -> Engine:
    methods = {name: torch.compile(getattr(case.module, name)) for name, _ in case.calls}
    return lambda name, *args: methods[name](*args)


def measure(case: Case, engine: Engine, exact: torch.Tensor, seconds: float) -> dict[str, float]:
    """The error, and the median time of five turns that each take about `seconds`."""

    def time_turn(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = run(case, engine)
        if result.is_cuda:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    # A later call may replay a graph, so both kinds are checked.
    errors = [(run(case, engine).float() - exact).norm() / exact.norm() for _ in range(2)]
    times = [time_turn(1)]
    if seconds:
        times = [time_turn(max(1, round(seconds / times[0]))) for _ in range(5)]
    return {"error": float(torch.stack(errors).max()), "seconds": statistics.median(times)}


@torch.no_grad()
def check(name: str, manifest: dict[str, Any], options: argparse.Namespace) -> bool:
    device = "cpu" if options.emulator else "cuda"
    reference = make_case(name, manifest["is_small"]).to(device, torch.float32)
    exact = run(reference, in_eager(reference))
    case = make_case(name, manifest["is_small"], device)
    weights = dict(case.module.named_buffers()) | case.module.state_dict()
    weights = {key: weight.to("cpu", copy=True) for key, weight in weights.items()}

    eager = measure(case, in_eager(case), exact, options.seconds)
    rows = {"cuBLAS" if name.startswith("product") else "Eager": eager}
    if options.torch_compile:
        try:
            rows["torch.compile"] = measure(case, compile_in_torch(case), exact, options.seconds)
        except Exception as error:  # It needs Triton and a C compiler.
            print(f"torch.compile does not run {name}: {error}", file=sys.stderr)
    variants = manifest["cases"][name][: options.variants + 1]
    for number, variant in enumerate(variants):
        folder = HERE / "models" / name / str(number)
        with closing(Model(HERE / "libingle-runtime.so", folder, weights)) as model:
            rows[variant] = measure(case, model.call, exact, options.seconds)

    limit = TOLERANCE + SLACK * eager["error"]
    wrong = [variant for variant in variants if not rows[variant]["error"] <= limit]
    print(f"\n| `{name}` | Time | Speed over eager | Error |\n|---|---|---|---|")
    for label, row in rows.items():
        ratio, mark = eager["seconds"] / row["seconds"], " WRONG" * (label in wrong)
        print(
            f"| {label} | {row['seconds'] * 1e3:.3f} ms | {ratio:.2f} | {row['error']:.1e}{mark} |"
        )
    best = min(variants, key=lambda variant: rows[variant]["seconds"])
    gain = rows[variants[0]]["seconds"] / rows[best]["seconds"]
    print(f"\nFastest: {best}, at {gain:.2f} times the default's speed.", flush=True)
    return not wrong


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

    torch.backends.cudnn.allow_tf32 = False
    machine = "The emulator, whose times mean nothing"
    machine = machine if options.emulator else torch.cuda.get_device_name()
    print(f"{machine}; target {manifest['target']}; torch {torch.__version__}")
    outcomes = [check(name, manifest, options) for name in options.cases or manifest["cases"]]
    print(f"\n{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
