"""Integer, scaled and routed products get a packed register tile, and equal plain loops."""

import random
import re

import pytest
import torch
from conftest import CPU_TARGETS, GPU, choose_seeds, run_tool, try_tool
from contraction_programs import FORMS, Product
from plain_loops import assert_equal_to_plain_loops, assert_target_equals_plain_loops, get_text
from te_programs import Program

each_seed = pytest.mark.parametrize("seed", choose_seeds(1))


def draw_products(seed, **sizes):
    generator = random.Random(seed)
    return [Product(form, generator, **sizes) for form in FORMS]


@each_seed
@pytest.mark.parametrize("target", CPU_TARGETS)
def test_products_equal_plain_loops(runner, tmp_path, seed, target):
    products = draw_products(f"{target} {seed}")
    assert_target_equals_plain_loops(runner, products, target, tmp_path)


@each_seed
def test_products_of_inputs_equal_plain_loops(tmp_path, seed):
    """What is no weight is packed in each call, or is not packed at all."""
    products = draw_products(f"inputs {seed}")
    for product in products:
        product.inputs, product.weights = product.inputs | product.weights, {}
    assert_equal_to_plain_loops(products, get_text(products), tmp_path)


class OfBytes(Program):
    """Has bytes in place of float32, and sums their products in 32 bits."""

    def argument(self, shape, element="f32", **options):
        return super().argument(shape, "i8" if element == "f32" else element, **options)

    def dot(self, extents, factors):
        def widen(value):
            is_byte = value.element == "i8"
            return self._emit("i32", f"arith.extsi {value} : i8 to i32") if is_byte else value

        return super().dot(extents, lambda *k: map(widen, factors(*k)))


@each_seed
def test_networks_of_bytes_equal_plain_loops(tmp_path, seed):
    """Here products read through views and padding, and share tasks."""
    generator = random.Random(seed)
    families = ["attention", "contraction", "convolution", "network"]
    programs = [OfBytes(family, n, generator) for family in families for n in range(3)]
    assert_equal_to_plain_loops(programs, get_text(programs), tmp_path)


@each_seed
@pytest.mark.usefixtures("on_gpu")
def test_products_equal_plain_loops_on_a_gpu(tmp_path, seed):
    products = draw_products(f"gpu {seed}", columns=37, terms=75)
    assert_equal_to_plain_loops(products, get_text(products), tmp_path, f"--target={GPU}")


@pytest.mark.parametrize("rows", [1, 23, "?"])
@pytest.mark.parametrize("target", CPU_TARGETS)
def test_products_get_a_packed_register_tile(target, rows):
    products = draw_products(f"{target} {rows}", rows=rows, columns=203, terms=200)
    module = run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=get_text(products))
    functions = dict(re.findall(r"func.func (?:private )?@([\w.]+)(.*?\n)  }", module, re.S))
    for product in products:
        method = functions[product.name]
        shown = product.text(with_weights=True) + method
        for weight in product.packed:
            name = re.escape(f"{product.name}{weight}.packed")
            found = re.search(rf'tensor<([\dx]+)x(\w+)> {{ingle.name = "{name}"}}', method)
            assert found, shown
            # Bytes may share a word, but no element is converted.
            terms = {"i16": 2, "i32": 4}.get(found[2], 1) if weight.element == "i8" else 1
            assert terms > 1 or found[2] == weight.element, shown
            # The last panel is padded, and so is a last group.
            shape = [*map(int, found[1].split("x")), terms]
            assert torch.Size(shape).numel() < 1.5 * torch.Size(weight.shape).numel(), shown
        tasks = [functions[name] for name in re.findall(r"call @([\w.]+)", method)]
        tasks = [task for task in tasks if "te.reduce" in task]
        wants_rows = [rows != 1 and product.rows_share_weight]
        if "scf.for" in method:
            # The rows are counted and grouped by expert. A group has one row, or several.
            tasks, wants_rows = tasks[-2:], [False, True]
        for task, has_rows in zip(tasks, wants_rows, strict=True):
            stage = re.search(r"<column_axes[^<]*reduction_blocks[^>]*>", task)
            assert stage and "vectors" in stage[0], shown + task
            assert ("rows =" in stage[0]) == has_rows, shown + task


def write_long_term(loads, ops, attributes):
    """A product whose weight has many zero points. Its term has so many loads and ops in all."""
    zeros = [f"%z{i} = te.load %zeros[{i}, %n] : tensor<32x37xi32>" for i in range(loads - 2)]
    steps = ops - loads - 1
    decoding = [f"%b{i + 1} = arith.subi %b{i}, %z{i % len(zeros)} : i32" for i in range(steps)]
    return f"""
    func.func @f(%x: tensor<23x70xi32>, %w: tensor<37x70xi32>, %zeros: tensor<32x37xi32>)
        -> tensor<23x37xi32> attributes {{{attributes}}} {{
      %y = te.compute (%m, %n) : tensor<23x37xi32> {{
        %sum = te.reduce add (%k < 70) : i32 {{
          %a = te.load %x[%m, %k] : tensor<23x70xi32>
          %b0 = te.load %w[%n, %k] : tensor<37x70xi32>
          {" ".join(zeros + decoding)}
          %p = arith.muli %a, %b{steps} : i32
          te.yield %p : i32
        }}
        te.yield %sum : i32
      }}
      return %y : tensor<23x37xi32>
    }}"""


@pytest.mark.parametrize(
    ("loads", "ops", "excess"), [(32, 256, None), (33, 256, "32 loads"), (32, 257, "256 ops")]
)
def test_a_term_has_limits(loads, ops, excess):
    text = write_long_term(loads, ops, 'ingle.target = "x86-64-v3", ingle.num_inputs = 1')
    is_packed = "tensor<3x70x16xi32>" in run_tool("ingle-opt", "--te-choose-layouts", text=text)
    assert is_packed == (excess is None)
    if excess:
        # A GPU's tiles need a contraction, so their error gives the reason.
        tiles = "#te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 2>"
        text = write_long_term(loads, ops, f'ingle.target = "{GPU}", te.schedule = {tiles}')
        refused = try_tool("ingle-opt", "--convert-te-to-loops", text=text)
        assert f"its term has more than {excess}" in refused.stderr
