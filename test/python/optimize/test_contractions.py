"""Integer, scaled and routed products get a packed register tile, and equal plain loops."""

import random
import re

import pytest
import torch
from conftest import CPU_TARGETS, GPU, assert_close, choose_seeds, run_tool
from contraction_programs import FORMS, Product
from plain_loops import assert_equal_to_plain_loops, get_text, get_weights, run_plain_loops
from te_programs import Program

each_seed = pytest.mark.parametrize("seed", choose_seeds(1))


def draw_products(seed, **sizes):
    generator = random.Random(seed)
    return [Product(form, generator, **sizes) for form in FORMS]


@each_seed
@pytest.mark.parametrize("target", CPU_TARGETS)
def test_products_equal_plain_loops(runner, tmp_path, seed, target):
    products = draw_products(f"{target} {seed}")
    calls = [(p.name, map(torch.from_numpy, p.inputs.values())) for p in products]
    answers = runner.run(get_text(products), target, tmp_path, calls, get_weights(products))
    for product, answer, expected in zip(
        products, answers, run_plain_loops(products, tmp_path / "plain"), strict=True
    ):
        expected = list(map(torch.from_numpy, expected))
        assert_close(answer.outputs, expected, 0, product.text(with_weights=True))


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
            assert found and found[2] == weight.element, shown
            # The last panel is padded, and so is a last group.
            shape = list(map(int, found[1].split("x")))
            assert torch.Size(shape).numel() < 1.5 * torch.Size(weight.shape).numel(), shown
        tasks = [functions[name] for name in re.findall(r"call @([\w.]+)", method)]
        (task,) = [task for task in tasks if "te.reduce" in task]
        stage = re.search(r"<column_axes[^<]*reduction_blocks[^>]*>", task)
        assert stage and "vectors" in stage[0], shown + task
        assert ("rows =" in stage[0]) == (rows != 1 and product.rows_share_weight), shown + task
