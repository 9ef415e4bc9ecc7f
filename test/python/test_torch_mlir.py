"""What torch-mlir's own FX importer writes compiles, and matches eager."""

import pytest
import torch
from conftest import assert_close, run_tool
from torch import nn

import ingle

fx = pytest.importorskip("torch_mlir.fx", reason="torch-mlir is not installed")


def cnn():
    norm = nn.BatchNorm2d(8)
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    layers = [nn.Conv2d(3, 8, 3, padding=1), norm, nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(8, 4, 3, stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5)]
    return nn.Sequential(*layers), torch.randn(2, 3, 12, 12)


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, activation="gelu")
    return nn.Sequential(nn.Embedding(20, 16), layer, nn.Linear(16, 20)), torch.randint(20, (2, 6))


@pytest.mark.parametrize("make", [cnn, transformer])
def test_output_of_the_fx_importer_matches_eager(make, tmp_path):
    module, x = make()
    text = str(fx.export_and_import(module.eval(), x))
    run_tool("ingle-compile", "-", "-o", tmp_path / "model", text=text)
    with torch.no_grad():
        assert_close(ingle.load(tmp_path / "model").main(x), module(x))
