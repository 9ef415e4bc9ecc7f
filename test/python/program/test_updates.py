"""Updates of state in place, and random ones through branches and loops against NumPy.

No tensor of a random program changes, so any reuse of a buffer that is still needed shows.
"""

import random

import numpy as np
import pytest
import torch
from conftest import assert_close, choose_seeds, compile_text, find_largest_workspace
from te_text import Function, declare, names

import ingle

ROWS, COLUMNS, STATES, FLAGS = 4, 19, 3, 3
TYPE = f"tensor<{ROWS}x{COLUMNS}xi64>"


def draw_block(generator, count, depth, passed):
    """Steps that each add tensors to the `count` in scope, and the tensors to pass on."""
    steps, passed = [], list(passed)
    for _ in range(generator.randint(1, 3 if depth else 5)):
        # Mostly a step continues one of the chains, as real programs do.
        chains = generator.sample(range(len(passed)), 2)
        pair = [
            passed[c] if generator.random() < 0.8 else generator.randrange(count) for c in chains
        ]
        kind = generator.choice(["put", "add", "put", "map", *["if", "for", "while"] * (depth < 2)])
        if kind in ("put", "add", "map"):
            details = generator.randrange(ROWS), generator.randrange(ROWS)
            chains = chains[:1]
        elif kind == "if":
            branches = [draw_block(generator, count, depth + 1, pair) for _ in range(2)]
            details = generator.randrange(FLAGS), *branches
        else:
            details = draw_block(generator, count + 2, depth + 1, [count, count + 1])
        steps.append((kind, pair, details))
        for chain in chains:
            passed[chain], count = count, count + 1
    if generator.random() < 0.2:
        generator.shuffle(passed)
    return steps, [p if generator.random() < 0.9 else generator.randrange(count) for p in passed]


def evaluate(block, scope, flags):
    scope = list(scope)
    for kind, pair, details in block[0]:
        a, b = (scope[i] for i in pair)
        if kind == "map":
            scope.append(a[::-1] * 3 - b)
        elif kind in ("put", "add"):
            scope.append(a.copy())
            scope[-1][details[0]] = b[details[1]] + 1 + a[details[0]] * (kind == "add")
        elif kind == "if":
            scope += evaluate(details[1 if flags[details[0]] else 2], scope, flags)
        else:
            for _ in range(2):
                a, b = evaluate(details, [*scope, a, b], flags)
            scope += [a, b]
    return [scope[i] for i in block[1]]


class Method(Function):
    def __init__(self, name, block):
        super().__init__(name, 0)
        flags = self.argument([FLAGS], "i1")
        tensors = [self.argument([ROWS, COLUMNS], "i64") for _ in range(STATES + 1)]
        self.flags = [self.load(flags, [i]) for i in range(FLAGS)]
        results = self.emit(block, tensors)
        self._lines.append(f"return {names(results)} : {names([TYPE] * len(results))}")
        arguments = [declare([flags]), *mark_states(declare([t]) for t in tensors)]
        header = f"func.func @{name}({names(arguments)}) -> ({names(mark_states([TYPE] * 4))}) {{"
        self.source = "\n".join([header, *self._lines, "}\n"])

    def emit(self, block, scope):
        scope = list(scope)
        for kind, pair, details in block[0]:
            scope += getattr(self, f"emit_{kind}")(scope, *(scope[i] for i in pair), details)
        return [scope[i] for i in block[1]]

    def emit_map(self, scope, a, b, rows):
        def body(i, j):
            flipped = self.load(a, [f"{ROWS - 1} - {i}", j])
            return self.arith("sub", self.arith("mul", flipped, 3), self.load(b, [i, j]))

        return [self.compute(a.shape, body)]

    def emit_put(self, scope, a, b, rows, combiner=""):
        row = self.compute([COLUMNS], lambda j: self.arith("add", self.load(b, [rows[1], j]), 1))
        body = f"%e = te.load {row}[%j] : {row.type}\nte.put %e at [{rows[0]}, %j] : i64"
        op = f"te.scatter (%j < {COLUMNS}) into {a} : {TYPE} {{\n{body}\n}} {combiner}"
        return [self._define(self._like([a]), op)]

    def emit_add(self, scope, a, b, rows):
        combiner = self._combiner(lambda p, q: self.arith("add", p, q), [self._new("i64")])
        return self.emit_put(scope, a, b, rows, combiner)

    def emit_if(self, scope, a, b, details):
        flag, then, otherwise = details
        return self.branch(
            self.flags[flag], lambda: self.emit(then, scope), lambda: self.emit(otherwise, scope)
        )

    def emit_for(self, scope, a, b, block):
        count = self.constant(2, "index")
        return self.for_loop(count, [a, b], lambda _, p, q: self.emit(block, [*scope, p, q]))

    def emit_while(self, scope, a, b, block):
        return self.while_loop(
            [self.constant(0, "i64"), a, b],
            lambda n, *_: self.compare("lt", n, 2),
            lambda n, p, q: [self.arith("add", n, 1), *self.emit(block, [*scope, p, q])],
        )[1:]


