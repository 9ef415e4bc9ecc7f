"""What Ingle refuses, and what it says."""

import array
import collections
import copy
import dataclasses
import functools
import itertools
import random
import re
import types

import numpy as np
import pytest
import torch
from conftest import as_module, assert_close, find_line, refusal
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

import ingle


def import_refusal(module, *args):
    return refusal(ingle.to_mlir, as_module(module), args or (torch.randn(3),))


def line_of(function, fragment):
    return f"{__file__}:{find_line(function, fragment)}:"


def test_training_mode():
    message = refusal(ingle.compile, nn.Linear(3, 3), (torch.randn(3),))
    assert "the module is in training mode" in message and ".eval()" in message


def test_training_mode_names_the_submodules():
    module = nn.Sequential(*(nn.Dropout().train(i > 0) for i in range(11)))
    module.training = False
    message = refusal(ingle.compile, module, (torch.randn(3),))
    assert "training mode: '1', '2'," in message and "'8' and 2 more" in message


@dataclasses.dataclass(slots=True)
class Slotted:
    count: int = 0


class Stateful(nn.Module):
    calls = 0

    def __init__(self, change):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(3))
        self.register_buffer("total", torch.ones(3))
        self.plain, self.single, self.listed = torch.ones(3), torch.ones(()), [torch.ones(3)]
        self.step, self.history, self.table, self.seen = 0, [], {"n": [0]}, set()
        self.queue, self.array = collections.deque([1], maxlen=1), np.zeros(2)
        self.config, self.slotted = types.SimpleNamespace(count=0), Slotted()
        self.typed, self.objects = array.array("i", [0]), np.array([0, None])
        self.recent, self.zero = collections.OrderedDict(a=1, b=2), 0.0
        self.change = change

    def forward(self, x):
        exec(self.change)
        return x * self.weight + self.total + self.plain + self.single + self.listed[0]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("self.step += 1", "step"),
        ("self.zero = -self.zero", "zero"),
        ("self.last = getattr(self, 'last', x) + 1", "last"),
        ("del self.step", "step"),
        ("self.register_buffer('new', getattr(self, 'new', x) + 1)", "new"),
        ("self.history.append(x)", "history[0]"),
        ("self.table['n'][0] += 1", "table['n'][0]"),
        ("self.seen.add(len(self.seen))", "seen"),
        ("self.queue.append(self.queue[0] + 1)", "queue[0]"),
        ("self.array += 1", "array"),
        ("self.config.count += 1", "config.count"),
        ("self.slotted.count += 1", "slotted.count"),
        ("self.typed[0] += 1", "typed[0]"),
        ("self.objects[0] += 1", "objects[0]"),
        ("self.recent.move_to_end(next(iter(self.recent)))", "recent"),
    ],
)
def test_a_module_that_changes_a_python_value_is_refused_and_left_as_it_was(change, name):
    inner = Stateful(change)
    before = copy.deepcopy(inner)
    message = import_refusal(nn.Sequential(inner))
    assert f"changes Python values when it is called: '0.{name}'" in message
    assert "register_buffer" in message and "torch.jit.script" in message
    assert repr(vars(inner)) == repr(vars(before.eval()))


def test_a_deleted_attribute_gets_its_place_back_while_other_threads_run(monkeypatch):
    monkeypatch.setattr("ingle._frontend.effects.snapshot.Activity.others_ran", lambda _: True)
    inner = Stateful("del self.step")
    before = list(vars(inner))
    assert "'0.step'" in import_refusal(nn.Sequential(inner))
    assert list(vars(inner)) == before


@pytest.mark.parametrize("name", ["weight", "total", "plain"])
def test_an_assignment_to_data(name):
    assert "assignment to a tensor's .data" in import_refusal(Stateful(f"self.{name}.data = x"))


def test_a_norm_that_runs_only_to_update_its_statistics():
    module = Stateful("nn.functional.instance_norm(x.expand(1, 3, 3), self.total, self.plain)")
    assert "it updates its running statistics" in import_refusal(module)


