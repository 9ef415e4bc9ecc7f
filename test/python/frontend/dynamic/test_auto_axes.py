"""Dim.AUTO leaves an axis static if the importer or the compiler refuses to let it vary."""

import re

import torch
import torch.nn.functional as F
from conftest import as_module, refusal
from op_cases import define_module
from torch.export import Dim

import ingle

AUTO = Dim.AUTO


def find_shapes(module, args, dynamic_shapes):
    text = ingle.to_mlir(module, args, dynamic_shapes=dynamic_shapes)
    return re.findall(r"bind_symbolic_shape .* -> \((.*)\)>", text)


def test_axis_that_the_importer_refuses():
    # At a size of 1, the result has another rank.
    module, axes = as_module(lambda x: x.squeeze(1)), (Dim.AUTO(min=2), AUTO)
    assert find_shapes(module, (torch.ones(2, 3),), (axes,)) == ["s0, 3"]


def test_axis_that_the_compiler_refuses():
    module, _ = define_module(["torch.pixel_shuffle(x, 2)"], {"x": torch.Tensor})
    model = ingle.compile(module, (torch.ones(4, 2, 3),), dynamic_shapes=((AUTO,) * 3,))
    x = torch.randn(4, 5, 1)
    assert torch.equal(model(x)[0], F.pixel_shuffle(x, 2))
    assert "float32[4, ?, ?]" in refusal(model, torch.ones(8, 2, 3))
    declared = ((Dim.DYNAMIC, AUTO, None),)
    assert "known at compile time" in refusal(ingle.compile, module, (x,), dynamic_shapes=declared)


def test_refusal_that_no_axis_causes():
    module, _ = define_module(["x.view(-1, -1, -2)"], {"x": torch.Tensor})
    assert find_shapes(module, (torch.ones(2, 3),), ((AUTO, AUTO),)) == ["s0, s1"]
