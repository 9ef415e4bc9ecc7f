"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from ingle._importer import text
from ingle._importer.export import Trace, trace_methods
from ingle._importer.fx import write_graph
from ingle._importer.object_graph import ObjectGraph
from ingle._method import Method


@dataclass
class Imported:
    text: str
    # The tensors that the methods read, by the names that the text gives them.
    weights: dict[str, torch.Tensor]


def import_module(module: torch.nn.Module, calls: Mapping[str, Method]) -> Imported:
    traces = trace_methods(module, calls)
    read = [tensor for trace in traces.values() for tensor in trace.weights.values()]
    state = {a.name: a.tensor for trace in traces.values() for a in trace.new_state}
    graph = ObjectGraph(module, read, state)
    symbols = {name: graph.new_method_symbol(name) for name in traces}
    ops = [
        *graph.write_classes(symbols),
        *(_write_method(symbols[name], trace, graph) for name, trace in traces.items()),
        *graph.write_instances(),
    ]
    return Imported("\n".join(ops) + "\n", graph.used_weights)


def _write_method(symbol: str, trace: Trace, graph: ObjectGraph) -> str:
    block = text.Block()
    root = block.new_value("self", graph.root_type)
    inputs = [
        block.new_value(name, text.tensor_type("vtensor", node.meta["val"]))
        for name, node in zip(trace.input_names, trace.inputs, strict=True)
    ]
    results = write_graph(trace, block, inputs, graph.access(block, root))
    operands = f" {text.names(results)} : {text.types(results)}" if results else ""
    block.add([], f"return{operands}", trace.place)

    def named(value: text.Value, name: str) -> str:
        return f"{value.type} {{ingle.name = {text.quote(name)}}}"

    arguments = [f"{root.name}: {root.type}"] + [
        f"{value.name}: {named(value, name)}"
        for value, name in zip(inputs, trace.input_names, strict=True)
    ]
    count = len(trace.result_names)
    result_types = list(map(named, results, trace.result_names)) + [
        f"{value.type} {{ingle.name = {text.quote(trace.input_names[index])}, "
        f"ingle.writes_back = {index} : i64}}"
        for value, index in zip(results[count:], trace.new_inputs, strict=True)
    ]
    metadata = trace.describe(state=graph.state_names)
    start = (
        f"func.func private @{symbol}({', '.join(arguments)})"
        f" -> ({', '.join(result_types)})"
        f" attributes {{ingle.metadata = {text.quote(metadata)}}}"
    )
    return text.region(start, block.lines, f" {trace.place.location()}")
