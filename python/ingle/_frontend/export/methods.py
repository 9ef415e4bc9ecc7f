"""Traces all of a module's methods, with the same tensors for state in each."""

import functools
from collections.abc import Callable, Mapping

import torch

from ingle._errors import Error
from ingle._frontend.compat.modules import buffers_of, parameters_of
from ingle._frontend.dynamic.symbolic import SymbolicSizes
from ingle._frontend.export.closures import EnclosedWeights
from ingle._frontend.export.constant_scalars import needs_a_value, read_scalars
from ingle._frontend.export.flat_call import FlatCall
from ingle._frontend.export.paths import Paths, ReadsValues, Tree, trace_paths
from ingle._frontend.export.scratch_attributes import OtherScratch, Scratch
from ingle._frontend.export.size_cases import Cases, find_cases
from ingle._frontend.export.trace import Trace
from ingle._frontend.method import Method
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.module.state import (
    Attribute,
    MoreState,
    check_aliases,
    check_arrays,
    check_overlap,
    check_strides,
    find_attributes,
)
from ingle._frontend.tensors import has_data


def trace_methods(
    module: torch.nn.Module,
    calls: Mapping[str, Method],
    checkpoint: CheckpointNames,
    prune: Callable[[Tree], Tree] = lambda tree: tree,
) -> tuple[dict[str, Cases], dict[str, list[Trace]]]:
    """Each method's graphs, and all of its traces, of which several may share a graph.

    The caller holds `EXPORT_LOCK`, and has checked the module.
    """
    methods: dict[str, Cases] = {}
    # A second trace at the same sizes replaces the first.
    traces: dict[str, dict[SymbolicSizes, Paths]] = {}

    def trace(call: FlatCall, sizes: SymbolicSizes) -> Paths:
        # A constant needs no second path, and gives no run-time number.
        may_read = bool(scalars) or not hidden_scalars
        paths = traces[call.name][sizes] = trace_paths(module, call, sizes, may_read=may_read)
        paths.tree = prune(paths.tree)
        return paths

    attributes = find_attributes(module)
    registries = {
        id(r) for child in module.modules() for r in (parameters_of(child), buffers_of(child))
    }

    def must_be_lifted(attribute: Attribute) -> bool:
        tensor = attribute.tensor
        # Export takes what a list or a plain attribute holds for a constant, and may fold it.
        if any(id(holder.container) not in registries for holder in attribute.holders) and not (
            checkpoint.is_constant(tensor) and has_data(tensor)
        ):
            return True
        # An inference tensor has no version to show that it was written.
        return tensor.is_inference()

    lifted = list(filter(must_be_lifted, attributes))
    scalars: dict[Attribute, float] = {}
    hidden_scalars = read_scalars(attributes, checkpoint)
    scratch, enclosed = Scratch(module), EnclosedWeights(module, checkpoint)
    while pending := [name for name in calls if name not in methods]:
        name = pending[0]
        call = FlatCall(module, name, calls[name], attributes, lifted, scalars, scratch, enclosed)
        traces[name] = {}
        try:
            methods[name] = find_cases(call.shapes, functools.partial(trace, call))
        except MoreState as more:
            lifted = lifted + more.attributes
            if enclosed.leave_alone(more.attributes):
                methods = {}
            written = {id(attribute.tensor) for attribute in more.attributes}
            methods = {
                name: method
                for name, method in methods.items()
                if all(written.isdisjoint(map(id, trace.constants)) for trace in method.traces)
            }
        except OtherScratch:
            methods = {}
        except (ReadsValues, Error) as error:
            if scalars or not hidden_scalars:
                raise
            if isinstance(error, Error) and not needs_a_value(error):
                raise
            scalars = hidden_scalars
    ordered = {name: [t for paths in traces[name].values() for t in paths.traces] for name in calls}
    _check_state([trace for group in ordered.values() for trace in group], attributes)
    return {name: methods[name] for name in calls}, ordered


def _check_state(traces: list[Trace], attributes: list[Attribute]) -> None:
    check_aliases([trace.writes for trace in traces])
    check_strides([trace.writes for trace in traces])
    # An assignment leaves the old memory, and whatever shares it, as it was.
    state = {id(a.tensor): a for trace in traces for a in trace.writes.in_place if a}
    names = {id(a.tensor): a.name for a in attributes if id(a.tensor) not in state}
    read = [t for trace in traces for t in trace.weights.values() if id(t) not in state]
    read += [tensor for trace in traces for tensor in trace.constants]
    check_overlap(list(state.values()), ((names.get(id(t), ""), t) for t in read))
    arrays = {name: array for trace in traces for name, array in trace.notes.arrays.items()}
    check_arrays(list(state.values()), arrays)
