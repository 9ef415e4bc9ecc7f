"""Runs torch.export on a module, and refuses what its graph would not be true to."""

import functools
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, Node

from ingle._errors import Error
from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.exporting import LIMITS_OF_EXPORT
from ingle._frontend.compat.patches.export import choosing_frames, mending_export
from ingle._frontend.decompositions import decompose
from ingle._frontend.dynamic.symbolic import SymbolicSizes
from ingle._frontend.effects.snapshot import Snapshot
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.export.flat_call import FlatCall, Notes, refuse_changes
from ingle._frontend.export.scratch_attributes import OtherScratch
from ingle._frontend.export.vision import restating_torchvision
from ingle._frontend.locations import (
    Location,
    keep_user_frame,
    location_of,
    location_of_definition,
    location_of_frames,
    without_wrapper,
)
from ingle._frontend.module.checks import check_plain, list_names
from ingle._frontend.module.state import Attribute, MoreState, Writes
from ingle._frontend.quantized.fake import find_switches
from ingle._frontend.quantized.pinning import pin_zero_points

# What to do about a failure of export, by a part of its message.
_ADVICE = {
    **dict.fromkeys(
        ("is not functional", "input mutation during higher order op"),
        "a function of torch.cond or torch.while_loop cannot write in place to a tensor from "
        "outside it; return the new value, and write that afterwards",
    ),
    "FunctionalTensor on its own": (
        "a function of torch.cond or torch.while_loop cannot call torch.tensor, or assign a "
        "number to an element; make the tensor outside it"
    ),
    "Could not extract specialized integer": (
        "the module needs a tensor's value as a Python number; to reach several elements at a "
        "position that a tensor holds, use index_select and index_copy_"
    ),
    "Unable to cast NotImplemented to Tensor": (
        "a weight that torchao has quantized can be the weight of a linear layer or an embedding; "
        "give any other op its .dequantize()"
    ),
    "Pending unbacked symbols": (
        "PyTorch loses track of a position that a tensor holds; index with position.item(), or "
        "use index_select and index_copy_"
    ),
    "": (
        "the module must run in eager PyTorch on the example arguments, and its Python code must "
        "not depend on a tensor's values; torch.where or torch.cond can replace such a branch"
    ),
}


class ModuleFailure(Error):
    """The module raised an exception, as it would in eager at the same sizes."""


@dataclass
class Trace:
    """One call of a method, as a functional graph of ATen ops."""

    graph: Graph
    location: Location
    inputs: list[Node]
    input_names: list[str]
    results: list[Node]
    result_names: list[str]
    # The tensors that it reads from the module, state included.
    weights: dict[Node, torch.Tensor]
    # What it leaves in the attributes, and in the inputs of these indices, that it writes to.
    new_state: dict[Attribute, Node]
    new_inputs: dict[int, Node]
    writes: Writes
    # What it read that was not lifted. Export may have put the values into the graph.
    constants: list[torch.Tensor]
    # `describe_call` for this call, which still takes `state`.
    describe: Callable[..., str]
    # The ids of all the tensors that the module holds.
    attribute_ids: set[int]
    # What each symbol in the graph's shapes stands for.
    size_meanings: dict[Any, Any]
    call: FlatCall
    notes: Notes
    # What export gave before any op was decomposed. It takes the inputs, then `lifted`.
    exported: ExportedProgram
    lifted: list[Attribute]
    # The shape of each input in this trace.
    shapes: list[tuple[int, ...]]


def trace_call(module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes) -> Trace:
    exported, program = _export(module, call, sizes)
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    tensors = program.state_dict | program.constants
    inputs, constants = [], {}
    for spec in program.graph_signature.input_specs:
        node = nodes[spec.arg.name]
        if spec.kind == InputKind.USER_INPUT:
            inputs.append(node)
        elif spec.kind == InputKind.TOKEN or not isinstance(tensors[spec.target], torch.Tensor):
            raise Error(
                "the module uses a TorchScript object, or an op with side effects such as "
                "printing; remove it from the forward pass"
            )
        elif node.users:
            constants[node] = tensors[spec.target]
    check_plain((node.name, tensor) for node, tensor in constants.items())
    inputs, lifted = inputs[: len(call.input_names)], inputs[len(call.input_names) :]
    attributes = dict(zip(lifted, call.lifted, strict=True))

    (outputs,) = program.graph.output_node().args
    assert isinstance(outputs, Sequence)
    results, new_state, new_inputs = [], {}, {}
    for output, value in zip(program.graph_signature.output_specs, outputs, strict=True):
        if not isinstance(value, Node):
            continue
        if output.kind == OutputKind.USER_OUTPUT:
            results.append(value)
        elif output.kind != OutputKind.USER_INPUT_MUTATION:
            # Not every write shows in a tensor's version: batch_norm's to its statistics does not.
            call.ask_to_lift([tensors[output.target]])
            refuse_changes([without_wrapper(str(output.target))])
        elif (written := nodes[str(output.target)]) in attributes:
            new_state[attributes[written]] = value
            call.writes.in_place.add(attributes[written])
        else:
            new_inputs[inputs.index(written)] = value
            call.writes.in_place.add(None)
    count = len(call.result_names)
    return Trace(
        graph=program.graph,
        location=location_of_definition(call.method),
        inputs=inputs,
        input_names=call.input_names,
        results=results[:count],
        result_names=call.result_names,
        weights=constants
        | {node: attribute.tensor for node, attribute in attributes.items() if node.users},
        new_state=new_state | dict(zip(call.assigned, results[count:], strict=True)),
        new_inputs=new_inputs,
        writes=call.writes,
        constants=[*constants.values(), *call.real_tensors],
        describe=call.describe,
        attribute_ids={id(attribute.tensor) for attribute in call.attributes},
        size_meanings=sizes.meanings,
        call=call,
        notes=call.notes,
        exported=exported,
        lifted=call.lifted,
        shapes=[tuple(shape) for shape in sizes.shapes.at(sizes.point)],
    )


