"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from ingle._importer import text
from ingle._importer.checkpoint import CheckpointNames
from ingle._importer.export import EXPORT_LOCK, Trace, check_module, trace_methods
from ingle._importer.fx import write_graph
from ingle._importer.meta import meta_tensors_on_cpu
from ingle._importer.object_graph import ObjectGraph
from ingle._method import Method


@dataclass
class Imported:
    text: str
    # The tensors that the methods read, by the names that the text gives them.
    weights: dict[str, torch.Tensor]
    # Those of them that no checkpoint replaces.
    constants: set[str]


def write_module(
    ops: list[str],
    checkpoint: CheckpointNames,
    weights: dict[str, torch.Tensor],
    literals: dict[str, torch.Tensor],
) -> Imported:
    constants = {name for name, tensor in weights.items() if checkpoint.is_constant(tensor)}
    return Imported(checkpoint.write_module(ops, weights, literals), weights, constants)


def import_module(module: torch.nn.Module, calls: Mapping[str, Method]) -> Imported:
    with EXPORT_LOCK:
        check_module(module)
        checkpoint = CheckpointNames(module)
        with meta_tensors_on_cpu(module):
            return _import_traced(module, trace_methods(module, calls, checkpoint), checkpoint)


def _import_traced(
    module: torch.nn.Module, traces: dict[str, Trace], checkpoint: CheckpointNames
) -> Imported:
    read = [tensor for trace in traces.values() for tensor in trace.weights.values()]
    state = {a.name: a.tensor for trace in traces.values() for a in trace.new_state}
    graph = ObjectGraph(module, read, state, checkpoint)
    symbols = {name: graph.new_method_symbol(name) for name in traces}
    ops = [
        *graph.write_classes(symbols),
        *(_write_method(symbols[name], trace, graph) for name, trace in traces.items()),
        *graph.write_instances(),
    ]
    return write_module(ops, checkpoint, graph.used_weights, graph.used_literals)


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
