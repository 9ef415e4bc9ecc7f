"""What the importer makes of `dynamic_shapes`. test_dynamic_shapes.py runs the result."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import sympy
import torch
from conftest import as_module, refusal, run_tool
from torch import nn
from torch.export import AdditionalInputs, Dim, ShapesCollection

import ingle

N, M = Dim("n", min=1, max=64), Dim("m")
X = torch.ones(3, 5)
UNBOUNDED = 2**63 - 1


class Nested(nn.Module):
    def forward(self, x, pair, scale=1.0, *rest, named=None, **others):
        return x * scale


def to_mlir(function, args, dynamic_shapes):
    return ingle.to_mlir(as_module(function), args, dynamic_shapes=dynamic_shapes)


def ranges(text):
    found = re.findall(r'symbolic_int "(.*)" {min_val = (\d+), max_val = (\d+)}', text)
    return {name: (int(least), int(most)) for name, least, most in found}


def bindings(text):
    return re.findall(r"bind_symbolic_shape %(\S+), \[(.*)\], .* -> \((.*)\)>", text)


def test_arguments_are_bound_to_their_dims():
    text = to_mlir(
        lambda x, y: x[1::2] + y.sum(1, True), (torch.ones(3, 5), X[:1]), ({0: 2 * N + 1}, (N, M))
    )
    run_tool("ingle-opt", text=text)
    assert ranges(text) == {"n": (1, 64), "m": (0, UNBOUNDED)}
    assert bindings(text) == [
        ("argument_0", "%n", "s0 * 2 + 1, 5"),
        ("argument_1", "%n, %m", "s0, s1"),
    ]


def collect(tensor, spec):
    collection = ShapesCollection()
    collection[tensor] = spec
    return collection


PAIR = [torch.ones(2), {"key": torch.ones(4, 3)}]
KEY = [None, {"key": {1: N}}]


@pytest.mark.parametrize(
    ("spec", "bound"),
    [
        (None, []),
        ({"x": (Dim.STATIC, 5), "scale": None}, []),
        ({"x": {-2: N}, "pair": KEY}, ["x", "pair.1.key"]),
        (([N, None], None, None, ({0: N},), None, {"extra": {0: N}}), ["x", "argument_3", "extra"]),
        ((None, KEY, None, None, {0: N}, {0: N}), ["pair.1.key", "named", "extra"]),
        ({"rest": [{0: Dim.DYNAMIC}], "extra": {0: Dim.AUTO}}, ["argument_3", "extra"]),
        (collect(PAIR[1]["key"], {0: M}), ["pair.1.key"]),
    ],
)
def test_each_form_of_a_spec(spec, bound):
    args, kwargs = (X, PAIR, 2.0, np.ones(3)), {"named": X + 1, "extra": X + 2}
    text = ingle.to_mlir(Nested().eval(), args, kwargs, dynamic_shapes=spec)
    assert [name for name, _, _ in bindings(text)] == bound


def test_additional_inputs_show_what_varies():
    others = AdditionalInputs()
    others.add((torch.ones(7, 5),))
    assert list(ranges(to_mlir(nn.ReLU(), (X,), others))) == ["input.shape[0]"]
    others.add((1,))
    assert "inputs that are unlike the example" in refusal(to_mlir, nn.ReLU(), (X,), others)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (N, "is a Dim; give a dict by the arguments' names"),
        ({0: N}, "has the key 0, but the example's arguments are ['x', 'pair', 'scale']"),
        (({0: N},), "has 1 items, but the example has the arguments"),
        ({"x": N}, "for 'x', a tensor of rank 2; give a dict by axis"),
        ({"x": {2: N}}, "a tensor of rank 2"),
        ({"x": {1: N, -1: M}}, "a tensor of rank 2"),
        ({"x": (N,)}, "a tensor of rank 2"),
        ({"x": {0: "batch"}}, "has 'batch' for x.shape[0]; give a torch.export.Dim"),
        ({"x": {0: 4}}, "has 4 for x.shape[0], but the example has 3"),
        ({"x": {0: 2 * N}}, "has 2*n for x.shape[0], which the example's 3 is not"),
        ({"x": {0: Dim("n", min=4)}}, "allows 4 or more for n, but the example has 3"),
        ({"x": {1: Dim.AUTO(max=4)}}, "allows 0 to 4 for x.shape[1], but the example has 5"),
        ({"x": (N, N)}, "which is 5 in the example, but another axis makes n = 3"),
        ({"x": (N, Dim("n"))}, "two Dims named 'n'"),
        ({"pair": {0: N}}, "for 'pair', which needs a list of length 2"),
        ({"pair": [None, {"lock": None}]}, "needs a dict with the keys ['key']"),
        ({"scale": Dim.DYNAMIC}, "for 'scale', which is 2.0 and no tensor"),
        (collect(torch.ones(1), {0: N}), "a tensor that is not among the example arguments"),
    ],
)
def test_bad_spec_is_refused(spec, cause):
    assert cause in refusal(to_mlir, Nested(), (X, PAIR, 2.0), spec)


def test_methods_have_their_own_spec():
    methods = {"forward": ingle.Method((X,))}
    message = refusal(ingle.to_mlir, nn.ReLU().eval(), methods=methods, dynamic_shapes=({0: N},))
    assert "give each ingle.Method its own dynamic_shapes" in message


def add_rows(x):
    return sum(x[i] for i in range(x.shape[0]))


@pytest.mark.parametrize("dim", [N, Dim.DYNAMIC])
def test_size_that_the_module_fixes_is_refused(dim):
    message = refusal(to_mlir, add_rows, (X,), ({0: dim},))
    assert f"{__file__}:{add_rows.__code__.co_firstlineno + 1}: error: " in message
    assert "is declared to vary, but the module fixes it at 3" in message


def test_size_that_a_weight_fixes_is_refused(capfd):
    assert "fixes it at 5" in refusal(to_mlir, nn.Linear(5, 2), (X,), ({1: N},))
    assert not capfd.readouterr().err


def test_module_that_runs_only_at_length_one_gives_its_own_error():
    message = refusal(to_mlir, lambda x: x.view(5), (X[:1],), ({0: N},))
    assert "is invalid for input of size" in message and message.endswith("note: with n = 2")


def test_auto_sizes_become_static_or_follow_others():
    def function(x, y, z):
        return torch.cat([x, x]) + y + add_rows(z)

    args = (X, torch.ones(6, 5), X[:1])
    text = to_mlir(function, args, ((Dim.AUTO, None), (Dim.AUTO, None), (Dim.AUTO, None)))
    assert [shape for _, _, shape in bindings(text)] == ["s0, 5", "s0 * 2, 5"]
    assert "%argument_2: !torch.vtensor<[1,5],f32>" in text


def test_range_is_as_tight_as_the_guards():
    table = torch.ones(12, 5)
    text = to_mlir(lambda x: x[2] + (x + table[: x.shape[0]]), (X,), ({0: M},))
    assert ranges(text) == {"m": (3, 12)}
    assert "assert" not in text


def test_graphs_that_differ_only_in_layout_are_one():
    def function(x):
        return x.t().reshape(-1) if x.shape[0] > 1 else x.t()[:, :1].flatten().clone()

    text = to_mlir(function, (X,), ({0: N},))
    assert ranges(text) == {"n": (1, 64)}
    assert "prim.If" not in text and "assert" not in text


def test_too_many_paths_are_refused(monkeypatch):
    monkeypatch.setattr("ingle._frontend.export.size_cases._MOST_GRAPHS", 2)
    message = refusal(to_mlir, lambda x: x * len(x.split(2)), (X,), ({0: Dim("n", max=6)},))
    assert (
        "takes too many paths as its sizes vary; one of them needs ((1 + n) // 2) == 2" in message
    )


def test_guard_that_cannot_be_compiled_is_refused():
    def function(x):
        return x if x.shape[0] ^ 2 > 4 - x.shape[0] % 2 * 4 else -x

    assert "cannot compile the size" in refusal(to_mlir, function, (X,), ({0: Dim("n", max=7)},))


def test_guard_on_a_foreign_symbol_is_refused():
    def function(x):
        x.shape[0].node.shape_env.guards.append(SimpleNamespace(expr=sympy.Symbol("other") > 2))
        return x

    assert "cannot tell at which sizes other > 2 holds" in refusal(
        to_mlir, function, (X,), ({0: N},)
    )


def test_state_cannot_take_a_size_that_varies():
    class Keep(nn.Module):
        def __init__(self):
            super().__init__()
            self.last = X.clone()

        def forward(self, x):
            self.last = x + self.last.sum()

    assert "assigns float32[?, 5] to 'last'" in refusal(to_mlir, Keep(), (X,), ({0: N},))


def test_result_whose_rank_varies_is_refused():
    message = refusal(to_mlir, lambda x: x.squeeze(), (X,), ({0: N},))
    assert "the results differ in rank, dtype or structure from those with n = 3" in message
    assert message.endswith("note: with n = 1")


def test_path_that_cannot_be_traced_is_refused():
    def function(x):
        return x if x.shape[0] > 1 or range(x.argmax()) else -x

    message = refusal(to_mlir, function, (X,), ({0: N},))
    assert "needs a plain Python number" in message and message.endswith("note: with n = 1")


@pytest.mark.parametrize(
    ("layer", "op"),
    [
        (nn.LSTM(5, 4, 2, proj_size=2), "lstm"),
        (nn.GRU(5, 4, bidirectional=True), "gru"),
        (nn.RNN(5, 4, batch_first=True), "rnn_tanh"),
        (nn.RNN(5, 4, nonlinearity="relu"), "rnn_relu"),
    ],
)
def test_recurrent_layers_stay_whole(layer, op):
    text = to_mlir(layer, (X[None],), ({0: N, 1: M},))
    assert text.count(f"torch.aten.{op}.input") == 1
