"""Converts a decoder for llama.cpp or ik_llama.cpp, and times it with llama-bench."""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import torch
from cache import cached
from language_models import Config, Decoder, download
from safetensors.torch import load_file

# What is most like each of Ingle's precisions.
KINDS = {"float32": "F32", "int8": "Q8_0", "int4": "Q4_0"}


def _interleave_halves(weight: torch.Tensor, head_dim: int) -> torch.Tensor:
    """transformers rotates the two halves of a head together, and llama.cpp rotates neighbours."""
    return weight.unflatten(0, (-1, 2, head_dim // 2)).transpose(1, 2).flatten(0, 2)


def _split_halves(weight: torch.Tensor, head_dim: int) -> torch.Tensor:
    return weight.unflatten(0, (-1, head_dim // 2, 2)).transpose(1, 2).flatten(0, 2)


def _is_rotated(name: str) -> bool:
    return "q_proj" in name or "k_proj" in name


def _get_gguf_name(config: Config, name: str) -> str:
    import gguf

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    return names.get_name(name, try_suffixes=[".weight"])


def _write_gguf(config: Config, checkpoint: Path, tokenizer: Path, path: Path) -> None:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(8192)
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

    for name, weight in load_file(checkpoint).items():
        if _is_rotated(name):
            weight = _interleave_halves(weight, config.head_dim)
        writer.add_tensor(_get_gguf_name(config, name), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(tools: Path, decoder: Decoder, kind: str) -> Path:
    """A GGUF file whose weights are of `kind`, such as F32 or Q8_0."""
    # The hub's client keeps a file under a hash of its content, and so does `cached`.
    files = decoder.get_checkpoint().resolve(), download("tokenizer.json").resolve()
    key = (decoder.config, files, version("gguf"))
    full = cached("F32.gguf", key, lambda path: _write_gguf(decoder.config, *files, path))
    if kind == "F32":
        return full
    quantize = tools / "llama-quantize"
    return cached(
        f"{kind}.gguf",
        (key, quantize.stat().st_mtime),
        lambda path: subprocess.run([quantize, full, path, kind], check=True, capture_output=True),
    )


def count_bytes(model: Path) -> int:
    import gguf

    return sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(model).tensors)


def read_weights(model: Path, decoder: Decoder) -> dict[str, torch.Tensor]:
    """The values that a file's weights stand for, under the checkpoint's names."""
    import gguf

    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(model).tensors}
    weights = {}
    for name in load_file(decoder.get_checkpoint()):
        tensor = stored[_get_gguf_name(decoder.config, name)]
        weight = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        weights[name] = (
            _split_halves(weight, decoder.config.head_dim) if _is_rotated(name) else weight
        )
    return weights


def time_tokens(tools: Path, model: Path, settings: list[str], prompt: int, steps: int) -> float:
    """The seconds for each token of a prompt, or else of steps from an empty cache. llama-bench
    warms up by itself."""
    options = {"-m": model, "-p": prompt, "-n": steps, "-r": 1, "-ngl": 0, "-o": "json"}
    words = [str(word) for pair in options.items() for word in pair]
    run = subprocess.run(
        [tools / "llama-bench", *words, *settings], check=True, capture_output=True
    )
    (record,) = json.loads(run.stdout)
    return record["avg_ns"] / 1e9 / (prompt + steps)
