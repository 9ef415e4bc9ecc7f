"""Times a text model with a dynamic batch and length against its static build, in one run."""

import time

import torch
from models import MODELS, TOKENS, Inputs
from timing import Engine, check, describe_setup, make_parser, median_seconds, positive, print_table

import ingle


def compile_timed(
    module: torch.nn.Module, inputs: Inputs, dynamic_shapes: object, threads: int
) -> tuple[ingle.Model, float]:
    start = time.perf_counter()
    model = ingle.compile(module, inputs, dynamic_shapes=dynamic_shapes, threads=threads)
    return model, time.perf_counter() - start


def main() -> None:
    parser = make_parser(__doc__)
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
    compiling = static_seconds, dynamic_seconds
    engines = [
        Engine("Static", [lambda: static(*inputs)]),
        Engine("Dynamic", [lambda: dynamic(*inputs)]),
    ]
    with torch.no_grad():
        expected = module(*inputs)
    errors = [check(engine, expected) for engine in engines]
    seconds = median_seconds(engines, options.rounds)

    print(f"{describe_setup(options)}\n")
    rows = [
        ["Call", *(f"{s * 1e3:.2f} ms" for s in seconds), f"{seconds[1] / seconds[0]:.2f}"],
        ["Compile", *(f"{s:.1f} s" for s in compiling), f"{compiling[1] / compiling[0]:.2f}"],
        ["Relative error", *(f"{error:.1e}" for error in errors), ""],
    ]
    print_table([f"`{options.model}`, {TOKENS} tokens", "Static", "Dynamic", "Ratio"], rows)


if __name__ == "__main__":
    main()
