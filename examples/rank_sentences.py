"""Ranks sentences by their similarity to a query, with MiniLM compiled by Ingle."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import torch
import transformers

import ingle

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 128
TOLERANCE = 1e-4
SENTENCES = [
    "The recipe calls for two eggs and a cup of flour.",
    "A compiler can speed up inference by fusing operations.",
    "The night train to Vienna leaves at ten.",
    "Profile the program before you optimize it.",
    "Our cat sleeps beside the stove all winter.",
]


class Embedder(torch.nn.Module):
    """Averages the encoder's outputs over the tokens, to a vector of length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(MODEL)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        hidden = self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state
        total = (hidden * attention_mask.unsqueeze(-1)).sum(dim=1)
        return total / (total * total).sum(dim=1, keepdim=True).sqrt()


def median_seconds(*calls: Callable[[], object]) -> list[float]:
    """Times the calls in turns, so that a busy spell of the machine slows them alike."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(5):
        for call, times in zip(calls, samples, strict=True):
            time.sleep(0.2)  # Lets the other's threads stop spinning.
            call()
            for _ in range(6):
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default="How do I make a neural network run faster?")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    options = parser.parse_args()

    print(f"Loading {MODEL}")
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    module = Embedder().eval()

    def encode(text: str) -> tuple[torch.Tensor, torch.Tensor]:
        # A compiled model has static shapes, so every text gets the same length.
        tokens = tokenizer(
            text, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
        )
        return tokens.input_ids, tokens.attention_mask

    inputs = [encode(text) for text in (options.query, *options.sentences)]
    threads = torch.get_num_threads()
    start = time.perf_counter()
    model = ingle.compile(module, inputs[0], threads=threads)
    print(f"Compiled in {time.perf_counter() - start:.1f} s")

    vectors = torch.cat([model(*tokens) for tokens in inputs])
    scores = (vectors[1:] @ vectors[0]).tolist()
    print(f"\n{options.query}")
    for score, sentence in sorted(zip(scores, options.sentences, strict=True), reverse=True):
        print(f"  {score:6.3f}  {sentence}")

    expected = torch.cat([module(*tokens) for tokens in inputs])
    error = float((vectors - expected).norm() / expected.norm())
    print(f"\nRelative error against eager PyTorch: {error:.1e}")
    if not error <= TOLERANCE:
        sys.exit(f"That is above {TOLERANCE:.0e}, which is a bug in Ingle.")
    ours, eager = median_seconds(lambda: model(*inputs[0]), lambda: module(*inputs[0]))
    print(
        f"{TOKENS} tokens on {threads} threads: Ingle {ours * 1e3:.1f} ms, "
        f"eager {eager * 1e3:.1f} ms ({eager / ours:.2f} times eager's speed)"
    )


if __name__ == "__main__":
    main()
