"""A call of a method as export takes it: tensors in, tensors out, and no other effect."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ingle._errors import Error
from ingle._frontend.compat.modules import find_global_hooks
from ingle._frontend.compat.patches.export import wrapping_control_flow
from ingle._frontend.compat.patches.hashing import hashing_sizes
from ingle._frontend.compat.patches.transformer_encoder import plain_transformer_layers
from ingle._frontend.dynamic.conversions import SymbolicConversions
from ingle._frontend.dynamic.scalars import NumberResults, mark_numbers, pass_inputs
from ingle._frontend.dynamic.spec import read_shapes
from ingle._frontend.dynamic.symbolic import SymbolicSizes, guard_ones
from ingle._frontend.effects.call_log import CallLog
from ingle._frontend.effects.mutable_objects import SYMBOLIC
from ingle._frontend.effects.snapshot import Snapshot
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.effects.watch import Influences, Watch, unwatched
from ingle._frontend.export.call_rewrites import TraceableCalls
from ingle._frontend.export.changes import sort_changes
from ingle._frontend.export.closures import EnclosedWeights
from ingle._frontend.export.constant_scalars import reveal_scalars
from ingle._frontend.export.lifting import LiftedAttributes
from ingle._frontend.export.scratch_attributes import Scratch
from ingle._frontend.export.size_keys import SizeKeys
from ingle._frontend.export.swallowed_errors import CaughtErrors
from ingle._frontend.locations import location_of_caller
from ingle._frontend.method import Method
from ingle._frontend.module.checks import list_names, stand_in
from ingle._frontend.module.state import (
    Attribute,
    MoreState,
    Writes,
    layout,
    repeats_elements,
    steps,
)
from ingle._frontend.names import Names
from ingle._frontend.tensors import has_data, is_spellable
from ingle._model import structure


@dataclass
class Notes:
    """What a traced call did that its graph does not show."""

    path: CallLog
    influences: Influences
    writes_maybe_views: bool
    # All that it returned, constants included. The graph gives its tensors, then those that
    # `updates` puts in the arguments' dicts, then `assigned`.
    result: list[tuple[str, Any]]
    updates: list[structure.Update]
    assigned: list[Attribute]
    # The NumPy arrays that it may have read, by name.
    arrays: dict[str, Any]
    # The Python values that it changed, as `sort_changes` gives them. The changes were undone.
    changes: dict[str, bool]


class FlatCall:
    """Calls a method as the example does, but takes and returns flat tensors.

    The `lifted` attributes follow the inputs, and those that it assigns follow the results.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        name: str,
        example: Method,
        attributes: list[Attribute],
        lifted: list[Attribute],
        scalars: dict[Attribute, float],
        scratch: Scratch,
        enclosed: EnclosedWeights,
    ) -> None:
        self.name, self.example = name, example
        args, kwargs = example.args, example.kwargs
        self._module, self._args, self._kwargs = module, list(args), kwargs
        self.attributes, self.resized = attributes, scratch.resized
        self.lifted = [a for a in lifted if not (a in self.resized and has_data(a.tensor))]
        self._scalars = {
            a: value for a, value in scalars.items() if a not in [*lifted, *self.resized]
        }
        self._scratch, self._enclosed = scratch, enclosed
        self.has_inference_tensors = any(a.tensor.is_inference() for a in attributes)
        self.method = _find_method(module, name)
        # Only a call of the module itself runs its hooks.
        self._function = module if name == "forward" else self.method
        method = f"{type(module).__name__}.{name}"
        try:
            self._signature = inspect.signature(self.method)
        except ValueError:
            raise Error(f"{method} has no signature; call it from a function of Python's") from None
        structure.check_example_fits(self._signature, args, kwargs, method)
        for leaf in self._flatten():
            stand_in(*leaf)  # It refuses a tensor that has no plain shape or strides.
        self._strided = [name for name, value in self._flatten() if not _is_contiguous(value)]
        self.views = [name for name, value in self._flatten() if not _starts_memory(value)]
        self.shapes = read_shapes(self._signature, example)
        self._args, self._kwargs = mark_numbers((self._args, self._kwargs), self.shapes)
        leaves = self.leaves = self._flatten()
        self.input_names = [name for name, _ in leaves]
        self._dtypes = [
            torch.int64 if index in self.shapes.numbers else stand_in(*leaf).dtype
            for index, leaf in enumerate(leaves)
        ]
        self._number_results = NumberResults()
        # A call fills these in.
        self.result_names: list[str] = []
        self.assigned: list[Attribute] = []
        self.real_tensors: list[torch.Tensor] = []
        self.writes = Writes()
        self.describe: Callable[..., str]
        self.notes: Notes

    def _flatten(self) -> list[tuple[str, Any]]:
        arguments = self._by_name(self._args, self._kwargs).items()
        return [leaf for name, value in arguments for leaf in structure.flatten(value, name)]

    def make_examples(self, sizes: SymbolicSizes) -> tuple[torch.Tensor, ...]:
        pairs = zip(sizes.shapes.at(sizes.point), self._dtypes, strict=True)
        inputs = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in pairs]
        # Strides decide whether an op such as reshape gives a view, which can be written through.
        lifted = (attribute.tensor for attribute in self.lifted)
        state = [
            torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device="cpu") for t in lifted
        ]
        return *inputs, *state

    def make_arguments(self, inputs: Sequence[torch.Tensor]) -> tuple[list[Any], dict[str, Any]]:
        """The example's arguments, with these inputs in their places."""
        args, kwargs = pass_inputs((self._args, self._kwargs), inputs)
        return args, kwargs

    def _by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        unique = Names()
        named = (*structure.name_args(self._signature, args), *kwargs.items())
        return {unique.take(name): value for name, value in named}

    def run(
        self, sizes: SymbolicSizes, tensors: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        inputs, lifted = tensors[: len(self.input_names)], tensors[len(self.input_names) :]
        args, kwargs = self.make_arguments(inputs)
        layouts = [layout(tensor) for tensor in inputs]
        lifting = LiftedAttributes(
            [attribute for attribute in self.attributes if attribute not in self.resized],
            dict(zip(self.lifted, lifted, strict=True)),
        )
        # Export puts attributes back afterwards, so changes show only from in here.
        activity = Activity()
        own_state = snapshot_of_call(self._module, activity)
        conversions = SymbolicConversions()
        watch, errors = Watch(activity, conversions.redirect), CaughtErrors()
        arguments = Snapshot(self._by_name(args, kwargs))
        dicts, keys = structure.DictArguments((args, kwargs)), SizeKeys()
        own_state.back_up_real_tensors()
        with contextlib.ExitStack() as undo:
            undo.enter_context(hashing_sizes(keys.note))
            for step in (lifting.end, watch.finish, own_state.restore):
                undo.callback(step)
            with (
                self._scratch.watch(),
                reveal_scalars(self._scalars) as scalars,
                sizes.calling(inputs, location_of_caller),
                plain_transformer_layers(),
                # Dynamo, which reads their functions, would read the watch's code too.
                wrapping_control_flow(lambda compiled: functools.partial(unwatched, compiled)),
                errors.raised_again(),
                TraceableCalls(errors, self._enclosed.find_stand_in) as mode,
                CallLog(name_tensors(inputs, self.attributes)) as path,
                conversions,
                watch.running(),
            ):
                result = self._function(*args, **kwargs)
            # An axis of length 1 can turn a copy into a view.
            guard_ones(mode.written_maybe_views())
            if self._strided and mode.written_maybe_views():
                raise Error(
                    f"these arguments are not contiguous: {list_names(self._strided)}, and the "
                    "module writes in place to a tensor that may or may not be a view of another, "
                    "depending on strides; pass them as .contiguous(), or write to a .clone()"
                )
            keys.fix_others(own_state.find_new_keys, watch.find_new_keys)
            self._scratch.note_resized(lifting.find_resized())
            lifting.check_nothing_else_is_written()
            self.ask_to_lift(own_state.written_tensors())
            updates = dicts.find_updates()
            if updates or own_state.changes(ignored=lifted):
                result = _copy_containers(result)
            dicts.undo(updates)
            assigned = lifting.take_assignments()
            self._scratch.look_for_more(own_state)
            changes = sort_changes(own_state.find_changes(ignored=lifted), path)
            foreign = own_state.find_foreign_changes(ignored=lifted)
        pairs = zip(self.input_names, inputs, layouts, strict=True)
        reshaped = [name for name, tensor, old in pairs if layout(tensor) != old]
        if changed := arguments.changes(ignored=inputs) + reshaped:
            raise Error(
                f"the module changes its arguments: {list_names(changed)}. Only the elements of "
                "a tensor and the items of a dict can be written back; work on a copy, such as "
                "list(items) or x.clone()"
            )

        watch.influences.counters += foreign
        watch.note_partials(own_state)
        self.assigned = list(assigned)
        self.real_tensors = [*mode.real_tensors.values(), *(a.tensor for a in self._scalars)]
        self.writes = Writes()
        outside = (*inputs, *scalars, *own_state.tensors())
        self.writes.aliases = list(lifting.find_aliases(assigned, outside))
        self.writes.restrided = [a for a, new in assigned.items() if steps(new) != steps(a.tensor)]
        self.writes.repeating = [a for a, new in assigned.items() if repeats_elements(new)]
        self.writes.by_strides = lifting.find_owners(mode.written_maybe_views())
        path.end(dict(structure.find_leaves(result, "result")))
        prefix = "" if isinstance(result, Mapping) else "result"
        given = [result, *(update.assigned for update in updates)]
        for value, name in zip(given, [prefix, *["argument"] * len(updates)], strict=True):
            # This gives what cannot be returned its proper name.
            structure.flatten(value, name, _is_output)
        (result, *items), numbers = self._number_results.mark(given, "")
        updates = [u._replace(assigned=new) for u, new in zip(updates, items, strict=True)]
        results = structure.flatten(result, prefix)
        results += [leaf for new in items for leaf in structure.flatten(new, "argument")]
        self.notes = Notes(
            path=path,
            influences=watch.influences,
            writes_maybe_views=bool(mode.written_maybe_views()),
            result=structure.find_leaves(result, "result"),
            updates=updates,
            assigned=self.assigned,
            changes=changes or dict.fromkeys(self._scratch.suspects, False),
            arrays={
                k: v
                for k, v in own_state.find_objects(np.ndarray).items()
                if activity.may_have_read(k)
            },
        )
        self.result_names = [name for name, _ in results]
        self.describe = functools.partial(
            structure.describe_call,
            self._signature,
            self._args,
            self._kwargs,
            result,
            updates=updates,
        )
        returned = [numbers.pop(0) if isinstance(t, structure.Scalar) else t for _, t in results]
        outputs = (*returned, *assigned.values())
        # Export may fail on an output that is a view at a position which a tensor holds.
        return tuple(t if isinstance(t.storage_offset(), int) else t.clone() for t in outputs)

    def ask_to_lift(self, written: list[torch.Tensor]) -> None:
        """Asks for another trace if any of these tensors is an attribute that was not lifted."""
        wanted = set(map(id, written)) - {id(attribute.tensor) for attribute in self.lifted}
        if attributes := [a for a in self.attributes if id(a.tensor) in wanted]:
            for attribute in (a for a in attributes if a in self.resized):
                raise Error(self.resized[attribute])
            raise MoreState(attributes)


def snapshot_of_call(module: torch.nn.Module, activity: Activity) -> Snapshot:
    """All that a call of the module may change."""
    roots: dict[str, object] = {"": module, "global hooks": find_global_hooks()}
    return Snapshot(roots, follow_code=True, activity=activity)


def name_tensors(
    inputs: Sequence[torch.Tensor], attributes: list[Attribute]
) -> list[tuple[Hashable, Any]]:
    return [*enumerate(inputs), *((a.name, h.get()) for a in attributes for h in a.holders)]


def _find_method(module: torch.nn.Module, name: str) -> Callable[..., Any]:
    method: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(method):
        raise Error(
            f"{type(module).__name__} has no method {name!r}; the keys of `methods` are names of "
            "the module's own methods"
        )
    return method


def _copy_containers(result: Any) -> Any:
    """It may hold a dict of the module's or of the caller's, which is about to be put back."""
    structure.find_leaves(result, "result")  # It refuses what holds itself.
    return structure.map_leaves(result, lambda leaf: leaf)


def _is_output(value: object) -> bool:
    return isinstance(value, (torch.Tensor, *SYMBOLIC))


def _is_contiguous(example: Any) -> bool:
    is_plain = isinstance(example, torch.Tensor) and is_spellable(example)
    return not is_plain or bool(example.is_contiguous())


def _starts_memory(example: Any) -> bool:
    is_plain = isinstance(example, torch.Tensor) and is_spellable(example)
    return _is_contiguous(example) and not (is_plain and example.storage_offset())
