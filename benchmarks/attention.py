"""Measures causal attention against the machine's peak, and its memory at a great length."""

import re
import statistics
import subprocess
import tempfile
from functools import partial

import torch
from ops import Function
from timing import (
    TOOLS,
    Engine,
    check,
    describe_machine,
    format_time,
    make_parser,
    median_seconds,
    positive,
    print_table,
)
from torch.nn.functional import scaled_dot_product_attention

import ingle

MB = 1e6
CAUSAL = Function(partial(scaled_dot_product_attention, is_causal=True)).eval()


def find_peak_flops(model: ingle.Model, inputs: tuple[torch.Tensor, ...]) -> float:
    """A profile measures it, with a loop of FMAs on each thread."""
    return float(re.findall(r"limits: ([\d.]+) GFLOP/s", str(model.profile(*inputs)))[0]) * 1e9


def find_workspace_bytes(inputs: tuple[torch.Tensor, ...]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        ingle.compile(CAUSAL, inputs).save(folder)
        text = subprocess.check_output([TOOLS / "ingle-run", "--describe", folder], text=True)
    return max(map(int, re.findall(r"workspace: (\d+) bytes", text)))


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--heads", type=positive, default=12, help="of the queries, keys and values")
    add("--width", type=positive, default=64, help="of a head")
    add("--tokens", type=positive, default=4096, help="to time")
    add("--most-tokens", type=positive, default=32768, help="to give the workspace for")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--rounds", type=positive, default=5, help="turns for each engine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    def draw(tokens: int) -> tuple[torch.Tensor, ...]:
        return tuple(torch.randn(1, options.heads, tokens, options.width) for _ in "qkv")

    inputs = draw(options.tokens)
    model = ingle.compile(CAUSAL, inputs, threads=options.threads)
    engines = [
        Engine("Ingle", [lambda: model(*inputs)]),
        Engine("Eager", [lambda: CAUSAL(*inputs)]),
    ]
    check(engines[0], CAUSAL(*inputs))
    seconds = median_seconds(engines, options.rounds)
    peak = statistics.median(find_peak_flops(model, inputs) for _ in range(3))
    # Two products, of a multiplication and an addition, for each key that a query sees.
    flops = 4 * options.heads * options.width * options.tokens * (options.tokens + 1) / 2

    print(f"{describe_machine()}; {options.threads} threads; peak {peak / 1e9:.0f} GFLOP/s\n")
    rows = [
        [engine.name, format_time(time), f"{flops / time / peak:.0%}"]
        for engine, time in zip(engines, seconds, strict=True)
    ]
    print_table([f"{options.tokens:,} tokens", "Time", "Share of the peak"], rows)
    inputs = draw(options.most_tokens)
    sizes = sum(x.nbytes for x in inputs), find_workspace_bytes(inputs)
    row = ["Memory", *(f"{size / MB:.1f} MB" for size in sizes)]
    print_table([f"{options.most_tokens:,} tokens", "Inputs", "Workspace"], [row])


if __name__ == "__main__":
    main()
