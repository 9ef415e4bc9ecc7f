"""Writes a function of tensor expressions as text, along with data to run it on."""

import itertools
from typing import NamedTuple

import numpy as np

DTYPES = {"i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
DTYPES |= {"f16": np.float16, "f32": np.float32, "f64": np.float64}


class Value(NamedTuple):
    """A scalar, or a tensor if it has a shape."""

    name: str
    element: str
    shape: tuple[int, ...] | None = None

    def __str__(self):
        return self.name

    @property
    def type(self):
        if self.shape is None:
            return self.element
        return f"tensor<{''.join(f'{n}x' for n in self.shape)}{self.element}>"


def is_float(element):
    return "f" in element


def names(values):
    return ", ".join(map(str, values))


def types(values):
    return ", ".join(value.type for value in values)


def declare(values):
    return ", ".join(f"{value}: {value.type}" for value in values)


def as_list(values):
    return [values] if isinstance(values, Value) else list(values)


class Function:
    """Bodies are Python functions of indices. A subscript is any text, such as f"{i} - 1"."""

    def __init__(self, name, data_seed):
        self.name = name
        self.inputs, self.weights, self.results = {}, {}, []
        self._data = np.random.default_rng(data_seed)
        self._lines = []
        self._numbers = itertools.count()

    def text(self, *, with_weights):
        """Without weights, the function takes their data as further inputs."""
        arguments = [declare([value]) for value in self.inputs]
        for value in self.weights:
            name = f' {{ingle.name = "{self.name}{value}"}}'
            arguments.append(declare([value]) + name * with_weights)
        count = len(self.inputs if with_weights else arguments)
        header = (
            f"func.func @{self.name}({names(arguments)}) -> ({types(self.results)})"
            f" attributes {{ingle.num_inputs = {count}}} {{"
        )
        footer = f"return {names(self.results)} : {types(self.results)}\n}}\n"
        return "\n".join([header, *self._lines, footer])

    def named_weights(self):
        return {f"{self.name}{value}": data for value, data in self.weights.items()}

    def argument(self, shape, element="f32", *, weight=False, between=(-3, 3)):
        value = self._new(element, tuple(shape))
        low, high = (0, 1) if element == "i1" else between
        data = self._data.integers(low, high, value.shape, endpoint=True)
        (self.weights if weight else self.inputs)[value] = np.asarray(data, DTYPES[element])
        return value

    def constant(self, number, element):
        if element == "i1":
            return self._emit("i1", f"arith.constant {'true' if number else 'false'}")
        number = float(number) if is_float(element) else number
        return self._emit(element, f"arith.constant {number} : {element}")

    def op(self, name, first, *rest):
        """A Python number stands for a constant of the first operand's type."""
        rest = [x if isinstance(x, Value) else self.constant(x, first.element) for x in rest]
        return self._emit(first.element, f"{name} {names([first, *rest])} : {first.type}")

    def arith(self, name, a, b):
        """`name` is add, sub or mul."""
        return self.op(f"arith.{name}{'f' if is_float(a.element) else 'i'}", a, b)

    def compare(self, predicate, a, b):
        """`predicate` is eq, lt or gt."""
        b = b if isinstance(b, Value) else self.constant(b, a.element)
        op = "cmpf o" if is_float(a.element) else "cmpi " if predicate == "eq" else "cmpi s"
        return self._emit("i1", f"arith.{op}{predicate}, {a}, {b} : {a.type}")

    def select(self, condition, a, b):
        return self._emit(a.element, f"arith.select {condition}, {a}, {b} : {a.type}")

    def cast(self, value, element):
        """Exact for the integers that both types hold."""
        source = value.element
        if source == element:
            return value
        if element == "i1":
            return self.compare("gt", value, 0)
        if "i64" not in (source, element):
            return self.cast(self.cast(value, "i64"), element)
        if "index" in (source, element):
            op = "index_cast"
        elif source == "i64":
            op = "sitofp" if is_float(element) else "trunci"
        else:
            op = "fptosi" if is_float(source) else "extui" if source == "i1" else "extsi"
        return self._emit(element, f"arith.{op} {value} : {source} to {element}")

    def load(self, tensor, subscripts, pad=None):
        if pad is not None and not isinstance(pad, Value):
            pad = self.constant(pad, tensor.element)
        guard = "" if pad is None else f" else {pad}"
        load = f"te.load {tensor}[{names(subscripts)}]{guard} : {tensor.type}"
        return self._emit(tensor.element, load)

    def compute(self, shape, body):
        indices = [self._new("index") for _ in shape]
        region, yielded = self._region(body, indices)
        results = [self._new(value.element, tuple(shape)) for value in yielded]
        return self._define(results, f"te.compute ({names(indices)}) : {types(results)} {region}")

    def reduce(self, kind, extents, body, identities=()):
        """`kind` is a name, or a combiner that comes with identities."""
        indices = [self._new("index") for _ in extents]
        ranges = names(f"{index} < {n}" for index, n in zip(indices, extents, strict=True))
        region, yielded = self._region(body, indices)
        results = [self._new(value.element) for value in yielded]
        if not identities:
            return self._define(results, f"te.reduce {kind} ({ranges}) : {types(results)} {region}")
        head = f"te.reduce ({ranges}) from({names(identities)}) : {types(results)}"
        return self._define(results, f"{head} {region} {self._combiner(kind, results)}")

    def scan(self, shape, axis, identity, body, combiner):
        indices = [self._new("index") for _ in shape]
        result = self._new(identity.element, tuple(shape))
        head = f"te.scan ({names(indices)}) along {axis} from({identity}) : {result.type}"
        region, _ = self._region(body, indices)
        return self._define([result], f"{head} {region} {self._combiner(combiner, [identity])}")

    def branch(self, condition, then, otherwise):
        (first, yielded), (second, _) = (self._region(f, [], "scf") for f in (then, otherwise))
        op = f"scf.if {condition} -> ({types(yielded)}) {first} else {second}"
        return self._define(self._like(yielded), op)

    def for_loop(self, count, initial, body):
        index, carried = self._new("index"), self._like(initial)
        zero, one = self.constant(0, "index"), self.constant(1, "index")
        region, _ = self._region(body, [index, *carried], "scf")
        head = f"scf.for {index} = {zero} to {count} step {one}"
        op = f"{head} iter_args({self._bind(carried, initial)}) -> ({types(initial)}) {region}"
        return self._define(self._like(initial), op)

    def while_loop(self, initial, condition, body):
        before, after = self._like(initial), self._like(initial)
        outer, self._lines = self._lines, []
        goes_on = condition(*before)
        self._lines.append(f"scf.condition({goes_on}) {names(before)} : {types(before)}")
        test, self._lines = "\n".join(self._lines), outer
        region, _ = self._region(body, after, "scf")
        head = f"scf.while ({self._bind(before, initial)}) : ({types(before)}) -> ({types(after)})"
        op = f"{head} {{\n{test}\n}} do {{\n^body({declare(after)}):{region[1:]}"
        return self._define(self._like(initial), op)

    def _new(self, element, shape=None):
        return Value(f"%v{next(self._numbers)}", element, shape)

    def _like(self, values):
        return [self._new(value.element, value.shape) for value in values]

    def _bind(self, variables, values):
        return names(f"{a} = {b}" for a, b in zip(variables, values, strict=True))

    def _define(self, results, op):
        self._lines.append(f"{names(results)} = {op}")
        return results[0] if len(results) == 1 else results

    def _emit(self, element, op):
        return self._define([self._new(element)], op)

    def _region(self, body, arguments, dialect="te"):
        outer, self._lines = self._lines, []
        yielded = as_list(body(*arguments))
        lines = ["{", *self._lines, f"{dialect}.yield {names(yielded)} : {types(yielded)}", "}"]
        self._lines = outer
        return "\n".join(lines), yielded

    def _combiner(self, combine, values):
        arguments = self._like(values * 2)
        return f"combine ({declare(arguments)}) {self._region(combine, arguments)[0]}"
