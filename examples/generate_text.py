"""Answers a question with SmolLM2, compiled with its KV cache to one library."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import torch
import transformers
from stateful_llama import Config, StatefulLlama
from transformers.convert_slow_tokenizer import bytes_to_unicode

import ingle

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is a compiler?"


def describe_methods(max_length: int) -> dict[str, ingle.Method]:
    tokens = torch.zeros(1, 2, dtype=torch.int64)
    length = torch.export.Dim("length", min=1, max=max_length)
    return {
        "prefill": ingle.Method((tokens,), dynamic_shapes={"tokens": {1: length}}),
        "decode": ingle.Method((tokens[:, :1],)),
        "rewind": ingle.Method(),
    }


def compile_llama() -> ingle.Model:
    # The weights go from the checkpoint to the model without passing through PyTorch.
    with ingle.empty_weights():
        module = StatefulLlama().eval()
    checkpoint = huggingface_hub.hf_hub_download(MODEL, "model.safetensors")
    return ingle.compile(module, methods=describe_methods(Config.max_length), weights=checkpoint)


def generate(model: ingle.Model, prompt: torch.Tensor, count: int) -> Iterator[int]:
    """The likeliest token after a prompt of shape [1, length], then the next, and so on."""
    model.rewind()
    step, tokens = model.prefill, prompt
    for _ in range(count):
        step, tokens = model.decode, step(tokens).argmax(dim=-1, keepdim=True)
        yield int(tokens)


def encode(tokenizer: transformers.PreTrainedTokenizerBase, question: str) -> torch.Tensor:
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": question}]
        question = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    special = not tokenizer.chat_template
    return tokenizer(question, add_special_tokens=special, return_tensors="pt").input_ids


def print_answer(tokenizer: transformers.PreTrainedTokenizerBase, tokens: Iterator[int]) -> None:
    streamer = transformers.TextStreamer(tokenizer)
    for token in tokens:
        if token == tokenizer.eos_token_id:
            break
        streamer.put(torch.tensor([token]))
    streamer.end()


def save_vocabulary(tokenizer: transformers.PreTrainedTokenizerBase, folder: Path) -> None:
    """Writes the bytes of each token after one byte for their count, for generate_text.c."""
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    with open(folder / "vocabulary.bin", "wb") as file:
        for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer))):
            file.write(bytes([len(token), *(byte_of[letter] for letter in token)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default=QUESTION)
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--model", type=Path, help="a folder to load from, or else to save to")
    options = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    prompt = encode(tokenizer, options.question)
    if prompt.shape[1] + options.tokens > Config.max_length:
        parser.error(f"the question and the answer must fit in {Config.max_length} tokens")
    if options.model and options.model.exists():
        model = ingle.load(options.model)
    else:
        print(f"Compiling {MODEL}", file=sys.stderr)
        model = compile_llama()
        if options.model:
            model.save(options.model)
            save_vocabulary(tokenizer, options.model)
    print_answer(tokenizer, generate(model, prompt, options.tokens))


if __name__ == "__main__":
    main()
