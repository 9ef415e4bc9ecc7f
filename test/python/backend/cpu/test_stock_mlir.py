"""What stock MLIR makes of `--convert-te-to-linalg` against Ingle's kernels, and against eager."""

import random

import pytest
import torch
from conftest import assert_close, choose_seeds, compile_text
from contraction_programs import FORMS, Product
from graph_check import assert_call_matches_eager, define_graphs, draw_graphs
from op_cases import define_module
from plain_loops import get_text, get_weights, make_programs
from stock_mlir import CheckFailed, StockLibrary
from test_every_target import import_op_cases
from test_varying_ops import COLUMNS, INDEXING, ROWS, SHAPES, VIEWS, WINDOWS, make_arguments
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves

import ingle

each_seed = pytest.mark.parametrize("seed", choose_seeds(1))


@each_seed
def test_ingle_equals_stock_mlir_on_random_programs(tmp_path, seed):
    generator = random.Random(f"stock {seed}")
    programs = make_programs(f"stock {seed}", each=1)
    programs += [Product(form, generator) for form in generator.sample(FORMS, 3)]
    text, weights = get_text(programs), get_weights(programs)
    calls = [(p.name, list(map(torch.from_numpy, p.inputs.values()))) for p in programs]
    answers = StockLibrary(text, tmp_path).run(calls, weights)
    model = compile_text(text, tmp_path / "ingle", weights=weights, threads=3)
    for program, (name, inputs), answer in zip(programs, calls, answers, strict=True):
        actual = getattr(model, name)(*inputs)
        actual = actual if isinstance(actual, tuple) else [actual]
        assert_close(actual, answer.outputs, 0, program.text(with_weights=True))


@each_seed
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_op_cases(tmp_path, seed):
    text, args, expected = import_op_cases(seed)
    (answer,) = StockLibrary(text, tmp_path).run([("forward", args)])
    for actual, (label, tensor) in zip(answer.outputs, expected, strict=True):
        assert_close(actual, tensor, name=label)


@each_seed
def test_random_graphs(tmp_path, seed):
    graphs = draw_graphs(f"stock {seed}", dynamic_axes=[0, 1])
    module, methods = define_graphs(graphs, tmp_path / "graphs.py")
    turns = [(graph, call) for graph in graphs for call in range(len(graph.arguments))]
    calls = [(graph.name, graph.arguments[call].values()) for graph, call in turns]
    library = StockLibrary(ingle.to_mlir(module, methods=methods), tmp_path)
    for (graph, call), answer in zip(turns, library.run(calls, module.state_dict()), strict=True):
        arguments = dict(zip(graph.arguments[call], answer.inputs, strict=True))
        assert_call_matches_eager(graph, call, answer.outputs, arguments, answer.state)


def test_op_cases_whose_sizes_vary(tmp_path):
    cases = [*VIEWS, *WINDOWS, *INDEXING, "x[:, : x.size(1) - 1]"]
    module, names = define_module(cases, dict.fromkeys(SHAPES, torch.Tensor))
    dynamic = [{i: s for i, s in enumerate(SHAPES[n]) if s in (ROWS, COLUMNS)} for n in names]
    text = ingle.to_mlir(module, make_arguments(names, 2, 3), dynamic_shapes=dynamic)
    calls = [("forward", make_arguments(names, *size)) for size in [(1, 1), (2, 15), (9, 4)]]
    for (_, args), answer in zip(calls, StockLibrary(text, tmp_path).run(calls), strict=True):
        assert_close(answer.outputs, tree_leaves(module(*args)), 2e-5)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(11, 16), nn.LayerNorm(16)
        self.conv, self.mix = nn.Conv1d(16, 16, 3, padding=1, groups=4), nn.Linear(16, 32)
        self.recur = nn.GRU(16, 6, batch_first=True)
        self.register_buffer("seen", torch.ones(11))

    def forward(self, ids):
        self.seen.index_add_(0, ids[0], torch.ones_like(ids[0], dtype=torch.float32))
        x = self.conv(self.norm(self.embed(ids)).mT).mT
        heads = functional.gelu(self.mix(x)).unflatten(-1, (8, 4)).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(
            *heads.split([4, 2, 2], 1), is_causal=True, enable_gqa=True
        )
        y = self.recur(x + mixed.transpose(1, 2).flatten(2))[0]
        return y.cumsum(1), *y.topk(2), y.softmax(1)


def test_a_model_with_state_and_a_size_that_varies(tmp_path):
    module, length = Tagger().eval(), torch.export.Dim("length", min=2, max=99)
    text = ingle.to_mlir(module, (torch.randint(11, (2, 5)),), dynamic_shapes=({1: length},))
    library = StockLibrary(text, tmp_path)
    for count in 2, 37:
        ids = torch.randint(11, (2, count))
        (answer,) = library.run([("forward", [ids])], module.state_dict())
        with torch.no_grad():
            assert_close(answer.outputs, module(ids), 1e-4)
        assert_close(answer.state, {"seen": module.seen})

    for ids, cause in [
        (torch.full((2, 5), 11), r"index \? is out of range for size 11"),
        (torch.zeros(2, 100, dtype=torch.int64), "'length' must be from 2 to 99"),
    ]:
        with pytest.raises(CheckFailed, match=cause):
            library.run([("forward", [ids])], module.state_dict())


