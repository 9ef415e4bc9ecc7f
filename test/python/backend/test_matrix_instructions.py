"""`te.dot`, and the instructions that run it, give what PyTorch does on the packed elements."""

import pytest
import torch
from conftest import ALL_CPU_TARGETS, CPU_TARGETS, run_tool

DTYPES = {
    "i8": torch.int8,
    "ui8": torch.uint8,
    "ui7": torch.uint8,
    "i16": torch.int16,
    "ui16": torch.uint16,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
}
WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
# The two elements, and the terms in a word.
DOTS = [
    ("i8", "i8", 4),
    ("ui8", "i8", 4),
    ("i8", "ui7", 4),
    ("i16", "i8", 2),
    ("ui8", "i16", 2),
    ("i16", "i8", 4),
    ("i16", "ui8", 4),
    ("i16", "i16", 2),
    ("i16", "ui16", 2),
    ("bf16", "bf16", 2),
    ("f16", "bf16", 2),
]


def draw(element, *shape):
    """Integers of the whole range, and floats whose sums of products are exact."""
    dtype = DTYPES[element]
    if dtype.is_floating_point:
        return (torch.randint(-40, 40, shape) / 4).to(dtype)
    limits = torch.iinfo(dtype)
    most = 127 if element == "ui7" else limits.max
    values = torch.randint(limits.min, most + 1, shape)
    values[0], values[1] = limits.min, most
    return values.to(dtype)


def multiply(x, w):
    if x.is_floating_point():
        return x.float() @ w.float().T
    return (x.long() @ w.long().T).int()


def write_dot(name, lhs, rhs, left, right):
    total = "f32" if "f" in lhs else "i32"
    return f"""
func.func @{name}(%x: tensor<7x9x{left}>, %w: tensor<45x9x{right}>) -> tensor<7x45x{total}> {{
  %y = te.compute (%m, %n) : tensor<7x45x{total}> {{
    %sum = te.reduce add (%k < 9) : {total} {{
      %a = te.load %x[%m, %k] : tensor<7x9x{left}>
      %b = te.load %w[%n, %k] : tensor<45x9x{right}>
      %term = te.dot %a, %b : {lhs}, {rhs} in {left}, {right} -> {total}
      te.yield %term : {total}
    }}
    te.yield %sum : {total}
  }}
  return %y : tensor<7x45x{total}>
}}"""


CONVOLUTION = """
func.func @convolve(%x: tensor<20x18xi16>, %w: tensor<45x18x3xi16> {ingle.name = "w"})
    -> tensor<20x45xi32> attributes {ingle.num_inputs = 1} {
  %zero = arith.constant 0 : i16
  %y = te.compute (%m, %n) : tensor<20x45xi32> {
    %sum = te.reduce add (%c < 18, %t < 3) : i32 {
      %a = te.load %x[%m + %t - 1, %c] else %zero : tensor<20x18xi16>
      %b = te.load %w[%n, %c, %t] : tensor<45x18x3xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %term = arith.muli %right, %left : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<20x45xi32>
}"""


@pytest.mark.parametrize("target", ALL_CPU_TARGETS)
def test_dots_equal_products_of_their_elements(runner, tmp_path, target):
    text, calls, expected = "", [], []
    for lhs, rhs, terms in DOTS:
        x, w = draw(lhs, 7, 9 * terms), draw(rhs, 45, 9 * terms)
        words = [operand.view(WORDS[terms * operand.itemsize]) for operand in (x, w)]
        name = f"{lhs}_{rhs}_{terms}"
        text += write_dot(name, lhs, rhs, *(f"i{8 * word.itemsize}" for word in words))
        calls.append((name, words))
        expected.append(multiply(x, w))
    answers = runner.run(text, target, tmp_path, calls)
    for (name, _), answer, wanted in zip(calls, answers, expected, strict=True):
        assert torch.equal(answer.outputs[0], wanted), name


@pytest.mark.parametrize("target", CPU_TARGETS)
def test_a_product_packed_into_words_is_exact(runner, tmp_path, target):
    tasks = run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=CONVOLUTION)
    assert "te.dot" in tasks
    x, w = draw("i16", 20, 18), draw("i16", 45, 18, 3)
    windows = torch.nn.functional.pad(x, (0, 0, 1, 1)).unfold(0, 3, 1)
    (answer,) = runner.run(CONVOLUTION, target, tmp_path, [("convolve", [x])], {"w": w})
    assert torch.equal(answer.outputs[0], multiply(windows.flatten(1), w.flatten(1)))


def write_product(name, rows=20, subscripts="%n, %k", term="%product"):
    """A method that multiplies by the weight `w`. `rows` may be "?"."""
    x, y = f"tensor<{rows}x18xi16>", f"tensor<{rows}x18xi32>"
    return f"""
func.func @{name}(%x: {x}, %w: tensor<18x18xi16> {{ingle.name = "w"}}) -> {y}
    attributes {{ingle.num_inputs = 1}} {{
  %zero = arith.constant 0 : index
  %three = arith.constant 3 : i32
  %rows = tensor.dim %x, %zero : {x}
  %y = te.compute (%m, %n) {"[%rows]" * (rows == "?")} : {y} {{
    %sum = te.reduce add (%k < 18) : i32 {{
      %a = te.load %x[%m, %k] : {x}
      %b = te.load %w[{subscripts}] : tensor<18x18xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %product = arith.muli %left, %right : i32
      %tripled = arith.muli %product, %three : i32
      te.yield {term} : i32
    }}
    te.yield %sum : i32
  }}
  return %y : {y}
}}"""


def test_methods_may_use_one_weight_in_different_ways(runner, tmp_path):
    x, w = draw("i16", 20, 18), draw("i16", 18, 18)
    methods = {
        "dynamic": ({"rows": "?"}, multiply(x, w)),
        "transposed": ({"subscripts": "%k, %n"}, multiply(x, w.T)),
        "scaled": ({"term": "%tripled"}, multiply(x, w) * 3),
    }
    text = "".join(write_product(name, **options) for name, (options, _) in methods.items())
    assert run_tool("ingle-opt", "--ingle-to-tasks=target=x86-64", text=text).count("te.dot") == 2
    answers = runner.run(text, "x86-64", tmp_path, [(name, [x]) for name in methods], {"w": w})
    for (name, (_, wanted)), answer in zip(methods.items(), answers, strict=True):
        assert torch.equal(answer.outputs[0], wanted), name
