"""A saved model runs in a process that cannot import torch, and does not try to."""

import subprocess
import sys

import pytest
import torch

import ingle

# Code that tolerates a missing torch would catch an ImportError, so this ends the process.
FORBID_TORCH = """
import os, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            print("torch was imported", flush=True)
            os._exit(1)

sys.meta_path.insert(0, Finder())
import ingle
"""

USE_MODEL = """
import pickle
import numpy as np

model, x = ingle.load(sys.argv[1]), np.arange(3, dtype=np.float32)
assert model(x)["total"].tolist() == [0, 2, 4]
assert pickle.loads(pickle.dumps(model))(x=x)["total"].tolist() == [0, 4, 8]
assert model.fork().state["total"].tolist() == [0, 2, 4]
print("done")
"""


class Accumulator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.full((3,), 2.0))
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total += self.scale * x
        return {"total": self.total.clone()}


@pytest.mark.parametrize(
    ("code", "output"),
    [(USE_MODEL, "done"), ("with ingle.empty_weights(): pass", "torch was imported")],
    ids=["load and call", "what does need torch"],
)
def test_a_process_without_torch(tmp_path, code, output):
    ingle.compile(Accumulator().eval(), (torch.zeros(3),)).save(tmp_path)
    command = [sys.executable, "-c", FORBID_TORCH + code, tmp_path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.stdout.strip() == output, process.stderr
