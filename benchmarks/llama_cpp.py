"""Converts SmolLM2 for llama.cpp, and times it with llama-bench."""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import torch
from cache import cached
from safetensors.torch import load_file
from stateful_llama import Config


def _interleave_halves(weight: torch.Tensor, head_dim: int) -> torch.Tensor:
    """transformers rotates the two halves of a head together, and llama.cpp rotates neighbours."""
    return weight.unflatten(0, (-1, 2, head_dim // 2)).transpose(1, 2).flatten(0, 2)


def _write_gguf(checkpoint: Path, tokenizer: Path, path: Path) -> None:
    import gguf

    config = Config(max_length=8192)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(config.max_length)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_theta)

    encoding = json.loads(tokenizer.read_text())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(encoding["vocab"], key=encoding["vocab"].get))
    writer.add_token_merges(encoding["merges"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in load_file(checkpoint).items():
        if "q_proj" in name or "k_proj" in name:
            weight = _interleave_halves(weight, config.head_dim)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(tools: Path, checkpoint: Path, tokenizer: Path, kind: str) -> Path:
    """A GGUF file whose weights are of `kind`, such as F32 or Q8_0."""
    # The hub's client keeps a file under a hash of its content.
    key = (checkpoint.resolve(), tokenizer.resolve(), version("gguf"), Path(__file__).read_text())
    full = cached("F32.gguf", key, lambda path: _write_gguf(checkpoint, tokenizer, path))
    if kind == "F32":
        return full
    quantize = tools / "llama-quantize"
    return cached(
        f"{kind}.gguf",
        (key, quantize.stat().st_mtime),
        lambda path: subprocess.run([quantize, full, path, kind], check=True, capture_output=True),
    )


def time_step(
    tools: Path, model: Path, threads: int, depth: int, steps: int, flash_attention: bool
) -> float:
    """The mean seconds of `steps` steps after `depth` tokens. llama-bench warms up by itself."""
    options = {"-m": model, "-t": threads, "-p": 0, "-d": depth, "-n": steps, "-r": 1}
    options |= {"-fa": int(flash_attention), "-ngl": 0, "-o": "json"}
    command = [tools / "llama-bench", *(str(word) for pair in options.items() for word in pair)]
    (record,) = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return record["avg_ns"] / 1e9 / steps
