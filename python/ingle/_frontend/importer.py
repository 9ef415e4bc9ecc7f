"""Turns a PyTorch module into the text of the `torch` dialect, and a list of weights."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import torch

from ingle._frontend.compat.exporting import EXPORT_LOCK
from ingle._frontend.dynamic.cases import Cases
from ingle._frontend.export.methods import trace_methods
from ingle._frontend.export.trace import Trace
from ingle._frontend.method import Method
from ingle._frontend.mlir import text
from ingle._frontend.mlir.external_calls import Bindings
from ingle._frontend.mlir.function import write_method
from ingle._frontend.mlir.object_graph import ObjectGraph
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.module.checks import check_module
from ingle._frontend.module.meta_tensors import meta_tensors_on_cpu
from ingle._model.structure import Demands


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
    sources: Collection[str] = (),
) -> Imported:
    constants = {name for name, tensor in weights.items() if checkpoint.is_constant(tensor)}
    files = f"ingle.external_modules = [{', '.join(map(text.quote, sources))}]" if sources else None
    attributes = ", ".join(filter(None, [*checkpoint.write_attributes(weights, literals), files]))
    whole = text.region(f"module attributes {{{attributes}}}", ops)
    return Imported(whole + "\n", weights, constants)


def import_module(
    module: torch.nn.Module,
    calls: Mapping[str, Method],
    bindings: Bindings,
    check: Callable[[torch.nn.Module, dict[str, list[Trace]]], dict[str, Demands]],
) -> Imported:
    """`check` gets each method's traces, and says what the method needs of its arguments."""
    with EXPORT_LOCK:
        check_module(module)
        checkpoint = CheckpointNames(module)
        with meta_tensors_on_cpu(module):
            methods, traces = trace_methods(module, calls, checkpoint)
            for name, demands in check(module, traces).items():
                for trace in traces[name]:
                    trace.describe = functools.partial(trace.describe, demands=demands)
            return _import_traced(module, methods, checkpoint, bindings)


def _import_traced(
    module: torch.nn.Module,
    methods: dict[str, Cases],
    checkpoint: CheckpointNames,
    bindings: Bindings,
) -> Imported:
    traces = [trace for method in methods.values() for trace in method.traces]
    read = [tensor for trace in traces for tensor in trace.weights.values()]
    state = {a.name: a.tensor for trace in traces for a in trace.new_state}
    graph = ObjectGraph(module, read, state, checkpoint)
    symbols = {name: graph.new_method_symbol(name) for name in methods}
    ops = [
        *graph.write_classes(symbols),
        *(write_method(symbols[name], method, graph, bindings) for name, method in methods.items()),
        *graph.write_instances(),
    ]
    return write_module(
        ops, checkpoint, graph.used_weights, graph.used_literals, bindings.used_sources
    )
