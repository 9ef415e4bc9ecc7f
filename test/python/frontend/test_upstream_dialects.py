"""TOSA, calls, globals, numbers, unsigned types and tm_tensor give the right values."""

import itertools
import math

import pytest
import torch
from conftest import Function, assert_close, compile_text, refusal
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

import ingle

TOSA = """
!f = tensor<3xf32>
tosa.variable @total = dense<[1.0, 2.0, 3.0]> : !f

func.func @accumulate(%x: !f) -> !f {
  %old = tosa.variable_read @total : !f
  %new = tosa.add %old, %x : (!f, !f) -> !f
  tosa.variable_write @total, %new : !f
  return %new : !f
}

func.func @halve_until(%x: tensor<f32>) -> tensor<f32> {
  %one = "tosa.const"() {values = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %half = "tosa.const"() {values = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %y = tosa.while_loop (%v = %x) : (tensor<f32>) -> tensor<f32> {
    %goes_on = tosa.greater %v, %one : (tensor<f32>, tensor<f32>) -> tensor<i1>
    tosa.yield %goes_on : tensor<i1>
  } do {
  ^body(%v: tensor<f32>):
    %next = tosa.mul %v, %half, %shift : (tensor<f32>, tensor<f32>, tensor<1xi8>) -> tensor<f32>
    tosa.yield %next : tensor<f32>
  }
  return %y : tensor<f32>
}

!rows = tensor<?x3xf32>
func.func @branch(%negates: tensor<i1>, %x: !rows, %y: !rows) -> !rows {
  %sum = tosa.add %x, %y : (!rows, !rows) -> !rows
  %z = tosa.cond_if %negates : tensor<i1> -> !rows {
    %twice = tosa.add %sum, %sum : (!rows, !rows) -> !rows
    %negative = tosa.sub %sum, %twice : (!rows, !rows) -> !rows
    tosa.yield %negative : !rows
  } else {
    tosa.yield %sum : !rows
  }
  return %z : !rows
}

!table = tensor<1x3x2xi32>
func.func @scatter(%x: !table, %at: tensor<1x2xi32>, %rows: tensor<1x2x2xi32>) -> !table {
  %y = tosa.scatter %x, %at, %rows : (!table, tensor<1x2xi32>, tensor<1x2x2xi32>) -> !table
  return %y : !table
}

!u = tensor<3xui8>
func.func @unsigned(%x: !u) -> (!f, tensor<6xui8>, tensor<3xi8>) {
  %floats = tosa.cast %x : (!u) -> !f
  %more = "tosa.const"() {values = dense<[7, 8, 250]> : !u} : () -> !u
  %back = tosa.reverse %x {axis = 0 : i32} : (!u) -> !u
  %joined = tosa.concat %back, %more {axis = 0 : i32} : (!u, !u) -> tensor<6xui8>
  %times = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<30> : tensor<1xi8>} : () -> tensor<1xi8>
  %in = "tosa.const"() {values = dense<128> : tensor<1xui8>} : () -> tensor<1xui8>
  %out = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %signed = tosa.rescale %x, %times, %shift, %in, %out {scale32 = true, per_channel = false,
      rounding_mode = SINGLE_ROUND, input_unsigned = true, output_unsigned = false}
      : (!u, tensor<1xi32>, tensor<1xi8>, tensor<1xui8>, tensor<1xi8>) -> tensor<3xi8>
  return %floats, %joined, %signed : !f, tensor<6xui8>, tensor<3xi8>
}

func.func @rescale(%x: tensor<3xi32>) -> tensor<3xi8> {
  %times = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<32> : tensor<1xi8>} : () -> tensor<1xi8>
  %in = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %out = "tosa.const"() {values = dense<3> : tensor<1xi8>} : () -> tensor<1xi8>
  %y = tosa.rescale %x, %times, %shift, %in, %out {scale32 = true, rounding_mode = SINGLE_ROUND,
      per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<3xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<3xi8>
  return %y : tensor<3xi8>
}
"""


