"""`torch.compile(..., backend="ingle")` does what eager does, or refuses."""

import copy
import functools
import gc
import pickle
import tomllib
import weakref
from importlib.metadata import entry_points
from unittest import mock

import pytest
import torch
from conftest import ROOT, assert_close, refusal
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed

from ingle import _compiler
from ingle._torch_compile import compile_graph, runner, variant

X = torch.linspace(-1, 2, 12).view(3, 4)


@pytest.fixture(autouse=True)
def _fresh_and_without_gradients():
    torch.compiler.reset()
    with torch.no_grad():
        yield


@pytest.fixture
def work(monkeypatch):
    """Counts the compilations, and the times that weights are packed again."""
    names = []

    def record(function, *args, **kwargs):
        names.append(function.__name__)
        return function(*args, **kwargs)

    for owner, name in (_compiler, "build_model"), (variant, "load"):
        monkeypatch.setattr(owner, name, functools.partial(record, getattr(owner, name)))
    return lambda: (names.count("build_model"), names.count("load"))


def compiled(function, **options):
    return torch.compile(function, backend="ingle", **options)


def early_refusal(function, *args):
    """Dynamo wraps what a backend raises while it is given a graph."""
    with pytest.raises(BackendCompilerFailed) as caught:
        function(*args)
    return refusal(mock.Mock(side_effect=caught.value.inner_exception))


def make_net():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout()).eval()


def test_a_checkout_has_the_entry_point_of_a_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (found,) = entry_points(group="torch_dynamo_backends", name="ingle")
    assert project["entry-points"]["torch_dynamo_backends"] == {"ingle": found.value}


def take_a_step(module, **options):
    with torch.enable_grad():
        module(X).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.1, **options).step()


def test_changed_weights_are_packed_again(work):
    module = make_net()
    # The library must not rely on a tie that only the first call has.
    module[1].bias.data = module[0].bias.data
    fast = compiled(lambda net: net(X))
    changes = [
        lambda: None,
        lambda: module[0].weight[0].mul_(2),
        lambda: take_a_step(module),
        lambda: take_a_step(module, fused=True),
        lambda: setattr(module[0], "bias", nn.Parameter(torch.rand(8))),
        lambda: module.load_state_dict(make_net().state_dict()),
        lambda: setattr(module[0].weight, "data", torch.rand(8, 4)),
        lambda: (module.train()(X), module.eval()),
    ]
    for count, change in enumerate(changes):
        change()
        assert_close([fast(module), fast(module)], [module(X)] * 2)
        assert work() == (1, count)

    # Another instance shares the library. Each keeps its packed weights, and can be freed.
    other = make_net()
    for _ in range(2):
        assert_close([fast(other), fast(module)], [other(X), module(X)])
    assert work() == (1, len(changes))
    weight = weakref.ref(other[0].weight)
    del other
    gc.collect()
    assert weight() is None


def test_inference_weights_on_each_side_of_a_graph_break(work):
    def function(x):
        y = x + weight
        torch._dynamo.graph_break()
        return y * weight

    with torch.inference_mode():
        weight, fast = nn.Parameter(torch.ones(4)), compiled(function)
        for _ in range(2):
            assert_close(fast(X), function(X))
            weight.mul_(2)
    assert work() == (2, 0)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))
        self.register_buffer("total", torch.zeros(4))
        self.register_buffer("last", torch.zeros(3, 4))

    def forward(self, x):
        self.total.add_(x.mul_(2)[0])
        self.last = self.last + x
        return self.last * self.total * self.gain.add_(1)


def test_writes_reach_inputs_buffers_and_parameters(work):
    module, eager, x, eager_x = Stateful(), Stateful(), X.clone(), X.clone()
    fast = compiled(module)
    for _ in range(6):
        assert_close(
            (fast(x), x, module.state_dict()), (eager(eager_x), eager_x, eager.state_dict())
        )
    assert work() == (3, 2)


def test_a_write_to_a_view_of_a_weight():
    weight = nn.Parameter(torch.ones(4))
    fast = compiled(lambda x: x.mul_(2) + weight)
    assert "shares its memory with" in refusal(fast, weight.detach()[:1])


def test_views_last_across_a_graph_break():
    def function(x):
        row, y = x[:, 1], x.t() * 2
        column, repeated = y[1:], y[0].expand(2, -1)
        torch._dynamo.graph_break()
        return row, y, column, repeated

    fast = compiled(function)
    for rows in 3, 5:
        x = torch.randn(rows + 1, 4)[1:]
        torch._dynamo.maybe_mark_dynamic(x, 0)
        outcomes = []
        for call, argument in (fast, x), (function, x.clone()):
            results = call(argument)
            results[0].add_(1)
            results[2].add_(1)
            outcomes.append((argument, results, [result.stride() for result in results]))
        assert_close(*outcomes)


