"""TorchScript modules, each against its eager original over successive calls."""

import copy
import io
import re
from collections import OrderedDict
from typing import NamedTuple

import pytest
import torch
import torchvision
from conftest import assert_close, try_tool
from torch import Tensor, nn
from torch.nn import functional

import ingle

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")


def script(module):
    """Scripting shares tensors with the original, so this scripts a copy."""
    return torch.jit.script(copy.deepcopy(module).eval())


def reload(module):
    file = io.BytesIO()
    torch.jit.save(module, file)
    file.seek(0)
    return torch.jit.load(file)


def assert_follows(module, calls, convert=script):
    """Compiles for the first call of each method, and makes all calls. Returns the model."""
    calls = [call if isinstance(call[0], str) else ("forward", *call) for call in calls]
    methods = {name: ingle.Method(args) for name, *args in reversed(calls)}
    model = ingle.compile(convert(module.eval()), methods=methods)
    results = []
    for name, *args in calls:
        eager_args = copy.deepcopy(args)
        with torch.no_grad():
            expected = copy.deepcopy(getattr(module, name)(*eager_args))
        results.append((getattr(model, name)(*args), expected))
        assert_close(args, eager_args, name="arguments")
    # No later call may have changed a result.
    assert_close(*zip(*results, strict=True))
    return model


def random_calls(count, *shape):
    return [(torch.randn(shape),) for _ in range(count)]


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.steps = 0

    def forward(self, x):
        self.steps += 1
        for _ in range(self.steps):
            x = torch.tanh(self.fc(x))
        return x, self.steps

    @torch.jit.export
    def rewind(self, to: int):
        self.steps = to

    @torch.jit.export
    def twice(self, x):
        return self.forward(self.forward(x)[0])[0]


@pytest.mark.parametrize("convert", [script, lambda m: reload(script(m))], ids=["script", "load"])
def test_counter_decides_a_loops_length(convert):
    x = torch.randn(2, 4)
    calls = [*random_calls(5, 2, 4), ("rewind", -1), (x,), (x,), ("twice", x), (x,)]
    model = assert_follows(Counter(), calls, convert)
    assert model.state["steps"] == 4


def test_compiling_leaves_the_module_unchanged():
    class Recorder(Counter):
        def forward(self, x):
            self.steps += 1
            self.fc.bias.add_(1)
            return [x.mul_(2) for _ in range(2)]

        rewind = twice = None

    module, x = script(Recorder()), torch.ones(4)
    graph, bias = str(module.graph), module.fc.bias.clone()
    ingle.to_mlir(module, (x,))
    assert (module.steps, str(module.graph)) == (0, graph)
    assert_close((module.fc.bias.detach(), x), (bias.detach(), torch.ones(4)))


class Grow(nn.Module):
    def forward(self, x):
        sums = []
        for i in range(3):
            x = torch.cat([x, x[-1:] * 2 + i])
            sums.append(x.sum(0))
        while x.size(0) < 12:
            x = torch.cat([x, x])
        return x, torch.stack(sums), sums


def test_loop_whose_tensor_grows():
    assert_follows(Grow(), random_calls(3, 2, 3))


class GrowsAtRunTime(nn.Module):
    def __init__(self):
        super().__init__()
        self.step = nn.Linear(3, 3)
        self.calls = 0

    def forward(self, x):
        for _ in range(self.calls):
            x = torch.cat([x, self.step(x[-1:]).tanh()])
        self.calls += 1
        return x, self.step(x).mean(0)


def test_loop_of_run_time_length_whose_tensor_grows():
    assert_follows(GrowsAtRunTime(), random_calls(12, 2, 3))


class Stream(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 3, 3)
        self.register_buffer("history", torch.zeros(1, 2, 2))
        self.register_buffer("log", torch.zeros(4, 3))
        self.position = 0

    def forward(self, x):
        window = torch.cat([self.history, x], dim=2)
        self.history.copy_(window[:, :, -2:])
        y = self.conv(window)
        self.log[self.position % 4] = y[0, :, 0]
        self.position += 1
        return y, self.log.sum(0)


def test_streaming_convolution():
    assert_follows(Stream(), random_calls(10, 1, 2, 5))


