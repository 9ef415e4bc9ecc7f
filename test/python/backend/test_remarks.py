"""A module's remarks, as a user of Python gets them. The lit tests have each reason."""

import inspect

import torch
from conftest import try_tool
from torch import nn

import ingle


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(64, 64)

    def forward(self, x):
        mixed = nn.functional.scaled_dot_product_attention(x, x, x)
        return self.fc(mixed).cumprod(-1)


def test_a_remark_has_its_line_and_its_layer_and_comes_once_for_all_layers():
    text = ingle.to_mlir(nn.Sequential(Block(), Block()).eval(), (torch.randn(1, 16, 64, 64),))
    first = inspect.getsourcelines(Block.forward)[1]

    def find_remark(target, reason):
        options = f"--ingle-to-tasks=target={target}", "--remarks-filter=.*"
        process = try_tool("ingle-opt", *options, text=text)
        assert process.returncode == 0, process.stderr
        [line] = (line for line in process.stderr.splitlines() if reason in line)
        return line

    scan = find_remark("x86-64-v3", "the scan must")
    assert scan.startswith(f"{__file__}:{first + 2}:")
    assert 'Count=2, Module=0, Reason="the scan must keep its order along' in scan
    attention = find_remark("cuda:sm_80", "it ends a kernel of attention")
    assert attention.startswith(f"{__file__}:{first + 1}:")
    assert "Count=2, Module=0, Reader=\"module '0.fc'" in attention
