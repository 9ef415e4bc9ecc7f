"""Products whose weight is an integer, has scales or is picked by data, as people write them.

All data are small integers and every sum is exact, so no order of evaluation changes a result.
"""

from math import ceil

from te_text import Function, names

FORMS = []


def form(method):
    FORMS.append(method.__name__)
    return method


class Product(Function):
    """y[m, n] is the sum over k of x[m, k] * w[n, k], in one of the forms below.

    What is not given is drawn. A number of rows of "?" is known only at run time.
    """

    def __init__(self, form, random, rows=None, columns=None, terms=None):
        super().__init__(form, random.getrandbits(32))
        self.random = random
        self.rows = rows or random.choice([1, 2, 7, 23, "?"])
        self.columns = columns or random.choice([3, 16, 37, 67, 131])
        self.terms = terms or random.choice([5, 64, 75, 200, 1152])
        self.group = random.choice([6, 16, 32])
        self.groups = ceil(self.terms / self.group)
        self.rows_share_weight = True
        # The weights that must be stored in panels.
        self.packed = []
        self._count = random.choice([1, 2, 5, 20]) if self.rows == "?" else self.rows
        self._is_transposed, self._is_swapped = self.chance(), self.chance()
        product = getattr(self, form)()
        self.results = [self.add_bias(product) if self.chance() else product]

    def chance(self):
        return self.random.random() < 0.5

    def input(self, shape, element="f32", between=(-3, 3)):
        counts = [self._count if n == "?" else n for n in shape]
        fixed = self.argument(counts, element, between=between)
        value = fixed._replace(shape=tuple(shape))
        self.inputs[value] = self.inputs.pop(fixed)
        return value

    def compute(self, shape, body):
        if "?" not in shape:
            return super().compute(shape, body)
        x = next(value for value in self.inputs if "?" in value.shape)
        axis = self.constant(x.shape.index("?"), "index")
        count = self._emit("index", f"tensor.dim {x}, {axis} : {x.type}")
        indices = [self._new("index") for _ in shape]
        region, (yielded,) = self._region(body, indices)
        result = self._new(yielded.element, tuple(shape))
        head = f"te.compute ({names(indices)}) [{count}] : {result.type}"
        return self._define([result], f"{head} {region}")

    def convert(self, op, value, element):
        return self._emit(element, f"arith.{op} {value} : {value.element} to {element}")

    def weight(self, terms, element, between=(-3, 3), experts=()):
        """A function that loads from a weight at ([expert], column, terms...)."""

        def arrange(column, rest):
            return [*rest, column] if self._is_transposed else [column, *rest]

        shape = [*experts, *arrange(self.columns, terms)]
        tensor = self.argument(shape, element, weight=True, between=between)
        self.packed.append(tensor)

        def load(*at, pad=None):
            picked, (column, *rest) = at[: len(experts)], at[len(experts) :]
            return self.load(tensor, [*picked, *arrange(column, rest)], pad)

        return load

    def bytes(self, *terms, experts=()):
        return self.weight(terms, "i8", (-128, 127), experts)

    def multiply(self, a, b):
        return self.arith("mul", *((b, a) if self._is_swapped else (a, b)))

    def product(self, term, extents=None):
        return self.compute(
            [self.rows, self.columns],
            lambda m, n: self.reduce("add", extents or [self.terms], lambda *k: term(m, n, *k)),
        )

    def add_bias(self, y):
        bias = self.argument([self.columns], y.element, weight=True)
        return self.compute(
            y.shape, lambda *at: self.arith("add", self.load(y, at), self.load(bias, at[-1:]))
        )

    def widen(self, value, sign="s"):
        return self.convert(f"ext{sign}i", value, "i32")

    def to_float(self, value, sign="s"):
        return self.convert(f"{sign}itofp", value, "f32")

    def to_index(self, value):
        return self.convert("index_cast", value, "index")

    def integers(self, x_sign, w_sign):
        x, w = self.input([self.rows, self.terms], "i8", (-128, 127)), self.bytes(self.terms)
        return self.product(
            lambda m, n, k: self.multiply(
                self.widen(self.load(x, [m, k]), x_sign), self.widen(w(n, k), w_sign)
            )
        )

    @form
    def signed(self):
        return self.integers("s", "s")

    @form
    def unsigned(self):
        return self.integers(*self.random.choice(["uu", "us", "su"]))

    @form
    def corrected_for_zero_points(self):
        """The weight's zero points have left the sum, and multiply that of the input."""
        x, w = self.input([self.rows, self.terms], "i8", (-128, 127)), self.bytes(self.terms)
        zeros = self.argument([self.columns], "i32", weight=True)

        def body(m, n):
            def load_x(k):
                return self.widen(self.load(x, [m, k]))

            total = self.reduce("add", [self.terms], load_x)
            dot = self.reduce(
                "add", [self.terms], lambda k: self.multiply(load_x(k), self.widen(w(n, k), "u"))
            )
            return self.arith("sub", dot, self.multiply(total, self.load(zeros, [n])))

        return self.compute([self.rows, self.columns], body)

    def scaled(self, decode):
        """`decode(n, k)` gives a float, which is scaled and then multiplied."""
        x, scale = self.input([self.rows, self.terms]), self.weight([self.groups], "f32")

        def term(m, n, k):
            weight = self.multiply(decode(n, k), scale(n, f"{k} floordiv {self.group}"))
            return self.multiply(self.load(x, [m, k]), weight)

        return self.product(term)

    @form
    def scaled_weight(self):
        if self.chance():
            w = self.weight([self.terms], "f16")
            return self.scaled(lambda n, k: self.convert("extf", w(n, k), "f32"))
        w = self.bytes(self.terms)
        return self.scaled(lambda n, k: self.to_float(w(n, k)))

    def nibbles(self):
        """A function that gives the four bits of a term. Either neighbours share a byte, or the
        two halves of each run of 16 terms do."""
        run = self.random.choice([1, 8])
        w = self.bytes(ceil(self.terms / (2 * run)) * run)

        def unpack(n, k):
            byte = self.widen(w(n, f"{k} floordiv {2 * run} * {run} + {k} mod {run}"), "u")
            half = self.op("arith.remui", self.op("arith.divui", k, run), 2)
            shift = self.op("arith.muli", self.convert("index_cast", half, "i32"), 4)
            return self.op("arith.andi", self.op("arith.shrui", byte, shift), 15)

        return unpack

    @form
    def nibbles_and_zero_points(self):
        unpack, zero = self.nibbles(), self.weight([self.groups], "i8", (0, 15))
        return self.scaled(
            lambda n, k: self.to_float(
                self.arith("sub", unpack(n, k), self.widen(zero(n, f"{k} floordiv {self.group}")))
            )
        )

    @form
    def table(self):
        unpack, table = self.nibbles(), self.argument([16], weight=True, between=(-99, 99))
        return self.scaled(lambda n, k: self.load(table, [self.to_index(unpack(n, k))]))

    def grouped_operands(self, element, between=(-3, 3)):
        """Functions that load x and w at (row or column, group, term in the group)."""
        x = self.input([self.rows, self.terms], element, between)
        pad = 0 if self.terms % self.group else None

        def load_x(m, g, j):
            return self.load(x, [m, f"{g} * {self.group} + {j}"], pad)

        if self.chance():
            return load_x, self.bytes(self.groups, self.group)
        w = self.bytes(self.terms)
        return load_x, lambda n, g, j: w(n, f"{g} * {self.group} + {j}", pad=pad)

    @form
    def two_indices(self):
        (x, w), scale = self.grouped_operands("f32"), self.weight([self.groups], "f16")

        def term(m, n, g, j):
            wide = self.convert("extf", scale(n, g), "f32")
            return self.multiply(x(m, g, j), self.multiply(self.to_float(w(n, g, j)), wide))

        return self.product(term, [self.groups, self.group])

    @form
    def third_factor(self):
        order = self.random.choice(["integers first", "floats first", "input first"])
        x = self.input([self.rows, self.terms], "i8" if order == "integers first" else "f32")
        w, scales = self.bytes(self.terms), self.weight([self.groups], "f32")

        def term(m, n, k):
            a, b, scale = self.load(x, [m, k]), w(n, k), scales(n, f"{k} floordiv {self.group}")
            if order == "input first":
                return self.multiply(self.multiply(a, scale), self.to_float(b))
            if order == "floats first":
                return self.multiply(self.multiply(a, self.to_float(b)), scale)
            return self.multiply(self.to_float(self.multiply(self.widen(a), self.widen(b))), scale)

        return self.product(term)

    @form
    def sum_of_groups(self):
        (x, w), scale = self.grouped_operands("i8", (-7, 7)), self.weight([self.groups], "f32")
        x_scale = self.input([self.rows, self.groups]) if self.chance() else None

        def term(m, n, g):
            total = self.reduce(
                "add",
                [self.group],
                lambda j: self.multiply(self.widen(x(m, g, j)), self.widen(w(n, g, j))),
            )
            scaled = self.multiply(self.to_float(total), scale(n, g))
            return self.multiply(scaled, self.load(x_scale, [m, g])) if x_scale else scaled

        return self.product(term, [self.groups])

    def choices(self, shape, beyond=0):
        """A function that loads the number of one of three experts."""
        element = self.random.choice(["i32", "i64"])
        choices = self.input(shape, element, (-beyond, 2 + beyond))
        return lambda *at: self.to_index(self.load(choices, at))

    @form
    def expert_for_all(self):
        x, expert = self.input([self.rows, self.terms]), self.choices([])()
        if self.chance():
            w = self.weight([self.terms], "f32", experts=[3])
            return self.product(
                lambda m, n, k: self.multiply(self.load(x, [m, k]), w(expert, n, k))
            )
        stacked = self.argument([3 * self.columns, self.terms], weight=True)
        self.packed.append(stacked)
        return self.product(
            lambda m, n, k: self.multiply(
                self.load(x, [m, k]), self.load(stacked, [f"{expert} * {self.columns} + {n}", k])
            )
        )

    @form
    def expert_for_each_batch(self):
        x, choose = self.input([2, self.rows, self.terms]), self.choices([2])
        w = self.bytes(self.terms, experts=[3])
        scale = self.weight([self.groups], "f32", experts=[3])

        def body(b, m, n):
            expert = choose(b)

            def term(k):
                group = f"{k} floordiv {self.group}"
                weight = self.multiply(self.to_float(w(expert, n, k)), scale(expert, n, group))
                return self.multiply(self.load(x, [b, m, k]), weight)

            return self.reduce("add", [self.terms], term)

        return self.compute([2, self.rows, self.columns], body)

    @form
    def expert_for_each_row(self):
        """An expert that does not exist may have weights of 1."""
        self.rows_share_weight, pad = False, self.random.choice([None, 1])
        x, choose = self.input([self.rows, self.terms]), self.choices([self.rows], pad or 0)
        w = self.weight([self.terms], "f32", experts=[3])
        return self.product(
            lambda m, n, k: self.multiply(self.load(x, [m, k]), w(choose(m), n, k, pad=pad))
        )

    @form
    def mixture_of_experts(self):
        self.rows_share_weight = False
        x, gates = self.input([self.rows, self.terms]), self.input([self.rows, 2])
        choose, w = self.choices([self.rows, 2]), self.weight([self.terms], "f32", experts=[3])

        def term(m, n, e, k):
            product = self.multiply(self.load(x, [m, k]), w(choose(m, e), n, k))
            return self.multiply(product, self.load(gates, [m, e]))

        return self.product(term, [2, self.terms])
