"""The models of the GPU check. They need PyTorch alone, and get their weights from a seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from stateful_llama import Config, StatefulLlama
from torch import Tensor, nn
from torch.nn import functional as F

Call = tuple[str, tuple[Tensor, ...]]


@dataclass
class Case:
    module: nn.Module
    # Methods and their arguments. They are timed together, and the last one's result is checked.
    calls: list[Call]
    dtype: torch.dtype

    def to(self, device: str, dtype: torch.dtype) -> "Case":
        def move(x: Tensor) -> Tensor:
            return x.to(device, dtype if x.is_floating_point() else x.dtype)

        calls = [(name, tuple(map(move, args))) for name, args in self.calls]
        return Case(self.module.to(device, dtype).eval().requires_grad_(False), calls, dtype)


class EncoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = (
            project(x).unflatten(-1, (-1, 64)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.mix(mixed))
        return self.second_norm(x + self.down(F.gelu(self.up(x))))


class Bert(nn.Module):
    def __init__(self, words: int, width: int, layers: int) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(words, width), nn.Embedding(512, width)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(EncoderLayer(width) for _ in range(layers))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.norm(self.words(ids) + self.positions.weight[: ids.shape[1]])
        for layer in self.layers:
            x = layer(x, mask[:, None, None])
        return x


def convolve(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.narrow, self.window = convolve(inputs, width, 1), convolve(width, width, 3, stride)
        self.widen = convolve(width, 4 * width, 1)
        is_same = inputs == 4 * width and stride == 1
        self.skip = nn.Identity() if is_same else convolve(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.skip(x) + self.widen(self.window(self.narrow(x).relu()).relu())).relu()


def product(rows: int, terms: int, columns: int, dtype: torch.dtype, is_small: bool) -> Case:
    if is_small:
        rows, terms, columns = (max(size // 32, 16) for size in (rows, terms, columns))
    layer = nn.Linear(terms, columns, bias=False)
    return Case(layer, [("forward", (torch.randn(rows, terms),))], dtype)


def bert(dtype: torch.dtype, is_small: bool) -> Case:
    words, width, layers, tokens = (99, 64, 1, 24) if is_small else (30522, 768, 12, 128)
    ids, mask = torch.randint(words, (1, tokens)), torch.arange(tokens)[None] < tokens * 7 // 8
    return Case(Bert(words, width, layers), [("forward", (ids, mask))], dtype)


def llama(dtype: torch.dtype, is_small: bool) -> Case:
    config, steps = (Config(99, 64, 96, 1, 4, 2, max_length=80), 3) if is_small else (Config(), 32)
    module = StatefulLlama(config)
    # As a checkpoint has it. The default would leave the layers no say in the logits.
    nn.init.normal_(module.lm_head.weight, std=0.02)
    tokens = torch.randint(config.vocab_size, (steps, 1, 1))
    return Case(module, [("rewind", ()), *(("decode", (token,)) for token in tokens)], dtype)


def resnet(dtype: torch.dtype, is_small: bool) -> Case:
    depths, channels, size = ([1], 16, 32) if is_small else ([3, 4, 6, 3], 64, 224)
    layers: list[nn.Module] = [convolve(3, channels, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    width = channels
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(channels, width, 2 if stage and not block else 1))
            channels = 4 * width
        width *= 2
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]
    return Case(nn.Sequential(*layers), [("forward", (torch.randn(1, 3, size, size),))], dtype)


# Each takes whether to be small. Eager computes a product with cuBLAS.
CASES: dict[str, Callable[[bool], Case]] = {
    "product-4096-bf16": partial(product, 4096, 4096, 4096, torch.bfloat16),
    "product-2048-f32": partial(product, 2048, 2048, 2048, torch.float32),
    "product-128x3072x768-f16": partial(product, 128, 3072, 768, torch.float16),
    "bert-base-bf16": partial(bert, torch.bfloat16),
    "bert-base-f32": partial(bert, torch.float32),
    "llama-135m-32-tokens-bf16": partial(llama, torch.bfloat16),
    "resnet50-bf16": partial(resnet, torch.bfloat16),
}


def make_case(name: str, is_small: bool, device: str = "cpu") -> Case:
    torch.manual_seed(0)
    case = CASES[name](is_small)
    return case.to(device, case.dtype)
