"""Prints how far each precision takes SmolLM2's predictions from those of transformers."""

from pathlib import Path

import llama_cpp
import torch
import transformers
from language_models import DECODERS, MODEL
from models import TextModel
from samples import read_passages
from timing import count_weight_bytes, make_parser, positive, print_table

import ingle

LENGTH = 256


def decode_all(model: ingle.Model, tokens: torch.Tensor) -> torch.Tensor:
    """The logits after each token."""
    model.rewind()
    return torch.cat([model.decode(token.view(1, 1)) for token in tokens])


def describe(logits: torch.Tensor, expected: torch.Tensor, following: torch.Tensor) -> list[str]:
    own, wanted = (x.flatten(0, 1).log_softmax(-1) for x in (logits, expected))
    divergence = torch.nn.functional.kl_div(own, wanted, reduction="batchmean", log_target=True)
    perplexity = torch.nn.functional.nll_loss(own, following.flatten()).exp()
    agreement = (own.argmax(-1) == wanted.argmax(-1)).float().mean()
    return [f"{divergence.clamp(min=0):.4f}", f"{perplexity:.2f}", f"{agreement:.1%}"]


@torch.no_grad()
def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add(
        "--precisions",
        nargs="+",
        choices=["int8", "int4"],
        default=["int8", "int4"],
        help="to measure",
    )
    add("--passages", type=positive, default=8, help=f"of {LENGTH} tokens")
    add("--threads", type=positive, default=2, help="for each engine")
    add("--llama-cpp", type=Path, help="a folder with llama-quantize")
    options = parser.parse_args()

    decoder, passages = DECODERS["smollm2"], read_passages(MODEL, options.passages, LENGTH)
    given, following = passages[:, :-1], passages[:, 1:]
    reference = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    expected = reference(given, use_cache=False).logits
    size = sum(weight.nbytes for weight in reference.parameters())
    results = {"float32": (size, expected)}
    whole, mask = TextModel(reference).eval(), torch.ones_like(given[:1])
    for precision in options.precisions:
        steps = decoder.compile(LENGTH, precision, options.threads)
        size = count_weight_bytes(steps)
        results[f"{precision}, decoding"] = (
            size,
            torch.stack([decode_all(steps, row) for row in given]),
        )
        prompts = ingle.compile(
            whole, (given[:1], mask), precision=precision, threads=options.threads
        )
        logits = torch.cat([prompts(row, mask) for row in given.split(1)])
        results[f"{precision}, a prompt"] = count_weight_bytes(prompts), logits
    for kind in map(llama_cpp.KINDS.get, options.precisions if options.llama_cpp else []):
        converted = llama_cpp.convert(options.llama_cpp, decoder, kind)
        reference.load_state_dict(llama_cpp.read_weights(converted, decoder), strict=False)
        logits = reference(given, use_cache=False).logits
        results[f"llama.cpp's {kind}"] = llama_cpp.count_bytes(converted), logits
    rows = [
        [name, f"{size / 1e6:.1f} MB", *describe(logits, expected, following)]
        for name, (size, logits) in results.items()
    ]
    print_table(
        ["Precision", "Weights", "KL divergence", "Perplexity", "Same likeliest token"], rows
    )


if __name__ == "__main__":
    main()
