"""Times a text model with a dynamic batch and length against its static build, in one run."""

import argparse
import time

import torch
from models import MODELS, TOKENS, Inputs
from timing import Engine, check, describe_setup, median_seconds, positive

import ingle


def compile_timed(
    module: torch.nn.Module, inputs: Inputs, dynamic_shapes: object, threads: int
) -> tuple[ingle.Model, float]:
    start = time.perf_counter()
    model = ingle.compile(module, inputs, dynamic_shapes=dynamic_shapes, threads=threads)
    return model, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--model",
        choices=["bert-base", "minilm", "distilgpt2"],
        default="bert-base",
        help="to time",
    )
    parser.add_argument("--threads", type=positive, default=2, help="for each build")
    parser.add_argument("--batch", type=positive, default=1, help="texts in a call")
    parser.add_argument("--rounds", type=positive, default=10, help="turns for each build")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    module, inputs = MODELS[options.model](options.batch)
    axes = {0: torch.export.Dim("batch", min=1), 1: torch.export.Dim("length", min=1, max=512)}
    static, static_seconds = compile_timed(module, inputs, None, options.threads)
    dynamic, dynamic_seconds = compile_timed(module, inputs, (axes, axes), options.threads)
    engines = [
        Engine("Static", [lambda: static(*inputs)]),
        Engine("Dynamic", [lambda: dynamic(*inputs)]),
    ]
    with torch.no_grad():
        expected = module(*inputs)
    errors = [check(engine, expected) for engine in engines]
    seconds = median_seconds(engines, options.rounds)

    print(f"{describe_setup(options)}\n")
    print(f"| `{options.model}`, {TOKENS} tokens | Static | Dynamic | Ratio |\n|---|---|---|---|")
    print(f"| Call | {seconds[0] * 1e3:.2f} ms | {seconds[1] * 1e3:.2f} ms | ", end="")
    print(f"{seconds[1] / seconds[0]:.2f} |")
    print(f"| Compile | {static_seconds:.1f} s | {dynamic_seconds:.1f} s | ", end="")
    print(f"{dynamic_seconds / static_seconds:.2f} |")
    print(f"| Relative error | {errors[0]:.1e} | {errors[1]:.1e} | |")


if __name__ == "__main__":
    main()
