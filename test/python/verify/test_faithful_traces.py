"""A traced graph is checked against the module's own call, and refused if it differs."""

import contextlib
import copy
import functools
import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from conftest import Function, as_module, assert_close, assert_matches_eager, find_line, refusal
from torch import nn
from torch.compiler import is_compiling, is_exporting
from torch.export import Dim
from torch.nn.modules import module as modules

import ingle
from ingle._verify import sandbox, traces

X = torch.tensor([0.5, -1.5, 2.5])
DIFFERS = "differs from eager PyTorch"


def trace(module, *args, **options):
    return ingle.to_mlir(as_module(module), args or None, **options)


def by_type(x):
    return x * 2 if type(x) is torch.Tensor else x * 3


@pytest.mark.parametrize(
    "function",
    [
        by_type,
        lambda x: x.relu() if is_exporting() else F.gelu(x),
        lambda x: x + is_compiling(),
        lambda x: x if type(x).__name__ == "Tensor" else -x,
        lambda x: -x if torch.overrides.has_torch_function((x,)) else x,
    ],
)
def test_a_layer_that_acts_otherwise_while_it_is_traced_is_named(function):
    module = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.Tanh(), Function(function))).eval()
    message = refusal(ingle.compile, module, (X,))
    assert f"the traced graph of forward {DIFFERS}: 'result' has a relative error" in message
    assert "the first layer that differs is '1.1' (Function): its 'result'" in message


@pytest.mark.parametrize("value", [0, torch.nan, 1e38])
def test_an_example_that_hides_the_difference(value):
    assert DIFFERS in refusal(trace, by_type, torch.full((3,), float(value)))


def test_an_example_without_data():
    assert DIFFERS in refusal(trace, by_type, torch.empty(3, device="meta"))


def test_memory_that_is_never_written_is_no_difference():
    def function(x):
        y = x.new_empty(2, 3000)
        y[0, :3] = x
        return y

    trace(function, X)


def test_an_example_that_eager_refuses():
    table, ids = nn.Embedding(4, 3), torch.tensor([2**50, -7])
    model = ingle.compile(table.eval(), (ids,))
    assert_close(model(torch.tensor([3, 1])), table.weight[[3, 1]].detach())
    assert "with random values" in refusal(trace, nn.Sequential(table, Function(by_type)), ids)


def test_a_branch_on_large_values_that_only_eager_takes():
    def function(x):
        return x / 100 if not is_exporting() and x.abs().max() > 100 else x + 0

    assert "with large random values" in refusal(trace, function, X)


@pytest.mark.parametrize("function", [torch.relu, lambda x: x.clamp(max=50)])
def test_branches_that_agree_only_on_the_example(function):
    message = refusal(trace, lambda x: function(x) if is_exporting() else x + 0, X.abs())
    assert DIFFERS in message and "random values" in message


def test_branches_that_agree_are_compiled():
    def function(x):
        if not is_exporting():
            assert x.isfinite().all()
            return x.softmax(0), x.sort().values, x.double().sum().float()
        return x.exp() / x.exp().sum(), -(-x).sort(descending=True).values, x.sum()

    assert_matches_eager(function, X)


def test_a_loop_that_the_example_would_never_end():
    def function(x):
        return torch.while_loop(lambda x: x.sum() < 100, lambda x: (x * 2,), (x.abs(),))[0]

    model = ingle.compile(as_module(function), (torch.zeros(2),))
    assert model(torch.ones(2)).tolist() == [64, 64]


def test_a_difference_after_cond():
    def function(x):
        return by_type(torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)))

    assert DIFFERS in refusal(trace, function, X)


def test_a_difference_at_other_sizes_than_the_examples():
    def function(x):
        return by_type(x) if x.shape[0] > 5 else x + 1

    shapes = ({0: Dim("n", min=2, max=9)},)
    assert "in the shapes [6]" in refusal(trace, function, X, dynamic_shapes=shapes)


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("level", torch.zeros(()))
        self.inner = Function(by_type)

    def open(self):
        self.level.add_(1)

    def read(self, x):
        return self.inner(x * self.level)


@pytest.mark.parametrize("names", [("open", "read"), ("read", "open")])
def test_a_difference_that_needs_another_methods_state(names):
    module, examples = Gate(), {"open": ingle.Method(), "read": ingle.Method((X,))}
    message = refusal(trace, module, methods={name: examples[name] for name in names})
    assert f"read {DIFFERS}" in message and "is 'inner' (Function)" in message
    assert module.level == 0


def test_a_python_value_that_only_eager_changes():
    class Stepping(nn.Module):
        step = 1

        def forward(self, x):
            y = x * self.step
            self.step += not is_exporting()
            return y

    module = Stepping()
    module.step = 1
    assert DIFFERS in refusal(trace, module, X)
    assert module.step == 1


def test_a_weight_that_only_eager_writes():
    module = nn.Linear(3, 3)
    before = module.bias.detach().clone()
    module.register_forward_hook(lambda m, *_: None if is_exporting() else m.bias.add_(1)[:0].sum())
    module.register_forward_hook(lambda m, args, result: args[0])
    assert "state 'bias'" in refusal(trace, module, X)
    assert torch.equal(module.bias, before)