def test_views_that_cannot_be_made_again():
    assert "another dtype" in early_refusal(compiled(lambda x: x.view(torch.int32)), X)
    assert "its conjugate" in early_refusal(compiled(lambda z: z.conj()), X.cfloat())
    fast = compiled(lambda x, y: (y[1:], x + 1))
    assert_close(fast(X[0], X[1]), (X[1, 1:], X[0] + 1))
    assert "now do not" in refusal(fast, X[0], X[1].clone())


def test_a_view_whose_size_depends_on_values():
    def function(x, count):
        return (x + 1).expand(count.item(), 3, 4)

    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        assert "depends on" in refusal(compiled(function), X, torch.tensor(2))


def test_one_library_serves_varying_sizes_and_numbers(work):
    def function(x, count, scale):
        return x * scale + count, x.shape[0] + count

    fast = compiled(function, dynamic=True)
    for rows, count, scale in (3, 2, 0.5), (9, 5, 0.5), (2, 7, 1.5), (6, 3, 2.5):
        x = torch.randn(rows)
        assert_close(fast(x, count, scale), function(x, count, scale))
    assert work() == (2, 0)


def test_an_int_that_dynamo_specializes_on_is_a_constant():
    fast = compiled(lambda size: X.unfold(-1, size, 1), dynamic=True)
    for size in 2, 3, 2:
        assert_close(fast(size), X.unfold(-1, size, 1))


def test_numbers_that_cannot_vary_are_compiled_one_by_one(monkeypatch):
    def spectrum(length):
        return torch.fft.rfft(torch.arange(length) * 1.0).abs()

    monkeypatch.setattr(runner, "_MOST_VARIANTS", 1)
    fast = compiled(spectrum, dynamic=True)
    for length in 6, 6:
        assert_close(fast(length), spectrum(length))
    message = refusal(fast, 4)
    assert "compiled for 1 sets" in message and "fft" in message


def test_gradients_are_refused():
    layer = nn.Linear(4, 4)

    def without_gradients(x):
        torch.set_grad_enabled(False)
        return x + layer.bias

    with torch.enable_grad():
        assert "inference only" in early_refusal(compiled(layer), X)
        written = compiled(lambda x: x.add_(layer.bias).detach() + 1)
        assert "inference only" in early_refusal(written, X.clone())
        assert_close(compiled(without_gradients)(X), X + layer.bias)
        assert not torch.is_grad_enabled()


def test_options_are_passed_on(tmp_path):
    (tmp_path / "records.jsonl").touch()
    options = {"precision": "bf16", "threads": 1, "tuning": tmp_path / "records.jsonl"}
    layer, x = nn.Linear(64, 64, bias=False), torch.eye(64)
    rounded = copy.deepcopy(layer).bfloat16().float()
    assert_close(compiled(layer, options=options)(x), rounded(x))
    assert "threads is 0" in early_refusal(compiled(layer, options={"threads": 0}), x)


def test_other_refusals():
    def sine(x):
        return x.sin()

    def set_up(x):
        torch.set_autocast_cache_enabled(True)
        return x.sin()

    assert "no option 'speed'" in early_refusal(compiled(sine, options={"speed": 1}), X)
    assert "no mode 'max-autotune'" in early_refusal(compiled(sine, mode="max-autotune"), X)
    assert "on the meta device" in early_refusal(compiled(sine), X.to("meta"))
    assert "changes a setting" in early_refusal(compiled(set_up), X)
    assert "did not trace into" in refusal(compile_graph, torch.fx.symbolic_trace(make_net()), [X])
    with torch.autocast("cpu"):
        assert "under autocast" in refusal(compiled(sine), X)
    assert __file__ in refusal(compiled(lambda x: x + torch.special.bessel_j0(x)), X)


def test_a_product_of_ints_is_exact_or_an_error():
    def function(x, seed):
        return x + seed * seed * seed % 7

    fast = compiled(function)
    for seed in 3, 4, 2**21 - 1:
        assert_close(fast(X, seed), function(X, seed))
    assert "must be below 2**63" in refusal(fast, X, 2**21)


def test_a_pickle_names_the_backend_as_the_release_did():
    module = nn.Linear(4, 2).eval()
    stream = pickle.dumps(compiled(module), 0)
    assert b"cingle._dynamo\ncompile_graph\n" in stream
    assert_close(pickle.loads(stream)(X), module(X))