def test_tosa(tmp_path):
    model, x = compile_text(TOSA, tmp_path), torch.ones(3)
    assert [model.accumulate(x).tolist() for _ in range(2)] == [[2, 3, 4], [3, 4, 5]]
    assert model.halve_until(torch.tensor(12.0)) == 0.75
    many = torch.randn(4, 3)
    for negates, other in (True, many[:1]), (False, many):
        expected = (many + other) * (-1 if negates else 1)
        assert_close(model.branch(torch.tensor(negates), many, other), expected)
    table = torch.arange(6).int().view(1, 3, 2)
    scattered = model.scatter(table, table.new_tensor([[2, 0]]), -table[:, :2])
    assert scattered.tolist() == [[[-2, -3], [2, 3], [0, -1]]]
    data = torch.tensor([1, 128, 255], dtype=torch.uint8)
    joined = data.new_tensor([255, 128, 1, 7, 8, 250])
    assert_close(model.unsigned(data), (data.float(), joined, (data.int() - 128).char()))
    totals = torch.tensor([10, -21, 4000], dtype=torch.int32)
    assert model.rescale(totals).tolist() == [3 + 3, -5 + 3, 127]


GLOBALS = """
!f = tensor<2xf32>
ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
ml_program.global private @fc.bias(dense<[10.0, 20.0]> : !f) : !f
ml_program.global private @fc.scale(#ml_program.extern<!f>) : !f
ml_program.global private @levels(#ml_program.extern<tensor<2xui8>>) : tensor<2xui8>
ml_program.global private @key(dense<[1, 4294967295]> : tensor<2xui32>) : tensor<2xui32>
ml_program.global private mutable @total(dense<0.0> : !f) : !f
ml_program.global private mutable @last(dense<[1.0, 2.0]> : !f) : !f
ml_program.global private mutable @loaded(dense<0.0> : !f) : !f
ml_program.global private mutable @bytes(dense<200> : tensor<2xui8>) : tensor<2xui8>
ml_program.global private mutable @steps(5 : index) : index

func.func private @add(%a: !f, %b: !f) -> !f {
  %sum = linalg.add ins(%a, %b : !f, !f) outs(%a : !f) -> !f
  return %sum : !f
}

func.func private @add_to_total(%x: !f) {
  %total = ml_program.global_load @total : !f
  %sum = call @add(%total, %x) : (!f, !f) -> !f
  ml_program.global_store @total = %sum : !f
  return
}

func.func @affine(%x: !f) -> !f {
  %scale = ml_program.global_load_const @fc.scale : !f
  %bias = ml_program.global_load @fc.bias : !f
  %scaled = linalg.mul ins(%x, %scale : !f, !f) outs(%x : !f) -> !f
  %y = call @add(%scaled, %bias) : (!f, !f) -> !f
  return %y : !f
}

func.func @affine_of_table() -> !f {
  %table = arith.constant dense<[1.0, 2.0]> : !f
  %y = call @affine(%table) : (!f) -> !f
  return %y : !f
}

func.func @read() -> (tensor<2xui8>, tensor<2xi32>, !f) {
  %levels = ml_program.global_load_const @levels : tensor<2xui8>
  %key = ml_program.global_load_const @key : tensor<2xui32>
  %bits = builtin.unrealized_conversion_cast %key : tensor<2xui32> to tensor<2xi32>
  %loaded = ml_program.global_load @loaded : !f
  return %levels, %bits, %loaded : tensor<2xui8>, tensor<2xi32>, !f
}

func.func @set_bytes(%bytes: tensor<2xui8>) {
  ml_program.global_store @bytes = %bytes : tensor<2xui8>
  return
}

func.func @swap() -> !f {
  %total = ml_program.global_load @total : !f
  %last = ml_program.global_load @last : !f
  ml_program.global_store @total = %last : !f
  ml_program.global_store @last = %total : !f
  return %total : !f
}

// Adds x to the total at each odd step.
func.func @repeat(%x: !f, %count: index) -> index {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %odds = scf.for %i = %zero to %count step %one iter_args(%seen = %zero) -> index {
    %steps = ml_program.global_load @steps : index
    %bit = arith.andi %steps, %one : index
    %is_odd = arith.cmpi eq, %bit, %one : index
    scf.if %is_odd {
      func.call @add_to_total(%x) : (!f) -> ()
    }
    %next = arith.addi %steps, %one : index
    ml_program.global_store @steps = %next : index
    %now = arith.addi %seen, %bit : index
    scf.yield %now : index
  }
  return %odds : index
}

// The condition stores too, once more often than the body.
func.func @count_to(%end: index, %x: !f) {
  %one = arith.constant 1 : index
  scf.while : () -> () {
    %steps = ml_program.global_load @steps : index
    %next = arith.addi %steps, %one : index
    ml_program.global_store @steps = %next : index
    %goes_on = arith.cmpi slt, %next, %end : index
    scf.condition(%goes_on)
  } do {
    func.call @add_to_total(%x) : (!f) -> ()
    scf.yield
  }
  return
}

func.func @numbers(%v: f32, %n: i64, %negates: i1, %byte: ui8) -> (f64, i64, i1, ui8) {
  %negative = arith.negf %v : f32
  %chosen = arith.select %negates, %negative, %v : f32
  %wide = arith.extf %chosen : f32 to f64
  %square = arith.muli %n, %n : i64
  %is_less = arith.cmpf olt, %chosen, %v : f32
  return %wide, %square, %is_less, %byte : f64, i64, i1, ui8
}
"""
LEVELS = torch.tensor([3, 200], dtype=torch.uint8)