def test_a_module_that_changes_a_tensor_in_a_closure():
    total = torch.zeros(3)
    assert "when it is called: 'total'" in import_refusal(lambda x: total.add_(x) * 2)
    assert not total.any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            "self.total = torch.cat([self.total, x])[:1]",
            "float32[1] to 'total', which was float32[3]",
        ),
        ("self.plain = self.plain + x.double()", "float64[3] to 'plain', which was float32[3]"),
        ("self.total.unsqueeze_(0)", "changes the shape or strides of 'total'"),
        ("self.total += 1; self.plain = self.total", "'plain' share its memory with 'total'"),
        ("self.plain += 1; self.plain = self.weight[:]", "'plain' share its memory with 'weight'"),
        ("self.total += 1; self.total = self.plain[:]", "'total' share its memory with 'plain'"),
        ("self.plain += 1; self.plain = x", "'plain' share its memory with an argument"),
        ("self.plain = x.add_(1)", "'plain' share its memory with an argument"),
        ("self.total += 1; self.total = self.plain = x * 2", "share its memory with"),
        ("self.plain[0] += 1; self.plain = x.sum().expand(3)", "'plain', whose elements share"),
        ("self.plain.contiguous().add_(1); self.plain = x.repeat(2)[::2]", "strides of 'plain'"),
    ],
)
def test_an_assignment_that_state_cannot_follow(change, cause):
    module = Stateful(change)
    before = copy.deepcopy(module).eval()
    assert cause in import_refusal(module)
    assert repr(vars(module)) == repr(vars(before))


def test_a_write_to_an_attribute_that_is_expanded():
    module = Stateful("self.plain[0] += 1")
    module.plain = torch.ones(1).expand(3)
    assert "in place to 'plain', whose elements share memory" in import_refusal(module)


def test_an_assignment_that_parts_tied_tensors():
    module = Stateful("self.plain = x * 2")
    module.plain = module.total
    assert "'total' and 'plain' are one tensor" in import_refusal(module)


@pytest.mark.parametrize("change", ["self.total += x", "self.total += x; self.plain += 1"])
def test_state_that_overlaps_another_attribute(change):
    module = Stateful(change)
    module.plain = module.total[1:2]
    assert re.search("'total', which shares its memory with 'plain'", import_refusal(module))


def test_state_that_is_also_read_from_a_closure():
    module = Stateful("self.total += x; self.read()")
    total = module.total
    module.register_forward_hook(lambda _, args, result: result + total)
    module.read = list
    assert "with a tensor that is not its attribute" in import_refusal(module)


CALLS = 0


def count_call():
    global CALLS
    CALLS += 1
    return CALLS


def make_counter():
    count = 0

    def counter():
        nonlocal count
        count += 1
        return count

    return counter


class Tally:
    count = 0


def count_in_a_class():
    Tally.count += 1
    return Tally.count


def count_in_itself():
    count_in_itself.count = getattr(count_in_itself, "count", 0) + 1
    return count_in_itself.count


def count_in_a_default(*, seen=[]):  # noqa: B006
    seen.append(1)
    return len(seen)


def draw_after_an_import():
    from numpy.random import rand

    return rand()


def count_up():
    for i in range(9):
        yield i + 1


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (lambda: count_call(), "CALLS"),
        (make_counter(), "count"),
        (count_in_a_class, "Tally.count"),
        (count_in_itself, "count_in_itself.count"),
        (count_in_a_default, "count_in_a_default.__kwdefaults__['seen'][0]"),
        (draw_after_an_import, "numpy.random.rand"),
        (lambda: random.random(), "random.random"),
        (lambda: np.random.rand(), "np.random.rand"),
        (np.random.default_rng(0).random, "source"),
        (functools.partial(next, itertools.count()), "source[1][0]"),
        (functools.partial(next, itertools.cycle([1, 2])), "source[1][0]"),
        (functools.partial(next, count_up()), "source[1][0]"),
    ],
)
def test_a_value_that_python_would_change_on_each_call(source, name):
    before = random.getstate()
    assert f"when it is called: '{name}'" in import_refusal(lambda x: x * source())
    assert CALLS == 0 and random.getstate() == before


def test_a_module_that_changes_its_class():
    assert "'Stateful.calls'" in import_refusal(Stateful("type(self).calls += 1"))
    assert Stateful.calls == 0


@pytest.mark.parametrize(
    ("change", "name"), [("pair[1].unsqueeze_(0)", "pair.1"), ("pair.append(1)", "pair[2]")]
)
def test_a_module_that_changes_its_arguments(change, name):
    class Changer(nn.Module):
        def forward(self, pair):
            exec(change)
            return pair[0] + pair[1]

    pair = [torch.zeros(3), torch.zeros(3)]
    message = import_refusal(Changer(), pair)
    assert f"changes its arguments: '{name}'" in message and "clone" in message
    assert_close(pair, [torch.zeros(3)] * 2)


def test_a_write_whose_effect_depends_on_the_examples_strides():
    def function(x):
        y = x + 1
        y.flatten()[::2] = 0
        return y

    assert "not contiguous: 'argument 0'" in import_refusal(function, torch.ones(2, 3).T)