def test_the_check_leaves_state_arguments_and_generators_as_they_were():
    class Writer(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(3))

        def forward(self, x):
            if not is_exporting():
                torch.rand(())
            return self.total.add_(x.mul_(2))

    module, x = Writer(), X.clone()
    total, generator = module.total, torch.get_rng_state()
    trace(module, x)
    assert module.total is total and total.tolist() == [1, 1, 1] and total._version == 0
    assert torch.equal(x, X) and torch.equal(torch.get_rng_state(), generator)


def without_data(function):
    with torch.device("meta"):
        layers = nn.Embedding(1 << 20, 1 << 17), nn.Linear(1 << 17, 3), nn.BatchNorm1d(3)
    return nn.Sequential(*layers, Function(function)), torch.tensor([3, 1 << 19])


@pytest.mark.parametrize("function", [by_type, lambda x: x.relu() if is_exporting() else F.gelu(x)])
def test_weights_without_data_are_made_up(function):
    module, ids = without_data(function)
    message = refusal(trace, module, ids)
    assert "and random weights" in message and "differs is '3' (Function)" in message
    assert all(parameter.is_meta for parameter in module.parameters())


def test_branches_that_agree_need_no_weights():
    assert "aten.add" in trace(*without_data(lambda x: x + x if is_exporting() else x * 2))


def test_attention_without_weights_takes_one_tensor_for_all():
    real, x = nn.MultiheadAttention(8, 2).eval(), torch.randn(3, 8)
    module, example = copy.deepcopy(real).to("meta"), (x, x.clone(), x.clone())
    model = ingle.compile(module, example, weights=real.state_dict())
    assert_close(model(x, x, x)[0], real(x, x, x)[0].detach())


@pytest.fixture
def largest_result(monkeypatch):
    """Has the number of elements of the largest matrix product that is computed."""
    sizes, run_op = [0], sandbox.Sandbox._run

    def run(self, op, args, kwargs):
        result = run_op(self, op, args, kwargs)
        if op._opname.endswith("mm") and result[0, :8].any():
            sizes[0] = max(sizes[0], result.numel())
        return result

    monkeypatch.setattr(sandbox.Sandbox, "_run", run)
    return sizes


def test_a_heavy_call_is_made_only_if_its_path_differs(largest_result):
    layers, x = [nn.Linear(2048, 2048)] * 8, torch.ones(32, 2048)
    trace(nn.Sequential(*layers), x)
    assert largest_result == [0]
    assert "differs is '8'" in refusal(trace, nn.Sequential(*layers, Function(by_type)), x)
    assert largest_result == [x.numel()]


def test_a_heavy_call_that_fails_on_zeros_is_made():
    def function(x):
        assert is_exporting() or x.any()
        return by_type(x)

    module = nn.Sequential(*[nn.Linear(2048, 2048)] * 8, Function(function))
    assert "differs is '8'" in refusal(trace, module, torch.ones(32, 2048))


class Encoder(nn.Module):
    def __init__(self, call):
        super().__init__()
        config = transformers.BertConfig(vocab_size=9, hidden_size=24, num_hidden_layers=1)
        self.bert, self.call = transformers.BertModel(config), call

    def forward(self, ids, mask):
        return self.call(self.bert, ids, mask)


@pytest.fixture
def as_if_heavy(monkeypatch):
    """Gives a call's arguments."""
    monkeypatch.setattr(traces, "is_heavy", lambda *_: True)
    return torch.arange(8)[None], torch.arange(8)[None].lt(5).long()


def test_a_mask_that_transformers_drops_is_no_other_path(as_if_heavy, monkeypatch):
    monkeypatch.delattr(traces, "run_graph")
    ids, mask = as_if_heavy
    trace(Encoder(lambda bert, *args: bert(*args)[0]), ids, torch.ones_like(mask))


@pytest.mark.parametrize(
    "call",
    [
        lambda bert, ids, mask: bert(ids, None if is_exporting() else mask)[0],
        lambda bert, ids, _: bert(ids)[is_exporting()],
        lambda bert, ids, _: bert(ids)[0] * transformers.utils.is_torchdynamo_compiling(),
    ],
)
def test_another_path_around_transformers(as_if_heavy, call):
    assert DIFFERS in refusal(trace, Encoder(call), *as_if_heavy)


# Errors that the module catches


def catching(test):
    def function(x):
        with contextlib.suppress(Exception):
            if test(x):
                x = x / 7
        return x + 0

    return function


@pytest.mark.parametrize(
    "test",
    [
        lambda x: range(x.argmax()),
        lambda x: math.sqrt(x.max().item()) > 1e9,
        lambda x: x.numpy().max() > 1e9,
        lambda x: np.asarray(x).max() > 1e9,
        lambda x: list(x[x > 1e9]),
        lambda x: torch.ops.aten.equal(x, x * 2),
    ],
)
def test_an_error_of_tracing_that_the_module_catches(test):
    message = refusal(trace, catching(test), X)
    assert f"{__file__}:{find_line(catching, 'if test')}: note: the module catches" in message