@pytest.fixture(scope="module")
def with_globals(tmp_path_factory):
    weights = {"fc.scale": torch.tensor([2.0, 3.0]), "levels": LEVELS, "loaded": torch.ones(2)}
    return compile_text(GLOBALS, tmp_path_factory.mktemp("globals"), weights=weights)


def test_immutable_globals_are_weights(with_globals):
    assert with_globals.affine(torch.tensor([1.0, -1.0])).tolist() == [12, 17]
    assert with_globals.affine_of_table().tolist() == [12, 26]
    key = torch.tensor([1, -1], dtype=torch.int32)
    assert_close(with_globals.read(), (LEVELS, key, torch.ones(2)))


def test_mutable_globals_are_state(with_globals):
    model, x = with_globals.fork(), torch.tensor([1.0, 10.0])

    def get_state():
        return {name: model.state[name].tolist() for name in ("total", "last", "steps")}

    assert set(model.state) == {"total", "last", "loaded", "bytes", "steps"}
    assert model.state["bytes"].tolist() == [200, 200]
    model.set_bytes(LEVELS)
    assert_close(model.state["bytes"], LEVELS)
    assert [model.repeat(x, torch.tensor(count)) for count in (0, 3)] == [0, 2]
    assert get_state() == {"total": [2, 20], "last": [1, 2], "steps": 8}
    assert model.swap().tolist() == [2, 20]
    model.count_to(torch.tensor(12), x)
    assert get_state() == {"total": [4, 32], "last": [2, 20], "steps": 12}
    ingle.Model.reset(model)
    assert get_state() == {"total": [0, 0], "last": [1, 2], "steps": 5}


def test_numbers_are_tensors_of_rank_0(with_globals):
    given = torch.tensor(1.5), torch.tensor(-(2**20)), torch.tensor(True), LEVELS[1]
    expected = torch.tensor(-1.5).double(), torch.tensor(2**40), torch.tensor(True), LEVELS[1]
    assert_close(with_globals.numbers(*given), expected)


# The element, the comparison and its operands; then the dtype that has that order, and the way.
SORTS = [
    ("f32", "cmpf ole, %a, %b", torch.float32, False),
    ("bf16", "cmpf olt, %b, %a", torch.bfloat16, True),
    ("i64", "cmpi sge, %a, %b", torch.int64, True),
    ("i8", "cmpi ule, %a, %b", torch.uint8, False),
    ("i1", "cmpi ule, %a, %b", torch.bool, False),
    ("i1", "cmpi sle, %a, %b", torch.bool, True),
]
SCANS = [
    ("i8", "addi", lambda x: x.cumsum(0, dtype=torch.int8)),
    ("f32", "mulf", lambda x: x.cumprod(0)),
    ("i64", "maxsi", lambda x: x.cummax(0).values),
    ("f32", "minimumf", lambda x: x.cummin(0).values),
]
DTYPES = {
    "f32": torch.float32,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "i8": torch.int8,
    "i1": torch.bool,
}


