"""Custom ops that are bound to C functions match eager, or are refused."""

import copy
import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest
import torch
from conftest import ROOT, as_module, assert_close, refusal
from torch import Tensor, nn
from torch.export import Dim

import ingle
from ingle._torch_compile import compile_graph

SOURCE = Path(__file__).resolve().with_name("externals.c")
# In the order of IngleDType.
DTYPES = [None, torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def echo_in_python(a, absent, b, count, scale, flag, number, sizes, weights, flags=(True, False)):
    dtype = {int: torch.int64, float: torch.float64}[type(number)]
    tensors = [a, absent, b, torch.tensor(count), torch.tensor(scale, dtype=torch.float64)]
    tensors += [torch.tensor(flag), torch.tensor(number, dtype=dtype)]
    tensors += [torch.tensor(sizes, dtype=torch.int64), torch.tensor(weights, dtype=torch.float64)]
    tensors += [torch.tensor(flags)]
    seen = [[0, 0] if t is None else [DTYPES.index(t.dtype), t.numel()] for t in tensors]
    return [*(t.clone() for t in tensors if t is not None), torch.tensor(seen)]


echo = torch.library.custom_op(
    "ingle_test::echo",
    echo_in_python,
    mutates_args=(),
    schema="(Tensor a, Tensor? absent, Tensor b, int count, float scale, bool flag, Scalar number, "
    "int[] sizes, float[] weights, bool[] flags=[True, False]) -> Tensor[]",
)
echo.register_fake(echo_in_python)


@torch.library.custom_op("ingle_test::repeat", mutates_args=())
def repeat(x: Tensor, times: int) -> tuple[Tensor, Tensor]:
    return x.repeat_interleave(times, 0), x.sum(1)


repeat.register_fake(
    lambda x, times: (x.new_empty(x.shape[0] * times, x.shape[1]), x.new_empty(x.shape[0]))
)


@torch.library.custom_op("ingle_test::count", mutates_args=())
def count(x: Tensor) -> Tensor:
    return torch.tensor(0)


count.register_fake(lambda x: torch.empty((), dtype=torch.int64))

REPEAT = [ingle.External(repeat, "testRepeat", SOURCE)]


class Repeat(nn.Module):
    def forward(self, x):
        return repeat(x, 2)


def test_every_kind_of_argument_arrives_as_the_header_says():
    def function(x):
        results = []
        for first, second in itertools.pairwise([*DTYPES[1:], DTYPES[1]]):
            if DTYPES.index(first) % 2:
                a, b = (x * 1.5).to(first).T, x[1:].to(second)
                results += echo(a, None, b, -(2**40), 0.1, True, 3, [4, 5], [0.25])
        return results + echo(x[:0], x[0, 0], x, 1, 2, False, 0.5, [], [1, 2.5], [False])

    x = torch.rand(3, 5) * 80
    externals = [ingle.External("ingle_test::echo", "testEcho", [str(SOURCE)])]
    assert_close(ingle.compile(as_module(function), (x,), externals=externals)(x), function(x), 0)


def test_sizes_vary_in_branches_and_loops_of_an_exported_program():
    class Module(nn.Module):
        def forward(self, x):
            square, _ = repeat(x, x.shape[0])
            chosen = torch.cond(x.sum() > 0, lambda t: repeat(t, 2)[1], lambda t: t[:, 0] * 2, (x,))
            _, looped = torch.while_loop(
                lambda i, t: i < 3, lambda i, t: (i + 1, repeat(t, 1)[0] / 2), (torch.tensor(0), x)
            )
            return square.relu(), chosen, looped, repeat(x[x[:, 0] > 0], 3)

    module, rows = Module(), Dim("rows", min=2, max=50)
    program = torch.export.export(module, (torch.randn(4, 3),), dynamic_shapes=({0: rows},))
    model = ingle.compile(program, externals=REPEAT)
    for x in (torch.rand(2, 3), -torch.rand(7, 3), torch.randn(50, 3)):
        assert_close(model(x), module(x))


def test_weights_arrive_unchanged_in_each_call_and_from_an_object(tmp_path):
    class Module(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(128, 160)

        def forward(self, x):
            weight = self.fc.weight
            return repeat(weight, 1)[0], count(weight), count(weight), self.fc(x)

    built, include = tmp_path / "my code.o", ROOT / "include"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-c", "-fPIC", "-I", include, SOURCE, "-o", built], check=True)
    externals = [
        ingle.External(torch.ops.ingle_test.repeat, "testRepeat", built),
        ingle.External(torch.ops.ingle_test.count.default, "forward", built),
    ]
    module, x = Module().eval(), torch.randn(2, 128)
    ingle.compile(module, (x,), externals=externals, precision="int8").save(tmp_path / "model")
    built.unlink()
    model = ingle.load(tmp_path / "model", memory_budget="1M")
    for counts in ({1, 2}, {3, 4}):
        weight, first, second, y = model(x)
        assert torch.equal(weight, module.fc.weight)
        assert {int(first), int(second)} == counts
        assert_close(y, module.fc(x).detach(), 2e-2)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = Repeat()
        self.register_buffer("log", torch.zeros(40, 4))
        self.register_buffer("sums", torch.ones(40))

    def forward(self, x):
        _, self.sums = repeat(self.log, 1)
        self.log[3:5] += x
        return self.layer(x.cos() + x)[0]


def check_state_and_failure():
    module, x = Stateful().eval(), torch.randn(2, 4)
    model = ingle.compile(copy.deepcopy(module), (x,), externals=REPEAT)
    for _ in range(2):
        assert_close(model(x), module(x))
        assert re.search(
            r"ingle_test.repeat failed: its function testRepeat returned -7.*"
            r"module 'layer' \(test_external.py:\d+\)",
            refusal(model, x + 1000),
        )
        assert_close(dict(sorted(model.state.items())), dict(sorted(module.named_buffers())))
    return model


def test_a_failure_names_the_layer_and_leaves_the_state():
    rows = check_state_and_failure().profile(torch.zeros(2, 4)).rows
    (row,) = (row for row in rows if row.kind == "external" and row.layer == "layer")
    assert (row.kernel, row.flops, row.bytes) == ("testRepeat", None, (8 + 16 + 2) * 4)


@pytest.mark.usefixtures("on_gpu")
def test_a_gpu_leaves_the_function_to_the_cpu_and_says_so():
    with pytest.warns(UserWarning, match="on the CPU, since ingle_test.repeat is a C function"):
        check_state_and_failure()


def test_verify_finds_a_function_that_is_not_the_op():
    module = nn.Sequential(nn.ReLU(), as_module(count)).eval()
    externals = [ingle.External(count, "forward", SOURCE)]
    message = refusal(ingle.verify, module, (torch.ones(2),), externals=externals)
    assert "the first layer that differs is '1'" in message


def test_tune_and_torch_compile_take_externals(tmp_path):
    module, x = Repeat().eval(), torch.randn(2, 4)
    report = ingle.tune(module, (x,), records=tmp_path / "records", budget=0, externals=REPEAT)
    assert "0 of 0 tasks" in str(report)
    fast = torch.compile(module, backend=compile_graph, options={"externals": REPEAT})
    assert_close(fast(x), module(x))


def test_the_module_lists_only_the_files_that_it_needs():
    externals = [*REPEAT, ingle.External(count, "forward", "unused.c")]
    text = ingle.to_mlir(Repeat().eval(), (torch.ones(2, 4),), externals=externals)
    assert f'ingle.external_modules = ["{SOURCE}"]' in text


NUMBERS = itertools.count()


def define(schema):
    name = f"ingle_test::defined_{next(NUMBERS)}"
    torch.library.define(name, schema)
    return name


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("(Tensor(a!) x) -> Tensor", "it changes its arguments"),
        ("(Tensor(a) x) -> Tensor(a)", "it returns a view"),
        ("(Tensor x) -> ()", "it returns nothing"),
        ("(Tensor x) -> (Tensor, int)", "it returns Tensor, int"),
        ("(Tensor x) -> (Tensor, Tensor[])", "it returns Tensor, List[Tensor]"),
        ("(Tensor x, str mode) -> Tensor", "'mode' is str"),
        ("(Tensor[] xs) -> Tensor", "'xs' is List[Tensor]"),
        ("(Tensor x, ScalarType? dtype) -> Tensor", "'dtype' is Optional[ScalarType]"),
    ],
)
def test_a_schema_that_no_function_can_serve_is_refused(schema, cause):
    assert cause in refusal(ingle.External, define(schema), "f", "f.c")


