"""Runs ops on real tensors, and can undo what they do to the user's."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ingle._frontend.compat.ops import HigherOrderOperator, OpOverload, schema_of, short_name_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.tensors import TorchDispatchMode, storage_id
from ingle._frontend.effects.mutable_objects import PLAIN
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.effects.watch import unwatched
from ingle._frontend.tensors import has_data, is_spellable
from ingle._verify.trusted_libraries import is_caller_trusted
from ingle._verify.unchecked_ops import check_operands

# Gives the result of an op, or what stands for it.
Compute = Callable[[OpOverload, Sequence[Any], Mapping[str, Any]], Any]

# A norm writes to these although its schema does not say so.
_STATISTICS = ("running_mean", "running_var")
_RESIZES = ("resize_", "resize_as_")


class TooManyOps(BaseException):
    """A loop may never end on values that it was not meant for. The module must not catch this."""


def run_op(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Memory that an op leaves as it finds it gets zeros, so that two runs can agree."""
    check_operands(op, args)
    size = args[0].untyped_storage().nbytes() if short_name_of(op) in _RESIZES else None
    result = op(*args, **kwargs)
    if size is not None and size < result.untyped_storage().nbytes():
        result.untyped_storage()[size:].fill_(0)
    elif op.namespace == "aten" and "empty" in short_name_of(op) and result.layout == torch.strided:
        result.untyped_storage().fill_(0)
    return result


def find_tensors(*values: Any) -> list[torch.Tensor]:
    # This runs several times for each op, whose operands seldom need a pytree's slower walk.
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif type(value) in (tuple, list):
            found += find_tensors(*value)
        elif type(value) is dict:
            found += find_tensors(*value.values())
        elif not isinstance(value, PLAIN):
            found += [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]
    return found


def bind(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    parameters = schema_of(op).arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False))
    return (
        {parameter.name: parameter.default_value for parameter in parameters} | given | {**kwargs}
    )


class Backups:
    """Copies the memory of each of some tensors just before it is first written."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        self._protected = {storage_id(t): t for t in tensors if has_data(t)}
        self._copies: dict[int, torch.UntypedStorage] = {}

    def prepare_write(self, tensor: torch.Tensor) -> None:
        key = storage_id(tensor) if is_spellable(tensor) else 0
        if key in self._protected and key not in self._copies:
            self._copies[key] = copy.copy(tensor.untyped_storage())

    def find_old(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """What a tensor held at the start, if it has been written."""
        if (old := self._copies.get(storage_id(tensor))) is None:
            return None
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        return torch.empty(0, dtype=tensor.dtype).set_(old, *layout)

    def restore(self) -> None:
        for key, old in self._copies.items():
            self._protected[key].untyped_storage().copy_(old)


class Sandbox(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(
        self, backups: Backups, compute: Compute = run_op, most_ops: int | None = None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._backups, self._compute, self._most_ops = backups, compute, most_ops
        self.activity = Activity()
        self.ops: list[OpOverload] = []
        # Of all the tensors that ops have read or made.
        self.dtypes: set[torch.dtype] = set()
        # Whether the module's own code has taken a tensor's value as a Python number.
        self.reads_values = False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if isinstance(func, HigherOrderOperator):
            return self._run_control_flow(func, args, kwargs or {})
        return unwatched(self._run, func, args, kwargs or {})

    def _run(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if len(self.ops) == self._most_ops:
            raise TooManyOps
        self.ops.append(op)
        if schema_of(op).is_mutable or "_norm" in short_name_of(op):
            arguments = bind(op, args, kwargs)
            updates = arguments.get("training") or arguments.get("use_input_stats")
            for parameter in schema_of(op).arguments:
                if parameter.is_write or (updates and parameter.name in _STATISTICS):
                    for tensor in find_tensors(arguments[parameter.name]):
                        self._backups.prepare_write(tensor)
        if torch.Tag.data_dependent_output in op.tags and not is_caller_trusted():
            self.reads_values = True
        with _rewinding_generator(op, kwargs):
            result = self._compute(op, args, kwargs)
        for tensor in find_tensors(result):
            self.activity.note_result(tensor)
        self.dtypes.update(tensor.dtype for tensor in find_tensors(args, result))
        return result

    def _run_control_flow(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if op is torch.ops.higher_order.cond:
            condition, if_true, if_false, operands = args
            with self:
                return (if_true if condition else if_false)(*operands)
        if op is torch.ops.higher_order.while_loop:
            test, body, carried, captured = args
            with self:
                while test(*carried, *captured):
                    carried = body(*carried, *captured)
            return tuple(carried)
        return op(*args, **kwargs)


@contextlib.contextmanager
def _rewinding_generator(op: OpOverload, kwargs: Mapping[str, Any]) -> Iterator[None]:
    if op.namespace == "aten" and (
        torch.Tag.nondeterministic_seeded not in op.tags or "attention" in short_name_of(op)
    ):
        yield
        return
    generator = kwargs.get("generator") or torch.default_generator
    state = generator.get_state()
    try:
        yield
    finally:
        generator.set_state(state)
