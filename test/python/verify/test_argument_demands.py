"""A call is refused if the module would give something else for it than for the traced one."""

import numpy as np
import pytest
import torch
from conftest import as_module, assert_close, refusal
from torch import nn
from torch.export import Dim

import ingle

A, B, C = torch.arange(6.0).view(3, 2)
MATRIX = torch.arange(12.0).view(3, 4)
TRANSPOSED = MATRIX.T.contiguous().T


def build(function, *args, **options):
    return ingle.compile(as_module(function), args, **options)


def has_demands(function, *args, **options):
    return "unshifted" in ingle.to_mlir(as_module(function), args, **options)


def test_a_dict_in_another_order(tmp_path):
    def function(looked_up, iterated):
        return looked_up["a"] - looked_up["b"], torch.cat([*iterated["inner"].values()])

    usual, other = {"a": A, "b": B}, {"b": B, "a": A}
    build(function, usual, {"inner": usual}).save(tmp_path)
    model = ingle.load(tmp_path)
    assert_close(model(other, {"inner": usual}), function(other, {"inner": usual}))
    message = refusal(model, usual, {"inner": other})
    assert "'args.1.inner' has its keys in the order ['b', 'a'], but the module iterates" in message


def test_keywords_in_another_order():
    model = build(lambda **parts: torch.cat([*parts.values()]), kwargs={"a": A, "b": B})
    assert_close(model(a=B, b=A), torch.cat([B, A]))
    assert "in the order ['b', 'a']" in refusal(model, b=B, a=A)


@pytest.mark.parametrize(
    ("function", "matters"),
    [
        (lambda d: list(d.values())[1] * 2, True),
        (lambda d: d[next(iter(d))] * 2, True),
        (lambda d: sum(d.values()), False),
        (lambda d: {key: value * 2 for key, value in d.items()}, False),
        (lambda d: (lambda a, b, c: a - b * c)(**d), False),
        (lambda d: torch.cat([d[key] for key in sorted(d)]) * len(d), False),
    ],
)
def test_only_an_order_that_changes_the_result_matters(function, matters):
    assert has_demands(function, {"a": A, "b": B, "c": C}) == matters


@pytest.mark.parametrize("example", [(A, A), (A, B)])
def test_one_tensor_given_twice(example):
    model = build(lambda a, b: a * 2 if a is b else a - b, *example)
    assert_close(model(B, B.clone()), B - B)
    for x in (B, B.numpy()):
        assert "'args.0' and 'args.1' are the same object" in refusal(model, x, x)


def test_tensors_that_can_be_the_same_only_at_other_sizes():
    shapes = (({0: Dim("m")}, {0: Dim("n")}),)
    function = lambda a, b: a.sum() if a is b else b.mean()  # noqa: E731
    assert has_demands(function, A, torch.ones(5), dynamic_shapes=shapes)


def test_attention_may_take_one_tensor_thrice():
    module, (q, k, v) = nn.MultiheadAttention(4, 2, batch_first=True), torch.randn(3, 2, 3, 4)
    model = build(module, q, k, v)
    with torch.no_grad():
        assert_close(model(q, q, q), module(q, q, q))


def test_as_strided_of_a_strided_argument():
    model = build(lambda x: x.as_strided((2, 2), (1, 2), 1), MATRIX)
    assert_close(model(MATRIX), MATRIX.as_strided((2, 2), (1, 2), 1).contiguous())
    for x in (TRANSPOSED, np.asfortranarray(MATRIX), MATRIX[:1].expand(3, 4)):
        assert "'args.0' is not contiguous" in refusal(model, x)
    assert "starts in the middle of its memory" in refusal(model, torch.ones(4, 4)[1:])


def test_a_write_that_reaches_only_a_contiguous_argument():
    model, x = build(lambda x, y: x.contiguous().mul_(2) + y, MATRIX, MATRIX), TRANSPOSED.clone()
    assert "'args.0' is not contiguous" in refusal(model, x, MATRIX)
    assert torch.equal(x, MATRIX)
    assert_close(model(MATRIX.clone(), TRANSPOSED), MATRIX * 3)


def write_through_flatten(x):
    y = x + 1
    y.flatten()[::2] = 0
    return y


@pytest.mark.parametrize(
    ("function", "matters"),
    [
        (write_through_flatten, True),
        (lambda x: x * x.stride(0), True),
        (lambda x: x + 1 if x.is_contiguous() else x - 1, True),
        (lambda x: (x if x.is_contiguous() else x.contiguous()).view(-1) * 2, False),
        (lambda x: (x + 1).flatten().relu_(), False),
        (lambda x: x.as_strided((2, 2), x.stride()) * 2, False),
    ],
)
def test_only_strides_that_change_the_result_matter(function, matters):
    assert has_demands(function, MATRIX) == matters


def test_demands_are_found_for_weights_without_data():
    with ingle.empty_weights():
        linear = nn.Linear(2, 2)
    linear.register_forward_pre_hook(lambda _, args: torch.cat([*args[0].values()])[:2])
    assert has_demands(linear, {"a": A, "b": B})
