"""Imports an `nn.Module`: traces its methods, has the traces checked, and writes them."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch

from ingle._errors import Error
from ingle._frontend.compat.exporting import EXPORT_LOCK
from ingle._frontend.export.barred_paths import bar_changes
from ingle._frontend.export.methods import trace_methods
from ingle._frontend.export.paths import find_traces
from ingle._frontend.export.size_cases import Cases
from ingle._frontend.export.trace import Trace
from ingle._frontend.method import Method
from ingle._frontend.mlir.external_calls import Bindings
from ingle._frontend.mlir.function import write_method
from ingle._frontend.mlir.module_op import Imported, write_module
from ingle._frontend.mlir.object_graph import ObjectGraph
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.module.checks import check_module
from ingle._frontend.module.meta_tensors import meta_tensors_on_cpu
from ingle._frontend.quantized import plain_quantized_layers
from ingle._model.structure import Allowances, Demands


class Terms(NamedTuple):
    demands: Demands
    allowances: Allowances


def import_module(
    module: torch.nn.Module,
    calls: Mapping[str, Method],
    bindings: Bindings,
    check: Callable[[torch.nn.Module, dict[str, Cases], dict[str, list[Trace]]], dict[str, Terms]],
) -> Imported:
    """`check` gets each method's graphs and traces, and says which calls the method can take."""
    with EXPORT_LOCK, plain_quantized_layers(module):
        check_module(module)
        checkpoint = CheckpointNames(module)
        with meta_tensors_on_cpu(module):
            methods, traces = trace_methods(module, calls, checkpoint)
            try:
                checked = check(module, methods, traces)
            except Error:
                trees = [case.tree for method in methods.values() for case in method.cases]
                if all(len(find_traces(bar_changes(t))) == len(find_traces(t)) for t in trees):
                    raise
                methods, traces = trace_methods(module, calls, checkpoint, bar_changes)
                checked = check(module, methods, traces)
            for name, terms in checked.items():
                for trace in traces[name]:
                    trace.describe = functools.partial(trace.describe, **terms._asdict())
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
