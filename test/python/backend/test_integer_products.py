"""Sums of products of integers run as dot products, and equal plain loops to the last bit."""

import random
import re

import numpy as np
import pytest
from conftest import ALL_CPU_TARGETS, choose_seeds, run_tool
from contraction_programs import Product
from plain_loops import assert_target_equals_plain_loops, get_text

FORMS = []
# Each is an element, and whether it is widened as signed or as unsigned.
INPUTS = [("i8", "s"), ("i8", "s"), ("i8", "u"), ("i16", "s"), ("i16", "u")]
WEIGHTS = [("i8", "s"), ("i8", "s"), ("i8", "u")]
# These two multiply such integers as the target before them does.
TARGETS = [name for name in ALL_CPU_TARGETS if name not in ("x86-64-v2", "x86-64-v4+bf16")]


def form(method):
    FORMS.append(method.__name__)
    return method


class IntegerProduct(Product):
    """Operands take their whole range, and half of their elements lie at its ends."""

    def __init__(self, form, random, input=None, weight=None, **sizes):
        self.input_type = input or random.choice(INPUTS)
        self.weight_type = weight or random.choice(WEIGHTS)
        drawn = {
            "rows": random.choice([1, 2, 7, "?"]),
            "columns": random.choice([9, 16, 37, 67]),
            "terms": random.choice([3, 64, 75, 202]),
        }
        super().__init__(form, random, **drawn | sizes)

    def operand(self, shape, kind, weight=False):
        """A function that loads an element, and widens it."""
        element, sign = kind
        limits = np.iinfo(f"int{element[1:]}")
        between = (limits.min, limits.max)
        if weight:
            tensor = self.argument(shape, element, weight=True, between=between)
        else:
            tensor = self.input(shape, element, between)
        data = (self.weights if weight else self.inputs)[tensor]
        ends = self._data.choice([limits.min, limits.max, -1], data.shape)
        data[...] = np.where(self._data.random(data.shape) < 0.5, ends, data)
        # Neighbours in a word that are all at one end would saturate a narrow sum.
        data[0] = limits.min if sign == "s" else -1
        return self.reader(tensor, sign)

    def reader(self, tensor, sign):
        def read(*at, pad=None):
            return self.widen(self.load(tensor, at, pad), sign)

        read.tensor = tensor
        return read

    def x(self, *shape):
        return self.operand(shape, self.input_type)

    def w(self, *shape):
        return self.operand(shape, self.weight_type, weight=True)

    def sum(self, extents, factors):
        return self.reduce("add", extents, lambda *k: self.multiply(*factors(*k)))

    def matmul(self, x, w):
        return self.product(lambda m, n, k: self.multiply(x(m, k), w(n, k)))

    @form
    def linear(self):
        x = self.x(self.rows, self.terms)
        if not self._is_transposed:
            return self.matmul(x, self.w(self.columns, self.terms))
        stored = self.w(self.terms, self.columns).tensor
        view = self.compute([self.columns, self.terms], lambda n, k: self.load(stored, [k, n]))
        return self.matmul(x, self.reader(view, self.weight_type[1]))

    @form
    def decoding(self):
        """A tile takes several panels that lie far apart, and the last tile is ragged."""
        self.rows, self.terms = self.random.choice([1, 1, 2]), self.random.choice([45, 64])
        self.columns = self.random.choice([1536, 1500])
        return self.matmul(self.x(self.rows, self.terms), self.w(self.columns, self.terms))

    @form
    def siblings_of_a_map(self):
        source = self.input([self.rows, self.terms], "i32", (-99999, 99999))
        element, sign = self.input_type
        steps = self.compute(
            source.shape, lambda *at: self.convert("trunci", self.load(source, at), element)
        )
        first, second = (
            self.matmul(self.reader(steps, sign), self.w(self.columns, self.terms)) for _ in "12"
        )
        return self.compute(
            first.shape, lambda *at: self.arith("sub", self.load(first, at), self.load(second, at))
        )

    @form
    def batch_of_inputs(self):
        x = self.x(2, 9, self.terms)
        w = self.operand([2, self.terms, self.columns], self.weight_type)
        return self.compute(
            [2, 9, self.columns],
            lambda b, m, n: self.sum([self.terms], lambda k: (x(b, m, k), w(b, k, n))),
        )

    @form
    def convolution(self):
        groups, stride = self.random.choice([1, 1, 2]), self.random.choice([1, 2])
        channels, outputs = self.random.choice([3, 8, 10]), self.random.choice([16, 24])
        pad = self.random.choice([0, -128, 37])
        x, w = self.x(groups * channels, 5, 6), self.w(groups * outputs, channels, 3, 3)

        def factors(o, i, j, c, r, s):
            channel = f"{o} floordiv {outputs} * {channels} + {c}"
            at = f"{i} * {stride} + {r} - 1", f"{j} * {stride} + {s} - 1"
            return x(channel, *at, pad=pad), w(o, c, r, s)

        return self.compute(
            [groups * outputs, 4 // stride + 1, 5 // stride + 1],
            lambda *at: self.sum([channels, 3, 3], lambda *k: factors(*at, *k)),
        )

    @form
    def experts(self):
        x, w = self.x(self.rows, self.terms), self.w(3, self.columns, self.terms)
        choose, picks_first = self.choices([self.rows]), self.chance()

        def body(m, n):
            picked = choose(m) if picks_first else None
            return self.sum([self.terms], lambda k: (x(m, k), w(picked or choose(m), n, k)))

        return self.compute([self.rows, self.columns], body)

    @form
    def scaled_groups(self):
        """The last group may be cut short, which guards stand for."""
        self.terms, group = self.random.choice([300, 640]), self.random.choice([6, 16, 64])
        self.columns = self.random.choice([37, 131])
        x, w = self.x(self.rows, self.terms), self.w(self.columns, self.terms)
        groups, pad = -(-self.terms // group), 0 if self.terms % group else None
        scales = self.argument([self.columns, groups], "i32", weight=True)

        def term(m, n, g):
            def factors(j):
                k = f"{g} * {group} + {j}"
                return x(m, k, pad=pad), w(n, k, pad=pad)

            return self.multiply(self.sum([group], factors), self.load(scales, [n, g]))

        return self.product(term, [groups])

    @form
    def tied_embedding(self):
        self.rows = 5
        w, ids = self.w(self.columns, self.terms), self.input([5], "i32", (0, self.columns - 1))
        rows = self.compute(
            [5, self.terms],
            lambda m, k: self.convert(
                "trunci", w(self.to_index(self.load(ids, [m])), k), self.input_type[0]
            ),
        )
        return self.matmul(self.reader(rows, self.input_type[1]), w)

    @form
    def signed_and_unsigned(self):
        """One tensor of bytes is widened in both ways."""
        x = self.operand([self.rows, self.terms], ("i8", "s")).tensor
        w = self.w(self.columns, self.terms)
        first, second = (self.matmul(self.reader(x, sign), w) for sign in "su")
        return self.compute(
            first.shape, lambda *at: self.arith("sub", self.load(first, at), self.load(second, at))
        )


@pytest.mark.parametrize("seed", choose_seeds(1))
@pytest.mark.parametrize("target", TARGETS)
def test_integer_products_equal_plain_loops(runner, tmp_path, seed, target):
    generator = random.Random(f"{target} {seed}")
    products = [IntegerProduct(form, generator) for form in FORMS]
    assert_target_equals_plain_loops(runner, products, target, tmp_path)


def to_tasks(products, target):
    return run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=get_text(products))


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4+vnni"])
def test_every_form_multiplies_words_and_stores_its_weight_once(target):
    generator = random.Random(target)
    products = [IntegerProduct(form, generator) for form in FORMS]
    module = to_tasks(products, target)
    for term in re.findall(r"te.reduce add [^\n]*\n((?:(?!te.reduce).)*?)te.yield", module, re.S):
        assert not re.search(r"arith.ext.i[^\n]*i(8|16) to i32.*arith.muli", term, re.S), term
    for product in products:
        head = re.search(rf"func.func @{product.name}\(.*", module)[0]
        # A copy in panels has more axes than a table of sums, and the original has bytes.
        assert not re.search(r"xi8> {ingle.name", head), head


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3", "x86-64-v4+vnni"])
def test_methods_share_a_weight_whatever_their_rows_and_inputs(target):
    methods = [(1, ("i16", "s")), (40, ("i8", "s")), ("?", ("i8", "u"))]
    text = ""
    for number, (rows, kind) in enumerate(methods):
        sizes = {"rows": rows, "columns": 200, "terms": 75}
        product = IntegerProduct("linear", random.Random(0), kind, ("i8", "s"), **sizes)
        (weight,) = (value for value in product.weights if value.element == "i8")
        own = get_text([product]).replace("@linear", f"@method{number}")
        text += own.replace(f'"linear{weight}"', '"w"')
    module = run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=text)
    assert set(re.findall(r'"(w\.packed[^"]*)"', module)) == {"w.packed"}
