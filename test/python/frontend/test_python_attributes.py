"""What a traced module's Python code may do with attributes that are neither weights nor state."""

import pytest
import torch
import torch.nn.functional as F
from conftest import assert_close, assert_matches_eager, refusal
from torch import nn

import ingle

X = torch.arange(4.0)


def compile_methods(module, *names):
    return ingle.compile(module.eval(), methods=dict.fromkeys(names, ingle.Method((X,))))


class Pyramid(nn.Module):
    def __init__(self, levels=None):
        super().__init__()
        self.levels = levels

    def build(self, x):
        self.levels = [x, x[::2] * 2]

    def forward(self, x):
        self.build(x)
        return self.look_up(x)

    def look_up(self, x):
        return torch.cat([x, *(self.levels or [])])

    def cached(self, x):
        if self.levels is None:
            self.build(x)
        return self.look_up(x)


def test_an_attribute_that_each_call_assigns_before_it_reads():
    first = [torch.ones(1)]
    module = nn.Sequential(Pyramid(first), Pyramid()).eval()
    model = ingle.compile(module, (X,))
    assert (module[0].levels, module[1].levels) == (first, None)
    assert not hasattr(Pyramid, "levels") and not model.state
    for x in (X, -X):
        assert_close(model(x), module(x))


@pytest.mark.parametrize(
    "methods", [["cached"], ["build", "look_up"], ["forward", "look_up"], ["look_up", "forward"]]
)
def test_an_attribute_that_outlives_a_call_is_refused(methods):
    assert "when it is called: 'levels'" in refusal(compile_methods, Pyramid(), *methods)


def test_an_attribute_that_is_read_from_the_dict_is_refused():
    class Remembering(Pyramid):
        def forward(self, x):
            earlier = vars(self)["levels"] or []
            return torch.cat([super().forward(x), *earlier])

    assert "when it is called: 'levels'" in refusal(compile_methods, Remembering(), "forward")


class PadToStride(nn.Module):
    def __init__(self, persistent=False):
        super().__init__()
        self.register_buffer("stride", torch.tensor(3), persistent)
        self.register_buffer("calls", torch.tensor(0), persistent=False)

    def forward(self, x):
        missing = (-x.shape[0]) % self.stride
        self.calls += 1
        return (F.pad(x, (0, missing)) if missing > 0 else x) * self.calls

    def widen(self, x):
        self.stride.add_(1)

    def restart(self, x):
        self.calls = self.stride


def test_a_branch_on_a_constant_scalar(capsys):
    module = PadToStride()
    model = assert_matches_eager(module, X)
    assert "def forward" not in capsys.readouterr().err
    assert_close(model(X), module(X))
    assert list(model.state) == ["calls"]


def test_a_scalar_that_can_change_is_no_constant():
    module = PadToStride()
    model = compile_methods(module, "forward", "widen")
    for name in "forward", "widen", "forward":
        assert_close(getattr(model, name)(X), getattr(module, name)(X))
    assert "prim.If" in ingle.to_mlir(PadToStride(persistent=True).eval(), (X,))
    assert "share its memory" in refusal(compile_methods, PadToStride(), "forward", "restart")
