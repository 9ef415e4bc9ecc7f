"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from ingle._importer.checkpoint import CheckpointNames
from ingle._importer.dynamic.cases import Cases
from ingle._importer.export import EXPORT_LOCK, check_module
from ingle._importer.meta import meta_tensors_on_cpu
from ingle._importer.method import write_method
from ingle._importer.object_graph import ObjectGraph
from ingle._importer.tracing import trace_methods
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
    module: torch.nn.Module, methods: dict[str, Cases], checkpoint: CheckpointNames
) -> Imported:
    traces = [trace for method in methods.values() for trace in method.traces]
    read = [tensor for trace in traces for tensor in trace.weights.values()]
    state = {a.name: a.tensor for trace in traces for a in trace.new_state}
    graph = ObjectGraph(module, read, state, checkpoint)
    symbols = {name: graph.new_method_symbol(name) for name in methods}
    ops = [
        *graph.write_classes(symbols),
        *(write_method(symbols[name], method, graph) for name, method in methods.items()),
        *graph.write_instances(),
    ]
    return write_module(ops, checkpoint, graph.used_weights, graph.used_literals)