def write_sort(number, element, comparison, *_):
    """The keys come second."""
    keys, other = f"tensor<?x2x{element}>", "tensor<?x2xi64>"
    return f"""
    func.func @sort{number}(%other: {other}, %keys: {keys}) -> ({other}, {keys}) {{
      %y:2 = tm_tensor.sort dimension(0) outs(%other, %keys : {other}, {keys}) {{
      ^body(%c: i64, %d: i64, %a: {element}, %b: {element}):
        %stays = arith.{comparison} : {element}
        tm_tensor.yield %stays : i1
      }} -> {other}, {keys}
      return %y#0, %y#1 : {other}, {keys}
    }}"""


def write_scan(number, element, step, _):
    x, row = f"tensor<?x2x{element}>", f"tensor<2x{element}>"
    return f"""
    func.func @scan{number}(%x: {x}) -> {x} {{
      %row = tensor.empty() : {row}
      %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : {x})
          outs(%x, %row : {x}, {row}) {{
      ^body(%a: {element}, %b: {element}):
        %next = arith.{step} %a, %b : {element}
        tm_tensor.yield %next : {element}
      }} -> {x}, {row}
      return %y#0 : {x}
    }}"""


TM_TENSOR = """
!m = tensor<?x?xf32>

// Each update is a part of a row. The indices give its column, then its row.
func.func @scatter(%x: !m, %parts: !m, %at: tensor<?x2xi32>) -> !m {
  %two = arith.constant 2.0 : f32
  %y = tm_tensor.scatter {dimension_map = array<i64: 1, 0>} unique_indices(false)
      ins(%parts, %at : !m, tensor<?x2xi32>) outs(%x : !m) {
  ^body(%new: f32, %old: f32):
    %twice = arith.mulf %old, %two : f32
    %next = arith.subf %twice, %new : f32
    tm_tensor.yield %next : f32
  } -> !m
  return %y : !m
}

func.func @topk(%x: tensor<?xf32>, %best: tensor<3xf32>, %at: tensor<3xi32>)
    -> (tensor<3xf32>, tensor<3xi32>) {
  %y:2 = tm_tensor.topk dimension(0) ins(%x : tensor<?xf32>)
      outs(%best, %at : tensor<3xf32>, tensor<3xi32>) {
  ^body(%a: f32, %b: f32):
    %wins = arith.cmpf ogt, %a, %b : f32
    tm_tensor.yield %wins : i1
  } -> tensor<3xf32>, tensor<3xi32>
  return %y#0, %y#1 : tensor<3xf32>, tensor<3xi32>
}

!q = tensor<2x?x4xf32>
func.func @attend(%q: !q, %k: !q, %v: !q, %mask: tensor<2x?x?xi1>) -> !q {
  %y = tm_tensor.attention ins(%q, %k, %v, %mask : !q, !q, !q, tensor<2x?x?xi1>) outs(%q : !q) -> !q
  return %y : !q
}
"""


@pytest.fixture(scope="module")
def tm(tmp_path_factory):
    sorts = (write_sort(number, *case) for number, case in enumerate(SORTS))
    scans = (write_scan(number, *case) for number, case in enumerate(SCANS))
    return compile_text("".join([TM_TENSOR, *sorts, *scans]), tmp_path_factory.mktemp("tm"))


def test_sorts_are_stable(tm):
    for (number, (element, _, order, descends)), size in itertools.product(
        enumerate(SORTS), (0, 1, 40)
    ):
        keys = torch.randint(-3, 4, (size, 2)).to(DTYPES[element])
        other = torch.randint(1000, (size, 2))
        places = keys.view(order).sort(dim=0, descending=descends, stable=True).indices
        expected = other.gather(0, places), keys.gather(0, places)
        assert_close(getattr(tm, f"sort{number}")(other, keys), expected, name=f"sort{number}")
    assert "must be equal" in refusal(tm.sort0, torch.zeros(3, 2).long(), torch.zeros(4, 2))


def test_scans(tm):
    for (number, (element, _, eager)), size in itertools.product(enumerate(SCANS), (0, 1, 9)):
        x = torch.randint(-100, 100, (size, 2)).to(DTYPES[element])
        assert_close(getattr(tm, f"scan{number}")(x), eager(x), name=f"scan{number}")


