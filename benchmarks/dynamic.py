"""Times models whose sizes vary against their static builds, in one run."""

import time

import torch
from models import MODELS, Inputs
from timing import (
    Engine,
    check,
    describe_setup,
    format_time,
    make_parser,
    median_seconds,
    positive,
    print_table,
)
from torch.export import Dim

import ingle

IMAGE = {2: Dim("height", min=64, max=2048), 3: Dim("width", min=64, max=2048)}
TEXT = {0: Dim("batch", min=1), 1: Dim("length", min=1, max=512)}
# The axes that vary in each of a model's inputs.
AXES = {
    "resnet18": IMAGE,
    "mobilenet-v2": IMAGE,
    "efficientnet-same": IMAGE,
    "minilm": TEXT,
    "bert-base": TEXT,
    "distilgpt2": TEXT,
}


def compile_timed(
    module: torch.nn.Module, inputs: Inputs, dynamic_shapes: object, threads: int
) -> tuple[ingle.Model, float]:
    start = time.perf_counter()
    model = ingle.compile(module, inputs, dynamic_shapes=dynamic_shapes, threads=threads)
    return model, time.perf_counter() - start


def measure(name: str, batch: int, threads: int, rounds: int) -> list[str]:
    torch.manual_seed(0)
    module, inputs = MODELS[name](batch)
    builds = [
        compile_timed(module, inputs, axes, threads) for axes in (None, [AXES[name]] * len(inputs))
    ]
    engines = [Engine(name, [lambda model=model: model(*inputs)]) for model, _ in builds]
    with torch.no_grad():
        expected = module(*inputs)
    for engine in engines:
        check(engine, expected)
    static, dynamic = median_seconds(engines, rounds)
    (_, static_compile), (_, dynamic_compile) = builds
    return [
        f"`{name}`",
        format_time(static),
        f"{format_time(dynamic)} ({dynamic / static:.2f})",
        f"{static_compile:.1f} s",
        f"{dynamic_compile:.1f} s ({dynamic_compile / static_compile:.2f})",
    ]


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    default = ["resnet18", "mobilenet-v2", "efficientnet-same", "bert-base"]
    add("--models", nargs="+", choices=AXES, default=default, help="to time")
    add("--threads", type=positive, default=2, help="for each build")
    add("--batch", type=positive, default=1, help="images or texts in a call")
    add("--rounds", type=positive, default=10, help="turns for each build")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    # The first compilation also imports much of PyTorch.
    ingle.compile(torch.nn.ReLU().eval(), (torch.ones(8),), dynamic_shapes=[{0: Dim.DYNAMIC}])
    rows = [
        measure(name, options.batch, options.threads, options.rounds) for name in options.models
    ]
    print(f"{describe_setup(options)}\n")
    print_table(["Model", "Static call", "Dynamic call", "Static compile", "Dynamic compile"], rows)


if __name__ == "__main__":
    main()