EDGES = """
module attributes {ingle.weight_data = {
    flags = dense_resource<flags> : tensor<3xi1>, bytes = dense_resource<bytes> : tensor<3xui8>,
    one = dense_resource<one> : tensor<f32>, plain = dense<[-1, 2]> : tensor<2xsi64>}} {
  func.func @weights(
      %f: tensor<3xi1> {ingle.name = "flags"}, %b: tensor<3xi8> {ingle.name = "bytes"},
      %o: tensor<f32> {ingle.name = "one"}, %p: tensor<2xi64> {ingle.name = "plain"})
      -> (tensor<3xi1>, tensor<3xi8>, tensor<f32>, tensor<2xi64>)
      attributes {ingle.num_inputs = 0} {
    return %f, %b, %o, %p : tensor<3xi1>, tensor<3xi8>, tensor<f32>, tensor<2xi64>
  }

  func.func @any_length(%x: tensor<?xi64>)
      -> (tensor<?xi64>, tensor<?xi64>, tensor<9xi64>, tensor<9xi64>, tensor<?xi64>) {
    %c0 = arith.constant 0 : index
    %pad = arith.constant 7 : i64
    %n = tensor.dim %x, %c0 : tensor<?xi64>
    %sorted, %positions = te.sort %x [%n] : tensor<?xi64> -> tensor<?xi64>, tensor<?xi64>
    %strided, %wrapped = te.compute (%i) : tensor<9xi64>, tensor<9xi64> {
      %a = te.load %x[%i * 2 - 3] else %pad : tensor<?xi64>
      %b = te.load %x[(%i - 3) mod symbol(%n)] else %pad : tensor<?xi64>
      te.yield %a, %b : i64, i64
    }
    %half = te.size [symbol(%n) floordiv 2]
    %updated = te.scatter (%i < %half) into %x : tensor<?xi64> {
      %v = te.load %x[%i] : tensor<?xi64>
      te.put %v at [%i * 2 + 1] : i64
    }
    return %sorted, %positions, %strided, %wrapped, %updated
        : tensor<?xi64>, tensor<?xi64>, tensor<9xi64>, tensor<9xi64>, tensor<?xi64>
  }

  func.func @peek(%seen: tensor<3xi64> {ingle.name = "seen", ingle.state}) -> tensor<3xi64> {
    %seven = arith.constant 7 : i64
    %copy = te.scatter () into %seen : tensor<3xi64> {
      te.put %seven at [1] : i64
    }
    return %copy : tensor<3xi64>
  }

  func.func @total(%x: tensor<300000xf32>) -> tensor<f32> {
    %y = te.compute () : tensor<f32> {
      %sum = te.reduce add (%k < 300000) : f32 {
        %v = te.load %x[%k] : tensor<300000xf32>
        te.yield %v : f32
      }
      te.yield %sum : f32
    }
    return %y : tensor<f32>
  }
}
{-# dialect_resources: {builtin: {
  flags: "0x01000000010001", bytes: "0x010000000102FF", one: "0x040000000000803F"}} #-}
"""


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return StockLibrary(EDGES, tmp_path_factory.mktemp("edges"))


def test_weights_that_have_data_need_no_argument(edges):
    (answer,) = edges.run([("weights", [])])
    assert [x.tolist() for x in answer.outputs] == [[True, False, True], [1, 2, -1], 1, [-1, 2]]


def test_any_length(edges):
    rows = [torch.randint(-3, 3, [n]) for n in (0, 1, 2, 3, 7, 8, 9, 1000)]
    for x, answer in zip(rows, edges.run([("any_length", [x]) for x in rows]), strict=True):
        strided = functional.pad(x, (3, 15), value=7)[:18:2]
        wrapped = x[(torch.arange(9) - 3) % len(x)] if len(x) else torch.full([9], 7)
        updated = x.slice_scatter(x[: len(x) // 2], 0, 1, None, 2)
        assert_close(answer.outputs, [*x.sort(stable=True), strided, wrapped, updated])


def test_state_that_is_only_read_is_not_overwritten(edges):
    # The call fails if it changes the argument.
    (answer,) = edges.run([("peek", [])], {"seen": torch.arange(3)})
    assert_close(answer.outputs, [torch.tensor([0, 7, 2])])


def test_a_long_sum_stays_accurate(edges):
    (answer,) = edges.run([("total", [torch.full([300000], 0.1)])])
    assert_close(answer.outputs, [torch.tensor(30000.0)])
