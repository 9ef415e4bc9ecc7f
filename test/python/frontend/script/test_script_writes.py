"""What a script's in-place ops may store, and the write that TorchScript itself drops."""

import copy
import io

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, refusal
from op_cases import assert_scripts_match_eager, script
from torch import nn

import ingle


def test_an_in_place_op_may_round_or_wrap():
    updates = ["x.clone().add_(double)", "i8.clone().add_(n[0])", "n.clone().mul_(b)"]
    assert_scripts_match_eager([*updates, "n.clone().lt_(x)", "n.clone().copy_(x)"])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("u8 /= 255\nu8", "aten.div_.Scalar: its result is float32, which cannot be stored in a "),
        ("n[0] *= half\nn", "float32, which cannot be stored in a tensor of int64"),
        ("n.clone().sqrt_()", "float32, which cannot be stored in a tensor of int64"),
        ("n.clone().polygamma_(2)", "float32, which cannot be stored in a tensor of int64"),
        ("b.clone().add_(n)", "int64, which cannot be stored in a tensor of bool"),
    ],
)
def test_an_in_place_op_may_not_change_the_kind_of_dtype(case, message):
    module, args = script([case])
    with pytest.raises(RuntimeError, match="can't be cast"):
        module(*copy.deepcopy(args))
    assert message in refusal(ingle.compile, module, args)


@pytest.mark.parametrize(
    "case",
    [
        "i8.index_fill(0, ids[0], seven)",
        "i8.scatter(0, ids[0], seven)",
        "torch.where(c, i8, seven)",
        "i8.masked_fill(c, real * seven)",
        "i8.index_fill(0, ids[0], whole * seven)",
    ],
)
def test_a_fill_value_must_fit(case):
    module, (*tensors, seven) = script([case])
    model = ingle.compile(module, (*tensors, seven))
    assert_close(model(*tensors, seven), module(*tensors, seven))
    with pytest.raises(RuntimeError, match="without overflow"):
        module(*tensors, 1000)
    assert "a number does not fit in int8" in refusal(model, *tensors, 1000)


def test_a_traced_in_place_op_may_not_either():
    module = as_module(lambda x: x.clone().div_(255))
    assert "cast" in refusal(ingle.compile, module, (torch.ones(2, dtype=torch.uint8),))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 4, max_norm=0.5, norm_type=1.0)
        self.bags = nn.EmbeddingBag(10, 4, max_norm=0.5)

    def forward(self, ids):
        return (self.table(ids) + self.bags(ids[None])) @ self.table.weight.t()


def reload(module):
    file = io.BytesIO()
    torch.jit.save(module, file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "convert",
    [
        torch.jit.script,
        lambda module: reload(torch.jit.script(module)),
        lambda module: torch.jit.trace(module, torch.tensor([0, 0]), check_trace=False),
    ],
)
def test_an_embedding_keeps_to_its_max_norm(convert):
    module = Tied().eval()
    model = ingle.compile(convert(module), (torch.tensor([1, 2]),))
    for ids in map(torch.tensor, ([1, 2], [2, 9])):
        with torch.no_grad():
            assert_close(model(ids), module(ids))


def look_up(ids, weight):
    return F.embedding(ids, weight, max_norm=0.5)


class Indirect(Tied):
    def forward(self, ids):
        return look_up(ids, self.table.weight)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.jit.script(Indirect().eval()),
        lambda: torch.jit.freeze(torch.jit.script(Tied().eval())),
    ],
)
def test_a_max_norm_that_is_lost_is_refused(make):
    assert "has dropped the max_norm" in refusal(ingle.compile, make(), (torch.tensor([1]),))