class _Wrapper(torch.nn.Module):
    """What export sees."""

    def __init__(self, root: torch.nn.Module, run: Callable[[Any], Any]) -> None:
        super().__init__()
        self.ingle_root = root
        self.run = run

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.run(inputs)


def _export(
    module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes
) -> tuple[ExportedProgram, ExportedProgram]:
    """The program before and after its ops are decomposed."""
    snapshot = Snapshot({"": module}, activity=Activity())
    try:
        with (
            torch.inference_mode(call.has_inference_tensors),
            torch.no_grad(),
            sizes.exporting(),
            mending_export(),
            restating_torchvision(),
        ):
            with choosing_frames(keep_user_frame):
                wrapper = _Wrapper(module, functools.partial(call.run, sizes))
                examples = call.make_examples(sizes)
                spec = sizes.export_spec(len(examples))
                program = torch.export.export(wrapper, examples, dynamic_shapes=spec, strict=False)
            _keep_assertions(program)
            pin_zero_points(program, find_switches(module))
            _check_statistics(program)
            _check_strided_views(program, call)
            functional = decompose(program)
            sizes.guard_graph(functional)
            return program, functional
    except (Error, MoreState, OtherScratch):
        raise
    except Exception as error:
        kind = Error if isinstance(error, LIMITS_OF_EXPORT) else ModuleFailure
        raise kind(_explain_failure(error)) from error
    finally:
        snapshot.restore()


def _keep_assertions(program: ExportedProgram) -> None:
    """PyTorch takes an assertion without a message for dead code."""
    assertion = internal_ops.assert_async
    for module in program.graph_module.modules():
        for node in module.graph.find_nodes(op="call_function", target=assertion.default):
            node.target, node.args = assertion.msg, (*node.args, "an assertion failed")
        module.recompile()


def _check_strided_views(program: ExportedProgram, call: FlatCall) -> None:
    """A model sees each argument as contiguous, and as the start of its memory."""
    for node in program.graph.nodes if call.views else ():
        if str(node.target).startswith("aten.as_strided"):
            message = (
                "cannot compile aten.as_strided: it depends on how these arguments lie in memory: "
                f"{list_names(call.views)}; pass a contiguous .clone() of them"
            )
            raise Error((location_of(node) or Location()).error(message))


def _check_statistics(program: ExportedProgram) -> None:
    """PyTorch does not know that instance_norm writes, and drops one whose result is unused."""
    norm = torch.ops.aten.instance_norm.default
    for node in program.graph.find_nodes(op="call_function", target=norm):
        _, _, _, running_mean, _, use_input_stats, *_ = node.args
        if use_input_stats and running_mean is not None:
            message = "cannot compile aten.instance_norm: it updates its running statistics"
            raise Error((location_of(node) or Location()).error(message))


def _is_in_experts_of_transformers(error: Exception) -> bool:
    """Their "eager" implementation loops over the experts that the router has picked."""
    layers = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(
        "has_gate" in vars(layer)
        and getattr(getattr(layer, "config", None), "_experts_implementation", "")
        in ("eager", None)
        for layer in layers
        if isinstance(layer, torch.nn.Module)
    )


def _explain_failure(error: Exception) -> str:
    location = location_of_frames(traceback.extract_tb(error.__traceback__))
    # The first line, and the next if the first only announces it.
    cause = re.sub(r":\s*\n\s*", ": ", str(error).strip(), count=1).partition("\n")[0]
    advice = next(advice for sign, advice in _ADVICE.items() if sign in cause)
    if "data-dependent" in cause and _is_in_experts_of_transformers(error):
        advice = 'call set_experts_implementation("grouped_mm") on the model, and compile it again'
    message = f"torch.export cannot trace the module: {type(error).__name__}: {cause}"
    return "\n".join([location.error(message), *getattr(error, "__notes__", ()), f"note: {advice}"])