def test_a_wrong_binding_is_refused():
    composite = define("(Tensor x) -> Tensor")
    torch.library.impl(composite, "CompositeImplicitAutograd", lambda x: x + x)
    for arguments, cause in [
        ((composite, "f", "f.c"), "tracing replaces it"),
        ((torch.ops.aten.igamma.default, "f", "f.c"), "one of PyTorch's own"),
        ((torch.ops.aten.add, "f", "f.c"), "has several overloads"),
        (("ingle_test::missing", "f", "f.c"), "give an op that torch.library has defined"),
        ((torch.relu, "f", "f.c"), "give an op that torch.library has defined"),
        ((repeat, 'f"()', "f.c"), "give the name of a C function"),
        ((repeat, "f", []), "give the path of a C file"),
        ((repeat, "f", None), "give the path of a C file"),
    ]:
        assert cause in refusal(ingle.External, *arguments)
    x = torch.ones(2, 4)
    for module, externals, cause in [
        (Repeat(), REPEAT[0], "give [ingle.External(op, symbol, source)]"),
        (Repeat(), [*REPEAT, ingle.External(repeat, "f", "f.c")], "binds ingle_test::repeat twice"),
        (torch.jit.script(nn.ReLU()), REPEAT, "a TorchScript module takes no externals"),
    ]:
        assert cause in refusal(ingle.compile, module.eval(), (x,), externals=externals)


def test_a_size_that_depends_on_values_is_refused():
    name = define("(Tensor x) -> Tensor")
    torch.library.register_fake(
        name, lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size())
    )
    module = as_module(getattr(torch.ops.ingle_test, name.partition("::")[2]))
    externals = [ingle.External(name, "f", "f.c")]
    message = refusal(ingle.to_mlir, module, (torch.ones(3),), externals=externals)
    assert "the size of a result depends on tensor values" in message
