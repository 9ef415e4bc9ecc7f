"""A transformer of any depth. As a program, it compiles one from the meta device and saves it."""

import sys

import torch
from torch import nn

import ingle

WIDTH = 1024
VOCABULARY = 32_000


class Stack(nn.Module):
    """An embedding of 131 MB, and layers of 50 MB."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, batch_first=True)
                for _ in range(layers)
            )
        )

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.layers(self.embed(ids))

    @staticmethod
    def example() -> torch.Tensor:
        return torch.randint(VOCABULARY, (1, 128))


if __name__ == "__main__":
    layers, checkpoint, folder = sys.argv[1:]
    with torch.device("meta"):
        module = Stack(int(layers)).eval()
    ingle.compile(module, (Stack.example(),), weights=checkpoint).save(folder)