def test_tensors_without_data():
    module = nn.Sequential(nn.Linear(3, 3, device="meta")).eval()
    message = refusal(ingle.compile, module, (torch.ones(3),))
    assert "meta device, and have no data: '0.weight', '0.bias'; give weights=" in message
    assert "not initialized yet: 'weight', 'bias'" in import_refusal(nn.LazyLinear(3))
    with FakeTensorMode():
        fake = nn.Linear(3, 3).eval()
    assert "no data: 'weight', 'bias'" in refusal(ingle.compile, fake, (torch.ones(3),))
    wrapped = nn.Linear(3, 3)
    wrapped.scale = TwoTensor(torch.ones(3), torch.ones(3))
    assert "subclass TwoTensor: 'scale'" in import_refusal(wrapped)


@pytest.mark.parametrize("name", ["", "0.bias"])
def test_a_tensor_attribute_without_a_path_of_its_own(name):
    module = nn.Sequential(nn.Linear(3, 3))
    setattr(module, name, torch.ones(3))
    assert f"is empty or has a dot: '{name}'" in import_refusal(module)


def test_tensors_that_are_not_dense():
    message = import_refusal(nn.ReLU(), torch.eye(2).to_sparse())
    assert "argument 'input' is a sparse or nested tensor" in message


def test_a_constant_that_has_no_type():
    def function(x):
        return x * 2**63

    message = import_refusal(function)
    where = line_of(function, "2**63")
    assert message.startswith(f"{where} error: cannot compile the argument {2**63}")


def test_a_torchscript_submodule():
    scripted = torch.jit.ScriptModule()
    assert "submodule '0' is a TorchScript module" in import_refusal(nn.Sequential(scripted))


def test_odd_objects_raise_no_other_exception(lookup, tmp_path):
    class Unfinished(nn.Module):
        def __init__(self):
            pass

    class Failing(collections.UserDict):
        def __getitem__(self, key):
            raise RuntimeError("locked")

    module, x, model = nn.ReLU().eval(), torch.ones(3), lookup[1]
    builtin = nn.ReLU().eval()
    builtin.forward = torch.relu
    for message, function, *args in [
        ("call super().__init__() first", ingle.verify, Unfinished(), (x,)),
        ("ReLU.forward has no signature", ingle.to_mlir, builtin, (x,)),
        ("its arguments: RuntimeError: locked", ingle.to_mlir, module, (Failing(x=x),)),
        ("not initialized yet", ingle.to_mlir, module, (nn.UninitializedParameter(),)),
        ("'result' is a ndarray", ingle.to_mlir, as_module(lambda _: np.ones(3)), (x,)),
        ("null byte", functools.partial(ingle.compile, target="a\0"), module, (x,)),
        ("precision is", functools.partial(ingle.compile, precision=np.ones(2)), module, (x,)),
        ("folder is None; give a path", ingle.load, None),
        ("weights is '\\ud800'", ingle.load, tmp_path, "\ud800"),
        ("folder is 3", model.save, 3),
        ("path is None", model.load_state, None),
        ("an int of 16610 bits", model, 10**5000),
        ("cannot be read", model, nn.UninitializedParameter()),
    ]:
        assert message in refusal(function, *args)


def test_wrong_arguments_to_compile():
    module, x = nn.ReLU().eval(), torch.randn(3)
    assert "wrap a function in a module" in refusal(ingle.compile, torch.relu, (x,))
    assert "write (x,) for one argument" in refusal(ingle.compile, module, x)
    assert "kwargs must be a dict" in refusal(ingle.compile, module, (), [x])
    assert "do not fit ReLU.forward: too many" in refusal(ingle.compile, module, (x, x))
    assert "give either example arguments" in refusal(ingle.compile, module)
    methods = {"forward": ingle.Method((x,))}
    assert "give either example arguments" in refusal(ingle.compile, module, (x,), methods=methods)
    for wrong in ({}, {"forward": (x,)}, ["forward"]):
        assert "must give an ingle.Method" in refusal(ingle.compile, module, methods=wrong)
    assert "ReLU has no method 'step'" in refusal(
        ingle.compile, module, methods={"step": ingle.Method()}
    )
    assert "'input' is a object" in refusal(ingle.compile, module, (object(),))


def test_a_failure_of_export_keeps_its_cause():
    def function(x):
        return x @ torch.ones(5)

    with pytest.raises(ingle.Error, match="check that the module runs in eager") as caught:
        ingle.compile(as_module(function), (torch.randn(3),))
    cause = type(caught.value.__cause__).__name__
    assert cause == "RuntimeError" and "torch.cond" not in str(caught.value)
    start = f"{line_of(function, '@')} error: torch.export cannot trace the module: {cause}"
    assert str(caught.value).startswith(start)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: torch.cond(x[0] > 0, lambda t: t.add_(1) * 2, torch.neg, (x,)), "afterwards"),
        (
            lambda x: torch.cond(x[0] > 0, lambda t: t * torch.tensor([2.0]), torch.neg, (x,)),
            "make the tensor outside",
        ),
        (lambda x: x.clone().__setitem__(slice(x.argmax(), None), x[0]), "index_copy_"),
        (lambda x: torch.ops.aten.narrow.Tensor(x, 0, x.argmin(), 1), "position.item()"),
        (lambda x: torch.cond(x[0] > 0, lambda t: t[1] or t[2], torch.sum, (x,)), "another"),
        (lambda x: x.numpy(), "not with NumPy"),
        (lambda x: torch.ops.aten.equal(x, x), "cannot compile aten.equal: PyTorch cannot trace"),
        (lambda x: torch.ops.aten._print("x"), "cannot compile aten._print: it has a side effect"),
        (
            lambda x: torch.cond(x[0] > 0, lambda t: t * count_call(), torch.neg, (x,)),
            "side effect",
        ),
    ],
)
def test_a_failure_of_export_says_what_to_try(function, advice):
    assert advice in import_refusal(function)


