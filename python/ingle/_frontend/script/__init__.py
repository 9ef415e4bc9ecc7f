"""Imports a TorchScript module: its objects, and a public method for each example call."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.compat.modules import has_forward_hooks
from ingle._frontend.compat.script import list_method_names, script_object_of
from ingle._frontend.method import Method
from ingle._frontend.mlir.module_op import Imported, write_module
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.module.checks import check_plain, refuse_training
from ingle._frontend.module.state import span_of
from ingle._frontend.script.entry import Entry
from ingle._frontend.script.graph import Methods
from ingle._frontend.script.objects import Objects
from ingle._frontend.script.specializing import Assumptions, Number, specialize
from ingle._frontend.script.state_cases import observe_state


def import_script_module(module: torch.jit.ScriptModule, calls: Mapping[str, Method]) -> Imported:
    objects = Objects(module, calls)
    _check_module(module, objects, calls)
    general, arguments = _write(module, calls, objects, Assumptions())
    assigned = objects.find_assigned()
    observe = functools.partial(observe_state, objects.root.module, calls, assigned)
    assigns_tensors = not all(isinstance(slot.value, int | float) for slot in assigned.values())
    return specialize(
        general,
        arguments,
        observe if assigns_tensors else None,
        lambda assumed: _write(module, calls, Objects(module, calls), assumed)[0],
    )


def _write(
    module: torch.jit.ScriptModule,
    calls: Mapping[str, Method],
    objects: Objects,
    assumed: Assumptions,
) -> tuple[Imported, list[Number]]:
    """Also gives the arguments that have numbers which the model takes at run time."""
    objects.store_in_full(assumed.state.late)
    methods = Methods(objects)
    entries = [Entry(methods, name, call, assumed) for name, call in calls.items()]
    functions = list(methods.write())
    initial = objects.write_instances()
    check_plain(initial.used_tensors.items())
    if methods.changes_tensors:
        numbers = {f"constant {i}": tensor for i, tensor in enumerate(methods.numbers.values())}
        _check_no_overlap(initial.used_tensors | numbers)
    state = objects.state_names()
    public = [entry.write(state) for entry in entries]
    ops = [*objects.write_classes(), *public, *functions, *initial.block.lines]
    splats = {n: tensor for n, tensor in initial.used_tensors.items() if n in initial.splats}
    imported = write_module(ops, CheckpointNames(module), initial.used_tensors, splats)
    return imported, [number for entry in entries for number in entry.list_numbers()]


def _check_module(
    module: torch.jit.ScriptModule, objects: Objects, calls: Mapping[str, Any]
) -> None:
    known = list_method_names(script_object_of(module))
    for name in calls:
        if name not in known:
            raise Error(
                f"the TorchScript module has no method '{name}', only {known}; mark it with "
                "@torch.jit.export before scripting, or trace it with torch.jit.trace_module"
            )
    training = [
        instance.path
        for instance in objects.instances.values()
        if "training" in instance.slots and instance.slots["training"].value
    ]
    refuse_training(training)
    if "forward" in calls and has_forward_hooks(module):
        raise Error(
            "the TorchScript module has forward hooks, which run outside its methods; "
            "script a module whose forward calls this one"
        )


def _check_no_overlap(weights: dict[str, torch.Tensor]) -> None:
    """Each weight gets memory of its own, so a write to one would not show in another."""
    spans = {name: span_of(tensor) for name, tensor in weights.items() if tensor.numel()}
    in_order = sorted(spans, key=lambda name: (spans[name][0], name))
    for name, next_name in itertools.pairwise(in_order):
        if spans[next_name][0] < spans[name][1]:
            raise Error(
                f"'{name}' and '{next_name}' share memory, and the module changes tensors in "
                "place; keep one tensor and take its views in the methods, or .clone() one"
            )
