"""Prints how far lower precision takes pretrained models from eager float32."""

import argparse
import subprocess
import tempfile

import torch
from models import MODELS, Inputs
from safetensors.torch import save_model
from timing import TOOLS

import ingle

DOT_TARGET = "x86-64-v4+bf16"
PLAIN_TARGET = "x86-64-v3"


def run_tool(tool: str, text: str, *options: str) -> str:
    return subprocess.check_output([TOOLS / tool, *options], input=text, text=True)


def compile_with_pairs(module: torch.nn.Module, inputs: Inputs, folder: str) -> ingle.Model:
    """What the target with dot products computes, in code that needs none."""
    options = f"--ingle-to-tasks=target={DOT_TARGET} precision=bf16"
    text = run_tool("ingle-opt", ingle.to_mlir(module, inputs), options)
    text = text.replace(f'"{DOT_TARGET}"', f'"{PLAIN_TARGET}"')
    weights = f"{folder}/original.safetensors"
    save_model(module, weights)
    run_tool("ingle-compile", text, "-", "-o", f"{folder}/model", f"--weights={weights}")
    return ingle.load(f"{folder}/model")


@torch.no_grad()
def measure(name: str) -> list[float]:
    torch.manual_seed(0)
    module, inputs = MODELS[name](1)
    expected = module(*inputs)
    with tempfile.TemporaryDirectory() as folder:
        models = [
            ingle.compile(module, inputs, precision="bf16", target=PLAIN_TARGET),
            compile_with_pairs(module, inputs, folder),
            ingle.compile(module, inputs, precision="int8", target=PLAIN_TARGET),
        ]
        return [float((model(*inputs) - expected).norm() / expected.norm()) for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["resnet50", "vit-b16", "minilm", "bert-base"]
    parser.add_argument("--models", nargs="+", choices=MODELS, default=default)
    options = parser.parse_args()
    print("| Model | bf16 weights | bf16 dot products | int8 weights |\n|---|---|---|---|")
    for name in options.models:
        print(f"| `{name}` | {' | '.join(f'{error:.1e}' for error in measure(name))} |")


if __name__ == "__main__":
    main()