def test_an_empty_cache_is_not_stored():
    module = Stream()
    module.log = torch.zeros(10_000, 3)
    text = ingle.to_mlir(script(module), (torch.ones(1, 2, 5),))
    assert "dense<0x00000000> : tensor<10000x3xf32>" in text


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.input, self.hidden = nn.Linear(4, 8), nn.Linear(8, 8)
        self.register_buffer("h", torch.zeros(1, 8))

    def forward(self, steps):
        for t in range(steps.size(0)):
            self.h = torch.tanh(self.input(steps[t]) + self.hidden(self.h))
        return self.h


def test_rnn_cell_keeps_its_hidden_state():
    module = Recurrent()
    model = assert_follows(module, random_calls(10, 3, 1, 4))
    assert_close(torch.as_tensor(model.state["h"]), module.h)


def test_hidden_state_that_starts_expanded_and_is_only_assigned():
    module = Recurrent()
    module.h = torch.randn(1, 8).expand(2, 8)
    assert_follows(module, random_calls(3, 3, 2, 4))


class Branch(nn.Module):
    def forward(self, x, limit: float, flip: bool):
        doublings = 0
        while bool(x.abs().sum() < limit):
            x = x * 2
            doublings += 1
            if doublings == 6:
                break
        if flip:
            x = -x
        if x.sum() > 0:
            return functional.relu(x), doublings, limit / 2, not flip
        y = x.clone()
        y[0] += 1
        return y, -doublings, limit, flip


def test_branches_and_loops_on_run_time_values():
    cases = [(limit, flip) for limit in (0.0, 10.0, 50.0, 1e9) for flip in (False, True)]
    assert_follows(Branch(), [(torch.randn(4), *case) for case in cases * 2])


class Aliases(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.arange(12.0).reshape(3, 4))

    def forward(self, x):
        y = x * 2
        row, flat, before = y[1], y.view(-1), y.clone()
        y.t()[2].add_(1)
        row.mul_(3)
        flat[::5] = 7.0
        column = self.table[:, 1]
        self.table += y
        column.neg_()
        return y, row, flat, before, column


def test_in_place_ops_through_views_and_aliases():
    assert_follows(Aliases(), random_calls(4, 3, 4))


class ChangesInput(nn.Module):
    def forward(self, x, y):
        x[0].add_(y)
        return x.relu_().sum(0)


def test_mutated_input_is_written_back():
    assert_follows(ChangesInput(), [(torch.randn(2, 3), torch.randn(3)) for _ in range(2)])


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))
        self.calls = 0

    def forward(self, x):
        self.total.add_(x)
        self.calls += 1
        return self.total / self.calls


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.left = self.right = Total()

    def forward(self, x):
        return self.left(self.first(x)) + self.right(self.second(x))


def script_shared(module):
    """A submodule stays one object only if it is scripted before its parent."""
    module = copy.deepcopy(module)
    module.left = module.right = torch.jit.script(module.left)
    return torch.jit.script(module)


def test_tied_weight_and_submodule_with_two_names():
    assert ingle.to_mlir(script_shared(Shared().eval()), (torch.ones(4),)).count(".literal") == 4
    model = assert_follows(Shared(), random_calls(4, 4), script_shared)
    assert model.state["left.calls"] == model.state["right.calls"] == 8


class Pair(NamedTuple):
    low: Tensor
    count: int


class Kinds(nn.Module):
    shift: Tensor | None
    absent: Tensor | None

    def __init__(self):
        super().__init__()
        self.gain, self.on, self.mode = 1.5, True, "sum"
        self.shift, self.absent = torch.randn(3), None
        self.sizes, self.both = [1, 3], (2, torch.randn(3))
        self.biases = [torch.randn(3), torch.randn(3)]
        self.unused = {"device": torch.device("cpu")}

    def forward(self, xs: list[Tensor], pair: Pair, mask: Tensor | None, scale: float = 2.0):
        self.gain *= 0.5
        self.on = not self.on
        y = pair.low * self.both[0] + self.both[1]
        for x, bias in zip(xs, self.biases):  # noqa: B905
            y = y + x * bias if self.mode == "sum" else y - x
        for extra in (self.shift, self.absent, mask):
            if extra is not None:
                y = y + extra
        with torch.no_grad():
            y = y.view(self.sizes) * self.gain * scale
        return Pair(y, pair.count + 1), {"on": self.on}, None, mask


