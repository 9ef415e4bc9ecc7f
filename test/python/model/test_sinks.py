"""`with_sink` delivers a method's outputs one at a time."""

import pytest
import torch
from conftest import as_module, assert_close

import ingle


@pytest.fixture(scope="module")
def staged():
    def function(x, index):
        early = x.exp()
        return {"late": early[index] * 2, "early": early}

    return ingle.compile(as_module(function), (torch.ones(3), torch.tensor([0])))


def test_a_sink_gets_each_output_when_it_is_ready(staged):
    x, seen = torch.randn(3), []

    def sink(index, name, tensor):
        seen.append((index, name, tensor.clone()))
        tensor.zero_()

    result = staged.forward.with_sink(sink)(x, torch.tensor([2]))
    assert_close(result, {"late": x[2:].exp() * 2, "early": x.exp()})
    assert_close(seen, [(1, "early", result["early"]), (0, "late", result["late"])])
    seen.clear()
    with pytest.raises(ingle.Error, match="out of range"):
        staged.forward.with_sink(sink)(x, torch.tensor([3]))
    assert [name for _, name, _ in seen] == ["early"]


def test_a_sink_that_fails(staged):
    args = torch.zeros(3), torch.tensor([0])
    with pytest.raises(ingle.Error, match="sink failed for output 1: ZeroDivisionError"):
        staged.forward.with_sink(lambda *_: 1 / 0)(*args)
    with pytest.raises(ingle.Error, match="cannot use the instance that is calling it"):
        staged.forward.with_sink(lambda *_: staged(*args))(*args)
    with pytest.raises(ingle.Error, match="must be a function"):
        staged.forward.with_sink([])
    assert staged(*args)["late"].tolist() == [2]
