"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ingle._importer import text
from ingle._importer.export import Trace, trace_forward
from ingle._importer.fx import write_graph
from ingle._importer.object_graph import ObjectGraph


@dataclass
class Imported:
    text: str
    # The tensors that the methods read, by the names that the text gives them.
    weights: dict[str, torch.Tensor]


def import_module(
    module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Imported:
    trace = trace_forward(module, args, kwargs)
    graph = ObjectGraph(module, list(trace.weights.values()))
    symbol = graph.new_method_symbol("forward")
    ops = [
        *graph.write_classes({"forward": symbol}),
        _write_method(symbol, trace, graph),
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
    results = write_graph(trace, block, inputs, graph.reader(block, root))
    operands = f" {text.names(results)} : {text.types(results)}" if results else ""
    block.add([], f"return{operands}", trace.place)

    def named(value: text.Value, name: str) -> str:
        return f"{value.type} {{ingle.name = {text.quote(name)}}}"

    arguments = [f"{root.name}: {root.type}"] + [
        f"{value.name}: {named(value, name)}"
        for value, name in zip(inputs, trace.input_names, strict=True)
    ]
    start = (
        f"func.func private @{symbol}({', '.join(arguments)})"
        f" -> ({', '.join(map(named, results, trace.result_names))})"
        f" attributes {{ingle.metadata = {text.quote(trace.metadata)}}}"
    )
    return text.region(start, block.lines, f" {trace.place.location()}")
