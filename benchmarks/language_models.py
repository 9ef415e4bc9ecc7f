"""The decoders that are timed, as checkpoints and as compiled models."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "examples"))

import huggingface_hub
import torch
from cache import cached
from generate_text import MODEL, describe_methods
from safetensors.torch import load_file, save_file
from stateful_llama import Config, StatefulLlama

import ingle

LARGE = Config(
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=12,
    num_attention_heads=32,
    num_key_value_heads=8,
)


def download(name: str) -> Path:
    return Path(huggingface_hub.hf_hub_download(MODEL, name))


def make_empty(config: Config) -> StatefulLlama:
    with ingle.empty_weights():
        return StatefulLlama(config).eval()


def _write_random(config: Config, path: Path) -> None:
    torch.manual_seed(0)
    shapes = {name: weight.shape for name, weight in make_empty(config).state_dict().items()}
    del shapes["lm_head.weight"]
    weights = {
        name: (
            torch.randn(shape) / shape[1] ** 0.5 if len(shape) > 1 else torch.ones(shape)
        ).bfloat16()
        for name, shape in shapes.items()
    }
    save_file(weights, path)


@dataclass
class Decoder:
    config: Config
    get_checkpoint: Callable[[], Path]

    def predict(self, tokens: torch.Tensor) -> torch.Tensor:
        """Eager's logits after a prompt, in float32."""
        module = StatefulLlama(self.config).eval()
        module.load_state_dict(load_file(self.get_checkpoint()), strict=False)
        return module.prefill(tokens[None])

    def compile(self, max_length: int, precision: str, threads: int) -> ingle.Model:
        print(f"Compiling for {precision} and a cache of {max_length}", file=sys.stderr)
        return ingle.compile(
            make_empty(replace(self.config, max_length=max_length)),
            methods=describe_methods(max_length),
            weights=self.get_checkpoint(),
            threads=threads,
            precision=None if precision == "float32" else precision,
        )


DECODERS = {
    "smollm2": Decoder(Config(), lambda: download("model.safetensors")),
    "llama-0.8b": Decoder(
        LARGE, lambda: cached("llama.safetensors", LARGE, lambda path: _write_random(LARGE, path))
    ),
}
