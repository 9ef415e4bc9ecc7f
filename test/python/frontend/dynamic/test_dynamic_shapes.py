"""One library for many sizes, against eager."""

import copy
import math
import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from conftest import BIN, as_module, assert_close, refusal
from torch import nn
from torch.export import Dim

import ingle

MOST = 70
BATCH, LENGTH = Dim("batch", min=1, max=8), Dim("length", min=1, max=MOST)
# Around the widths of vectors and tiles.
LENGTHS = (1, 2, 7, 15, 16, 17, 63, 64, 65, MOST)
PAIRS = tuple(zip((1, 3, 1, 2, 8, 1, 5, 2, 1, 8), LENGTHS, strict=True))


def compare(module, model, *args, tolerance=None):
    with torch.no_grad():
        assert_close(model(*args), module(*copy.deepcopy(args)), tolerance)


def check(function, make, dynamic_shapes, sizes=LENGTHS, example=None, tolerance=None):
    """`make` gives the arguments for some sizes. The first sizes are the example's by default."""
    module = as_module(function)
    sizes = [size if isinstance(size, tuple) else (size,) for size in sizes]
    model = ingle.compile(module, make(*(example or sizes[0])), dynamic_shapes=dynamic_shapes)
    for size in sizes:
        compare(module, model, *make(*size), tolerance=tolerance)
    return model


def rows(length):
    return (torch.randn(length, 6),)


