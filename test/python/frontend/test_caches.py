"""Modules that fill a cache, set a flag or install hooks when they are called."""

import functools
import types

import pytest
import torch
import transformers
from conftest import assert_close, refusal
from torch import nn
from torch.export import Dim

import ingle

X = torch.tensor([[0.5, -1.5, 2.5, 4.0]])
VARYING = {"dynamic_shapes": ({1: Dim("n", min=2, max=24)},)}
TABLE = {7: 2.0}


class Anchors(nn.Module):
    shape, anchors = None, torch.empty(0)

    def forward(self, x):
        if self.shape != x.shape:
            self.anchors, self.shape = torch.arange(x.shape[1]).type_as(x), x.shape
        return x + self.anchors


class Rotary(nn.Module):
    """Its table grows. With `rescales`, a longer table has other angles."""

    def __init__(self, rescales=False):
        super().__init__()
        self.rescales = rescales
        self.extend(8)

    def extend(self, length):
        angles = torch.arange(length) * (8 / length if self.rescales else 1.0)
        self.length = length
        self.register_buffer("table", angles.cos(), persistent=False)

    def forward(self, x):
        if x.shape[1] > self.length:
            self.extend(x.shape[1])
        return x * self.table[: x.shape[1]]


@functools.lru_cache
def ramp(length):
    return torch.arange(length) / length


class Masks(nn.Module):
    def __init__(self):
        super().__init__()
        self.masks, self.bias = {}, nn.Parameter(torch.randn(24))

    @functools.cached_property
    def gain(self):
        return self.bias.exp().sum()

    def forward(self, x):
        key = x.shape[1], x.dtype
        if key not in self.masks:
            self.masks[key] = self.bias[: x.shape[1]].flip(0)
        return x * self.masks[key] * self.gain + ramp(x.shape[1])


def describe(module):
    return repr([vars(layer) for layer in module.modules()])


def test_caches_that_depend_on_a_size():
    warm = Anchors()
    warm(X)
    module = nn.Sequential(Anchors(), warm, Rotary(), Masks()).eval()
    before = describe(module)
    model = ingle.compile(module, (X,), **VARYING)
    assert describe(module) == before and not ramp.cache_info().currsize and not model.state
    for length in (4, 9, 2, 24, 4, 8):
        x = torch.randn(1, length)
        with torch.no_grad():
            assert_close(model(x), module(x))


class Scripted(nn.Module):
    """Runs some lines, which leave the result in `y`."""

    def __init__(self, lines):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))
        self.bias = nn.Parameter(torch.zeros(4))
        self.kept, self.flag, self.count = None, False, 0
        source = "def forward(self, x):\n y = x\n " + "\n ".join(lines.split("; ")) + "\n return y"
        exec(source, globals(), scope := {})
        self.forward = types.MethodType(scope["forward"], self)


def trace(lines, **options):
    return ingle.to_mlir(Scripted(lines).eval(), (X,), **options)


LEFTOVER, OTHER, UNSETTLED = "an earlier call made", "computes something else", "go on changing"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("if self.kept is None: self.kept = x.clone(); y = x + 0 * self.kept", LEFTOVER),
        ("if self.kept is None: self.kept = torch.randn(4); y = x + self.kept", LEFTOVER),
        ("y = x.relu() if self.flag else x.abs(); self.flag = True", OTHER),
        ("if self.kept is None: self.kept = torch.ones(4); y = x * self.kept.add_(1)", OTHER),
        ("if self.flag and x.max() > 9: y = -x; self.flag = True", OTHER),
        ("if x.max() > 9: self.flag = True; y = x + self.flag", OTHER),
        ("if x.max().item() > 9: self.flag = True; y = x + self.flag", "on some path"),
        ("if x.max().item() > 9 + self.flag: y = -x; self.flag = True", "on some path"),
        ("top = x.max().item(); if self.flag and top > 9: y = -x; self.flag = True", "some path"),
        ("if self.flag: y = x + 2 * self.bias; self.flag = True", OTHER),
        ("if self.flag and self.bias.sum() > 0: y = -x; self.flag = True", OTHER),
        ("if self.flag and 9 in x.tolist()[0]: y = -x; self.flag = True", OTHER),
        ("if self.flag and len(x[x > 9]): y = -x; self.flag = True", OTHER),
        ("self.count = (self.count + 1) % 5; y = x * (self.count == 4)", UNSETTLED),
        ("self.count += 1; y = x * (self.count > 100)", UNSETTLED),
        ("if self.kept is None: self.kept = torch.ones(4); self.kept += 1", UNSETTLED),
        ("del self.flag", "fails in eager: AttributeError"),
        ("y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)); self.flag = True", "torch.cond"),
    ],
)
def test_a_change_that_a_later_call_would_see(lines, reason, undecomposed):
    message = refusal(trace, lines)
    assert "changes Python values" in message and reason in message


