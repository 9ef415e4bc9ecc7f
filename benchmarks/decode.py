"""Times prompts and decoding against the memory's bandwidth and llama.cpp, in one run."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import llama_cpp
import numpy as np
import torch
from bandwidth import find_best_reader
from language_models import DECODERS, Decoder
from timing import (
    Engine,
    count_weight_bytes,
    describe_machine,
    find_error,
    make_parser,
    positive,
    print_table,
    take_turns,
)

import ingle

SHORT_CACHE = 256
LONG_CACHE = 8192
STEPS = 64
TOLERANCE = 0.5
# A reader's turn lasts about as long as a turn of steps, but no longer than this takes.
MOST_READ_BYTES = 2**34

Turn = Callable[[], float]


def time_prompt(model: ingle.Model, tokens: np.ndarray) -> float:
    """The seconds for each token, after one token to warm up."""
    model.rewind()
    model.prefill(tokens[None, :1])
    model.rewind()
    start = time.perf_counter()
    model.prefill(tokens[None])
    return (time.perf_counter() - start) / len(tokens)


def time_step(model: ingle.Model, tokens: np.ndarray) -> float:
    """A mean, as llama-bench gives."""
    steps = list(tokens[:STEPS, None, None])
    model.rewind()
    model.decode(steps[0])
    model.rewind()
    start = time.perf_counter()
    for token in steps:
        model.decode(token)
    return (time.perf_counter() - start) / STEPS


def find_medians(turns: list[Turn], rounds: int) -> list[float]:
    return list(map(statistics.median, take_turns(turns, rounds)))


def describe_rate(own: float, *peer: float) -> str:
    return f"{1 / own:,.0f}" + "".join(f" / {1 / other:,.0f} ({other / own:.2f})" for other in peer)


def check_logits(model: ingle.Model, tokens: np.ndarray, expected: torch.Tensor) -> None:
    """Goes through both methods. This finds garbage, and divergence.py measures the accuracy."""
    model.prefill(tokens[None, : STEPS - 1])
    step = partial(model.decode, tokens[None, STEPS - 1 : STEPS])
    error = find_error(Engine("Ingle", [step]), expected)
    if not error <= TOLERANCE:
        raise ValueError(f"the logits have a relative error of {error:.2f}, above {TOLERANCE}")


def measure(
    decoder: Decoder,
    precision: str,
    tokens: np.ndarray,
    expected: torch.Tensor,
    options: argparse.Namespace,
) -> list[str]:
    model = decoder.compile(len(tokens), precision, options.threads)
    check_logits(model, tokens, expected)
    peers = []
    if tools := options.llama_cpp:
        settings = ["-t", str(options.threads), *options.llama_settings.split()]
        converted = llama_cpp.convert(tools, decoder, llama_cpp.KINDS[precision])
        peers.append(partial(llama_cpp.time_tokens, tools, converted, settings))

    cells = []
    for length in options.prompts:
        turns = [
            partial(time_prompt, model, tokens[:length]),
            *(partial(p, length, 0) for p in peers),
        ]
        # A long prompt is its own average.
        rounds = max(options.rounds * min(options.prompts) // length, 1)
        cells.append(describe_rate(*find_medians(turns, rounds)))

    size = count_weight_bytes(model)
    reader = find_best_reader(size, options.threads)
    read = partial(reader.measure, passes=min(STEPS // 2, MOST_READ_BYTES // size))
    turns = [read, partial(time_step, model, tokens), *(partial(p, 0, STEPS) for p in peers)]
    bandwidth, step, *others = find_medians(turns, options.rounds)
    share = f"{size / step / 1e9:.1f} GB/s ({size / step / bandwidth:.0%})"
    return [*cells, describe_rate(step, *others), f"{size / 1e6:,.0f} MB", share]


def measure_caches(decoder: Decoder, tokens: np.ndarray, options: argparse.Namespace) -> None:
    models = [decoder.compile(n, "float32", options.threads) for n in (SHORT_CACHE, LONG_CACHE)]
    short, long = find_medians([partial(time_step, m, tokens) for m in models], options.rounds)
    row = [
        "A step of `smollm2` in float32",
        f"{short * 1e3:.2f} ms",
        f"{long * 1e3:.2f} ms",
        f"{long / short:.2f}",
    ]
    print_table(["", f"Cache of {SHORT_CACHE}", f"Of {LONG_CACHE:,}", "Ratio"], [row])


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=DECODERS, default=list(DECODERS), help="to time")
    add(
        "--precisions", nargs="+", choices=llama_cpp.KINDS, default=["int8", "int4"], help="to time"
    )
    add("--prompts", nargs="*", type=positive, default=[512, 4096], help="their lengths")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--rounds", type=positive, default=5, help="turns for each engine")
    add("--llama-cpp", type=Path, help="a folder with llama-bench and llama-quantize")
    add("--llama-settings", default="-fa 1", help="for llama-bench")
    add("--caches", action="store_true", help="also compare a short cache with a long one")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    rows, length = [], max([SHORT_CACHE, *options.prompts])
    for name in options.models:
        decoder = DECODERS[name]
        tokens = np.random.default_rng(0).integers(decoder.config.vocab_size, size=length)
        expected = decoder.predict(torch.tensor(tokens[:STEPS]))
        rows += [
            [f"`{name}`", p, *measure(decoder, p, tokens, expected, options)]
            for p in options.precisions
        ]
    print(f"{describe_machine()}; threads: {options.threads}\n")
    prompts = [f"A prompt of {length:,}" for length in options.prompts]
    print_table(["Model", "Precision", *prompts, "Decoding", "Weights", "Read at"], rows)
    if options.caches:
        measure_caches(DECODERS["smollm2"], tokens, options)


if __name__ == "__main__":
    main()