def test_attributes_and_signatures_of_every_type():
    calls = [([torch.randn(3), torch.randn(3)], Pair(torch.randn(3), n), None) for n in range(3)]
    model = assert_follows(Kinds(), calls)
    assert model(*calls[0])[0]._fields == Pair._fields
    with pytest.raises(ingle.Error, match=r"argument 'scale' is 3.0, but .* compiled for 2.0"):
        model(*calls[0], scale=3.0)


class Detections(nn.Module):
    def __init__(self):
        super().__init__()
        self.gains = {"boxes": 2.0}

    def forward(self, images: list[Tensor], sizes: dict[int, Tensor]):
        results: list[dict[str, Tensor]] = []
        for image in images:
            results.append({"boxes": image * self.gains["boxes"]})
        for i, result in enumerate(results):
            results[i]["boxes"] = result["boxes"] + sizes[i] - torch.stack(list(sizes.values()))[0]
            result["best"] = images[i].softmax(0).topk(2)[1]
        losses: dict[str, Tensor] = {}
        features = OrderedDict()
        features["out"] = images[0]
        chosen = {1: images[0]} if bool(images[0].sum() > 0) else {1: images[1]}
        return losses, results, features, chosen


def test_dicts_that_are_built_step_by_step():
    x, y = torch.rand(2, 4)
    calls = [([x * sign, y], {0: y, 1: x}) for sign in (1, -1)]
    model = assert_follows(Detections(), calls, lambda m: reload(script(m)))
    with pytest.raises(ingle.Error, match=r"'sizes' has its keys in the order \[1, 0\]"):
        model([x, y], {1: x, 0: y})


def total_of(parts: Tensor | list[Tensor]) -> Tensor:
    if isinstance(parts, Tensor):
        return parts
    return torch.stack(parts).sum(0)


def test_a_function_that_asks_for_its_arguments_type():
    class Totals(nn.Module):
        def forward(self, x):
            return total_of(x), total_of([x, x * 2])

    assert_follows(Totals(), random_calls(1, 3))


class WritesThroughDict(nn.Module):
    def forward(self, x):
        parts = {"a": x * 2}
        parts["a"].add_(1)
        return parts


