"""Times decoding with SmolLM2 against the memory's bandwidth and llama.cpp, in one run."""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

sys.path.append(str(Path(__file__).parents[1] / "examples"))

import huggingface_hub
import llama_cpp
import numpy as np
import torch
import transformers
from bandwidth import find_best_reader
from generate_text import MODEL, describe_methods
from stateful_llama import Config, StatefulLlama
from timing import Engine, check, describe_machine, make_parser, positive, print_table, take_turns

import ingle

SHORT_CACHE = 256
LONG_CACHE = 8192
PROMPT = 32
STEPS = 64
# Pages of Python's language reference: English prose that needs no download.
TOPICS = ["objects", "execmodel", "exceptions", "import", "customization"]
# For each precision, the bytes of a weight and llama.cpp's like.
PRECISIONS = {"float32": (4, "F32"), "int8": (1, "Q8_0")}

Turn = Callable[[], float]


def download(name: str) -> Path:
    return Path(huggingface_hub.hf_hub_download(MODEL, name))


def compile_llama(max_length: int, precision: str, threads: int) -> ingle.Model:
    print(f"Compiling for {precision} and a cache of {max_length}", file=sys.stderr)
    with ingle.empty_weights():
        module = StatefulLlama(Config(max_length=max_length)).eval()
    settings = {} if precision == "float32" else {"precision": precision}
    methods, weights = describe_methods(max_length), download("model.safetensors")
    return ingle.compile(module, methods=methods, weights=weights, threads=threads, **settings)


def read_passages(count: int) -> torch.Tensor:
    """Rows of tokens, each as long as the short cache."""
    text = " ".join(" ".join(topics[topic] for topic in TOPICS).split())
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(text).input_ids
    return torch.tensor(tokens).unfold(0, SHORT_CACHE, SHORT_CACHE)[:count]


def decode_all(model: ingle.Model, tokens: torch.Tensor, prompt: int) -> torch.Tensor:
    """The logits after the first `prompt` tokens, and after each of the others."""
    model.rewind()
    first = model.prefill(tokens[None, :prompt])
    return torch.cat([first, *(model.decode(token.view(1, 1)) for token in tokens[prompt:])])


def time_step(model: ingle.Model, tokens: np.ndarray) -> float:
    """A mean, as llama-bench gives. The prompt warms the model up."""
    model.rewind()
    model.prefill(tokens[None, :PROMPT])
    steps = list(tokens[PROMPT : PROMPT + STEPS, None, None])
    start = time.perf_counter()
    for token in steps:
        model.decode(token)
    return (time.perf_counter() - start) / STEPS


def prepare_llama_cpp(folder: str | None, kind: str, threads: int) -> list[Turn]:
    """With flash attention and without. If llama.cpp cannot run, this says why and gives none."""
    try:
        bench = shutil.which("llama-bench", path=folder)
        if not bench:
            raise FileNotFoundError(f"llama-bench is not in {folder or 'the PATH'}")
        tools = Path(bench).parent
        files = download("model.safetensors"), download("tokenizer.json")
        step = partial(llama_cpp.time_step, tools, llama_cpp.convert(tools, *files, kind), threads)
        step(1, 1, False)
    except (ImportError, OSError, subprocess.CalledProcessError) as error:
        print(f"llama.cpp did not run in {kind}: {error}\n")
        return []
    return [partial(step, PROMPT, STEPS, flash) for flash in (False, True)]


def measure_speed(
    model: ingle.Model,
    precision: str,
    tokens: np.ndarray,
    weights: int,
    options: argparse.Namespace,
) -> None:
    width, kind = PRECISIONS[precision]
    size = weights * width
    reader = find_best_reader(size, options.threads)
    ours, read = partial(time_step, model, tokens), partial(reader.measure, passes=STEPS // 2)
    builds = {f: prepare_llama_cpp(f, kind, options.threads) for f in options.llama_cpp or [None]}
    turns = [ours, read, *(turn for build in builds.values() for turn in build)]
    samples = take_turns(turns, options.rounds)
    medians = dict(zip(turns, map(statistics.median, samples), strict=True))

    step, limit = medians[ours], medians[read]
    rows = [
        ["Tokens/s", f"{1 / step:.1f}"],
        ["Weights read", f"{size / step / 1e9:.1f} GB/s"],
        [f"Best read ({reader})", f"{limit / 1e9:.1f} GB/s"],
        ["Share of that", f"{size / step / limit:.0%}"],
    ]
    for folder, build in builds.items():
        if build:
            theirs = min(medians[turn] for turn in build)
            rows.append(
                [f"Tokens/s of llama.cpp in {folder or 'the PATH'}, {kind}", f"{1 / theirs:.1f}"]
            )
            rows.append(["Ingle's speed over that", f"{theirs / step:.2f}"])
    print_table([f"Weights in {precision}", f"{size / 1e6:.0f} MB"], rows)


def measure_caches(short: ingle.Model, long: ingle.Model, tokens: np.ndarray, rounds: int) -> None:
    samples = take_turns([partial(time_step, model, tokens) for model in (short, long)], rounds)
    steps = list(map(statistics.median, samples))
    row = [*(f"{step * 1e3:.2f} ms" for step in steps), f"{steps[1] / steps[0]:.2f}"]
    header = [f"After {PROMPT} tokens", f"Cache of {SHORT_CACHE}", f"Of {LONG_CACHE:,}", "Ratio"]
    print_table(header, [["A step in float32", *row]])


def measure_accuracy(model: ingle.Model, passages: torch.Tensor, expected: torch.Tensor) -> None:
    rounded = torch.stack([decode_all(model, tokens[:-1], 1) for tokens in passages])
    rows = []
    for name, logits in (("float32", expected[:, :-1]), ("int8", rounded)):
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), passages[:, 1:].flatten())
        agreement = (logits.argmax(-1) == expected[:, :-1].argmax(-1)).float().mean()
        rows.append([name, f"{loss.exp():.3f}", f"{agreement:.1%}"])
    print_table([f"{passages[:, 1:].numel():,} tokens", "Perplexity", "Same likeliest token"], rows)


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--precision", choices=["int8"], help="measure at this precision as well")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--rounds", type=positive, default=5, help="turns for each engine")
    add("--passages", type=positive, default=8, help=f"of {SHORT_CACHE} tokens, for the accuracy")
    add("--llama-cpp", nargs="+", help="folders with a llama-bench, in place of the PATH")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    passages = read_passages(options.passages if options.precision else 1)
    reference = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    with torch.no_grad():
        expected = reference(passages, use_cache=False).logits
    short, long = (compile_llama(n, "float32", options.threads) for n in (SHORT_CACHE, LONG_CACHE))
    for model in (short, long):
        call = partial(decode_all, model, passages[0, : PROMPT + 8], PROMPT)
        check(Engine("Ingle", [call]), expected[0, PROMPT - 1 : PROMPT + 8])
    models = {"float32": short}
    if options.precision:
        models[options.precision] = compile_llama(SHORT_CACHE, options.precision, options.threads)

    print(f"{describe_machine()}; threads: {options.threads}; {MODEL}\n")
    tokens = passages[0].numpy()
    for precision, model in models.items():
        measure_speed(model, precision, tokens, reference.num_parameters(), options)
    measure_caches(short, long, tokens, options.rounds)
    if options.precision:
        measure_accuracy(models[options.precision], passages, expected)


if __name__ == "__main__":
    main()
