"""Writes a traced method as a function, which picks the graph for a call's sizes and values."""

import functools
from collections.abc import Callable, Sequence

import sympy
import torch

from ingle._errors import Error
from ingle._frontend.dynamic.regions import Guard, covers, unite
from ingle._frontend.export.paths import Fork, Raise, Tree, find_traces
from ingle._frontend.export.size_cases import Case, Cases
from ingle._frontend.export.trace import Trace, TracedGraph
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.external_calls import Bindings
from ingle._frontend.mlir.numbers import BOOL, INT, NumberWriter
from ingle._frontend.mlir.object_graph import ObjectGraph
from ingle._frontend.mlir.paths import Computed, PathWriter
from ingle._frontend.mlir.size_bindings import bind_shapes, check_number, declared_extents
from ingle._frontend.mlir.text import Value
from ingle._frontend.tensors import static_extents


def write_method(symbol: str, method: Cases, graph: ObjectGraph, bindings: Bindings) -> str:
    try:
        return _MethodWriter(method, graph, bindings).write(symbol)
    except text.Unspellable as error:
        raise Error(method.traces[0].location.error(f"cannot compile {error}")) from None


class _MethodWriter:
    def __init__(self, method: Cases, graph: ObjectGraph, bindings: Bindings) -> None:
        self._method, self._graph, self._bindings = method, graph, bindings
        traces = [trace for case in method.cases for trace in find_traces(case.tree)]
        first = self._first = traces[0]
        block = self._block = text.Block()
        self._root = block.new_value("self", graph.root_type)
        self._inputs = [
            block.new_value(name, self._type_of_input(index))
            for index, name in enumerate(first.input_names)
        ]
        self._sizes = bind_shapes(block, method.shapes, self._inputs, first.location)
        self._written = list(dict.fromkeys(i for trace in traces for i in trace.new_inputs))
        results = ([node.meta["val"] for node in trace.results] for trace in traces)
        self._result_types = [_join_types(tensors) for tensors in zip(*results, strict=True)]
        self._result_types += [self._inputs[index].type for index in self._written]

    def _type_of_input(self, index: int) -> str:
        shapes = self._method.shapes
        if index in shapes.numbers:
            return INT
        example = self._first.inputs[index].meta["val"]
        return text.tensor_type("vtensor", example, declared_extents(shapes.tensors[index]))

    def write(self, symbol: str) -> str:
        first = self._first
        self._check_sizes()
        results = self._write_cases(self._method.cases)
        self._block.add([], f"return {text.typed(results)}".rstrip(), first.location)

        def named(value: Value, name: str) -> str:
            return f"{value.type} {{ingle.name = {text.quote(name)}}}"

        arguments = [f"{self._root.name}: {self._root.type}"] + [
            f"{value.name}: {named(value, name)}"
            for value, name in zip(self._inputs, first.input_names, strict=True)
        ]
        count = len(first.result_names)
        result_types = list(map(named, results, first.result_names)) + [
            f"{value.type} {{ingle.name = {text.quote(first.input_names[index])}, "
            f"ingle.writes_back = {index} : i64}}"
            for value, index in zip(results[count:], self._written, strict=True)
        ]
        metadata = first.describe(state=self._graph.state_names)
        start = (
            f"func.func private @{symbol}({', '.join(arguments)})"
            f" -> ({', '.join(result_types)})"
            f" attributes {{ingle.metadata = {text.quote(metadata)}}}"
        )
        return text.region(start, self._block.lines, f" {text.loc(first.location)}")

    def _check_sizes(self) -> None:
        """Fails the call at sizes that no graph serves, but that the bindings let through."""
        for index in self._method.shapes.numbers:
            writer, name = (
                NumberWriter(self._block, self._first.location),
                self._first.input_names[index],
            )
            check_number(writer, self._method.shapes, index, self._inputs[index], name)
        regions = [region for case in self._method.cases for region in case.regions]
        box = self._method.shapes.box
        for guard in regions[0].guards if len(regions) == 1 else [unite(regions, box)]:
            if covers(guard, box):
                continue
            symbols = [symbol for symbol in box if symbol in guard.condition.free_symbols]
            sizes = ", ".join(f"{symbol} = {{}}" for symbol in symbols)
            message = f"the module does not run with {sizes}, since it needs {guard}"
            shown = [self._sizes[symbol] for symbol in symbols]
            NumberWriter(self._block, guard.location).check(self._test(guard), message, shown)

    def _test(self, guard: Guard) -> Value:
        location = guard.location if guard.location.file else self._first.location
        try:
            return NumberWriter(self._block, location).evaluate(guard.condition, self._sizes)
        except text.Unspellable as error:
            raise Error(location.error(f"cannot compile {error}")) from None

    def _write_cases(self, cases: Sequence[Case]) -> list[Value]:
        *others, last = cases
        if not others:
            return self._write_paths(last.tree, Computed())
        return self._branch(
            self._test(unite(last.regions, self._method.shapes.box)),
            lambda: self._write_cases([last]),
            lambda: self._write_cases(others),
            self._first.location,
        )

    def _branch(
        self,
        condition: Value,
        then: Callable[[], list[Value]],
        otherwise: Callable[[], list[Value]],
        location: Location,
    ) -> list[Value]:
        block, branches = self._block, []
        for write in then, otherwise:
            with block.nested() as lines:
                values = write()
                block.add([], f"torch.prim.If.yield {text.typed(values)}".rstrip(), location)
            branches.append(lines)
        results = [block.new_value("result", value.type) for value in values]
        block.add(results, text.conditional(condition, results, *branches), location)
        return results

    def _write_paths(self, tree: Tree, computed: Computed) -> list[Value]:
        """Gives no results if every path raises."""
        if isinstance(tree, Fork):
            return self._write_fork(tree, computed)
        if isinstance(tree, Trace):
            return self._write_trace(tree, computed)
        assert isinstance(tree, Raise)
        never = self._block.constant(False, tree.location)
        NumberWriter(self._block, tree.location).check(never, tree.message)
        return []

    def _write_fork(self, fork: Fork, before: Computed) -> list[Value]:
        writer = self._make_writer(fork.probe, before)
        op = f"torch.aten.Bool.Tensor {text.typed(writer.write())} -> {BOOL}"
        condition = self._block.define("condition", BOOL, op, fork.location)
        then, otherwise = (
            functools.partial(self._write_paths, side, writer.computed)
            for side in (fork.if_true, fork.if_false)
        )
        # Where one side only raises, the other needs no region.
        if not find_traces(fork.if_true):
            self._branch(condition, then, list, fork.location)
            return otherwise()
        if not find_traces(fork.if_false):
            self._branch(condition, list, otherwise, fork.location)
            return then()
        return self._branch(condition, then, otherwise, fork.location)

    def _write_trace(self, trace: Trace, computed: Computed) -> list[Value]:
        values = self._make_writer(trace, computed).write()
        count = len(trace.results)
        new_inputs = dict(zip(trace.new_inputs, values[count:], strict=True))
        results = values[:count] + [new_inputs.get(i, self._inputs[i]) for i in self._written]
        pairs = zip(results, self._result_types, strict=True)
        return [self._block.cast(value, type, trace.location) for value, type in pairs]

    def _make_writer(self, trace: TracedGraph, computed: Computed) -> PathWriter:
        block = self._block
        inputs = [
            value
            if value.type == INT
            else block.cast(value, text.tensor_type("vtensor", node.meta["val"]), trace.location)
            for value, node in zip(self._inputs, trace.inputs, strict=True)
        ]

        def evaluate(writer: NumberWriter, expression: sympy.Expr) -> Value:
            return writer.evaluate(expression.xreplace(trace.size_meanings), self._sizes)

        slots = self._graph.access(block, self._root)
        return PathWriter(computed, trace, block, inputs, slots, evaluate, self._bindings)


def _join_types(tensors: Sequence[torch.Tensor]) -> str:
    axes = zip(*map(static_extents, tensors), strict=True)
    extents = [lengths[0] if len(set(lengths)) == 1 else None for lengths in axes]
    return text.tensor_type("vtensor", tensors[0], extents)
