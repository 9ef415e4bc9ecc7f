"""Times ingle-compile from IR to a library, and how that grows with a model's depth."""

import statistics
import subprocess
import tempfile
import time
from functools import partial

import torch
from models import MODELS, Case
from stack import Stack
from timing import TOOLS, describe_machine, make_parser, positive, print_table, take_turns

import ingle

INGLE_COMPILE = TOOLS / "ingle-compile"


def make_stack(layers: int) -> Case:
    with torch.device("meta"):
        module = Stack(layers).eval()
    return module, (Stack.example(),)


def time_compiler(text: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([INGLE_COMPILE, "-", "-o", folder], input=text, text=True, check=True)
        return time.perf_counter() - start


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--models", nargs="*", choices=MODELS, default=["resnet50", "bert-base"], help="to compile")
    add("--layers", nargs=2, type=positive, default=[4, 40], help="of the two transformers")
    add("--rounds", type=positive, default=3, help="compilations of each")
    options = parser.parse_args()

    cases = [(f"`{name}`", partial(MODELS[name], 1)) for name in options.models]
    cases += [(f"{count} layers", partial(make_stack, count)) for count in options.layers]
    turns = [partial(time_compiler, ingle.to_mlir(*make())) for _, make in cases]
    seconds = list(map(statistics.median, take_turns(turns, options.rounds)))

    rows = [[name, f"{value:.2f} s"] for (name, _), value in zip(cases, seconds, strict=True)]
    few, many = options.layers
    rows.append([f"{many} layers over {few}", f"{seconds[-1] / seconds[-2]:.2f}"])
    print(f"{describe_machine()}\n")
    print_table(["Model", "From IR to library"], rows)


if __name__ == "__main__":
    main()