def mark_states(items):
    """All but the first are states."""
    first, *rest = items
    return [first, *(f'{item} {{ingle.name = "s{i}", ingle.state}}' for i, item in enumerate(rest))]


INITIALIZER = f"""
func.func @start() -> ({names(mark_states([TYPE] * 4)[1:])}) attributes {{ingle.initializer}} {{
  %zero = arith.constant 0 : i64
  %s = te.compute (%i, %j) : {TYPE} {{
    te.yield %zero : i64
  }}
  return %s, %s, %s : {TYPE}, {TYPE}, {TYPE}
}}
"""


@pytest.mark.parametrize("seed", choose_seeds(1))
def test_random_updates(tmp_path, seed):
    generator, data = random.Random(seed), np.random.default_rng(seed)
    blocks = [draw_block(generator, STATES + 1, 0, range(STATES + 1)) for _ in range(16)]
    text = "".join(Method(f"m{n}", block).source for n, block in enumerate(blocks))
    model = compile_text(text + INITIALIZER, tmp_path)
    for n, block in enumerate(blocks):
        for _ in range(6):
            flags = data.random(FLAGS) < 0.5
            x, *state = data.integers(-999, 999, (STATES + 1, ROWS, COLUMNS))
            for i, value in enumerate(state):
                model.state[f"s{i}"] = value
            given = x.copy()
            actual = [getattr(model, f"m{n}")(flags, given)]
            actual += [np.asarray(model.state[f"s{i}"]) for i in range(STATES)]
            np.testing.assert_array_equal(actual, evaluate(block, [x, *state], flags), f"m{n}")
            np.testing.assert_array_equal(given, x)


UPDATES = [
    lambda b, x, at: b.__setitem__((slice(None), slice(None), at), x[..., None]),
    lambda b, x, at: b.__setitem__((1, slice(None), at), x[0, :, None]),
    lambda b, x, at: b[1, :, 7].copy_(x[0]),
    lambda b, x, at: b[:, :, 3:5].add_(x[..., None]).clone(),
    lambda b, x, at: b[0].index_add_(1, at, b[1, :, 9:10]),
    lambda b, x, at: b.view(-1).index_copy_(0, at, x[0, :1]),
    lambda b, x, at: b.transpose(0, 2).index_put_((at,), x.T, accumulate=True),
    lambda b, x, at: (b[..., 2].clone(), b[..., 2].copy_(x), b[..., 2] + b[..., 3]),
]


class Buffers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        for n in range(len(UPDATES)):
            self.register_buffer(f"b{n}", torch.ones(2, 3, 5000))

    def forward(self, x, at):
        *_, (old, _, new) = (f(b, x, at) for f, b in zip(UPDATES, self.buffers(), strict=True))
        return old * new


def test_an_update_needs_no_copy_of_the_buffer(tmp_path):
    module, x = Buffers().eval(), torch.randn(2, 3)
    model = ingle.compile(module, (x, torch.tensor([0])))
    for at in (torch.tensor([4999]), torch.tensor([5000]), torch.tensor([4])):
        if at < 5000:
            assert_close(model(x, at), module(x, at))
        else:
            with pytest.raises(ingle.Error, match="index 5000 is out of range"):
                model(x, at)
        for name, buffer in module.named_buffers():
            assert_close(torch.as_tensor(model.state[name]), buffer, name=name)

    model.save(tmp_path)
    assert find_largest_workspace(tmp_path) < 2000
