"""Runs torch.export on a module, and refuses what its graph would not be true to."""

import functools
import inspect
import keyword
import re
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor, is_fake
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import (
    GuardOnDataDependentSymNode,
    PendingUnbackedSymbolNotFound,
)
from torch.fx.proxy import TracerBase
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ingle import _structure
from ingle._errors import Error
from ingle._importer import text
from ingle._importer.constant_scalars import reveal_scalars
from ingle._importer.decompositions import decompose
from ingle._importer.dynamic.scalars import NumberResults, mark_numbers, pass_inputs
from ingle._importer.dynamic.spec import read_shapes
from ingle._importer.dynamic.symbolic import SymbolicSizes, guard_ones
from ingle._importer.object_graph import own_tensors
from ingle._importer.scratch import OtherScratch, Scratch
from ingle._importer.snapshot import Snapshot
from ingle._importer.state import (
    Attribute,
    Loan,
    MoreState,
    Writes,
    layout,
    repeats_elements,
    steps,
    version,
)
from ingle._importer.text import Place, join_path
from ingle._method import Method

_TORCH_FOLDER = f"{Path(torch.__file__).parent}/"
_IMPORTER_FOLDER = f"{Path(__file__).parent}/"
_MOST_NAMES_LISTED = 8
# Functions that give a view or a copy, depending on the strides.
_MAYBE_VIEWS = ("reshape", "reshape_as", "flatten", "ravel", "contiguous")
# What to do about a failure of export, by a part of its message.
_ADVICE = {
    "is not functional": (
        "a function of torch.cond or torch.while_loop cannot write in place to a tensor from "
        "outside it; return the new value, and write that afterwards"
    ),
    "FunctionalTensor on its own": (
        "a function of torch.cond or torch.while_loop cannot call torch.tensor, or assign a "
        "number to an element; make the tensor outside it"
    ),
    "Could not extract specialized integer": (
        "the module needs a tensor's value as a Python number; to reach several elements at a "
        "position that a tensor holds, use index_select and index_copy_"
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
_LIMITS_OF_EXPORT = (GuardOnDataDependentSymNode, PendingUnbackedSymbolNotFound)
# Exporting changes global state of PyTorch's.
EXPORT_LOCK = threading.RLock()


class ModuleFailure(Error):
    """The module raised an exception, as it would in eager at the same sizes."""


@dataclass
class Trace:
    """One call of a method, as a functional graph of ATen ops."""

    graph: Graph
    place: Place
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
    # What it read that was not lent to it. Export may have put the values into the graph.
    constants: list[torch.Tensor]
    # `describe_call` for this call, which still takes `state`.
    describe: Callable[..., str]
    # The ids of all the tensors that the module holds.
    attribute_ids: set[int]
    # What each symbol in the graph's shapes stands for.
    size_meanings: dict[Any, Any]


def trace_call(module: torch.nn.Module, call: "FlatCall", sizes: SymbolicSizes) -> Trace:
    program = _export(module, call, sizes)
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
    _check_plain((node.name, tensor) for node, tensor in constants.items())
    inputs, lent = inputs[: len(call.input_names)], inputs[len(call.input_names) :]
    attributes = dict(zip(lent, call.lent, strict=True))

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
            call.ask_to_lend([tensors[output.target]])
            _refuse_changes([_without_wrapper(str(output.target))])
        elif (written := nodes[str(output.target)]) in attributes:
            new_state[attributes[written]] = value
            call.writes.in_place.add(attributes[written])
        else:
            new_inputs[inputs.index(written)] = value
            call.writes.in_place.add(None)
    count = len(call.result_names)
    return Trace(
        graph=program.graph,
        place=_place_of_definition(call.method),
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
    )


def place_of(node: Node) -> Place | None:
    modules = list(node.meta.get("nn_module_stack", {}).values())
    # Export's own passes give their nodes a made-up place.
    if not modules or modules[-1][0] == "_empty_nn_module_stack_from_metadata_hook":
        return None
    path = _without_wrapper(modules[-1][0])
    frames = re.findall(r'^ *File "([^<].*)", line (\d+)', node.stack_trace or "", re.MULTILINE)
    return Place(path, frames[-1][0], int(frames[-1][1])) if frames else Place(path)


class FlatCall:
    """Calls a method as the example does, but takes and returns flat tensors.

    The attributes that are `lent` follow the inputs, and those that it assigns follow the results.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        name: str,
        example: Method,
        attributes: list[Attribute],
        lent: list[Attribute],
        scalars: dict[Attribute, float],
        scratch: Scratch,
    ) -> None:
        args, kwargs = example.args, example.kwargs
        self._module, self._args, self._kwargs = module, list(args), kwargs
        self.attributes, self.lent = attributes, lent
        self._scalars = {a: value for a, value in scalars.items() if a not in lent}
        self._scratch = scratch
        self.has_inference_tensors = any(a.tensor.is_inference() for a in attributes)
        self.method = _find_method(module, name)
        # Only a call of the module itself runs its hooks.
        self._function = module if name == "forward" else self.method
        self._signature = inspect.signature(self.method)
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            method = f"{type(module).__name__}.{name}"
            raise Error(f"the example arguments do not fit {method}: {error}") from None
        self._strided = [name for name, value in self._flatten() if not _is_contiguous(value)]
        self.views = [name for name, value in self._flatten() if not _starts_memory(value)]
        self.shapes = read_shapes(self._signature, example)
        self._args, self._kwargs = mark_numbers((self._args, self._kwargs), self.shapes)
        leaves = self._flatten()
        self.input_names = [name for name, _ in leaves]
        self._dtypes = [
            torch.int64 if index in self.shapes.numbers else _stand_in(*leaf).dtype
            for index, leaf in enumerate(leaves)
        ]
        self._number_results = NumberResults()
        # A call fills these in.
        self.result_names: list[str] = []
        self.assigned: list[Attribute] = []
        self.real_tensors: list[torch.Tensor] = []
        self.writes = Writes()
        self.describe: Callable[..., str]

    def _flatten(self) -> list[tuple[str, Any]]:
        arguments = self._by_name(self._args, self._kwargs).items()
        return [leaf for name, value in arguments for leaf in _structure.flatten(value, name)]

    def make_examples(self, sizes: SymbolicSizes) -> tuple[torch.Tensor, ...]:
        pairs = zip(sizes.shapes.at(sizes.point), self._dtypes, strict=True)
        inputs = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in pairs]
        # Strides decide whether an op such as reshape gives a view, which can be written through.
        lent = (attribute.tensor for attribute in self.lent)
        state = [
            torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device="cpu") for t in lent
        ]
        return *inputs, *state

    def _by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        parameters = self._signature.parameters.values()
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        names += [f"argument {i}" for i in range(len(names), len(args))]
        unique = text.Names()
        named = (*zip(names, args, strict=False), *kwargs.items())
        return {unique.take(name): value for name, value in named}

    def run(
        self, sizes: SymbolicSizes, tensors: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        inputs, lent = tensors[: len(self.input_names)], tensors[len(self.input_names) :]
        args, kwargs = pass_inputs((self._args, self._kwargs), inputs)
        layouts = [layout(tensor) for tensor in inputs]
        loan = Loan(self.attributes, dict(zip(self.lent, lent, strict=True)))
        # Export puts attributes back afterwards, so changes show only from in here.
        own_state = Snapshot({"": self._module}, follow_code=True)
        arguments = Snapshot(self._by_name(args, kwargs))
        own_state.back_up_real_tensors()
        try:
            with (
                self._scratch.watch(),
                reveal_scalars(self._scalars) as scalars,
                sizes.calling(inputs, _place_of_caller),
                _TraceableWrites() as mode,
            ):
                result = self._function(*args, **kwargs)
            # An axis of length 1 can turn a copy into a view.
            guard_ones(mode.written_maybe_views())
            if self._strided and mode.written_maybe_views():
                raise Error(
                    f"these arguments are not contiguous: {_list_names(self._strided)}, and the "
                    "module writes in place to a tensor that may or may not be a view of another, "
                    "depending on strides; pass them as .contiguous(), or write to a .clone()"
                )
            loan.check_nothing_else_is_written()
            self.ask_to_lend(own_state.written_tensors())
            assigned = loan.take_assignments()
            self._scratch.look_for_more(own_state)
            _refuse_changes(own_state.changes(ignored=lent))
        finally:
            own_state.restore()
            loan.end()
        pairs = zip(self.input_names, inputs, layouts, strict=True)
        reshaped = [name for name, tensor, old in pairs if layout(tensor) != old]
        if changed := arguments.changes(ignored=inputs) + reshaped:
            raise Error(
                f"the module changes its arguments: {_list_names(changed)}. Only the elements of "
                "a tensor can be written back; work on a copy, such as list(items) or x.clone()"
            )

        self.assigned = list(assigned)
        self.real_tensors = [*mode.real_tensors.values(), *(a.tensor for a in self._scalars)]
        self.writes = Writes()
        outside = (*inputs, *scalars, *own_state.tensors())
        self.writes.aliases = list(loan.find_aliases(assigned, outside))
        self.writes.restrided = [a for a, new in assigned.items() if steps(new) != steps(a.tensor)]
        self.writes.repeating = [a for a, new in assigned.items() if repeats_elements(new)]
        self.writes.by_strides = loan.find_owners(mode.written_maybe_views())
        prefix = "" if isinstance(result, Mapping) else "result"
        result, numbers = self._number_results.mark(result, prefix)
        results = _structure.flatten(result, prefix)
        self.result_names = [name for name, _ in results]
        self.describe = functools.partial(
            _structure.describe_call, self._signature, self._args, self._kwargs, result
        )
        returned = [numbers.pop(0) if isinstance(t, _structure.Scalar) else t for _, t in results]
        outputs = (*returned, *assigned.values())
        # Export may fail on an output that is a view at a position which a tensor holds.
        return tuple(t if isinstance(t.storage_offset(), int) else t.clone() for t in outputs)

    def ask_to_lend(self, written: list[torch.Tensor]) -> None:
        """Asks for another trace if any of these tensors is an attribute that was not lent."""
        wanted = set(map(id, written)) - {id(attribute.tensor) for attribute in self.lent}
        if attributes := [a for a in self.attributes if id(a.tensor) in wanted]:
            raise MoreState(attributes)


def _find_method(module: torch.nn.Module, name: str) -> Callable[..., Any]:
    method: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(method):
        raise Error(
            f"{type(module).__name__} has no method {name!r}; the keys of `methods` are names of "
            "the module's own methods"
        )
    return method


class _TraceableWrites(TorchFunctionMode):
    """Export loses track of `tensor.data`, and cannot follow `tensor[position] = value`."""

    def __init__(self) -> None:
        super().__init__()
        # By id. Export folds `item()` of such a tensor, and leaves no sign that it was read.
        self.real_tensors: dict[int, torch.Tensor] = {}
        # Each such op's operand and result, and their versions at the time.
        self._maybe_views: list[tuple[list[torch.Tensor], list[int | None]]] = []

    def written_maybe_views(self) -> list[torch.Tensor]:
        """The pairs that strides make one tensor or two, and of which either was written."""
        written = (pair for pair, old in self._maybe_views if list(map(version, pair)) != old)
        return [tensor for pair in written for tensor in pair]

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        # Dynamo reads the functions of cond and while_loop, and allows no side effects in them.
        takes_notes = not torch.compiler.is_dynamo_compiling()
        for operand in tree_leaves((args, kwargs)) if takes_notes else ():
            if isinstance(operand, torch.Tensor) and not is_fake(operand):
                self.real_tensors[id(operand)] = operand
        if func in (torch.masked_select, torch.Tensor.masked_select) and len(args) == 2:
            # Export bounds the result by the size of the tensor, which the mask may stretch.
            args = torch.broadcast_tensors(*args)  # type: ignore[no-untyped-call]
        if func is torch.Tensor.__setitem__ and _put_at_position(*args):
            return None
        if getattr(func, "__self__", None) is not torch.Tensor.data:
            result = func(*args, **(kwargs or {}))
            if takes_notes and getattr(func, "__name__", "") in _MAYBE_VIEWS:
                pair = [*args[:1], result]
                self._maybe_views.append((pair, list(map(version, pair))))
            return result
        if func.__name__ == "__get__":
            return args[0].detach()
        raise Error(
            _place_of_caller().error(
                "cannot compile an assignment to a tensor's .data; use the new tensor itself"
            )
        )


def _put_at_position(tensor: torch.Tensor, index: Any, value: Any) -> bool:
    """Does `tensor[index] = value`, if the one tensor in `index` is an integer of rank 0."""
    items = index if isinstance(index, tuple) else (index,)
    basic = (int, slice, type(None), type(...))
    places = [i for i, item in enumerate(items) if type(item) not in basic]
    if len(places) != 1 or not isinstance(value, torch.Tensor | int | float):
        return False
    before, position, after = items[: places[0]], items[places[0]], items[places[0] + 1 :]
    if not isinstance(position, torch.Tensor) or position.dim():
        return False
    if position.dtype not in (torch.int32, torch.int64):
        return False
    view = tensor[(*before, slice(None), *after)]
    dim = sum(not isinstance(item, int) for item in before)
    if ... in before:
        dim = view.dim() - 1 - sum(not isinstance(item, int) for item in after)
    value = value.to(view.dtype) if isinstance(value, torch.Tensor) else view.new_full((), value)
    while value.dim() >= view.dim() and value.shape[0] == 1:
        value = value.squeeze(0)
    torch.ops.aten.index_put_(view, [*[None] * dim, position], value)
    return True


class _Wrapper(torch.nn.Module):
    """What export sees."""

    def __init__(self, root: torch.nn.Module, run: Callable[[Any], Any]) -> None:
        super().__init__()
        self.ingle_root = root
        self.run = run

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.run(inputs)


def _without_wrapper(path: str) -> str:
    """Export leaves the wrapper out of most paths if any submodule has two names."""
    first, _, rest = path.partition(".")
    return rest if first == "ingle_root" else path


def _export(module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes) -> ExportedProgram:
    snapshot = Snapshot({"": module})
    try:
        with (
            torch.inference_mode(call.has_inference_tensors),
            torch.no_grad(),
            warnings.catch_warnings(),
            sizes.exporting(),
            # FX pastes names into Python source, which fails for `in`, or one with a quote.
            mock.patch("torch.fx.graph._format_target", _spell_attribute),
            # Export prints its whole graph when it needs a tensor's value.
            mock.patch("torch.export._trace.print", create=True),
        ):
            # Ingle's own check of this has the last word.
            warnings.filterwarnings("ignore", "The tensor attributes? .* assigned during export")
            # Left alone, export keeps only the lines of functions named `forward`.
            with mock.patch.object(TracerBase, "_filter_traceback_frames", _keep_user_frame):
                wrapper = _Wrapper(module, functools.partial(call.run, sizes))
                examples = call.make_examples(sizes)
                spec = sizes.export_spec(len(examples))
                program = torch.export.export(wrapper, examples, dynamic_shapes=spec, strict=False)
            _keep_assertions(program)
            _check_statistics(program)
            _check_strided_views(program, call)
            program = decompose(program)
            sizes.guard_graph(program)
            return program
    except (Error, MoreState, OtherScratch):
        raise
    except Exception as error:
        kind = Error if isinstance(error, _LIMITS_OF_EXPORT) else ModuleFailure
        raise kind(_explain_failure(error)) from error
    finally:
        snapshot.restore()


def _keep_assertions(program: ExportedProgram) -> None:
    """PyTorch takes an assertion without a message for dead code."""
    assertion = torch.ops.aten._assert_async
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
                f"{_list_names(call.views)}; pass a contiguous .clone() of them"
            )
            raise Error((place_of(node) or Place()).error(message))


def _check_statistics(program: ExportedProgram) -> None:
    """PyTorch does not know that instance_norm writes, and drops one whose result is unused."""
    norm = torch.ops.aten.instance_norm.default
    for node in program.graph.find_nodes(op="call_function", target=norm):
        _, _, _, running_mean, _, use_input_stats, *_ = node.args
        if use_input_stats and running_mean is not None:
            message = "cannot compile aten.instance_norm: it updates its running statistics"
            raise Error((place_of(node) or Place()).error(message))


def _spell_attribute(base: str, path: str) -> str:
    for name in path.split("."):
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        base = f"{base}.{name}" if plain else f"getattr({base}, {name!a})"
    return base


def _user_frame(frames: Iterable[traceback.FrameSummary]) -> traceback.FrameSummary | None:
    """The model's innermost line outside PyTorch, or else its innermost one in torch.nn."""
    own = layer = None
    for frame in reversed(list(frames)):
        if frame.filename == __file__ and frame.name == "run":
            return own or layer
        if frame.filename.startswith(_TORCH_FOLDER):
            if frame.name == "forward" and frame.filename.startswith(_TORCH_FOLDER + "nn/"):
                layer = layer or frame
        elif not frame.filename.startswith(("<eval_with_key", "<frozen", _IMPORTER_FOLDER)):
            own = own or frame
    return None


def _keep_user_frame(_: TracerBase, frames: traceback.StackSummary) -> traceback.StackSummary:
    frame = _user_frame(frames)
    return traceback.StackSummary.from_list([frame] if frame else [])


def _place_of_frames(frames: traceback.StackSummary) -> Place:
    frame = _user_frame(frames)
    return Place("", frame.filename, frame.lineno or 0) if frame else Place()


def _place_of_caller() -> Place:
    return _place_of_frames(traceback.extract_stack())


def _explain_failure(error: Exception) -> str:
    place = _place_of_frames(traceback.extract_tb(error.__traceback__))
    # The first line, and the next if the first only announces it.
    cause = re.sub(r":\s*\n\s*", ": ", str(error).strip(), count=1).partition("\n")[0]
    advice = next(advice for sign, advice in _ADVICE.items() if sign in cause)
    message = f"torch.export cannot trace the module: {type(error).__name__}: {cause}"
    return f"{place.error(message)}\nnote: {advice}"


def _place_of_definition(method: Callable[..., Any]) -> Place:
    code = getattr(inspect.unwrap(method), "__code__", None)
    # The importer's own `forward` stands for a graph, which has no definition to point to.
    if not code or code.co_filename.startswith(_IMPORTER_FOLDER):
        return Place()
    return Place("", code.co_filename, code.co_firstlineno)


def _stand_in(name: str, example: Any) -> torch.Tensor:
    """Only an example's shape and dtype count: not its strides, nor whether it is given twice."""
    if isinstance(example, np.ndarray):
        try:
            dtype = torch.from_numpy(np.empty(0, example.dtype.newbyteorder("="))).dtype
        except TypeError:
            raise Error(f"argument '{name}' has dtype {example.dtype}; pass numbers") from None
        return torch.empty(example.shape, dtype=dtype)
    _check_plain([(name, example)])
    try:
        text.tensor_type("vtensor", example)
    except text.Unspellable as error:
        raise Error(f"argument '{name}' is {error}") from None
    return torch.empty(example.shape, dtype=example.dtype, device="cpu")


def _is_contiguous(example: Any) -> bool:
    is_plain = isinstance(example, torch.Tensor) and text.is_spellable(example)
    return not is_plain or bool(example.is_contiguous())


def _starts_memory(example: Any) -> bool:
    is_plain = isinstance(example, torch.Tensor) and text.is_spellable(example)
    return _is_contiguous(example) and not (is_plain and example.storage_offset())


def _list_names(names: Sequence[str]) -> str:
    listed = ", ".join(f"'{name}'" for name in names[:_MOST_NAMES_LISTED])
    rest = len(names) - _MOST_NAMES_LISTED
    return f"{listed} and {rest} more" if rest > 0 else listed


def check_module(module: torch.nn.Module) -> None:
    if not isinstance(module, torch.nn.Module):
        raise Error(
            f"expected a torch.nn.Module, but got a {type(module).__name__}; "
            "wrap a function in a module whose forward calls it"
        )
    modules = dict(module.named_modules())
    for path, child in modules.items():
        if isinstance(child, torch.jit.ScriptModule):
            raise Error(
                f"submodule '{path}' is a TorchScript module, but its parent is not; compile "
                "torch.jit.script of the whole module, or use the module that it was made from"
            )
    if training := [path for path, child in modules.items() if child.training]:
        subject = "the module is" if module.training else "these submodules are"
        names = "" if module.training else f": {_list_names(training)}"
        raise Error(
            f"{subject} in training mode{names}; Ingle compiles for inference only, "
            "so call .eval() on the module first"
        )
    tensors = [(path, *item) for path, child in modules.items() for item in own_tensors(child)]
    _check_plain((join_path(path, name), tensor) for path, name, tensor in tensors)
    # PyTorch has this rule for parameters and buffers, and export needs it of every tensor.
    if illegal := [join_path(path, name) for path, name, _ in tensors if "." in name or not name]:
        raise Error(
            f"the name of a tensor attribute is empty or has a dot: {_list_names(illegal)}; "
            "rename it"
        )


def _check_plain(tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
    """Refuses tensors whose data is not simply in the CPU's memory, unless they have none."""
    names: dict[str, list[str]] = {}
    for name, tensor in tensors:
        if problem := _find_problem(tensor):
            names.setdefault(problem, []).append(name)
    if names:
        lines = (problem.format(_list_names(found)) for problem, found in names.items())
        raise Error("\n".join(f"these tensors {line}" for line in lines))


def _find_problem(tensor: torch.Tensor) -> str | None:
    if torch.nn.parameter.is_lazy(tensor):
        return "are not initialized yet: {}; call the module once before compiling it"
    if tensor.is_meta or isinstance(tensor, FakeTensor):
        return None
    if tensor.is_cuda:
        return (
            f"are on the {tensor.device} device: {{}}; compile from the CPU, with .cpu(). With a "
            'target such as "cuda:sm_80", the model then runs on the GPU and takes CUDA tensors'
        )
    if not tensor.is_cpu:
        return f"are on the {tensor.device} device: {{}}; move them with .cpu()"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"are of the subclass {type(tensor).__name__}: {{}}; use ordinary tensors"
    return None


def _refuse_changes(names: list[str]) -> None:
    if names:
        raise Error(
            f"the module changes Python values when it is called: {_list_names(names)}. Only a "
            "tensor that the module holds from the start can be state: keep the value in a buffer "
            "(register_buffer), or compile torch.jit.script(module), whose numbers can be state. "
            "If this is a cache that is filled once, call the module once before compiling it"
        )
