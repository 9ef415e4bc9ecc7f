"""ingle.verify, on modules that do differ: most act otherwise under torch.export."""

import copy
import re
import threading
from math import inf, nan

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from conftest import Function, as_module, assert_close, refusal
from torch import nn
from torch.compiler import is_exporting

import ingle


def exported_as(traced, eager=lambda x: x):
    return Function(lambda x: traced(x) if is_exporting() else eager(x))


def scaled_by_export(factor):
    return exported_as(lambda x: x * factor)


def mismatch(module, *args, **options):
    return refusal(ingle.verify, module.eval(), args or None, **options)


class Accumulator(nn.Module):
    def __init__(self, inner=None):
        super().__init__()
        self.linear, self.inner = nn.Linear(4, 4), inner or nn.Identity()
        self.register_buffer("total", torch.ones(4))
        self.recent = [torch.zeros(4)]

    def forward(self, x, *, extra):
        x.add_(self.linear(extra["bias"]))
        self.total.data.add_(x)
        self.recent[0] = x * 2
        return {"sum": self.total, "more": [(x.log(), x / 0), None, 3]}

    def scale(self):
        self.total.mul_(0)

    def read(self):
        # Only a state of zeros lets the inner layer's fault through.
        return self.inner(1 - self.total)


def test_a_match_changes_neither_the_module_nor_the_arguments():
    module, x, extra = (
        Accumulator().eval(),
        torch.tensor([9, -9, nan, inf]),
        {"bias": torch.ones(4)},
    )
    before = copy.deepcopy((module.state_dict(), module.recent, x))
    total, module.lock = module.total, threading.Lock()
    assert ingle.verify(module, (x,), {"extra": extra}, threads=1) < 1e-6
    assert_close((module.state_dict(), module.recent, x), before, 0)
    assert module.total is total


def test_the_error_is_returned_while_it_is_within_the_tolerance():
    x = np.arange(5, dtype=">f4")
    assert ingle.verify(scaled_by_export(1 + 5e-5).eval(), (x,)) == pytest.approx(5e-5, rel=0.01)
    error = ingle.verify(scaled_by_export(1.01).eval(), (x,), tolerance=0.02)
    assert error == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize("mask", [-1e4, -1e9, torch.finfo().min])
def test_masked_elements_hide_no_error(mask):
    module = nn.Sequential(scaled_by_export(1.01), Function(lambda x: x.masked_fill(x < 0, mask)))
    assert "relative error of 1.0e-02" in mismatch(module, torch.arange(-9.0, 3))


def test_16_bit_floats_get_a_wider_tolerance():
    module = nn.Sequential(Function(torch.Tensor.float), scaled_by_export(1.02)).eval()
    assert ingle.verify(module, (torch.ones(2).bfloat16(),)) == pytest.approx(0.02, rel=0.01)
    assert "2.0e-02, above 1.0e-02" in mismatch(module, torch.ones(2).half())


def test_an_unused_bfloat16_buffer_does_not_widen_the_tolerance():
    module = scaled_by_export(1.02)
    module.register_buffer("unused", torch.ones(2).bfloat16())
    assert "2.0e-02, above 1.0e-04" in mismatch(module, torch.ones(2))


@pytest.mark.parametrize(
    "choose",
    [
        lambda x: x.argmax(1),
        lambda x: x[:, 0] > x[:, 1],
        lambda x: torch.eye(2)[x.argmin(1)] * 0.3,
        lambda x: (x[:, 0] - x[:, 1]) * 1e6,
    ],
)
def test_rounding_may_tip_a_choice_between_values_that_are_all_but_equal(choose):
    def make(factor):
        scale = exported_as(lambda x: x * torch.tensor([1, factor]) / 3, lambda x: x / 3)
        return nn.Sequential(scale, Function(choose)).eval()

    x = torch.rand(50, 1).expand(50, 2) + 1
    for sign in (1, -1):
        assert ingle.verify(make(1 + sign * 2e-7), (x,)) < 1e-4
    wrong = x * torch.tensor([1, 1.01])
    assert "'result'" in mismatch(make(0.9), wrong)


