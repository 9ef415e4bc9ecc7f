"""Modules with state and several methods, each against an eager copy over many calls."""

import copy
import math
import re

import pytest
import torch
import torch.nn.functional as F
from conftest import assert_close
from torch import nn

import ingle


class Twins:
    """A compiled model and an eager copy of its module, which every call compares."""

    def __init__(self, module, **examples):
        self.eager = copy.deepcopy(module.eval())
        methods = {name: ingle.Method(args) for name, args in examples.items()}
        self.model = ingle.compile(module, methods=methods)
        assert_close(dict(module.named_buffers()), dict(self.eager.named_buffers()), 0)
        self.history = []

    def call(self, name, *args):
        eager_args = copy.deepcopy(args)
        with torch.no_grad():
            expected = copy.deepcopy(getattr(self.eager, name)(*eager_args))
        result = getattr(self.model, name)(*args)
        assert_close(args, eager_args, name="arguments")
        self.history.append((result, expected))
        # No call may change what an earlier one returned.
        assert_close(*map(list, zip(*self.history, strict=True)))
        self.assert_same_state()

    def assert_same_state(self):
        for name, value in self.model.state.items():
            expected = self.eager
            for step in re.findall(r"\w+", name):
                expected = expected[int(step)] if step.isdigit() else getattr(expected, step)
            assert_close(value, expected.detach(), name=name)


class StreamingConv(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 3, 4)
        self.register_buffer("history", torch.zeros(1, 2, 3))

    def forward(self, x):
        window = torch.cat([self.history, x], dim=2)
        self.history.copy_(window[..., -3:])
        return self.conv(window)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.input, self.recur = nn.Linear(3, 4), nn.Linear(4, 4)
        self.register_buffer("start", torch.randn(1, 4))
        self.hidden = torch.randn(1, 4)

    def forward(self, x):
        self.hidden = torch.tanh(self.input(x) + self.recur(self.hidden))
        return self.hidden

    def restart(self):
        self.hidden = self.start


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        self.total += x
        return self.fc(self.total)


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = self.again = Accumulator()
        self.head = nn.Linear(3, 3)
        self.head.weight = self.first.fc.weight
        self.register_buffer("tied", self.first.total)

    def peek(self):
        return self.tied * 2

    def forward(self, x):
        y = self.again(self.first(x).tanh())
        self.tied.mul_(0.5)
        return self.head(y) + self.first.total


def test_a_streaming_convolution():
    twins = Twins(StreamingConv(), forward=(torch.randn(1, 2, 2),))
    for _ in range(10):
        twins.call("forward", torch.randn(1, 2, 2))


def test_a_history_that_is_assigned_a_strided_view():
    class Assigning(StreamingConv):
        def forward(self, x):
            window = torch.cat([self.history, x], dim=2)
            self.history = window[..., -3:]
            return self.conv(window).flatten().relu_()

    twins = Twins(Assigning(), forward=(torch.randn(1, 2, 2),))
    for _ in range(3):
        twins.call("forward", torch.randn(1, 2, 2))


def test_a_cell_that_assigns_its_hidden_state():
    twins = Twins(Recurrent(), forward=(torch.randn(1, 3),), restart=())
    assert list(twins.model.state) == ["hidden"]
    for step in range(12):
        twins.call("forward", torch.randn(1, 3))
        if step % 5 == 4:
            twins.call("restart")


def test_state_that_starts_as_a_view_of_a_weight_and_is_only_assigned():
    module = Recurrent()
    module.hidden = module.start[:]
    twins = Twins(module, forward=(torch.randn(1, 3),), restart=())
    for _ in range(2):
        twins.call("forward", torch.randn(1, 3))
        twins.call("restart")


def test_ties_and_a_submodule_with_two_names():
    twins = Twins(Shared(), peek=(), forward=(torch.randn(3),))
    for _ in range(10):
        twins.call("forward", torch.randn(3))
        twins.call("peek")
    assert len(twins.model.state) == 1
    for name in ("tied", "first.total", "again.total"):
        assert_close(twins.model.state[name], twins.eager.tied)


