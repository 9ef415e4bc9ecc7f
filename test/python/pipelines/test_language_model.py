"""The language models of examples/, against transformers."""

import subprocess

import generate_text
import pytest
import torch
import transformers
from conftest import ROOT, assert_close, find_largest_workspace, link_with_runtime, refusal
from generate_text import MODEL, QUESTION, describe_methods, encode, generate
from generate_with_transformers import CachedDecoder
from stateful_llama import Config, StatefulLlama

import ingle


def generate_in_eager(causal, prompt, count):
    tokens = causal.generate(prompt, max_new_tokens=count, do_sample=False)
    return tokens[0, prompt.shape[1] :].tolist()


def test_smollm2_answers_as_in_transformers(tmp_path, monkeypatch, capsys):
    folder = tmp_path / "smollm2"
    monkeypatch.setattr("sys.argv", ["generate_text.py", f"--model={folder}"])
    generate_text.main()

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    causal = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    prompt = encode(tokenizer, QUESTION)
    expected = generate_in_eager(causal, prompt, 64)
    assert len(expected) == 64
    assert list(generate(ingle.load(folder), prompt, 64)) == expected
    answer = tokenizer.decode(expected) + "\n"
    assert capsys.readouterr().out == answer

    # The embedding is tied to the last layer, and is a fifth of all weights.
    assert (folder / "weights.safetensors").stat().st_size < 1.001 * 4 * causal.num_parameters()

    link_with_runtime(ROOT / "examples/generate_text.c", tmp_path / "ask")
    assert subprocess.check_output([tmp_path / "ask", folder, QUESTION], text=True) == answer


def test_the_llama_writes_its_cache_in_place(tmp_path):
    config = Config(97, 48, 80, 2, 4, 2, max_length=600)
    module = StatefulLlama(config).eval()
    model = ingle.compile(module, methods=describe_methods(600))
    calls = [("prefill", 37), ("decode", 1), ("prefill", 1), ("rewind", 0), ("prefill", 5)]
    for name, length in calls * 2:
        args = [torch.randint(97, (1, length))] if length else []
        assert_close(getattr(model, name)(*args), getattr(module, name)(*args))
        for path, value in model.state.items():
            assert_close(value, module.get_buffer(path), name=path)

    model.save(tmp_path)
    assert find_largest_workspace(tmp_path) < module.model.layers[0].self_attn.k_cache.nbytes

    model.state["position"] = 598
    assert "out of range for size 600" in refusal(model.prefill, args[0])
    assert model.state["position"] == 598


SIZES = {"vocab_size": 97, "hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}


@pytest.mark.parametrize(
    "config",
    [
        transformers.LlamaConfig(**SIZES, **HEADS),
        transformers.MistralConfig(**SIZES, **HEADS, sliding_window=8),
    ],
    ids=lambda config: config.model_type,
)
def test_a_model_of_transformers_with_a_static_cache(config, tmp_path):
    # With small weights, each token would only repeat the one before.
    config.initializer_range, config.eos_token_id = 0.3, None
    causal = transformers.AutoModelForCausalLM.from_config(config).eval()
    module = CachedDecoder(causal, 600).eval()
    model = ingle.compile(module, methods=describe_methods(600))
    for length in (19, 1):
        prompt = torch.randint(97, (1, length))
        expected = generate_in_eager(causal, prompt, 20)
        assert len(set(expected)) > 5
        assert list(generate(model, prompt, 20)) == expected

    model.save(tmp_path)
    assert find_largest_workspace(tmp_path) < module.cache.layers[0].keys.nbytes