def test_state_that_only_the_first_call_clears():
    lines = "if not self.flag: self.total.zero_(); self.flag = True; self.total += x[0]"
    assert OTHER in refusal(trace, lines)


def test_a_size_that_only_a_later_call_tests(undecomposed):
    test = "self.kept is None or len(self.kept) < n"
    lines = f"n = x.shape[1]; if {test}: self.kept = torch.arange(n); y = x * self.kept[:n]"
    trace(lines, **VARYING)


@pytest.mark.parametrize("test", ["x.max() > 9", "x.max().item() > 9"])
def test_a_cache_beside_a_branch(test, undecomposed):
    trace(f"if self.kept is None: self.kept = torch.arange(4); if {test}: y = x * self.kept")


def test_a_weight_that_is_masked_through_data():
    module = nn.Linear(4, 2).eval()
    module.register_buffer("mask", torch.eye(2, 4))

    def mask(layer, args):
        layer.weight.data *= layer.mask

    module.register_forward_pre_hook(mask)
    model = ingle.compile(module, (X,))
    assert module.weight.all()
    assert_close(model(X), module(X).detach())


def test_a_number_from_a_tensor_is_no_cache(undecomposed):
    assert "'kept'" in refusal(trace, "self.kept = self.kept or x.max().item(); y = x * self.kept")
    lines = "if self.kept is None: self.kept = torch.full((4,), x.max().item()); y = x * self.kept"
    assert LEFTOVER in refusal(trace, lines)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("self.kept = self.kept or 1 / x.shape[1]; y = x * self.kept", OTHER),
        ("if self.kept != x.shape: self.kept, self.count = x.shape, self.count + 1", UNSETTLED),
        ("if self.kept != x.shape: self.kept, self.flag = x.shape, not self.flag", UNSETTLED),
        ("if self.flag and x.shape[1] == 13: y = -x; self.flag = True", f"[1, 13] {OTHER}"),
    ],
)
def test_a_change_that_only_a_call_at_another_size_would_see(lines, reason, undecomposed):
    message = refusal(trace, lines, **VARYING)
    assert "changes Python values" in message and reason in message


def test_a_table_whose_values_depend_on_the_longest_call(undecomposed):
    message = refusal(ingle.to_mlir, Rotary(rescales=True).eval(), (X,), **VARYING)
    assert (
        "'table'" in message
        and "after forward with the shapes [1, 9]" in message
        and OTHER in message
    )


def test_a_size_that_is_looked_up_in_a_table():
    lines = "n = x.shape[1]; self.kept = {n: 0}; y = x * TABLE.get(n, 1.0)"
    model = ingle.compile(Scripted(lines).eval(), (X,), **VARYING)
    assert [model(torch.ones(1, n))[0, 0] for n in (6, 7, 8)] == [1, 2, 1]


def test_a_size_that_is_looked_up_but_never_stored(undecomposed):
    assert "fixes it" in refusal(trace, "y = x * TABLE.get(x.shape[1], 1.0)", **VARYING)


def test_a_flag_that_another_method_reads(undecomposed):
    module = Scripted("y = x * (2 + self.flag)").eval()
    module.switch = lambda x: setattr(module, "flag", True)
    methods = dict.fromkeys(("forward", "switch"), ingle.Method((X,)))
    assert "after switch with the shapes [1, 4], forward" in refusal(
        ingle.to_mlir, module, methods=methods
    )


class Collector(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.features = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 2)), {}
        for name, layer in ("early", self.body[0]), ("late", self.body[2]):
            layer.register_forward_hook(functools.partial(self.keep, name))

    def keep(self, name, layer, args, result):
        self.features[name] = result

    def forward(self, x):
        self.features.clear()
        self.body(x)
        return self.features


def test_features_that_hooks_collect():
    module = Collector().eval()
    model = ingle.compile(module, (X,))
    assert not module.features
    for x in (X, -X):
        with torch.no_grad():
            assert_close(model(x), module(x))


def test_features_that_a_hook_leaves_for_the_caller(undecomposed):
    module, features = nn.Linear(4, 2).eval(), {}
    module.register_forward_hook(lambda _, args, result: features.update(last=result))
    assert "meant for its caller" in refusal(ingle.to_mlir, module, (X,))
    assert not features


def test_transformers_installs_its_hooks():
    config = transformers.SegformerConfig(
        **{key: [1] for key in ("depths", "num_attention_heads", "sr_ratios", "mlp_ratios")},
        num_encoder_blocks=1,
        hidden_sizes=[8],
        decoder_hidden_size=8,
    )
    module = transformers.SegformerForSemanticSegmentation(config).eval()
    x, before = torch.randn(1, 3, 16, 16), describe(module)
    model = ingle.compile(module, (x,))
    assert describe(module) == before
    with torch.no_grad():
        assert_close(model(x), module(x))