class Writer(nn.Module):
    """Each method is one way to write."""

    def __init__(self):
        super().__init__()
        self.register_buffer("grid", torch.randn(4, 4))
        self.position = torch.tensor(1)
        self.gain = nn.Parameter(torch.randn(4))
        self.low, self.high = torch.randn(2, 4)
        self.current, self.previous = torch.zeros(4), torch.ones(4)
        self.pair = (torch.randn(4), torch.randn(4))
        self.listed = [torch.zeros(4), self.grid]

    def through_views(self, x):
        row, column, before = self.grid[1], self.grid.T[2], self.grid.clone()
        row.add_(x)
        column.mul_(0.5)
        self.grid.view(-1)[::5] = x
        return before, row, column, self.listed[1]

    def shift(self, x):
        self.grid[1:] = self.grid[:-1].clone()
        self.grid[0] = x

    def ring(self, x):
        self.grid[self.position] = x[None].double()
        self.grid[1:3, self.position - 4] = x[2:]
        self.grid[None, ..., 3, 3 - self.position] = 7
        self.position.add_(1).remainder_(4)

    def attributes(self, x):
        self.gain.data.mul_(0.9)
        self.low += x * self.gain
        self.high[1:3] = self.low[:2]
        self.listed[0].sub_(self.high)

    def assign(self, x):
        self.previous, self.current = self.current, x
        self.pair = (self.pair[1], self.pair[0] + self.previous)
        return self.previous


def test_writes_through_views_and_to_every_kind_of_attribute():
    names = ["through_views", "shift", "ring", "attributes", "assign"]
    twins = Twins(Writer(), **dict.fromkeys(names, (torch.randn(4),)))
    state = "grid position gain low high current previous pair[0] pair[1] listed[0]"
    assert set(twins.model.state) == set(state.split())
    for name in names * 4:
        twins.call(name, torch.randn(4))


class Uniform(nn.Module):
    def __init__(self):
        super().__init__()
        self.values = [
            torch.full((3,), -0.0),
            torch.tensor([0.0, -0.0]).repeat(5000),
            torch.full((3,), math.nan),
            torch.full((3,), -math.inf, dtype=torch.float64),
            torch.full((3,), 0.1),
            torch.full((3,), 200, dtype=torch.uint8),
            torch.tensor(-(2**63)),
            torch.ones(3, dtype=torch.bool),
        ]

    def forward(self):
        for value in self.values:
            value.zero_()


def test_state_starts_with_the_modules_bits_and_uniform_state_is_not_stored():
    with torch.inference_mode():
        module = Uniform().eval()
    assert re.findall('dense_resource<"(.*)">', ingle.to_mlir(module, ())) == ["values[1]"]
    model = ingle.compile(module, ())
    for _ in range(2):
        for index, value in enumerate(module.values):
            found = model.state[f"values[{index}]"]
            assert torch.equal(*(t.reshape(-1).view(torch.uint8) for t in (found, value)))
        assert model() is None
        assert not any(value.any() for value in model.state.values())
        model.reset()


def test_inputs_are_written_back():
    class Scaler(Accumulator):
        def forward(self, x, pair):
            pair[1][1:].add_(self.total[:2])
            x.mul_(pair[1])
            self.total.add_(pair[0])
            return x + 1

    def arguments():
        return torch.randn(3, 2).T, [torch.randn(3), torch.randn(3)]

    twins = Twins(Scaler(), forward=arguments())
    for _ in range(4):
        twins.call("forward", *arguments())


class Layer(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.norm, self.qkv, self.out = nn.RMSNorm(16), nn.Linear(16, 32), nn.Linear(16, 16)
        self.register_buffer("keys", torch.zeros(1, 2, length, 4))
        self.register_buffer("values", torch.zeros(1, 2, length, 4))

    def forward(self, x, positions, mask):
        heads = self.qkv(self.norm(x)).view(1, -1, 8, 4).transpose(1, 2)
        query, key, value = heads.split([4, 2, 2], dim=1)
        self.keys.index_copy_(2, positions, key * positions[:, None].cos())
        self.values[:, :, positions] = value
        y = F.scaled_dot_product_attention(query, self.keys, self.values, mask, enable_gqa=True)
        return x + F.silu(self.out(y.transpose(1, 2).reshape(x.shape)))


class Decoder(nn.Module):
    LENGTH = 8

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 16)
        self.layers = nn.ModuleList(Layer(self.LENGTH) for _ in range(2))
        self.register_buffer("filled", torch.tensor(0))

    def prefill(self, tokens):
        positions = torch.arange(tokens.shape[1]) + self.filled
        self.filled += tokens.shape[1]
        x, mask = self.embedding(tokens), positions[:, None] >= torch.arange(self.LENGTH)
        for layer in self.layers:
            x = layer(x, positions, mask)
        return F.linear(x[:, -1], self.embedding.weight)

    decode = prefill

    def rewind(self):
        self.filled.zero_()


def tokens(count):
    return torch.randint(20, (1, count))


@pytest.fixture(scope="module")
def decoder():
    return Twins(Decoder(), prefill=(tokens(3),), decode=(tokens(1),), rewind=())


