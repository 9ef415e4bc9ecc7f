"""Whatever the host, a slice of the op tests and of the random programs meets each CPU target."""

import functools
import importlib
import random
import re
import zlib
from pathlib import Path

import pytest
import torch
from conftest import (
    ALL_CPU_TARGETS,
    CPU_TARGETS,
    as_module,
    assert_close,
    choose_seeds,
    run_llvm_tool,
    run_tool,
    try_tool,
)
from graph_check import assert_call_matches_eager, define_graphs, draw_graphs
from op_cases import combine_cases, get_label
from plain_loops import assert_target_equals_plain_loops, make_programs
from random_networks import Network, script_networks
from torch.utils._pytree import tree_leaves

import ingle

each_target = pytest.mark.parametrize("target", CPU_TARGETS)
each_seed = pytest.mark.parametrize("seed", choose_seeds(1))

# So many seeds in a row take each case of the op tests once.
SLICES = 16


def test_the_list_has_each_target_that_the_compiler_knows():
    message = try_tool("ingle-opt", "--ingle-set-target=target=unknown").stderr
    assert re.search(r"use host, (.*), or LLVM", message)[1].split(", ") == ALL_CPU_TARGETS


@pytest.mark.parametrize("target", [name for name in ALL_CPU_TARGETS if name not in CPU_TARGETS])
def test_integer_dot_products_change_no_code_for_floats(target):
    """So the other tests need not be repeated for these targets."""

    def lower(name):
        code = run_tool("ingle-opt", f"--ingle-to-llvm=target={name}", text=import_float_layers())
        return [line for line in code.splitlines() if not re.search(r"target|ingle_library", line)]

    assert lower(target) == lower(target.partition("+")[0])


@functools.cache
def import_float_layers():
    layers = [torch.nn.Conv1d(8, 24, 3), torch.nn.GELU(), torch.nn.Linear(30, 40)]
    return ingle.to_mlir(torch.nn.Sequential(*layers).eval(), (torch.randn(2, 8, 32),))


def get_tensors(results):
    return [leaf for leaf in tree_leaves(results) if isinstance(leaf, torch.Tensor)]


@functools.cache
def import_op_cases(seed):
    """A case's slice follows from its text, so that a new case moves no other."""
    files = sorted((Path(__file__).parents[2] / "ops").glob("test_*.py"))
    cases = [
        case
        for path in files
        for case in getattr(importlib.import_module(path.stem), "CASES", [])
        if callable(case) and zlib.crc32(get_label(case).encode()) % SLICES == seed % SLICES
    ]
    run_all, args = combine_cases(cases)
    expected = [
        (get_label(case), tensor)
        for case, results in zip(cases, run_all(*args), strict=True)
        for tensor in get_tensors(results)
    ]
    return ingle.to_mlir(as_module(lambda *args: get_tensors(run_all(*args))), args), args, expected


@each_target
@each_seed
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_op_cases(runner, tmp_path, seed, target):
    text, args, expected = import_op_cases(seed)
    assert len(expected) > 20
    (answer,) = runner.run(text, target, tmp_path, [("forward", args)])
    for actual, (label, tensor) in zip(answer.outputs, expected, strict=True):
        assert_close(actual, tensor, name=label)


@each_target
@each_seed
def test_random_graphs(runner, tmp_path, seed, target):
    graphs = draw_graphs(f"{target} {seed}", dynamic_axes=[0, 0, 1])
    module, methods = define_graphs(graphs, tmp_path / "graphs.py")
    turns = [(graph, call) for graph in graphs for call in range(len(graph.arguments))]
    calls = [(graph.name, graph.arguments[call].values()) for graph, call in turns]
    text = ingle.to_mlir(module, methods=methods)
    answers = runner.run(text, target, tmp_path, calls, module.state_dict())
    for (graph, call), answer in zip(turns, answers, strict=True):
        arguments = dict(zip(graph.arguments[call], answer.inputs, strict=True))
        assert_call_matches_eager(graph, call, answer.outputs, arguments, answer.state)


@each_target
@each_seed
def test_random_programs(runner, tmp_path, seed, target):
    """test_schedules.py has more of them for the targets that differ in their vectors."""
    programs = make_programs(f"every target {target} {seed}", each=1)
    assert_target_equals_plain_loops(runner, programs, target, tmp_path)


