"""Single ops for latency.py. Each stands for a kind of work on which engines differ widely."""

from collections.abc import Callable

import torch
from torch import Tensor, nn, randint, randn
from torch.nn import functional

Case = tuple[nn.Module, tuple[Tensor, ...]]


class Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


def _call(function: Callable[..., Tensor], *inputs: Tensor) -> Case:
    return (function if isinstance(function, nn.Module) else Function(function)).eval(), inputs


def _scatter_maxima(x: Tensor, rows: Tensor) -> Tensor:
    return torch.zeros(5000, 32).scatter_reduce(0, rows[:, None].expand(-1, 32), x, "amax")


def _tiny_model() -> nn.Module:
    return nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 4))


OPS: dict[str, Callable[[], Case]] = {
    "cumsum-first-axis": lambda: _call(lambda x: x.cumsum(0), randn(512, 4096)),
    "cumsum-last-axis": lambda: _call(lambda x: x.cumsum(-1), randn(512, 4096)),
    "embedding-bag": lambda: _call(
        nn.EmbeddingBag(200000, 64, mode="sum"), randint(200000, (2048, 40))
    ),
    "scatter-maxima": lambda: _call(_scatter_maxima, randn(100000, 32), randint(5000, (100000,))),
    "sort": lambda: _call(lambda x: x.sort()[0], randn(10**6)),
    "atan2": lambda: _call(torch.atan2, randn(10**6), randn(10**6)),
    "mish": lambda: _call(nn.Mish(), randn(2 * 10**6)),
    "softplus-elu": lambda: _call(
        lambda x: functional.elu(functional.softplus(x) - 1), randn(2 * 10**6)
    ),
    "sin-cos": lambda: _call(lambda x: x.sin() + x.cos(), randn(2 * 10**6)),
    "power": lambda: _call(lambda x: x.abs() ** 2.2, randn(2 * 10**6)),
    "transpose": lambda: _call(lambda x: x.t().contiguous(), randn(2048, 2048)),
    "reflection-pad": lambda: _call(nn.ReflectionPad2d(3), randn(1, 32, 256, 256)),
    "cat-16": lambda: _call(
        lambda x: torch.cat([x + i for i in range(16)], 1), randn(1, 32, 56, 56)
    ),
    "max-pool": lambda: _call(nn.MaxPool2d(3, 2, 1), randn(1, 64, 224, 224)),
    "grid-sample": lambda: _call(
        lambda x, grid: functional.grid_sample(x, grid, align_corners=False),
        randn(1, 32, 128, 128),
        torch.rand(1, 128, 128, 2) * 2 - 1,
    ),
    "sum": lambda: _call(torch.sum, torch.rand(8 * 10**6)),
    "conv-transpose-1d": lambda: _call(nn.ConvTranspose1d(256, 128, 16, 8, 4), randn(1, 256, 500)),
    "conv-transpose-2d": lambda: _call(nn.ConvTranspose2d(128, 64, 4, 2, 1), randn(1, 128, 64, 64)),
    "tiny-model": lambda: _call(_tiny_model(), randn(1, 16)),
}

# An algorithm that grows faster than it must shows at these sizes.
LARGE_OPS: dict[str, Callable[[], Case]] = {
    "inverse-stft": lambda: _call(nn.ConvTranspose1d(1026, 1, 1024, 256), randn(1, 1026, 40)),
    "median": lambda: _call(torch.median, randn(10**7)),
    "attention-8192": lambda: _call(
        functional.scaled_dot_product_attention, *randn(3, 1, 2, 8192, 64)
    ),
}
