"""Finds how a call may differ from the example, and still get eager's result from the same code.

It may give int32 for int64, give or leave out `return_dict=True`, give a dict that an earlier call
has added keys to, and leave out an optional tensor that has a neutral value, as a mask has ones.
"""

import functools
import inspect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from ingle._frontend.compat.symbols import hint_of
from ingle._frontend.dynamic.shapes import Extent
from ingle._frontend.export.integer_widths import find_widenable
from ingle._frontend.export.paths import find_traces
from ingle._frontend.export.size_cases import Cases
from ingle._frontend.export.trace import Trace
from ingle._model.structure import Allowances, Scalar, Update, is_tensor, map_leaves, name_args
from ingle._model.structure.omissions import FILLS, make_fill
from ingle._model.structure.updates import find_dicts
from ingle._verify.dataflow import Computation
from ingle._verify.dry_run import zeros_like
from ingle._verify.eager import Eager, EagerFailure, default_settings
from ingle._verify.other_sizes import find_extremes, make_dry_inputs
from ingle._verify.recorded_calls import LostState, record_call, start_dataflow
from ingle._verify.single_thread import one_thread
from ingle._verify.synthetic_weights import random_weights
from ingle._verify.trials import Arguments, Trials, Variant, Walk
from ingle._verify.trusted_libraries import trusted_code_as_traced

_FLAG = "return_dict"
# Each group of them takes calls of its own.
_MOST_OPTIONAL = 3


def find_allowances(
    module: torch.nn.Module, method: Cases, traces: Mapping[str, list[Trace]], name: str
) -> Allowances:
    """The caller holds `EXPORT_LOCK`."""
    own, signature = traces[name], inspect.signature(traces[name][0].call.method)
    int32 = sorted(set.intersection(*map(find_widenable, own)))
    tests_dtypes = bool(int32) and any(trace.notes.path.reads_integer_dtypes for trace in own)
    # A call without an argument might read what an earlier call has left.
    remembers = any(trace.notes.changes for group in traces.values() for trace in group)
    optional = {} if remembers else _find_optional(own, signature)
    has_flag = _may_take_flag(own[0], signature)
    adds_keys = any(update.assigned for update in own[0].notes.updates)
    if not (tests_dtypes or optional or has_flag or adds_keys):
        return Allowances(int32)

    state = {a.name for group in traces.values() for trace in group for a in trace.new_state}
    eager, trials = Eager(module, state), Trials(own[0])
    with default_settings(), one_thread(), trusted_code_as_traced():
        usual = trials.find_runnable(eager, exact=False)
        keeps_path = functools.partial(_keeps_path, eager, trials, usual)
        allowances = Allowances(int32)
        if tests_dtypes:
            # Code may compare the dtypes of two inputs, of which a call narrows only one.
            groups = [int32, *([index] for index in int32[1:])]
            is_same = all(keeps_path(_narrow(group)) for group in groups)
            if not (is_same and _keeps_other_branches(eager, own, _narrow(int32))):
                allowances.int32 = []
        toggled = Variant(rearrange=_toggle_flag)
        if has_flag and keeps_path(toggled) and _keeps_other_branches(eager, own, toggled):
            allowances.flags = [_FLAG]
        if adds_keys and not any(trace.decisions.made for trace in own):
            repeat = functools.partial(_add_keys, own[0].notes.updates)
            allowances.added_keys = keeps_path(Variant(rearrange=repeat))
        if optional and not usual.has_failed:
            with random_weights(eager), eager.fork(dry=True) as fork:
                omissions = list(_Omissions(fork, trials, method, optional).find())
            allowances.omissions = [] if fork.changed_python_values else omissions
    return allowances


def _keeps_path(eager: Eager, trials: Trials, usual: Walk, variant: Variant) -> bool:
    digest = trials.walk(eager, variant, exact=False).path.digest()
    return not usual.has_failed and digest == usual.path.digest()


def _keeps_other_branches(eager: Eager, traces: list[Trace], variant: Variant) -> bool:
    """Eager cannot be sent down a path that depends on a number."""
    branches = [Trials(trace) for trace in traces[1:] if trace.shapes == traces[0].shapes]
    return all(
        trials.steering.is_possible
        and _keeps_path(eager, trials, trials.find_runnable(eager, exact=False), variant)
        for trials in branches
    )


def _narrow(indices: list[int]) -> Variant:
    return Variant(lambda inputs: [x.int() if i in indices else x for i, x in enumerate(inputs)])


def _may_take_flag(trace: Trace, signature: inspect.Signature) -> bool:
    example = trace.call.example
    try:
        signature.bind(*example.args, **example.kwargs | {_FLAG: True})
    except TypeError:
        return False
    is_dict = any(not name.startswith("result") for name in trace.result_names)
    return is_dict and example.kwargs.get(_FLAG, True) is True


def _toggle_flag(arguments: Arguments) -> Arguments:
    args, kwargs = arguments
    others = {keyword: value for keyword, value in kwargs.items() if keyword != _FLAG}
    return args, others if _FLAG in kwargs else others | {_FLAG: True}