@each_target
@each_seed
def test_random_networks(runner, tmp_path, seed, target):
    networks = [Network(f"net{n}", random.Random(f"{target} {seed} {n}")) for n in range(3)]
    module, methods = script_networks(networks)
    turns = [(network, call) for network in networks for call in range(len(network.inputs))]
    calls = [(network.name, [network.inputs[call]]) for network, call in turns]
    text = ingle.to_mlir(module, methods=methods)
    answers = runner.run(text, target, tmp_path, calls, module.state_dict())
    for (network, call), answer in zip(turns, answers, strict=True):
        assert_close(answer.outputs, network.expected(call), 1e-4, network.source())


class ShortFloats(torch.nn.Module):
    def fixed(self, xs: list[torch.Tensor]):
        shifted = xs[0] + torch.tensor([0.1, -3, 1e-39], dtype=xs[0].dtype)
        return [shifted, *(y for x in xs for y in (x.float().to(x.dtype), x.t() * 0.75))]

    def varying(self, x, rows):
        padded = torch.nn.functional.pad(x, (1, 2), value=0.1)
        narrowed = (x.double() * 0.75).to(x.dtype)
        return x.float().to(x.dtype), narrowed, padded, x[:, rows], x.where(x > 0, -x), x.amax(1)


@functools.cache
def import_short_floats(dtype):
    def draw(*shape):
        """All kinds of number, and many that are denormal."""
        bits = torch.randint(1 << 16, shape)
        return bits.where(torch.rand(shape) < 0.7, bits & 0x807F).short().view(dtype)

    # The last vector of each has another number of lanes.
    fixed = ([draw(5, width) for width in (1, 2, 3, 7, 13, 37)],)
    varying = [(draw(3, width), torch.randint(width, (9,))) for width in (37, 2, 16, 70)]
    methods = {
        "fixed": ingle.Method(fixed),
        "varying": ingle.Method(varying[0], None, ({1: torch.export.Dim("width")}, None)),
    }
    module = ShortFloats().eval()
    calls = [("fixed", *fixed), *(("varying", args) for args in varying)]
    expected = [module.fixed(*fixed), *(module.varying(*args) for args in varying)]
    return ingle.to_mlir(module, methods=methods), calls, expected


@each_target
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_short_floats_in_vectors_of_any_width(runner, tmp_path, dtype, target):
    text, calls, expected = import_short_floats(dtype)
    answers = runner.run(text, target, tmp_path, calls)
    assert_close([answer.outputs for answer in answers], expected, 0)
    # These round with denormal numbers taken for 0, or with a call for each lane.
    code = run_llvm_tool("llvm-objdump", "-d", tmp_path / target / "model.so")
    assert not re.search(r"vcvtne2?ps2bf16|(call|bl)\s.*__trunc[sd]fbf2", code)


PRODUCT_OF_WEIGHTS = """
!words = tensor<9x16xi32>
func.func @forward(%w: !words {ingle.name = "w"}) -> tensor<16xi32>
    attributes {ingle.num_inputs = 0} {
  %ones = arith.constant 0x01010101 : i32
  %y = te.compute (%n) : tensor<16xi32> {
    %sum = te.reduce add (%k < 9) : i32 {
      %codes = te.load %w[%k, %n] : !words
      %bytes = te.lookup %codes in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
      %term = te.dot %ones, %bytes : ui8, i8 -> i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<16xi32>
}"""


@pytest.mark.parametrize("target", ["x86-64-v3+vnni", "x86-64-v4+vnni", "aarch64+i8mm"])
def test_any_machine_prepares_the_weights(runner, tmp_path, target):
    """It does so with the target's code for `prepare`, which must then have no intrinsics."""
    code = run_tool("ingle-opt", f"--ingle-to-llvm=target={target}", text=PRODUCT_OF_WEIGHTS)
    assert "call_intrinsic" not in code
    codes = torch.randint(16, (9, 16, 4), dtype=torch.int8)
    weights = {"w": codes.view(torch.int32)[..., 0]}
    (answer,) = runner.run(PRODUCT_OF_WEIGHTS, target, tmp_path, [("forward", [])], weights)
    assert torch.equal(answer.outputs[0], codes.sum((0, 2)).int())
