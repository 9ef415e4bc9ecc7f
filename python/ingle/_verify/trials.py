"""Calls a traced method in eager, with inputs that are made from its example."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from ingle._frontend.compat.symbols import free_unbacked_symbols
from ingle._frontend.effects.call_log import CallLog
from ingle._frontend.effects.watch import Influences
from ingle._frontend.export.flat_call import name_tensors
from ingle._frontend.export.trace import Trace
from ingle._frontend.tensors import has_data
from ingle._model.structure import find_leaves, is_tensor
from ingle._verify.dry_run import LARGEST_COMPUTED, DryRun, zeros_like
from ingle._verify.eager import Eager, EagerFailure, copy_tensor
from ingle._verify.outcome import EagerCall
from ingle._verify.sandbox import find_tensors
from ingle._verify.steering import Steering

Inputs = list[torch.Tensor]
Arguments = tuple[Sequence[Any], Mapping[str, Any]]

# Floats beyond this, and integers that may be taken for sizes, are thought to be garbage.
_LARGEST_FLOAT, _LARGEST_SIZE = 1e6, 1 << 20
# Eager may take this many ops for each node of the graph, and for the call as a whole.
_OPS_PER_NODE, _OPS_PER_CALL = 50, 2000


@dataclass
class Variant:
    """Another way to pass the same values."""

    # Takes fresh inputs, and gives those to pass.
    lay_out: Callable[[Inputs], Inputs] = lambda inputs: inputs
    rearrange: Callable[[Arguments], Arguments] = lambda arguments: arguments
    # What a path calls each input, if not by its index.
    names: Sequence[Hashable] | None = None


AS_TRACED = Variant()


class Walk(NamedTuple):
    path: CallLog
    has_failed: bool
    influences: Influences


class Trials:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.most_ops = _OPS_PER_CALL + _OPS_PER_NODE * len(trace.graph.nodes)
        self._dry_run = DryRun()
        self.steering = Steering(trace.decisions)
        # Those of `make_inputs` that eager accepts. `find_runnable` sets them.
        self.options: dict[str, Any] = {}

    def make_inputs(self, *, noise: float = 0, zeros: bool = False, dry: bool = False) -> Inputs:
        """The example's values at the trace's sizes.

        With `noise`, floats are random and of about that size. With `zeros`, the rest are zeros.
        """
        generator, inputs = torch.Generator().manual_seed(0), []
        for index, (_, example) in enumerate(self.trace.call.leaves):
            shape, dtype = self.trace.shapes[index], self.trace.inputs[index].meta["val"].dtype
            is_large = dry and math.prod(shape) > LARGEST_COMPUTED
            if dtype.is_floating_point and noise and not is_large:
                values = torch.randn(shape, generator=generator, device="cpu").mul(noise).to(dtype)
            elif not _has_values(example) or (is_large if dtype.is_floating_point else zeros):
                values = zeros_like(torch.empty(shape, dtype=dtype, device="meta"))
            else:
                values = resize(copy_tensor(example), shape)
                if self._may_exhaust_memory(values):
                    values.zero_()
            inputs.append(values)
        return inputs

    def _may_exhaust_memory(self, values: torch.Tensor) -> bool:
        if values.is_floating_point() or values.is_complex() or not self._has_unknown_sizes:
            return False
        return bool((values.double().abs() > _LARGEST_SIZE).any())

    @functools.cached_property
    def _has_unknown_sizes(self) -> bool:
        examples = (node.meta.get("val") for node in self.trace.graph.nodes)
        return any(free_unbacked_symbols(tensor) for tensor in find_tensors(*examples))

    def prepare(
        self, eager: Eager, inputs: Inputs, variant: Variant = AS_TRACED, *, steered: bool = True
    ) -> EagerCall:
        def make_arguments() -> Arguments:
            fresh = variant.lay_out(list(map(copy_tensor, inputs)))
            return variant.rearrange(self.trace.call.make_arguments(fresh))

        name = self.trace.call.name
        call = EagerCall(eager, name, make_arguments, self.most_ops, with_assignments=False)
        return replace(call, around=self.steering.steering) if steered else call

    def walk(self, eager: Eager, variant: Variant = AS_TRACED, *, exact: bool = True) -> Walk:
        """Finds the path that a call takes, without computing its large ops."""
        inputs = self.make_inputs(**self.options, dry=True)
        inputs = variant.lay_out(list(map(zeros_like, inputs)))
        args, kwargs = variant.rearrange(self.trace.call.make_arguments(inputs))
        with self.steering.steering(), eager.fork(dry=True) as fork:
            named = name_tensors(inputs, fork.attributes)
            if variant.names:
                named[: len(inputs)] = zip(variant.names, inputs, strict=True)
            path = CallLog(named, exact=exact)
            try:
                call = self.trace.call.name, args, kwargs
                result = fork.call(*call, self._dry_run, self.most_ops, path)
            except EagerFailure as failure:
                path.end({"failure": type(failure.__cause__).__name__})
                return Walk(path, True, fork.influences)
            path.end(dict(find_leaves(result, "result")))
            if exact:
                path.end({"inputs": inputs})
                path.end({name: now for name, _, now in fork.read_state(with_assignments=False)})
        return Walk(path, False, fork.influences)

    def find_runnable(self, eager: Eager, *, exact: bool = True) -> Walk:
        """The path for the first kind of inputs that eager accepts, if there is any."""
        for noise, zeros in ((1, False), (1, True), (0, False)):
            self.options = {"noise": noise, "zeros": zeros}
            if not (walk := self.walk(eager, exact=exact)).has_failed:
                break
        return walk


def _has_values(example: Any) -> bool:
    return has_data(example) if isinstance(example, torch.Tensor) else is_tensor(example)


def resize(values: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Cuts or repeats each axis."""
    if not values.numel():
        return values.new_zeros(shape)
    for axis, length in enumerate(shape):
        if values.shape[axis] != length:
            places = torch.arange(length, device="cpu") % values.shape[axis]
            values = values.index_select(axis, places)
    return values.contiguous()


def is_wild(values: torch.Tensor) -> bool:
    """Whether these may be what `torch.empty` left."""
    return values.is_floating_point() and not bool((values.float().abs() < _LARGEST_FLOAT).all())


def is_blank(values: torch.Tensor) -> bool:
    """Whether these floats are too much alike to tell two functions apart."""
    if not values.is_floating_point() or not values.numel():
        return False
    return bool(values.float().max() - values.float().min() < 1 / _LARGEST_FLOAT)