class SmallCnn(nn.Module):
    def __init__(self):
        super().__init__()
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2), nn.Dropout()
        self.features, self.fc = nn.Sequential(*layers), nn.Linear(36, 5)
        self.features[1].running_var.uniform_(0.5, 2)
        self.offset = torch.randn(5)

    def forward(self, x):
        x = self.features(x)
        y = self.fc(x.view(x.size(0), x.size(1) // 2 * 18))
        return 1 - y * 0.5 + self.offset, torch.arange(3) * 0.5


def trace(module):
    return torch.jit.trace(module, torch.randn(2, 3, 8, 8))


@pytest.mark.parametrize(
    "convert",
    [trace, lambda m: reload(trace(m)), lambda m: torch.jit.freeze(script(m))],
    ids=["trace", "load", "freeze"],
)
def test_traced_loaded_and_frozen_modules(convert):
    assert_follows(SmallCnn(), random_calls(2, 2, 3, 8, 8), convert)


def test_a_trace_computes_with_constants_of_rank_zero():
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.count = torch.tensor(2.5, dtype=torch.float64), torch.tensor(3)

        def forward(self, x):
            return x * (self.gain * self.count), self.gain.sqrt(), -self.count, self.count + 1

    assert_follows(Scaled(), random_calls(1, 3), lambda m: torch.jit.trace(m, torch.ones(3)))


def test_a_strided_view_needs_an_input_that_starts_its_memory():
    class Windows(nn.Module):
        def forward(self, x):
            return x.as_strided((3, 2), (1, 1), 0) * 2

    model = assert_follows(Windows(), random_calls(1, 4))
    with pytest.raises(ingle.Error, match="'x' starts in the middle of its memory"):
        model(torch.ones(5)[1:])
    with pytest.raises(ingle.Error, match="how these arguments lie in memory: 'x'"):
        ingle.to_mlir(script(Windows()), (torch.ones(5)[1:],))


def test_ops_name_their_instance_and_line():
    module = script(nn.Sequential(Recurrent(), Recurrent()))
    text = ingle.to_mlir(module, (torch.ones(3, 1, 4),))
    places = re.findall(r'aten\.linear .* loc\("(.*)"\("(.*)":(\d+)', text)
    line = str(Recurrent.forward.__code__.co_firstlineno + 2)
    paths = ["0.input", "0.hidden", "1.input", "1.hidden"]
    assert places == [(path, __file__, line) for path in paths]


class Unknown(nn.Module):
    @torch.jit.ignore
    def in_python(self, x):
        return x

    def forward(self, x):
        return torch.pinverse(x), self.in_python(x)


class Appends(nn.Module):
    def add(self, xs: list[Tensor]):
        xs.append(xs[0])

    def forward(self, xs: list[Tensor]):
        self.add(xs)


class Overlap(nn.Module):
    def __init__(self):
        super().__init__()
        self.whole = torch.zeros(4)
        self.part = self.whole[2:]

    def forward(self, x):
        self.part.add_(1)
        return x + self.whole


class Expanded(nn.Module):
    def __init__(self, rows):
        super().__init__()
        self.rows = rows

    def forward(self, x, repeat: bool):
        self.rows[0] += x
        y = self.rows + 1
        if repeat:
            self.rows = (x * 2).expand(3, 4)
        return y


class Trains(nn.Module):
    def forward(self, x):
        self.training = True
        return x


def hooked():
    def hook(module, inputs: tuple[Tensor], output: Tensor):
        return output * 2

    module = nn.Tanh()
    module.register_forward_hook(hook)
    return script(module)


X = torch.ones(4)
REFUSALS = {
    "training": (lambda: torch.jit.script(Counter()), (X,), r"in training mode.*\.eval\(\)"),
    "arity": (lambda: script(Counter()), (X, X), "do not fit Counter.forward"),
    "type": (lambda: script(Branch()), (X, X, True), "'limit' is a tensor, but .* as float"),
    "no-method": (lambda: script(nn.ModuleList()), (X,), "no method 'forward'.*jit.export"),
    "list": (lambda: script(Appends()), ([X],), r"test_script.py:\d+: .*a list or dict that is an"),
    "dict": (lambda: script(WritesThroughDict()), (X,), "aten.add_.* changes a container too"),
    "overlap": (lambda: script(Overlap()), (X,), "'whole' and 'part' share memory"),
    "expanded": (lambda: script(Expanded(X.expand(3, 4))), (X, True), "view that aten.expand_as"),
    "expands": (lambda: script(Expanded(X.repeat(3, 1))), (X, True), "'rows' .* with itself"),
    "assignment": (lambda: script(Trains()), (X,), r"script.py:\d+: .*assignment to 'training'"),
    "hook": (hooked, (X,), "has forward hooks"),
    "unknown": (lambda: script(Unknown()), (X,), r"(?s)aten\.pinverse.*python\.in_python"),
}


@pytest.mark.parametrize(("make", "args", "message"), REFUSALS.values(), ids=REFUSALS)
def test_refusals(make, args, message):
    with pytest.raises(ingle.Error, match=message):
        ingle.compile(make(), args)


def find_schedules(module, x):
    text = ingle.to_mlir(module, (x,))
    options = "--ingle-to-llvm", "--mlir-print-ir-before=ingle-describe-functions"
    process = try_tool("ingle-opt", *options, text=text)
    assert process.returncode == 0, process.stderr
    return sorted(re.findall(r"ingle\.task\b(.*)", process.stderr))


def test_scripted_resnet18_takes_the_exported_ones_path():
    module, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 64, 64)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.7, 1.5)
    scripted = script(module)
    schedules = find_schedules(scripted, x)
    assert sum("te.schedule" in line for line in schedules) > 20
    assert schedules == find_schedules(module, x)
    with torch.no_grad():
        assert_close(ingle.compile(scripted, (x,))(x), module(x), 1e-4)


def test_the_named_results_of_an_op_may_be_returned_whole():
    class Top(nn.Module):
        def forward(self, x):
            return x.topk(2)

    module, x = torch.jit.script(Top().eval()), torch.randn(5)
    assert_close(ingle.compile(module, (x,))(x), module(x))