@pytest.fixture(scope="module")
def scorer():
    class Scorer(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(4000, 64)
            self.layers = nn.Sequential(nn.Linear(64, 600), nn.GELU(), nn.Linear(600, 5))

        def forward(self, ids, weights):
            return (self.layers(self.table(ids)) * weights[..., None]).softmax(1)

    module, axes = Scorer().eval(), {0: BATCH, 1: LENGTH}
    spec = {"ids": axes, "weights": axes}
    return module, ingle.compile(module, scorer_inputs(1, 1), dynamic_shapes=spec)


def scorer_inputs(batch, length):
    return torch.randint(4000, (batch, length)), torch.rand(batch, length)


def test_every_size_from_an_example_of_one(scorer):
    for sizes in (*PAIRS, *reversed(PAIRS)):
        compare(*scorer, *scorer_inputs(*sizes))


def test_numpy_and_strided_inputs(scorer):
    module, model = scorer
    for sizes in ((3, 2), (9, 8), (4, 1)):
        ids, weights = (tensor.t() for tensor in scorer_inputs(*sizes))
        result = model(ids.numpy(), weights.numpy())
        assert_close(torch.from_numpy(result), module(ids, weights).detach())


def test_bad_sizes_are_errors(scorer):
    module, model = scorer
    ids, weights = scorer_inputs(2, 5)
    for sizes, name, value in [((9, 5), "batch", 9), ((2, 71), "length", 71), ((0, 5), "batch", 0)]:
        message = refusal(model, *scorer_inputs(*sizes))
        assert f"has size {value}, but '{name}' must be from 1 to" in message
    for other in (weights[:, :4], weights[:, :1]):
        assert "length" in refusal(model, ids, other)
    assert "compiled for int64[?, ?]" in refusal(model, ids[0], weights)
    compare(module, model, ids, weights)


def test_saved_model_runs_in_python_and_in_the_tool(scorer, tmp_path):
    module, model = scorer
    model.save(tmp_path)
    ids, weights = scorer_inputs(3, 17)
    compare(module, ingle.load(tmp_path), ids, weights)

    def run(*options):
        return subprocess.run([BIN / "ingle-run", ".", *options], cwd=tmp_path, capture_output=True)

    np.save(tmp_path / "ids.npy", ids)
    np.save(tmp_path / "weights.npy", weights)
    inputs = ["--input=ids.npy", "--input=weights.npy"]
    assert b"float32[3, 17, 5]" in run(*inputs).stdout
    run(*inputs, "--output=y.npy").check_returncode()
    assert np.array_equal(np.load(tmp_path / "y.npy"), model(ids, weights))
    assert b"input 0: ids int64[?, ?]" in run("--describe").stdout
    assert b"--benchmark needs --input files" in run("--benchmark").stderr


def test_budget_counts_the_tensors_of_a_call(scorer, tmp_path):
    model = scorer[1]
    model.save(tmp_path)
    # Less than the table, and than the largest call's activations.
    small = ingle.load(tmp_path, memory_budget="600K")
    for _ in range(2):
        inputs = scorer_inputs(2, 9)
        assert torch.equal(small(*inputs), model(*inputs))
        assert "too small for a call of this size" in refusal(small, *scorer_inputs(8, MOST))
    inputs = scorer_inputs(8, MOST)
    assert torch.equal(ingle.load(tmp_path, memory_budget="4M")(*inputs), model(*inputs))


def test_python_branches_on_a_size():
    def function(x):
        if x.shape[0] == 1:
            return x + 1
        return x[::2] * 2 if x.shape[0] > 16 else x[:, :3].sin()

    check(function, rows, ({0: LENGTH},), example=(7,))


def test_squeeze_sees_an_axis_of_length_one():
    check(
        lambda x: x[1:].squeeze(0).sum(-1).reshape(-1, 1) + x[1:].squeeze().dim(),
        rows,
        ({0: LENGTH},),
        (2, 3, 17),
        (5,),
    )


def test_distinct_dims_broadcast():
    def make(first, second):
        return *rows(first), *rows(second)

    model = check(torch.add, make, ({0: BATCH}, {0: LENGTH}), [(3, 3), (1, 17), (4, 1), (1, 1)])
    assert "does not run with batch = 2, length = 3" in refusal(model, *make(2, 3))


def test_path_that_only_the_largest_sizes_take():
    def function(x):
        return x * 2 if x.numel() > 500 else x

    check(
        function, lambda *sizes: (torch.randn(sizes),), ({0: BATCH, 1: LENGTH},), [(2, 2), (8, 70)]
    )


def test_range_of_a_number_from_a_tensor():
    def function(count):
        number = count.item()
        torch.ops.aten.sym_constrain_range(number, min=0, max=5)
        return torch.ones(number)

    model = check(function, lambda count: (torch.tensor(count),), None, (3, 5))
    assert "u0 <= 5" in refusal(model, torch.tensor(6))


def test_sizes_at_which_the_module_fails():
    model = check(lambda x: x.view(-1, 3, 6).sum(1), rows, ({0: Dim("n")},), (6, 3, 66))
    assert "the module does not run with n = 7, since it needs" in refusal(model, *rows(7))


def test_empty_axis():
    check(lambda x: (x * 2, x.sum(0)), rows, ({0: Dim("n")},), (3, 0, 1))
    model = check(lambda x: x if x.shape[0] else x.new_ones(1, 6), rows, ({0: Dim("n")},), (3, 1))
    assert "size 0 may need an example of that size" in refusal(model, *rows(0))


def test_empty_axis_that_the_example_has():
    def function(past, new):
        return torch.cat([past, new]) if past.shape[0] else -new

    check(function, lambda n: (*rows(n), *rows(2)), ({0: Dim("past")}, None), (0, 1, 17))


def test_derived_dims():
    def make(length):
        return *rows(2 * length + 1), *rows(length)

    model = check(lambda x, y: x[1::2] * y, make, ({0: 2 * LENGTH + 1}, {0: LENGTH}))
    assert "length" in refusal(model, *rows(6), *rows(3))


def test_arithmetic_on_sizes():
    def function(x):
        n = x.shape[0]
        numbers = [
            max(n, 9),
            min(n, 9),
            n**2,
            n << 2,
            n >> 1,
            n % 5,
            -n,
            x.numel(),
            x.t().stride(1),
        ]
        numbers += [math.floor(n / 3), math.ceil(n / 3), math.trunc(n * 0.7), round(n / 2)]
        numbers += [torch.sym_ite(torch.sym_not(n > 7), n, n + 1), torch.sym_sqrt(n), n > 2]
        return x / n**0.5, x.shape, numbers

    check(function, rows, ({0: LENGTH},), (1, 2, 7, 16, 65))


def test_a_power_of_a_size_is_exact_or_an_error():
    model = check(
        lambda x: x * (x.shape[0] ** 9 + 1),
        lambda length: (torch.ones(length, dtype=torch.int64),),
        ({0: LENGTH},),
        (2, 59),
    )
    assert "below 2**53" in refusal(model, torch.ones(61, dtype=torch.int64))


@pytest.mark.parametrize("size", [Dim("n"), Dim.AUTO])
def test_slice_from_the_end_by_a_size_that_may_be_zero(size):
    table = torch.randn(40, 6)
    check(lambda x: x + table[-x.shape[0] :], rows, ({0: size},), (3, 1, 40))


def test_slice_from_the_end_by_an_int_argument():
    def make(count):
        return *rows(5), count

    check(lambda x, count: x[-count:], make, (None, Dim.DYNAMIC), (2, 0, 1, 5, 9))


def test_slice_of_length_one_broadcasts():
    check(lambda x: torch.where(x > 0, x[:1], x[-1:].expand_as(x)), rows, ({0: Dim("n")},), (3, 1))


def test_slice_of_length_one_broadcasts_to_a_length_from_data():
    def function(x):
        y = x[x[:, 0] > 0]
        z = y.clone()
        z *= y[-1:]
        return y - y[:1], torch.where(y[:1] > y, y[-1:], 0), y[:1] * y[-1:], y.t()[:, :1] / y.t(), z

    def make(count):
        return ((torch.rand(5, 6) + 1) * (count - 0.5 - torch.arange(5.0))[:, None],)

    check(function, make, None, (3, 0, 1, 5))


def test_functions_that_export_would_fix():
    def function(x):
        n, signal = x.shape[0], x.t()[None]
        pooled = [
            F.max_pool1d(signal, 3, 2, 1),
            F.max_pool1d(signal, n),
            F.avg_pool2d(signal, (6, n)),
        ]
        return *pooled, torch.linspace(-1, 2, n), x.new_tensor([n, 2])

    check(function, rows, ({0: LENGTH},), (1, 2, 7, 16))


def test_roll_and_linspace():
    def function(x):
        n = x.shape[0]
        rolled = x.roll(-2, 0), x.roll((1, -9), (1, 0)), x.roll(n // 2, 0), x.roll(-3)
        frames = torch.linspace(0, n - 1, 7, dtype=torch.long), torch.linspace(0, n - 1, 8).long()
        return rolled, frames, torch.linspace(0, 1 / n, (x > 0).sum().item())

    check(function, rows, ({0: LENGTH},), (12, 5, 2, 1, 22, 64))


def test_short_axis_has_fewer_parts():
    def function(x):
        return torch.stack([part.sum(0) * (i + 1) for i, part in enumerate(x.chunk(3))]).sum(0)

    check(function, rows, ({0: LENGTH},), (9, 10, 11, 4, 2, 1, 5))
    # The graphs differ only in the number of parts.
    check(lambda x: x.split(4)[0] + 1, rows, ({0: Dim("n", min=5, max=12)},), (12, 5, 8, 9))


def test_int_argument():
    class Window(nn.Module):
        def forward(self, x, start: int = 3):
            return x[start : start + 2] if start else -x[:2]

    module, (x,) = Window().eval(), rows(12)
    model = ingle.compile(module, (x, 0), dynamic_shapes={"start": Dim.DYNAMIC(max=11)})
    for args in ((x, 0), (x, 1), (x, 10), (x, 11), (x,)):
        compare(module, model, *args)
    assert "'start' is -1, but the model was compiled for 0 to 11" in refusal(model, x, -1)


def test_input_is_written_back():
    module = as_module(lambda x: x.mul_(2).sum() if x.shape[0] > 1 else x.sum())
    model = ingle.compile(module, rows(3), dynamic_shapes=({0: LENGTH},))
    for length in (1, 17, 2):
        x = torch.randn(6, length).t()
        expected = x.clone()
        assert_close(model(x), module(expected))
        assert torch.equal(x, expected)


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(40, 6))
        self.register_buffer("count", torch.tensor(0))
        self.register_buffer("singles", torch.tensor(0))

    def forward(self, x):
        self.rows.index_copy_(0, self.count + torch.arange(x.shape[0]), x)
        self.count += x.shape[0]
        if x.shape[0] == 1:
            self.singles += 1
        return (x @ self.rows.t()).softmax(-1)


def test_state_takes_any_number_of_rows():
    module = Memory().eval()
    model = ingle.compile(module, methods={"forward": ingle.Method(rows(1), None, ({0: LENGTH},))})
    for length in (1, 17, 2, 1):
        compare(module, model, *rows(length))
    for too_long in (20, MOST + 1):
        refusal(model, *rows(too_long))
    assert_close(dict(sorted(model.state.items())), dict(sorted(module.state_dict().items())))


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_script():
    class Script(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(6, 4)

        def forward(self, x, y):
            total = torch.zeros(4)
            for row in range(x.size(0)):
                total = total * 0.5 + self.linear(x[row])
            return total if x.size(0) == 1 else (self.linear(x + y) * total).sum(0)

    script = torch.jit.script(Script().eval())
    model = check(script, lambda n: (*rows(n), *rows(n)), ({0: LENGTH}, {0: LENGTH}))
    assert "length" in refusal(model, *rows(2), *rows(3))


def tokens(batch, length):
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[-1, length // 2 + 1 :] = 0
    return torch.randint(50, (batch, length)), mask


def test_bert():
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=48,
        max_position_embeddings=MOST,
    )
    axes = {0: BATCH, 1: Dim("length")}
    model = check(transformers.BertModel(config), tokens, (axes, axes), PAIRS)
    assert "length" in refusal(model, *tokens(1, MOST + 1))


def test_gpt2():
    sizes = {"vocab_size": 50, "n_positions": MOST, "n_embd": 32, "n_layer": 1, "n_head": 2}
    config = transformers.GPT2Config(**sizes, use_cache=False, bos_token_id=0, eos_token_id=0)
    module = transformers.GPT2LMHeadModel(config)
    check(module, lambda *sizes: tokens(*sizes)[:1], ({0: BATCH, 1: LENGTH},), PAIRS)


def test_cnn_with_any_height_and_width():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
            self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(16, 16, 3, 2, 1))

        def forward(self, x):
            features = self.stem(x)
            coarse = self.down(features)
            merged = features + F.interpolate(coarse, size=x.shape[2:], mode="bilinear")
            return merged, F.adaptive_avg_pool2d(coarse, 1).flatten(1)

    spec = ({0: BATCH, 2: Dim("height", max=MOST), 3: Dim("width", max=MOST)},)
    sizes = [(1, 16, 16), (1, 2, 2), (3, 7, 17), (2, 63, 15), (1, MOST, 65)]
    model = check(Net(), lambda n, h, w: (torch.randn(n, 3, h, w),), spec, sizes)
    assert "height" in refusal(model, torch.ones(1, 3, 1, 8))


def test_lstm():
    module = nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True)
    check(module, lambda *sizes: (torch.randn(*sizes, 6),), ({0: BATCH, 1: LENGTH},), PAIRS)
