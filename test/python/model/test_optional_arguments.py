"""Calls that differ from the example, but get eager's result from the same code."""

import json
import re

import pytest
import torch
import transformers
from conftest import as_module, assert_close, refusal
from torch import nn
from torch.export import Dim

import ingle

IDS = torch.tensor([[3, 1, 4, 1], [5, 0, 2, 6]])
MASK = (IDS > 0).long()


def test_a_model_of_transformers():
    config = transformers.BertConfig(
        vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    module = transformers.BertModel(config).eval()
    example = {"input_ids": IDS, "attention_mask": MASK, "token_type_ids": MASK.clone()}
    shapes = {key: {1: Dim("n", min=2, max=64)} for key in example}
    model = ingle.compile(module, (), example, dynamic_shapes=shapes)
    ids, mask = IDS.repeat(1, 2), MASK.repeat(1, 2)
    for kwargs in (
        {},
        {"attention_mask": mask, "return_dict": True},
        {"attention_mask": None, "token_type_ids": mask.int()},
    ):
        with torch.no_grad():
            assert_close(model(ids.int(), **kwargs), module(ids.int(), **kwargs))
    assert "return_dict" in refusal(model, ids, return_dict=False)


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 3)

    def forward(self, ids, gain=None, mask=None, window=None):
        y = self.table(ids).sum(-1)
        y = y if gain is None else y * gain
        y = y.masked_fill(~(ids != 8 if mask is None else mask), 0)
        return y * (torch.arange(ids.shape[1]) < 2000 if window is None else window)


def test_only_an_argument_with_a_neutral_value_can_be_left_out():
    module, mask = Scorer().eval(), MASK.bool()
    example = IDS, torch.rand(2, 4), mask, mask.clone()[0]
    n = Dim("n", min=2)
    model = ingle.compile(module, example, dynamic_shapes=({1: n}, {1: n}, {1: n}, {0: n}))
    with torch.no_grad():
        assert_close(model(IDS, mask=mask), module(IDS, mask=mask))
    assert isinstance(model(IDS.int().numpy(), mask=mask.numpy()), type(IDS.numpy()))
    assert "'mask' is missing" in refusal(model, IDS, example[1], window=example[3])
    message = refusal(model, IDS.repeat(1, 600), mask=mask.repeat(1, 600))
    assert "only while its axis 1 has at most 1024 elements, not 2400" in message


def find_allowances(module, *args, shapes=None, **kwargs):
    text = ingle.to_mlir(module.eval(), args, kwargs, dynamic_shapes=shapes)
    text = re.search(r'metadata = "(.*?)"', text)[1]
    return json.loads(text.replace("\\22", '"')).get("allowances", {})


class Blank(nn.Module):
    """A checkpoint may give it other weights."""

    def __init__(self):
        super().__init__()
        self.kinds = nn.Embedding.from_pretrained(torch.zeros(2, 1))
        self.register_buffer("gain", torch.ones(4))

    def forward(self, x, kinds=None, gain=None, shift=None):
        x = x if kinds is None else x + self.kinds(kinds)[..., 0]
        x = x * (self.gain.clone() if gain is None else gain)
        return x if shift is None else x + shift


class Padded(nn.Module):
    """The example has no id that is 8."""

    def forward(self, ids, listed=None, counted=None, viewed=None):
        if listed is None:
            listed = torch.tensor([[id != 8 for id in row] for row in ids.tolist()]).long()
        if counted is None:
            counted = torch.ones_like(ids) * (1 + len(ids[ids == 8]))
        if viewed is None:
            viewed = torch.from_numpy(ids.numpy() != 8).long()
        return ids * listed * counted * viewed


class Sized(nn.Module):
    def forward(self, ids, tested=None, short=None, places=None):
        n = ids.shape[1]
        if tested is None:
            tested = torch.ones_like(ids) * (2 if n == 13 else 1)
        if short is None:
            short = torch.ones_like(ids) * (n > 2)
        if places is None:
            places = torch.arange(n).expand_as(ids).contiguous()
        return ids * tested * short + places


class Sticky(nn.Module):
    def __init__(self):
        super().__init__()
        self.mask = None

    def forward(self, ids, mask=None):
        if mask is not None:
            self.mask = mask.clone()
        return ids + 0 if self.mask is None else (ids + 0) * self.mask


@pytest.mark.parametrize(
    ("module", "args", "shapes", "allowed"),
    [
        (Blank(), (IDS.float(), MASK, torch.rand(4), torch.rand(4)), None, ["shift"]),
        (Padded(), (IDS, MASK, MASK + 1, MASK + 2), None, []),
        (Sized(), (IDS, MASK, MASK + 1, MASK + 2), ({1: Dim("n", min=2, max=64)},) * 4, ["places"]),
        (Sticky(), (IDS, MASK), None, []),
    ],
)
def test_a_value_that_is_neutral_only_by_chance(module, args, shapes, allowed, undecomposed):
    groups = find_allowances(module, *args, shapes=shapes).get("omissions", [])
    assert [stand_in["keyword"] for group in groups for stand_in in group] == allowed


class Widths(nn.Module):
    def forward(self, compared, hashed, returned, tested, converted):
        scale = 2 if tested.dtype == torch.int64 else 3
        return compared > 2, hashed * 2**30 > 0, returned[0], converted.float() * scale, tested > 0


@pytest.mark.parametrize(("tested", "allowed"), [(IDS, None), (IDS.int(), [0, 4])])
def test_int32_is_taken_only_where_it_gives_the_same(tested, allowed, undecomposed):
    assert find_allowances(Widths(), IDS, IDS, IDS, tested, IDS).get("int32") == allowed


def test_int32_is_not_taken_where_its_width_shows():
    def function(viewed, written):
        return viewed.view(torch.float64), written.long().add_(1) > 0

    assert not find_allowances(as_module(function), IDS, IDS.clone())
    assert not find_allowances(as_module(lambda ids: torch.ones(2).to(ids)), IDS)


def test_int32_is_not_taken_where_python_might_test_for_it(undecomposed):
    def compare(a, b):
        return (a > 0) * (b > 0) * (2 if a.dtype == b.dtype else 3)

    def branch(ids):
        return (ids > 0) * (2 if (ids > 9).any() and ids.dtype == torch.int64 else 3)

    def other_branch(ids):
        return (ids > 0) * (2 if (ids > 9).any() or ids.dtype == torch.int64 else 3)

    assert not find_allowances(as_module(compare), IDS, IDS.clone())
    assert not any(find_allowances(as_module(f), IDS) for f in (branch, other_branch))


def test_a_flag_that_changes_the_result_is_not_taken(undecomposed):
    class Named(nn.Module):
        def forward(self, x, return_dict=False):
            return {"y": x + 1} if return_dict else (x + 1,)

    assert not find_allowances(Named(), IDS, return_dict=True)