def test_a_scatter_applies_its_body_in_order(tm):
    x, parts = torch.randn(3, 5), torch.randn(4, 2)
    at = torch.tensor([[0, 2], [3, 0], [1, 2], [0, 2]], dtype=torch.int32)
    expected = x.clone()
    for (column, row), part in zip(at.tolist(), parts, strict=True):
        expected[row, column : column + 2] = 2 * expected[row, column : column + 2] - part
    assert_close(tm.scatter(x, parts, at), expected)
    assert_close(tm.scatter(x, parts[:0], at[:0]), x)

    for wrong, message in [
        ([4, 0], "index 4 is out of range for size 4"),
        ([0, 3], "index 3 is out of range for size 3"),
        ([-1, 0], "index -1 is out of range"),
    ]:
        assert message in refusal(tm.scatter, x, parts[:1], at.new_tensor([wrong]))
    assert "6 must be at most 5" in refusal(tm.scatter, x, torch.zeros(4, 6), at)
    assert "1 must be at most 0" in refusal(tm.scatter, x[:0], parts, at)
    assert "must be equal" in refusal(tm.scatter, x, parts, at[:2])


def test_topk_merges_with_its_outs(tm):
    best = torch.tensor([5, -math.inf, -math.inf])
    at = torch.tensor([70, 2**31 - 1, 2**31 - 1], dtype=torch.int32)
    values, places = tm.topk(torch.tensor([1.0, 7.0, 3.0, 3.0]), best, at)
    assert (values.tolist(), places.tolist()) == ([7, 5, 3], [1, 70, 2])
    assert tm.topk(torch.tensor([-math.inf]), best, at)[1].tolist() == [70, 0, 2**31 - 1]


def test_attention_with_a_mask(tm):
    q, k, v = torch.randn(2, 3, 4), torch.randn(2, 7, 4), torch.randn(2, 7, 4)
    mask = torch.rand(2, 3, 7) < 0.6
    mask[0, 1] = False
    assert_close(tm.attend(q, k, v, mask), scaled_dot_product_attention(q, k, v, mask))
    assert "must be equal" in refusal(tm.attend, q, k, v[:, :5], mask)


def export(module, inputs, dialect, **options):
    fx = pytest.importorskip("torch_mlir.fx", reason="torch-mlir is not installed")
    # With its own decompositions, torch-mlir writes attention out as linalg.
    options |= {"output_type": dialect, "decomposition_table": {}}
    return str(fx.export_and_import(module.eval(), *inputs, **options))


@pytest.mark.parametrize("varies", [False, True])
def test_the_tm_tensor_ops_that_torch_mlir_writes(varies, tmp_path):
    def function(x, places, q):
        return (
            x.cumsum(0) + x,
            *x.sort(0, descending=True),
            *x.topk(2, 1),
            *x.kthvalue(2, 1),
            x.index_put((places[:, 0],), x * 2, accumulate=True),
            x.scatter_reduce(1, places, -x, "amax"),
            scaled_dot_product_attention(q, q + 1, q * 2, is_causal=True, scale=0.3),
        )

    def make_inputs(size):
        return torch.randn(size, 5), torch.randint(3, (size, 2)), torch.randn(2, 2, size, 4)

    size = torch.export.Dim("size", min=3, max=64)
    shapes = [({0: size}, {0: size}, {2: size})] if varies else None
    text = export(Function(function), make_inputs(6), "linalg-on-tensors", dynamic_shapes=shapes)
    for op in "scan", "sort", "topk", "scatter", "attention":
        assert f"tm_tensor.{op}" in text
    model = compile_text(text, tmp_path)
    for inputs in map(make_inputs, [3, 19] if varies else [6]):
        assert_close(model.main(*inputs), function(*inputs))


def test_the_tosa_that_torch_mlir_writes(tmp_path):
    layers = [nn.Conv2d(2, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.ConvTranspose2d(3, 2, 2, stride=2), nn.Flatten(), nn.Linear(72, 4), nn.Softmax(1)]
    module, x = nn.Sequential(*layers), torch.randn(2, 2, 6, 6)
    model = compile_text(export(module, [x], "tosa"), tmp_path)
    assert_close(model.main(x), module(x).detach())
