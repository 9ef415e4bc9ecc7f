"""Each of Arm's ways to multiply integers is exact, and tiles use the fastest one."""

import random
import re

import pytest
import torch
from conftest import ARM_TARGETS, choose_seeds, run_llvm_tool, run_tool

DTYPES = {"i8": torch.int8, "ui8": torch.uint8, "i16": torch.int16}
WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
# The elements of both factors, and how many of them share a word.
DOTS = [
    *[("i8", "i8", 4), ("ui8", "ui8", 4), ("ui8", "i8", 4), ("i8", "ui8", 4), ("i8", "i8", 2)],
    *[("i16", "i16", 2), *(("i16", rhs, terms) for rhs in ("i8", "ui8") for terms in (2, 4))],
]


def draw(element, *shape):
    """Half are the ends of the range, and the first two rows are nothing else."""
    limits = torch.iinfo(DTYPES[element])
    ends = torch.tensor([limits.min, limits.max])
    values = torch.randint(limits.min, limits.max + 1, shape)
    values = values.where(torch.rand(shape) < 0.5, ends[torch.randint(2, shape)])
    values[:2] = ends[: len(values), None]
    return values.to(DTYPES[element])


def write_product(name, dot, rows, columns, words):
    """`rows` may be "?"."""
    lhs, rhs, terms = dot
    left, right = (f"i{terms * 8 * DTYPES[element].itemsize}" for element in (lhs, rhs))
    x, w = f"tensor<{rows}x{words}x{left}>", f"tensor<{words}x{columns}x{right}>"
    y = f"tensor<{rows}x{columns}xi32>"
    return f"""
func.func @{name}(%x: {x}, %w: {w}) -> {y} {{
  %zero = arith.constant 0 : index
  %rows = tensor.dim %x, %zero : {x}
  %y = te.compute (%m, %n) {"[%rows]" * (rows == "?")} : {y} {{
    %sum = te.reduce add (%k < {words}) : i32 {{
      %a = te.load %x[%m, %k] : {x}
      %b = te.load %w[%k, %n] : {w}
      %term = te.dot %a, %b : {lhs}, {rhs} in {left}, {right} -> i32
      te.yield %term : i32
    }}
    te.yield %sum : i32
  }}
  return %y : {y}
}}"""


@pytest.mark.parametrize("target", ARM_TARGETS)
@pytest.mark.parametrize("seed", choose_seeds(1))
def test_products_are_exact(runner, tmp_path, seed, target):
    generator = random.Random(f"{target} {seed}")
    torch.manual_seed(seed)
    text, calls, expected = "", [], []
    for number, (lhs, rhs, terms) in enumerate(DOTS):
        rows, columns = generator.randint(1, 3), generator.randint(4, 23)
        # The first three have instructions for matrices, which need whole vectors.
        if number < 3:
            rows, columns = generator.randint(4, 13), generator.choice([8, 12, 16])
        words = generator.randint(8, 21)
        declared = "?" if number == seed % 3 else rows
        text += write_product(f"f{number}", (lhs, rhs, terms), declared, columns, words)
        x, w = draw(lhs, rows, words * terms), draw(rhs, columns, words * terms)
        left, right = (factor.view(WORDS[terms * factor.itemsize]) for factor in (x, w))
        calls.append((f"f{number}", [left, right.T]))
        expected.append((x.long() @ w.long().T).int())
    answers = runner.run(text, target, tmp_path, calls)
    for dot, answer, wanted in zip(DOTS, answers, expected, strict=True):
        assert torch.equal(answer.outputs[0], wanted), dot
    code = run_llvm_tool("llvm-objdump", "-d", tmp_path / target / "model.so")
    assert len(set(re.findall(r"\w+mmla", code))) == (3 if "i8mm" in target else 0)


@pytest.mark.parametrize(
    ("target", "dot", "rows", "instruction"),
    [
        ("aarch64", ("i8", "i8", 2), 6, r"sadalp\s"),
        ("aarch64", ("i16", "i8", 2), 1, r"smlal2?\s"),
        ("aarch64+dotprod", ("i8", "i8", 4), 6, r"\ssdot\s.*\.4b\[0\]"),
        ("aarch64+i8mm", ("i8", "i8", 4), 6, r"\ssmmla\s"),
        ("aarch64+i8mm", ("ui8", "i8", 4), 6, r"\susmmla\s"),
        ("aarch64+i8mm", ("i8", "i8", 4), 2, r"\ssdot\s.*\.4b\[0\]"),
        ("aarch64+i8mm", ("i16", "i8", 4), 1, r"\susdot\s"),
    ],
)
def test_a_tile_uses_the_best_instruction(tmp_path, target, dot, rows, instruction):
    text = write_product("forward", dot, rows, columns=16, words=32)
    run_tool("ingle-compile", "-", "-o", tmp_path, f"--target={target}", text=text)
    code = run_llvm_tool("llvm-objdump", "-d", tmp_path / "model.so")
    assert len(re.findall(instruction, code)) >= 4 * rows


@pytest.mark.parametrize(("target", "terms"), [*zip(ARM_TARGETS, [2, 4, 4], strict=True)])
def test_the_sums_of_a_tile_stay_in_registers(tmp_path, target, terms):
    text = write_product("forward", ("i8", "i8", terms), rows=6, columns=16, words=16)
    run_tool("ingle-compile", "-", "-o", tmp_path, f"--target={target}", text=text)
    code = run_llvm_tool("llvm-objdump", "-d", tmp_path / "model.so")
    products = [match.start() for match in re.finditer(r"\s(smull|sdot|smmla)\s", code)]
    assert "[sp" not in code[products[0] : products[-1]]
