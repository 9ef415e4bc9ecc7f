"""Random programs of tensor expressions, in families.

All data are small integers and every sum is exact, so no order of evaluation changes a result.
"""

import math

from te_text import Function, is_float

SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 24, 31, 32, 37, 48, 64, 67, 97]
NUMBERS = ["f32"] * 6 + ["f64", "i32", "i64"]
ELEMENTS = [*NUMBERS, "i1", "i1", "i8", "i16", "f16"]
FAMILIES = []


def family(method):
    FAMILIES.append(method.__name__)
    return method


class Program(Function):
    def __init__(self, family, number, random):
        super().__init__(f"{family}_{number}", random.getrandbits(32))
        self.random = random
        self.results = getattr(self, family)()

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def size(self, most=100):
        return self.random.choice([n for n in SIZES if n <= most])

    def shape(self, rank, most=6000):
        while math.prod(shape := [self.size() for _ in range(rank)]) > most:
            pass
        return shape

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def operand(self, shape, element="f32", weight=False):
        """An argument, perhaps at the far end of a chain of views."""
        if not shape or self.chance(0.55):
            return self.argument(shape, element, weight=weight)
        view = self.random.choice([self.transposed, self.reshaped, self.sliced, self.padded])
        source_shape, subscripts, pad = view(list(shape))
        source = self.operand(source_shape, element, weight)
        return self.compute(shape, lambda *at: self.load(source, subscripts(at), pad))

    def transposed(self, shape):
        order = self.shuffled(range(len(shape)))
        return [shape[axis] for axis in order], lambda at: [at[axis] for axis in order], None

    def reshaped(self, shape):
        size = math.prod(shape)
        inner = self.random.choice([n for n in range(1, 200) if size % n == 0])

        def subscripts(at):
            offset = " + ".join(f"{i} * {math.prod(shape[n + 1 :])}" for n, i in enumerate(at))
            return [f"({offset}) floordiv {inner}", f"({offset}) mod {inner}"]

        return [size // inner, inner], subscripts, None

    def sliced(self, shape):
        axis = self.random.randrange(len(shape))
        n = shape[axis]
        form, shape[axis] = self.random.choice(
            [
                ("{} + 2", n + 3),
                ("{} * 2 + 1", 2 * n),
                (f"{n - 1} - {{}}", n),
                (f"({{}} + 3) mod {n}", n),
                ("{} floordiv 2", n // 2 + 1),
                ("{} ceildiv 3", n // 3 + 2),
                ("0", 1),
            ]
        )
        return shape, lambda at: [*at[:axis], form.format(at[axis]), *at[axis + 1 :]], None

    def padded(self, shape):
        starts = [self.random.randint(-1, 2) for _ in shape]
        source = [max(n - self.random.randint(0, 2), 1) for n in shape]
        return source, lambda at: [f"{i} - {n}" for i, n in zip(at, starts, strict=True)], 1

    def wrap(self, value):
        """Brings a number back to a small one, which still depends on all of it."""
        return self.cast(self.op("arith.remsi", self.cast(value, "i32"), 5), value.element)

    def dot(self, extents, factors):
        return self.reduce("add", extents, lambda *k: self.arith("mul", *factors(*k)))

    def epilogue(self, x):
        """A map of `x` and of something that is broadcast along some axes."""
        axes = [axis for axis in range(len(x.shape)) if self.chance()]
        other = self.operand([x.shape[axis] for axis in axes], x.element, self.chance())

        def body(*at):
            return self.arith("sub", self.load(x, at), self.load(other, [at[n] for n in axes]))

        return self.compute(x.shape, body)

    def wrapped(self, x):
        return self.compute(x.shape, lambda *at: self.wrap(self.load(x, at)))

    def einsum(self, formula, sizes, element="f32", weights=(False, False)):
        *sources, target = formula.replace("->", ",").split(",")
        summed = sorted(set("".join(sources)) - set(target))
        tensors = [
            self.operand([sizes[letter] for letter in source], element, weight)
            for source, weight in zip(sources, weights, strict=True)
        ]

        def factors(*indices):
            at = dict(zip([*target, *summed], indices, strict=True))
            pairs = zip(tensors, sources, strict=True)
            return [self.load(x, [at[letter] for letter in source]) for x, source in pairs]

        return self.compute(
            [sizes[letter] for letter in target],
            lambda *at: self.dot([sizes[k] for k in summed], lambda *k: factors(*at, *k)),
        )

    def matmul(self, x, w):
        return self.compute(
            [x.shape[0], w.shape[0]],
            lambda i, j: self.dot(
                w.shape[1:], lambda k: (self.load(x, [i, k]), self.load(w, [j, k]))
            ),
        )

    def window(self, x):
        """Random kernel sizes, the result's sizes, and the subscripts of a tap."""
        kernel, sizes, forms = [], [], []
        for extent in x.shape[2:]:
            taps = self.random.choice([1, 2, 3, 3, 5])
            stride, dilation = self.random.choice([1, 1, 2, 3]), self.random.choice([1, 1, 2])
            span = (taps - 1) * dilation + 1
            padding = max(self.random.randint(0, span // 2), (span - extent + 1) // 2)
            kernel.append(taps)
            sizes.append((extent + 2 * padding - span) // stride + 1)
            forms.append(f"{{}} * {stride} + {{}} * {dilation} - {padding}")
        return kernel, sizes, lambda at, tap: list(map(str.format, forms, at, tap))

    def convolve(self, x, groups, outputs_per_group, weight=True):
        kernel, sizes, subscripts = self.window(x)
        inputs = x.shape[1] // groups
        w = self.operand([groups * outputs_per_group, inputs, *kernel], x.element, weight)

        def body(n, o, *at):
            def factors(c, *tap):
                channel = f"{o} floordiv {outputs_per_group} * {inputs} + {c}"
                pixel = self.load(x, [n, channel, *subscripts(at, tap)], 0)
                return pixel, self.load(w, [o, c, *tap])

            return self.dot([inputs, *kernel], factors)

        return self.compute([x.shape[0], w.shape[0], *sizes], body)

    def pool(self, x):
        kernel, sizes, subscripts = self.window(x)
        kind, pad = self.random.choice([("max", -9), ("add", 0)])
        return self.compute(
            [*x.shape[:2], *sizes],
            lambda n, c, *at: self.reduce(
                kind, kernel, lambda *tap: self.load(x, [n, c, *subscripts(at, tap)], pad)
            ),
        )

    def image(self, channels):
        return self.operand([self.size(2), channels, *self.shape(self.random.randint(1, 2), 300)])

    def reduce_axes(self, x, reduce):
        """Calls `reduce(extents, subscripts)` for a random choice of the axes of `x`."""
        axes = range(len(x.shape))
        summed = [axis for axis in axes if self.chance()] or [axes[-1]]
        kept = [axis for axis in axes if axis not in summed]

        def body(*at):
            def subscripts(*k):
                return [index for _, index in sorted(zip(kept + summed, at + k, strict=True))]

            return reduce([x.shape[axis] for axis in summed], subscripts)

        return self.compute([x.shape[axis] for axis in kept], body)

    def reduce_plainly(self, kind, x):
        return self.reduce_axes(
            x, lambda extents, at: self.reduce(kind, extents, lambda *k: self.load(x, at(*k)))
        )

    @family
    def linear(self):
        sizes = {"b": self.size(3), "m": self.size(), "n": self.size(), "k": self.size()}
        formula = self.random.choice(["bmk,nk->bmn", "mk,kn->mn", "bkm,nk->bnm"])
        return [self.epilogue(self.einsum(formula, sizes, weights=(False, True)))]

    @family
    def contraction(self):
        # Each letter is in a random two or three of the operands and the result.
        letters = "abcde"[: self.random.randint(2, 5)]
        absent = {letter: self.random.choice([0, 1, 2, 2, None]) for letter in letters}
        parts = ["".join(self.shuffled([x for x in letters if absent[x] != n])) for n in range(3)]
        sizes = dict(zip(letters, self.shape(len(letters), 100_000), strict=True))
        weights = self.chance(0.3), self.chance(0.3)
        return [
            self.einsum("{},{}->{}".format(*parts), sizes, self.random.choice(NUMBERS), weights)
        ]

    @family
    def attention(self):
        sizes = {"h": self.size(3), "m": self.size(), "n": self.size(), "k": self.size(32)}
        formula = self.random.choice(["mhk,nhk->hmn", "hmk,khn->mhn"])
        return [self.epilogue(self.einsum(formula, sizes))]

    @family
    def long_contraction(self):
        rows, terms = self.random.choice([9, 17, 37, 263]), self.random.choice([2304, 4099, 4608])
        x, w = self.argument([rows, terms]), self.argument([self.size() + 32, terms], weight=True)
        return [self.epilogue(self.matmul(x, w))]

    @family
    def convolution(self):
        groups = self.random.choice([1, 1, 1, 2, 3])
        x = self.image(groups * self.size(17))
        return [self.epilogue(self.convolve(x, groups, self.size(48), self.chance(0.8)))]

    @family
    def network(self):
        x = self.wrapped(self.convolve(self.image(self.size(4)), 1, self.size(37)))
        depthwise = self.wrapped(self.convolve(x, x.shape[1], self.random.choice([1, 1, 2])))
        return [self.pool(depthwise), *[x] * self.chance(0.3)]

    @family
    def pooling(self):
        return [self.pool(self.image(self.size(17)))]

    @family
    def reductions(self):
        results = []
        for kind in self.random.sample(["add", "mul", "max", "min", "and", "or"], 3):
            allowed = [e for e in ELEMENTS if kind not in ("and", "or") or not is_float(e)]
            element = self.random.choice(allowed)
            x = self.operand(self.shape(self.random.randint(1, 3), 600), element)

            def term(subscripts, kind=kind, x=x):
                value = self.load(x, subscripts)
                if kind != "mul" or x.element == "i1":
                    return value
                # A product of signs neither overflows nor vanishes.
                signs = self.constant(-1, x.element), self.constant(1, x.element)
                return self.select(self.compare("lt", value, 0), *signs)

            def reduce(extents, subscripts, kind=kind, term=term):
                return self.reduce(kind, extents, lambda *k: term(subscripts(*k)))

            results.append(self.reduce_axes(x, reduce))
        return results

    @family
    def non_finite(self):
        x = self.argument(self.shape(2), between=(-50, 50))
        for special in (math.nan, math.inf, -math.inf):
            self.inputs[x][tuple(map(self.random.randrange, x.shape))] = special
        kind = self.random.choice(["add", "max", "min"])
        w = self.argument([self.size(), x.shape[1]], weight=True)
        return [self.reduce_plainly(kind, x), self.matmul(x, w)]

    @family
    def empty(self):
        sizes = dict(zip("mnk", self.shuffled([0, *self.shape(2)]), strict=True))
        x = self.argument([sizes["m"], sizes["k"]])
        y = self.matmul(x, self.argument([sizes["n"], sizes["k"]], weight=True))
        shifted = self.compute(self.shape(2), lambda i, j: self.load(x, [f"{i} - 1", j], 7))
        return [self.reduce_plainly("max", y), shifted]

    @family
    def long_sum(self):
        x = self.operand(self.shuffled([self.size(17), self.random.choice([4097, 5000, 6007])]))
        return [self.reduce_plainly("add", x)]

    @family
    def argmax(self):
        shape = self.shape(self.random.randint(1, 3))
        x = self.argument(shape, self.random.choice(NUMBERS), between=(-50, 50))

        def combine(a, i, b, j):
            tie = self.op("arith.andi", self.compare("eq", a, b), self.compare("lt", i, j))
            first = self.op("arith.ori", self.compare("gt", a, b), tie)
            return self.select(first, a, b), self.select(first, i, j)

        def reduce(extents, subscripts):
            def term(*k):
                return self.load(x, subscripts(*k)), self.cast(k[-1], "i64")

            identities = self.constant(-99, x.element), self.constant(1 << 40, "i64")
            return self.reduce(combine, extents, term, identities)

        return self.reduce_axes(x, reduce)

    @family
    def normalization(self):
        """The stages of a softmax or a norm, with exact formulas."""
        x = self.operand(self.shape(self.random.randint(1, 3)))
        axis = self.random.choice([len(x.shape) - 1] * 3 + [0])

        def others(items):
            return [*items[:axis], *items[axis + 1 :]]

        def along(kind, tensor, term):
            return self.compute(
                others(x.shape),
                lambda *at: self.reduce(
                    kind,
                    [x.shape[axis]],
                    lambda k: term(self.load(tensor, [*at[:axis], k, *at[axis:]])),
                ),
            )

        def with_row(op, tensor, row):
            return self.compute(
                x.shape, lambda *at: self.op(op, self.load(tensor, at), self.load(row, others(at)))
            )

        peak = along("max", x, lambda value: self.arith("add", value, 1))
        centred = with_row("arith.subf", x, peak)
        total = along("add", centred, lambda value: self.arith("mul", value, value))
        y = self.epilogue(with_row("arith.divf", centred, total))
        return [y, *[stage for stage in (peak, centred, total) if self.chance(0.2)]]

    @family
    def nested_reductions(self):
        x = self.operand(shape := self.shape(3))
        empty = self.argument([shape[0], 0])

        def body(i):
            least = self.reduce("min", shape[1:], lambda j, k: self.load(x, [i, j, k]))

            def row(j):
                total = self.reduce("add", shape[2:], lambda k: self.load(x, [i, j, k]))
                return self.arith("mul", total, least)

            one = self.reduce("mul", [0], lambda k: self.load(empty, [i, k]))
            return self.arith("add", self.reduce("max", shape[1:2], row), one), least

        return self.compute(shape[:1], body)

    @family
    def maps(self):
        shape = self.shape(self.random.randint(0, 4))
        x, y = (self.operand(shape, self.random.choice(ELEMENTS)) for _ in range(2))
        element = self.random.choice([*ELEMENTS, "bf16"])

        def body(*at):
            a, b = (self.cast(self.load(tensor, at), "f32") for tensor in (x, y))
            if at and self.chance():
                b = self.arith("add", b, self.wrap(self.cast(self.random.choice(at), "f32")))
            return self.cast(self.arith("mul", a, b), element), self.compare("lt", a, b)

        product, less = self.compute(shape, body)
        if element == "bf16":
            narrow = product
            product = self.compute(shape, lambda *at: self.cast(self.load(narrow, at), "f32"))
        return [self.epilogue(product), less]

    @family
    def views(self):
        shape = self.shape(self.random.randint(1, 4))
        x = self.epilogue(self.operand(shape, self.random.choice(ELEMENTS)))
        y = self.operand(self.shuffled(shape), x.element)
        start = self.size(shape[-1])

        def concatenate(*at):
            after = self.load(y, [*at[:-1], f"{at[-1]} - {start}"], 0)
            return self.load(x, at, after)

        return [self.compute([*shape[:-1], shape[-1] + start], concatenate)]

    @family
    def gathers(self):
        table = self.operand(self.shape(2), self.random.choice(ELEMENTS), self.chance())
        shape, axis = [self.size(), self.size()], self.random.randrange(2)
        shape[1 - axis] = table.shape[1 - axis]
        axes = self.random.choice([[axis], [0, 1]])
        beyond = self.random.choice([0, 2])
        between = -beyond, table.shape[axis] - 1 + beyond
        indices = self.argument([shape[n] for n in axes], "i64", between=between)

        def body(*at):
            subscripts = list(at)
            subscripts[axis] = self.cast(self.load(indices, [at[n] for n in axes]), "index")
            return self.load(table, subscripts, 1 if beyond else None)

        if self.chance():
            return [self.epilogue(self.compute(shape, body))]
        return [
            self.compute(shape[:1], lambda i: self.reduce("add", shape[1:], lambda k: body(i, k)))
        ]

    @family
    def tied_weight(self):
        words, width = self.size(), self.size()
        table = self.argument([words, width], weight=True)
        tokens = self.argument([self.size(17)], "i64", between=(0, words - 1))
        x = self.compute(
            [*tokens.shape, width],
            lambda i, j: self.load(table, [self.cast(self.load(tokens, [i]), "index"), j]),
        )
        return [self.matmul(self.epilogue(x), table), x]

    @family
    def diagonal_weight(self):
        """The product packs only a part of the weight, and a map reads all of it."""
        n, terms = self.size(37), self.size(17)
        w = self.argument([n, n, terms], weight=True)
        x, y = self.argument([self.size(17), terms]), self.argument(w.shape)
        diagonal = self.compute([n, terms], lambda j, k: self.load(w, [j, j, k]))
        return [
            self.matmul(x, diagonal),
            self.compute(
                w.shape, lambda *at: self.arith("add", self.load(w, at), self.load(y, at))
            ),
        ]

    @family
    def running_sum(self):
        x = self.epilogue(self.operand(self.shape(self.random.randint(1, 3))))
        axis, zero = self.random.randrange(len(x.shape)), self.constant(0, "f32")
        y = self.scan(
            x.shape, axis, zero, lambda *at: self.load(x, at), lambda a, b: self.arith("add", a, b)
        )
        return [self.epilogue(y)]

    @family
    def control_flow(self):
        shape = [self.size(8), self.size(37)]
        a, b = self.operand(shape), self.operand(shape)
        w, steps = self.argument([shape[1]] * 2, weight=True), self.argument([4, *shape])
        count = self.cast(self.load(self.argument([], "i64", between=(0, 4)), []), "index")

        def step(t, first, second):
            mixed = self.branch(
                self.compare("gt", self.load(first, [0, 0]), -1),
                lambda: self.wrapped(self.matmul(first, w)),
                lambda: second,
            )
            moved = self.compute(
                shape,
                lambda *at: self.arith("add", self.load(mixed, at), self.load(steps, [t, *at])),
            )
            return self.shuffled([moved, first])

        def counted_step(t, *tensors):
            return self.arith("add", t, 1), *step(t, *tensors)

        if self.chance():
            return self.for_loop(count, [a, b], step)
        initial = [self.constant(0, "index"), a, b]
        return self.while_loop(initial, lambda t, *_: self.compare("lt", t, count), counted_step)[
            1:
        ]
