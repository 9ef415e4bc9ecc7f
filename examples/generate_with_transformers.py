"""Generates text with a causal model of transformers, unmodified, whose static cache is state."""

import argparse
import sys

import torch
import transformers
from generate_text import MODEL, QUESTION, describe_methods, encode, generate, print_answer

import ingle


class CachedDecoder(torch.nn.Module):
    """Holds a model's cache, whose tensors then last from one call to the next."""

    def __init__(self, model: transformers.PreTrainedModel, max_length: int) -> None:
        super().__init__()
        self.model = model
        self.cache = transformers.StaticCache(model.config, max_length)
        # The layer for a sliding window counts in Python. The mask alone gives the same result.
        self.cache.layers = [
            transformers.StaticLayer(max_length) if layer.is_sliding else layer
            for layer in self.cache.layers
        ]
        # The cache makes its tensors in the first call, and state must be there from the start.
        with torch.no_grad():
            self.decode(torch.zeros(1, 1, dtype=torch.int64))
        self.rewind()

    def prefill(self, tokens: torch.Tensor) -> torch.Tensor:
        output = self.model(tokens, cache=self.cache, use_cache=True, logits_to_keep=1)
        return output.logits[:, -1]

    def decode(self, token: torch.Tensor) -> torch.Tensor:
        return self.prefill(token)

    def rewind(self) -> None:
        self.cache.reset()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default=QUESTION)
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--name", default=MODEL, help="a model on the hub, or a folder")
    options = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.name)
    prompt = encode(tokenizer, options.prompt)
    causal = transformers.AutoModelForCausalLM.from_pretrained(options.name, dtype=torch.float32)
    max_length = prompt.shape[1] + options.tokens
    module = CachedDecoder(causal, max_length).eval()
    print(f"Compiling {options.name}", file=sys.stderr)
    model = ingle.compile(module, methods=describe_methods(max_length))
    print_answer(tokenizer, generate(model, prompt, options.tokens))


if __name__ == "__main__":
    main()