def _add_keys(updates: list[Update], arguments: Arguments) -> Arguments:
    def make(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf.kind() if isinstance(leaf, Scalar) else leaf
        shape = [size if isinstance(size, int) else hint_of(size) or 0 for size in leaf.shape]
        return zeros_like(torch.empty(shape, dtype=leaf.dtype, device="meta"))

    dicts = find_dicts(arguments)
    for place, _, assigned in updates:
        for key in (key for key in assigned if key not in dicts[place]):
            dicts[place][key] = map_leaves(assigned[key], make)
    return arguments


def _find_optional(traces: list[Trace], signature: inspect.Signature) -> dict[str, int]:
    """The input of each tensor whose parameter defaults to None."""
    call = traces[0].call
    # Eager would take only one of the paths.
    if any(trace.decisions.made or trace.notes.path.has_control_flow for trace in traces):
        return {}
    given = [*name_args(signature, call.example.args), *call.example.kwargs.items()]
    written = {index for trace in traces for index in trace.new_inputs}
    # The first is what the method works on.
    optional = {
        name: call.input_names.index(name)
        for name, value in given[1:]
        if is_tensor(value) and getattr(signature.parameters.get(name), "default", ...) is None
    }
    kept = ((name, index) for name, index in optional.items() if index not in written)
    return dict(itertools.islice(kept, _MOST_OPTIONAL))


class _Omissions:
    def __init__(
        self, fork: Eager, trials: Trials, method: Cases, optional: dict[str, int]
    ) -> None:
        self._fork, self._trials, self._method, self._optional = fork, trials, method, optional
        self._dataflow = start_dataflow(fork)
        # What a module makes in place of an argument may be neutral only while it is short.
        self._points = find_extremes(method)
        shapes = [method.shapes.at(point) for point in self._points]
        for case in method.cases:
            if not any(point in region for point in self._points for region in case.regions):
                shapes += [trace.shapes for trace in find_traces(case.tree)]
        self._samples = shapes

    def find(self) -> Iterator[list[dict[str, Any]]]:
        fills: dict[str, str] = {}
        for keyword in self._optional:
            # The order only saves calls.
            hint = "ones" if "mask" in keyword else "positions" if "pos" in keyword else "zeros"
            if group := self._try({keyword: sorted(FILLS, key=lambda fill: fill != hint)}):
                fills[keyword] = group[0]["fill"]
                yield group
        for count in range(2, len(fills) + 1):
            for keywords in itertools.combinations(fills, count):
                if group := self._try({keyword: [fills[keyword]] for keyword in keywords}):
                    yield group

    def _try(self, choices: Mapping[str, Sequence[str]]) -> list[dict[str, Any]] | None:
        """The stand-ins for these arguments, if there are any."""
        stand_ins = {keyword: self._describe(keyword, list(choices)) for keyword in choices}
        if not all(stand_ins.values()):
            return None
        candidates = [
            dict(zip(choices, c, strict=True)) for c in itertools.product(*choices.values())
        ]
        for index, shapes in enumerate(self._samples):
            if (wanted := self._run(shapes, dict.fromkeys(choices))) is None:
                return None
            while candidates and not _serves(self._run(shapes, candidates[0]), wanted):
                # The samples before this one have seen only the first.
                del candidates[: None if index else 1]
            if not candidates:
                return None
        return [stand_ins[keyword] | {"fill": fill} for keyword, fill in candidates[0].items()]

    def _describe(self, keyword: str, missing: list[str]) -> dict[str, Any]:
        """Empty if its shape does not follow from the other inputs, or NumPy lacks its dtype."""
        shapes, index = self._method.shapes, self._optional[keyword]
        skipped = {*map(self._optional.get, missing), *shapes.numbers}
        axes = {e: (i, axis) for i, axis, e in shapes.varying_axes() if i not in skipped}
        dtype = str(self._trials.trace.inputs[index].meta["val"].dtype).removeprefix("torch.")
        shape: list[Any] = []
        for extent in shapes.tensors[index]:
            if isinstance(extent, Extent) and extent in axes:
                most = extent.at(max(point[extent.symbol] for point in self._points))
                shape.append(dict(zip(("input", "axis"), axes[extent], strict=True), most=most))
            else:
                shape.append(extent)
        if dtype.startswith(("bfloat", "float8", "complex32")) or any(
            isinstance(e, Extent) for e in shape
        ):
            return {}
        return {"keyword": keyword, "input": index, "dtype": dtype, "shape": shape}

    def _run(
        self, shapes: Sequence[Sequence[int]], fills: Mapping[str, str | None]
    ) -> Computation | None:
        """None if eager fails, or looks at the values of the inputs or weights, or at a clock."""
        inputs: list[Any] = make_dry_inputs(self._trials, shapes)
        places = {self._optional[keyword]: fill for keyword, fill in fills.items()}
        for index, fill in places.items():
            shape, dtype = inputs[index].shape, inputs[index].numpy().dtype.name
            if fill == "positions" and not shape:
                return None
            inputs[index] = fill and torch.from_numpy(make_fill(fill, shape, dtype))
        named = [(index, x) for index, x in enumerate(inputs) if index not in places]
        arguments = self._trials.trace.call.make_arguments(inputs)
        try:
            computed = record_call(self._fork, self._dataflow, self._trials, arguments, named)
        except (EagerFailure, LostState):
            return None
        is_unsure = computed.read or self._dataflow.has_read_leftovers or self._fork.influences
        return None if is_unsure else computed


def _serves(filled: Computation | None, omitted: Computation) -> bool:
    """A test that no trace has made might go the other way at a size that was not tried."""
    return (
        filled is not None and filled.outcome == omitted.outcome and filled.tests >= omitted.tests
    )