def test_a_decoder_with_a_cache(decoder):
    for _ in range(2):
        decoder.call("rewind")
        decoder.call("prefill", tokens(3))
        for _ in range(5):
            decoder.call("decode", tokens(1))


def test_a_bad_token_or_a_full_cache_leaves_the_state_as_it_was(decoder):
    decoder.call("rewind")
    decoder.call("prefill", tokens(3))
    decoder.call("prefill", tokens(3))
    for name, wrong in [("decode", torch.tensor([[20]])), ("prefill", tokens(3))]:
        with pytest.raises(ingle.Error, match="out of range"):
            getattr(decoder.model, name)(wrong)
        decoder.assert_same_state()
        decoder.call("decode", tokens(1))


def test_a_ring_buffer_that_returns_one_of_its_rows():
    class Delay(nn.Module):
        def __init__(self):
            super().__init__()
            self.ring, self.position = torch.randn(3, 2), torch.tensor(0)

        def forward(self, x):
            self.ring[self.position % 3] = x
            self.position += 1
            return self.ring[self.position % 3]

    twins = Twins(Delay(), forward=(torch.randn(2),))
    for _ in range(5):
        twins.call("forward", torch.randn(2))


class Control(Accumulator):
    def branch(self, x):
        def grow(x):
            return self.fc(x.reshape(1, 3)).flatten(), self.total + x

        def shrink(x):
            return x.cos(), torch.cond(x[0] > 0, torch.neg, torch.tanh, (self.total,))

        y, total = torch.cond(x.sum() > 0, grow, shrink, (x,))
        self.total.copy_(total)
        return y

    def loop(self, x, limit):
        def step(i, n, y):
            return i + 1, n + 2, self.fc(y).tanh() + self.total * i

        start = torch.tensor(0), 0, x
        i, n, y = torch.while_loop(lambda i, n, y: i < limit, step, start)
        return i, y * n


def test_cond_and_while_loop():
    twins = Twins(Control(), branch=(torch.randn(3),), loop=(torch.randn(3), torch.tensor(2)))
    for limit, x in enumerate([[1.0, 2, 3], [1.0, -2, -3], [-1.0, -2, 1], [3.0, 0, 1]]):
        twins.call("branch", torch.tensor(x))
        twins.call("loop", torch.randn(3), torch.tensor(limit * 2))


def test_a_while_loop_that_writes_the_row_of_its_counter():
    class Filling(Accumulator):
        def forward(self, x, limit):
            def step(i, total):
                total = total.clone()
                total[i] = x.sum() * i
                return i + 1, total

            start = torch.tensor(0), self.total
            self.total.copy_(torch.while_loop(lambda i, _: i < limit, step, start)[1])

    twins = Twins(Filling(), forward=(torch.ones(3), torch.tensor(1)))
    for limit in (3, 0, 2):
        twins.call("forward", torch.randn(3), torch.tensor(limit))


def test_item_of_a_plain_tensor_that_a_later_method_writes():
    class Stepped(nn.Module):
        def __init__(self):
            super().__init__()
            self.step = torch.tensor(1)

        def forward(self, x):
            return x * self.step.item()

        def advance(self):
            self.step += 1

    twins = Twins(Stepped(), forward=(torch.ones(3),), advance=())
    for _ in range(2):
        twins.call("advance")
        twins.call("forward", torch.ones(3))


def test_python_arithmetic_on_items():
    class Averaging(Accumulator):
        def forward(self, x):
            count = (x > 0).sum().item() - 4
            self.total += x * (1 / abs(count))
            return self.total * (count + 0.5), x * (x.sum().item() / 2), x * (count > -3)

    twins = Twins(Averaging(), forward=(torch.ones(3),))
    for x in ([1.0, 2, 3], [-1.0, -2, 4], [-1.0, -2, -4]):
        twins.call("forward", torch.tensor(x))


def test_a_failed_assertion_leaves_the_state_as_it_was():
    class Guarded(Accumulator):
        def forward(self, x):
            torch._assert_async((x > 0).all())
            return super().forward(x)

    twins = Twins(Guarded(), forward=(torch.ones(3),))
    with pytest.raises(ingle.Error, match="an assertion failed"):
        twins.model(-torch.ones(3))
    twins.call("forward", torch.ones(3))


def test_many_small_states():
    layers = [Accumulator() for _ in range(20)]
    twins = Twins(nn.Sequential(*layers), forward=(torch.randn(3),))
    for _ in range(2):
        twins.call("forward", torch.randn(3))