@torch.library.custom_op("ingle_test::mystery", mutates_args=())
def mystery(x: torch.Tensor, times: list[float]) -> torch.Tensor:
    return x.clone()


mystery.register_fake(lambda x, times: torch.empty_like(x))


class Inner(nn.Module):
    def forward(self, x):
        y = torch.special.airy_ai(x)
        return mystery(y, [1.5])


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = nn.Sequential(nn.Linear(3, 3), Inner())

    def forward(self, x):
        y = torch.special.bessel_j0(self.stack(x))
        return torch.cond(y.sum() > 0, lambda t: torch.special.zeta(t, t), lambda t: t * 2, (y,))


def test_one_run_lists_every_unsupported_op():
    message = refusal(ingle.compile, Outer().eval(), (torch.randn(3, 3),))
    errors = re.split(r"\n(?=\S+ error: )", message)
    for op, line, path in [
        ("aten.special_airy_ai", line_of(Inner, "airy_ai"), "stack.1"),
        ("ingle_test.mystery", line_of(Inner, "mystery"), "stack.1"),
        ("aten.special_bessel_j0", line_of(Outer, "bessel"), None),
        ("aten.special_zeta", line_of(Outer, "torch.cond"), None),
    ]:
        (error,) = [error for error in errors if op in error.splitlines()[0]]
        assert error.startswith(line)
        assert re.findall("in module '(.*)'", error) == ([path] if path else [])


def test_an_error_names_its_module_when_a_layer_has_two_names():
    module = nn.Sequential(nn.Tanh(), nn.Sequential(Inner()))
    module.append(module[0])
    message = refusal(ingle.compile, module.eval(), (torch.randn(3, 3),))
    assert set(re.findall("in module '(.*)'", message)) == {"1.0"}


def test_an_unknown_target():
    message = refusal(ingle.compile, nn.ReLU().eval(), (torch.randn(3),), target="abacus")
    assert "abacus" in message and "host" in message


@pytest.fixture(scope="module")
def lookup():
    module = nn.Sequential(collections.OrderedDict(table=nn.Embedding(10, 4))).eval()
    return module, ingle.compile(module, (torch.zeros(2, 3, dtype=torch.int64),))


def test_a_wrong_input_shape(lookup):
    message = refusal(lookup[1], torch.zeros(2, 5, dtype=torch.int64))
    assert "'input'" in message and "[2, 5]" in message and "[2, 3]" in message


def test_a_wrong_input_dtype(lookup):
    message = refusal(lookup[1], torch.zeros(2, 3))
    assert "'input'" in message and "float32" in message and "int64" in message


@pytest.mark.parametrize("index", [10, -1, 2**40])
def test_an_index_out_of_range(lookup, index):
    module, model = lookup
    tokens = torch.tensor([[0, 1, 2], [9, index, 3]])
    message = refusal(model, tokens)
    assert f"index {index} is out of range" in message and "module 'table'" in message
    tokens[1, 1] = 4
    assert_close(model(tokens), module(tokens).detach())


@pytest.mark.parametrize("name", ["model.so", "weights.safetensors"])
def test_a_missing_file(lookup, tmp_path, name):
    lookup[1].save(tmp_path / "saved")
    (tmp_path / "saved" / name).unlink()
    assert str(tmp_path / "saved" / name) in refusal(ingle.load, tmp_path / "saved")


def test_a_missing_folder(tmp_path):
    assert str(tmp_path / "absent") in refusal(ingle.load, tmp_path / "absent")


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("dtype", [torch.complex32, torch.float8_e5m2])
def test_a_result_of_a_dtype_that_ingle_lacks(dtype):
    module = as_module(lambda x: x.to(dtype))
    assert "dtype" in refusal(ingle.compile, module, (torch.ones(3),))


def test_a_sparse_result():
    module = as_module(lambda x: x.to_sparse())
    assert "sparse" in refusal(ingle.compile, module, (torch.ones(3),))
