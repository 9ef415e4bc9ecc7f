"""A call under autograd, autocast or a tracer does what eager does, or raises an error."""

import pytest
import torch
from conftest import as_module, assert_close, refusal
from torch.autograd import forward_ad

import ingle

X = torch.linspace(-1, 2, 6).view(2, 3)


def function(x, total):
    total += x
    return x @ x.T, x.bfloat16(), x.argmax()


@pytest.fixture(scope="module")
def model():
    return ingle.compile(as_module(function), (X, torch.zeros(2, 3)))


def test_backward_through_a_result_is_an_error(model):
    leaf, totals, sunk = X.clone().requires_grad_(), torch.zeros(2, 2, 3), []
    results = model.forward.with_sink(lambda *output: sunk.append(output[2]))(leaf, totals[1])
    assert_close(results, function(X, torch.zeros(2, 3)))
    assert_close(totals[1], X)
    assert [result.requires_grad for result in results] == [True, True, False]
    tracked = [*results[:2], *(tensor for tensor in sunk if tensor.is_floating_point()), totals]
    for tensor in tracked:
        loss = tensor.mul_(2).sum() + leaf.sum()
        assert "forward: has no derivative" in refusal(loss.backward)


def test_results_that_autograd_does_not_track(model):
    leaf = X.clone().requires_grad_()
    (model(leaf, torch.zeros(2, 3))[0].detach().sum() * leaf.sum()).backward()
    assert_close(leaf.grad, (X @ X.T).sum().expand(2, 3))
    assert not model(X, torch.zeros(2, 3))[0].requires_grad
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert not model(leaf, torch.zeros(2, 3))[0].requires_grad


def test_a_tangent_is_not_dropped(model):
    with forward_ad.dual_level():
        assert "has no derivative" in refusal(model, forward_ad.make_dual(X, X), torch.zeros(2, 3))
        assert_close(model(X, torch.zeros(2, 3))[0], X @ X.T)


@pytest.mark.parametrize("start", [0, 4])
def test_a_functional_tensor_has_no_memory_to_read(start):
    negate = ingle.compile(as_module(torch.neg), (torch.ones(8 - start),))
    message = refusal(torch.func.functionalize(lambda x: negate(x[start:])), torch.ones(8))
    assert "forward: input 0" in message


def test_autocast_is_refused_where_it_would_apply(model):
    with torch.autocast("cpu"):
        assert "under torch.autocast" in refusal(model, X, torch.zeros(2, 3))
        product = model(X.numpy(), torch.zeros(2, 3).numpy())[0]
        with torch.autocast("cpu", enabled=False):
            assert_close([model(X, torch.zeros(2, 3))[0], torch.tensor(product)], [X @ X.T] * 2)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_a_trace_would_keep_one_result(model):
    message = refusal(torch.jit.trace, lambda x: model(x, torch.zeros(2, 3))[0] + x[:, :2], X)
    assert "under torch.jit.trace" in message