@pytest.mark.parametrize("test", [lambda x: x.size(2), lambda x: {}["key"], lambda x: x.missing])
def test_an_error_that_eager_raises_too_may_be_caught(test):
    assert "aten.div" not in trace(catching(test), X)


# Hooks and types


def test_global_hooks_run_once_for_each_layer():
    module = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    with (
        modules.register_module_forward_pre_hook(lambda _, args: args[0] * 2),
        modules.register_module_forward_hook(lambda _, args, result: result + 1),
    ):
        assert_matches_eager(module, X)


def test_a_global_hook_that_keeps_results():
    kept = []
    with modules.register_module_forward_hook(lambda _, args, result: kept.append(result)):
        assert "when it is called: 'kept[0]'" in refusal(trace, nn.Tanh(), X)
    assert not kept


def test_hooks_with_keywords_and_a_test_for_parameters():
    def scale(layer, args, kwargs):
        return (), {"input": kwargs["input"] * (2 if isinstance(layer.bias, nn.Parameter) else 3)}

    module = nn.Linear(3, 3)
    module.register_forward_pre_hook(scale, with_kwargs=True)
    assert_matches_eager(module, kwargs={"input": X})


def test_a_parameter_that_a_list_holds_too_is_still_one():
    module = nn.Linear(3, 3)
    module.listed = [module.bias]
    module.register_forward_hook(lambda m, _, y: y * isinstance(m.listed[0], nn.Parameter))
    assert_matches_eager(module, X)


def test_a_hook_that_tests_a_type():
    module = nn.Sequential(nn.Linear(3, 3))
    module[0].register_forward_hook(lambda m, _, y: y * 2 if type(m.bias) is nn.Parameter else y)
    assert "the first layer that differs is '0' (Linear)" in refusal(trace, module, X)


def test_compiling_under_autocast():
    with torch.autocast("cpu"):
        for function in (ingle.compile, ingle.to_mlir, ingle.verify):
            assert "under torch.autocast" in refusal(function, nn.Linear(3, 3).eval(), (X,))


# nn.TransformerEncoder

PADDINGS = [
    [[0, 0, 0, 0], [0, 0, 0, 0]],
    [[0, 0, 0, 0], [0, 0, 1, 1]],
    [[0, 0, 1, 1], [0, 1, 1, 1]],
    [[0, 0, 0, 1], [1, 0, 0, 0]],
    [[0, 0, 0, 1], [1, 1, 1, 1]],
]


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize(
    ("options", "as_floats"),
    [
        ({}, False),
        ({"norm": nn.LayerNorm(8)}, True),
        ({"mask_check": False}, False),
        ({"enable_nested_tensor": False}, False),
    ],
)
def test_an_encoder_gives_what_eager_does_at_padded_positions(options, as_floats):
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    module, x = (
        nn.TransformerEncoder(layer, 1, **copy.deepcopy(options)).eval(),
        torch.randn(2, 4, 8),
    )
    if module.norm:
        nn.init.normal_(module.norm.bias)
    masks = [torch.tensor(rows, dtype=torch.bool) for rows in PADDINGS]
    if as_floats:
        masks = [torch.where(mask, -torch.inf, 0) for mask in masks]
    model = ingle.compile(module, (x, None, masks[0]))
    # With no packing, eager's fused kernel gives NaN for a row that is all padding.
    for mask in masks if module.use_nested_tensor else masks[:-1]:
        with torch.no_grad():
            assert_close(model(x, None, mask), module(x, None, mask))


# Caches


@pytest.mark.parametrize("size", [None, 4])
def test_a_cache_keeps_its_entries_and_gets_no_others(size):
    @functools.lru_cache(size)
    def ramp(length):
        return {"values": torch.arange(float(length))}

    kept = ramp(5)
    assert_close(
        ingle.compile(as_module(lambda x: x * ramp(len(x))["values"]), (X,))(X)[2], X[2] * 2
    )
    assert ramp.cache_info().currsize == 1 and ramp(5) is kept
    for length in itertools.chain(range(9), range(9)):
        assert type(ramp(length)["values"]) is torch.Tensor


def test_a_cached_method():
    class Masked(nn.Module):
        @functools.cache  # noqa: B019
        def mask(self, length):
            return torch.ones(length).cumsum(0)

        def forward(self, x):
            return x * self.mask(len(x))

    module = Masked()
    trace(module, X)
    assert type(module(X)) is torch.Tensor


def test_a_numpy_view_of_state():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", torch.zeros(2))
            self.view = self.count.numpy()[1:]

        def forward(self, x):
            y = x * float(self.view[0])
            self.count += 1
            return y

    assert "'count', which shares its memory with the NumPy array 'view'" in refusal(
        trace, Counter(), X
    )


def test_state_may_come_from_an_array_that_no_call_reads():
    module = Gate()
    module.first = np.zeros((), np.float32)
    module.level = torch.from_numpy(module.first)
    trace(module, methods={"open": ingle.Method()})
    assert module.first == 0