def test_ties_may_come_in_any_order_unless_pytorch_fixes_it():
    def last_first(x):
        return len(x) - 1 - x.flip(0).argsort(stable=True)

    x = torch.tensor([3, 1, 1, 1, 2, 2, 0])
    assert ingle.verify(exported_as(last_first, torch.argsort).eval(), (x,)) == 0
    assert "differs in 4 of 7" in mismatch(
        exported_as(last_first, lambda x: x.argsort(stable=True)), x
    )


def test_a_nan_that_attentions_mask_hides_may_reach_nothing():
    def attend(x, visible=2):
        return F.scaled_dot_product_attention(x[:, :2], x, x, torch.arange(3)[None] < visible)

    x = torch.randn(1, 3, 4)
    x[0, 2] = nan
    hidden = exported_as(lambda x: attend(x.nan_to_num()), attend)
    assert ingle.verify(hidden.eval(), (x,)) < 1e-4
    seen = exported_as(lambda x: attend(x.nan_to_num(), 3), lambda x: attend(x, 3))
    assert "by a NaN or an infinity" in mismatch(seen, x)


def test_a_float_mask_is_held_to_the_plain_path_of_an_encoder():
    module = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval()
    assert ingle.verify(module, (torch.randn(2, 3, 8), torch.randn(3, 3))) < 1e-5


def test_the_first_of_the_innermost_layers_is_named():
    block = nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True), scaled_by_export(1.0002))
    module = nn.Sequential(nn.Linear(4, 4), block, scaled_by_export(2))
    message = mismatch(module, torch.randn(9, 4))
    assert "forward differs from eager PyTorch: 'result' has a relative error of 1.0e+00" in message
    assert "is '1.2' (Function): its 'result' has a relative error of 2.0e-04" in message
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in module.modules())
    assert not hasattr(module, "ingle_probe")


def test_code_between_layers_is_their_parents():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)

        def forward(self, x):
            return self.second(input=self.first(x) + is_exporting())

    message = mismatch(nn.Sequential(Block()), torch.randn(4))
    assert "is '0' (Block): argument 'input', which it gives to '0.second' (Linear)," in message


def test_a_layer_that_is_called_twice():
    layer = exported_as(lambda x: x.clamp(max=5))
    module = nn.Sequential(layer, Function(lambda x: x * 10), layer)
    assert "is call 2 of '0' (Function): its 'result'" in mismatch(module, torch.ones(2))


def test_a_layer_that_writes_its_argument():
    class Parent(nn.Module):
        def __init__(self):
            super().__init__()
            self.bump = Function(lambda x: x[1:].add_(1 + is_exporting()).dim())

        def forward(self, x):
            self.bump(x)

    x = torch.tensor([5, 6, 7])
    message = mismatch(Parent(), x)
    assert "argument '0' differs in 2 of 3 elements; at [1] it is 8, but in eager 7" in message
    assert "is 'bump' (Function): argument '0', which it writes, differs" in message
    assert x.tolist() == [5, 6, 7]


def test_methods_share_their_state_in_order():
    module = Accumulator(scaled_by_export(3))
    message = mismatch(module, methods={"scale": ingle.Method(), "read": ingle.Method()})
    assert message.startswith("read differs")
    assert "is 'inner' (Function): its 'result' has a relative error of 2.0e+00" in message
    assert module.total.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("traced_step", [0, 2])
def test_state_that_no_result_shows(traced_step):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", torch.tensor(0))
            self.calls = []

        def forward(self, x):
            if not is_exporting():
                self.calls.append(x)
                self.count += 1
            elif traced_step:
                self.count += traced_step
            return x + 1

    module = nn.Sequential(Counter())
    message = mismatch(module, torch.ones(2))
    assert f"state '0.count' differs in 1 of 1 elements; at [] it is {traced_step}" in message
    assert "look at the code that writes this value" in message
    assert (module[0].count, module[0].calls) == (0, [])


