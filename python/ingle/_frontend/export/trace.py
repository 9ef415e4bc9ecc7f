"""Runs torch.export on a module, and refuses what its graph would not be true to."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, Node

from ingle._errors import Error
from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import OpOverload, short_name_of
from ingle._frontend.compat.patches.export import choosing_frames, mending_export
from ingle._frontend.decompositions import decompose
from ingle._frontend.decompositions.table import find_origin, name_of
from ingle._frontend.dynamic.symbolic import SymbolicSizes
from ingle._frontend.effects.mutable_objects import SYMBOLIC
from ingle._frontend.effects.snapshot import Snapshot
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.export.changes import refuse_changes
from ingle._frontend.export.decisions import Decisions
from ingle._frontend.export.draws import drop_draws_if_all_unread, keeping_draws, number_draws
from ingle._frontend.export.failures import explain_failure
from ingle._frontend.export.flat_call import FlatCall, Notes
from ingle._frontend.export.scratch_attributes import OtherScratch
from ingle._frontend.export.vision import restating_torchvision
from ingle._frontend.locations import (
    Location,
    keep_user_frame,
    location_of,
    location_of_definition,
    without_wrapper,
)
from ingle._frontend.module.checks import check_plain, list_names
from ingle._frontend.module.state import Attribute, MoreState, Writes
from ingle._frontend.quantized.fake import find_switches
from ingle._frontend.quantized.pinning import pin_zero_points

# Checks use these, for which there is no rule.
_PLAIN_TESTS: dict[Any, Any] = {
    internal_ops.is_all_true.default: torch.ops.aten.all.default,
    internal_ops.is_any_true.default: torch.ops.aten.any.default,
}


@dataclass
class TracedGraph:
    """A functional graph of ATen ops."""

    graph: Graph
    location: Location
    inputs: list[Node]
    results: list[Node]
    # The tensors that it reads from the module, state included.
    weights: dict[Node, torch.Tensor]
    # What it leaves in the attributes, and in the inputs of these indices, that it writes to.
    new_state: dict[Attribute, Node]
    new_inputs: dict[int, Node]
    # What it read that was not lifted. Export may have put the values into the graph.
    constants: list[torch.Tensor]
    # The ids of all the tensors that the module holds.
    attribute_ids: set[int]
    # What each symbol in the graph's shapes stands for.
    size_meanings: dict[Any, Any]


@dataclass
class Trace(TracedGraph):
    """One call of a method, along one path."""

    input_names: list[str]
    result_names: list[str]
    writes: Writes
    # `describe_call` for this call, which still takes `state`.
    describe: Callable[..., str]
    call: FlatCall
    notes: Notes
    decisions: Decisions
    # What export gave before any op was decomposed. It takes the inputs, then `lifted`.
    exported: ExportedProgram
    lifted: list[Attribute]
    # The shape of each input in this trace.
    shapes: list[tuple[int, ...]]

    def outline(self) -> object:
        """What all the traces of a method must have in common."""
        examples = [node.meta["val"] for node in self.results]
        return self.describe(), [(example.dim(), example.dtype) for example in examples]


def trace_probe(
    module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes, decisions: Decisions
) -> TracedGraph:
    """The call up to where `decisions` stops it. The graph only gives a condition."""
    _, program = _export(module, call, sizes, decisions)
    return _read_graph(program, call, sizes)[0]


def trace_call(
    module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes, decisions: Decisions
) -> Trace:
    exported, program = _export(module, call, sizes, decisions)
    graph, attributes = _read_graph(program, call, sizes)
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    for output, value in _pair_outputs(program):
        if output.kind == OutputKind.USER_OUTPUT:
            continue
        if output.kind != OutputKind.USER_INPUT_MUTATION:
            # Not every write shows in a tensor's version: batch_norm's to its statistics does not.
            call.ask_to_lift([(program.state_dict | program.constants)[output.target]])
            refuse_changes([without_wrapper(str(output.target))])
        elif (written := nodes[str(output.target)]) in attributes:
            graph.new_state[attributes[written]] = value
            call.writes.in_place.add(attributes[written])
        else:
            graph.new_inputs[graph.inputs.index(written)] = value
            call.writes.in_place.add(None)
    count = len(call.result_names)
    graph.new_state |= zip(call.assigned, graph.results[count:], strict=True)
    del graph.results[count:]
    graph.constants += call.real_tensors
    return Trace(
        **vars(graph),
        input_names=call.input_names,
        result_names=call.result_names,
        writes=call.writes,
        describe=call.describe,
        call=call,
        notes=call.notes,
        decisions=decisions,
        exported=exported,
        lifted=call.lifted,
        shapes=[tuple(shape) for shape in sizes.shapes.at(sizes.point)],
    )


def _read_graph(
    program: ExportedProgram, call: FlatCall, sizes: SymbolicSizes
) -> tuple[TracedGraph, dict[Node, Attribute]]:
    """The graph without its writes, and the inputs that stand for lifted attributes."""
    _check_effects(program)
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    tensors = program.state_dict | program.constants
    inputs, constants = [], {}
    for spec in program.graph_signature.input_specs:
        node = nodes[spec.arg.name]
        if spec.kind == InputKind.USER_INPUT:
            inputs.append(node)
        elif not isinstance(tensors[spec.target], torch.Tensor):
            raise _refuse_object(node, tensors[spec.target])
        elif node.users:
            constants[node] = tensors[spec.target]
    check_plain((node.name, tensor) for node, tensor in constants.items())
    inputs, lifted = inputs[: len(call.input_names)], inputs[len(call.input_names) :]
    attributes = dict(zip(lifted, call.lifted, strict=True))
    graph = TracedGraph(
        graph=program.graph,
        location=location_of_definition(call.method),
        inputs=inputs,
        results=[n for spec, n in _pair_outputs(program) if spec.kind == OutputKind.USER_OUTPUT],
        weights=constants
        | {node: attribute.tensor for node, attribute in attributes.items() if node.users},
        new_state={},
        new_inputs={},
        constants=list(constants.values()),
        attribute_ids={id(attribute.tensor) for attribute in call.attributes},
        size_meanings=sizes.meanings,
    )
    return graph, attributes


def _pair_outputs(program: ExportedProgram) -> list[tuple[Any, Node]]:
    (outputs,) = program.graph.output_node().args
    assert isinstance(outputs, Sequence)
    pairs = zip(program.graph_signature.output_specs, outputs, strict=True)
    return [(spec, value) for spec, value in pairs if isinstance(value, Node)]


def _refuse_at(node: Node | None, message: str) -> Error:
    return Error(((node and location_of(node)) or Location()).error(message))


def _check_effects(program: ExportedProgram) -> None:
    """An op with an effect beside its results takes a token, which keeps such ops in order."""
    for spec, token in zip(program.graph_signature.input_specs, program.graph.nodes, strict=False):
        if spec.kind == InputKind.TOKEN:
            node = next(iter(token.users))
            ops = (name_of(op) for op in node.args if isinstance(op, OpOverload))
            if origin := find_origin(node):
                raise _refuse_at(node, f"cannot compile {origin}: it is not supported")
            message = f"cannot compile {next(ops, node.target)}: it has a side effect"
            raise _refuse_at(node, f"{message}; remove it from the forward pass")


def _refuse_object(node: Node, value: object) -> Error:
    message = "cannot compile an op that takes a TorchScript object; give it tensors and numbers"
    if isinstance(value, torch.Generator):
        message = (
            "cannot draw from a torch.Generator, since a model has one generator of its own; "
            "leave out generator=, and call seed() on the model"
        )
    return _refuse_at(next(iter(node.users), None), message)


class _Wrapper(torch.nn.Module):
    """What export sees."""

    def __init__(self, root: torch.nn.Module, run: Callable[[Any], Any]) -> None:
        super().__init__()
        self.ingle_root = root
        self.run = run

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.run(inputs)


def _export(
    module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes, decisions: Decisions
) -> tuple[ExportedProgram, ExportedProgram]:
    """The program before and after its ops are decomposed."""
    snapshot = Snapshot({"": module}, activity=Activity())
    program = None
    try:
        with (
            torch.inference_mode(call.has_inference_tensors),
            torch.no_grad(),
            sizes.exporting(),
            mending_export(),
            restating_torchvision(),
        ):
            with choosing_frames(keep_user_frame):
                wrapper = _Wrapper(module, functools.partial(decisions.run, call.run, sizes))
                examples = call.make_examples(sizes)
                spec = sizes.export_spec(len(examples))
                program = torch.export.export(wrapper, examples, dynamic_shapes=spec, strict=False)
            _keep_assertions(program)
            pin_zero_points(program, find_switches(module))
            _check_statistics(program)
            _check_bags(program)
            _check_strided_views(program, call)
            number_draws(program)
            with keeping_draws(program):
                functional = decompose(program)
            drop_draws_if_all_unread(functional)
            _drop_checks_of_offsets(functional)
            sizes.guard_graph(functional)
            return program, functional
    except (Error, MoreState, OtherScratch):
        raise
    except Exception as error:
        raise explain_failure(error, program) from error
    finally:
        snapshot.restore()


def _keep_assertions(program: ExportedProgram) -> None:
    """PyTorch takes an assertion without a message for dead code."""
    assertion = internal_ops.assert_async
    for module in program.graph_module.modules():
        for node in module.graph.find_nodes(op="call_function", target=assertion.default):
            node.target, node.args = assertion.msg, (*node.args, "an assertion failed")
        for node in module.graph.nodes:
            node.target = _PLAIN_TESTS.get(node.target, node.target)
        module.recompile()


def _drop_checks_of_offsets(program: ExportedProgram) -> None:
    """Export checks where a slice such as `x[int(t):]` starts in memory. A model has no views."""
    graph, offset = program.graph, torch.ops.aten.sym_storage_offset.default
    for start in graph.find_nodes(op="call_function", target=offset):
        found = [start]
        for node in found:
            found += (user for user in node.users if user not in found)
        is_number = (isinstance(node.meta.get("val"), SYMBOLIC) for node in found if node.users)
        if all(is_number) and all(
            node.users or node.target in (offset, internal_ops.assert_scalar.default)
            for node in found
        ):
            for node in sorted(found, reverse=True):
                graph.erase_node(node)


def _check_strided_views(program: ExportedProgram, call: FlatCall) -> None:
    """A model sees each argument as contiguous, and as the start of its memory."""
    for node in program.graph.nodes if call.views else ():
        if str(node.target).startswith("aten.as_strided"):
            message = (
                "cannot compile aten.as_strided: it depends on how these arguments lie in memory: "
                f"{list_names(call.views)}; pass a contiguous .clone() of them"
            )
            raise _refuse_at(node, message)


def _check_statistics(program: ExportedProgram) -> None:
    """PyTorch does not know that instance_norm writes, and drops one whose result is unused."""
    norm = torch.ops.aten.instance_norm.default
    for node in program.graph.find_nodes(op="call_function", target=norm):
        _, _, _, running_mean, _, use_input_stats, *_ = node.args
        if use_input_stats and running_mean is not None:
            message = "cannot compile aten.instance_norm: it updates its running statistics"
            raise _refuse_at(node, message)


def _check_bags(program: ExportedProgram) -> None:
    """The other results of embedding_bag are for gradients, and depend on PyTorch's kernel."""
    for node in program.graph.nodes:
        if "embedding_bag" in short_name_of(node.target) and any(
            user.target is operator.getitem and user.args[1] and user.users for user in node.users
        ):
            message = (
                "cannot compile aten.embedding_bag: only its first result is supported; "
                "use that alone, as torch.nn.functional.embedding_bag does"
            )
            raise _refuse_at(node, message)