@pytest.mark.parametrize(
    ("traced", "expected"),
    [
        (
            lambda x: x.nan_to_num(0, inf),
            "by a NaN or an infinity in 1 of 3 elements; at [1] it is",
        ),
        (lambda x: x.where(x < 9, -x), "at [2] it is -inf, but in eager inf"),
        (lambda x: x.double(), "is float64[3], but in eager float32[3]"),
        (lambda x: x[None], "is float32[1, 3], but in eager float32[3]"),
    ],
)
def test_what_no_tolerance_excuses(traced, expected):
    message = mismatch(exported_as(traced), torch.tensor([1, nan, inf]), tolerance=inf)
    assert message.count(expected) == 2
    assert "is the module itself (Function): its 'result'" in message


def test_a_layer_that_differs_only_when_a_size_varies():
    layer = Function(lambda x: -x if isinstance(x.shape[0], torch.SymInt) else x)
    module, x = nn.Sequential(nn.Linear(2, 2), layer).eval(), torch.randn(3, 2)
    assert ingle.verify(module, (x,)) < 1e-6
    rows = {"input": {0: torch.export.Dim("rows", min=2)}}
    assert "is '1' (Function): its 'result'" in mismatch(module, x, dynamic_shapes=rows)


def test_structure_and_constants_count():
    x = torch.ones(2)
    shorter = exported_as(lambda x: {"a": [x]}, lambda x: {"a": [x, x]})
    assert "it gives no 'result.a.1'" in mismatch(shorter, x)
    assert "'result.1' is 2, but in eager 1" in mismatch(
        Function(lambda x: (x, 1 + is_exporting())), x
    )


def test_layers_inside_cond_count_as_their_parent():
    class Choice(nn.Module):
        def __init__(self):
            super().__init__()
            self.yes, self.no = nn.Linear(2, 2), nn.Tanh()

        def forward(self, x):
            return torch.cond(x.sum() > 0, self.yes, self.no, (x,))

    assert "is '1' (Function)" in mismatch(
        nn.Sequential(Choice(), scaled_by_export(2)), torch.ones(2)
    )


def test_a_layer_deep_in_a_transformer():
    config = transformers.GPT2Config(vocab_size=16, n_embd=8, n_layer=2, n_head=2)
    module = transformers.GPT2Model(config)
    module.h[1].mlp.act = exported_as(F.relu, F.gelu)
    message = mismatch(module, torch.tensor([[1, 2, 3]]), kwargs={"use_cache": False})
    assert "'result.last_hidden_state' has" in message and "is 'h.1.mlp.act' (Function)" in message


class Variance(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls, self.mean = 0, torch.zeros(())

    def forward(self, x):
        self.calls += 1
        self.mean = x.mean()
        return x.std(), self.calls * 0.5


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_script_module(monkeypatch):
    module, x = torch.jit.script(Variance().eval()), torch.randn(9)
    assert ingle.verify(module, (x,)) < 1e-6
    assert (module.calls, module.mean) == (0, 0)

    def build_wrongly(*args, build=ingle._compiler.build_model):
        model = build(*args)
        model.state["calls"] = 5
        return model

    monkeypatch.setattr(ingle._compiler, "build_model", build_wrongly)
    message = mismatch(module, x)
    assert re.search(r"'result.1' has a relative .*\n.* verify its submodules", message)


def test_what_cannot_be_compared_is_refused():
    with ingle.empty_weights():
        empty = nn.Linear(2, 2)
    assert "'weight' is on the meta device, so eager" in mismatch(empty, torch.ones(2))
    assert "forward fails in eager PyTorch: IndexError" in mismatch(
        nn.Embedding(2, 2), torch.tensor([5])
    )
    assert "tolerance is nan" in mismatch(as_module(abs), torch.ones(2), tolerance=nan)
