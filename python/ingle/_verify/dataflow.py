"""Tells whether two eager calls compute the same function of their inputs, whatever the values.

Each tensor gets a number. One that comes from an input or a weight is numbered by the op that made
it and by the numbers of that op's operands, so large ops need not be computed, and a checkpoint may
bring other values. Any other is a constant, and is numbered by its elements, however it was made:

    x * table(64)[:8]    and    x * table(8)    get one number if the slices are equal

Calls whose results have the same numbers therefore agree.
"""

import collections
import functools
import traceback
import types
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ingle._frontend.compat.ops import OpOverload, schema_of, short_name_of
from ingle._frontend.compat.tensors import weak_storage
from ingle._frontend.effects.call_log import takes_only_a_shape
from ingle._verify.dry_run import DryRun
from ingle._verify.python_tests import Test
from ingle._verify.sandbox import bind, find_tensors, run_op

# An op on larger constants is not computed. It is numbered as one on inputs is.
_LARGEST_COMPUTED = 1 << 22
# Up to this size, constants may differ by rounding: a kernel's last elements take other code.
_LARGEST_KEPT, _ROUNDING = 1 << 18, 1e-6
_SHOWING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
# An op gives back one operand if another is a constant that has only this value.
_IDENTITIES: dict[str, list[tuple[str, str, int]]] = {
    "add": [("self", "other", 0), ("other", "self", 0)],
    "sub": [("self", "other", 0)],
    "mul": [("self", "other", 1), ("other", "self", 1)],
    "div": [("self", "other", 1)],
    "masked_fill": [("self", "mask", 0)],
    "where": [("self", "condition", 1), ("other", "condition", 0)],
}


class _Contents(NamedTuple):
    """What a storage holds, if it is not numbered by its elements."""

    number: int
    # The call whose inputs it comes from, if any.
    call: int | None


class Computation(NamedTuple):
    outcome: list[Hashable]
    # The numbers of the values that come from inputs or weights, and that Python has looked at.
    read: set[int]
    tests: set[Test]

    def stands_for(self, other: "Computation") -> bool:
        """A value that only the other looks at might send it down a path that is not known."""
        return self.outcome == other.outcome and self.read >= other.read


class Dataflow:
    """A `Compute` for a series of calls. Nothing is assumed of the elements of `weights`."""

    def __init__(self, weights: Iterable[torch.Tensor]) -> None:
        self._dry_run = DryRun()
        self._numbers: dict[Hashable, int] = {}
        self._contents: dict[object, _Contents] = {
            storage: _Contents(self._number(storage), None)
            for storage in map(weak_storage, weights)
        }
        self._constants: dict[object, dict[Hashable, Hashable]] = collections.defaultdict(dict)
        self._kept: dict[Hashable, list[tuple[torch.Tensor, Hashable]]] = {}
        # Constants that may have been made from an input's elements by Python, with their call.
        self._suspects: dict[object, int] = {}
        # The functions that were running whenever a number was read from what comes from an input.
        self.number_readers: set[types.CodeType] = set()
        self._call = 0
        self.start([])

    def start(
        self, inputs: Iterable[tuple[Hashable, torch.Tensor]], *, takes_numbers: bool = False
    ) -> None:
        """With `takes_numbers`, Python code uses the numbers that it reads from tensors."""
        self._call += 1
        self._takes_numbers, self._has_numbers = takes_numbers, False
        self._read: set[int] = set()
        # Whether an op has taken what an earlier call made from its own inputs.
        self.has_read_leftovers = False
        for name, tensor in inputs:
            self._contents[weak_storage(tensor)] = _Contents(self._number(name), self._call)

    def note_numbers(self) -> None:
        """From now on, a tensor that seems to be a constant may hold an input's values."""
        self._has_numbers = self._takes_numbers

    def note_test(self, place: Hashable, tensor: torch.Tensor) -> None:
        """Python code has tested it, but was steered, so the path shows nothing of its value."""
        self._read.add(self._number((place, self._describe(tensor))))

    def note_raw_read(self, tensor: torch.Tensor) -> None:
        """Python code has taken its elements with no op."""
        self._check_age(storage := weak_storage(tensor))
        if storage in self._contents:
            self._read.add(self._number(self._describe(tensor)))

    def end(self, outcome: Iterable[tuple[str, Any]], tests: set[Test]) -> Computation:
        """`outcome` has all that the call returned or wrote."""
        described: list[Hashable] = [(name, self._describe(value)) for name, value in outcome]
        return Computation(described, self._read, tests)

    def comes_from_inputs(self, tensor: torch.Tensor) -> bool:
        contents = self._contents.get(weak_storage(tensor))
        return contents is not None and contents.call is not None

    def are_alike(self, a: torch.Tensor, b: torch.Tensor) -> bool:
        """Whether they are equal constants, or both come from inputs."""
        if self.comes_from_inputs(a) or self.comes_from_inputs(b):
            return a.shape == b.shape and self.comes_from_inputs(a) and self.comes_from_inputs(b)
        return self._describe(a) == self._describe(b)

    def __call__(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = short_name_of(op)
        if op.is_view or torch.Tag.inplace_view in op.tags:
            result = op(*args, **kwargs)
            if name == "lift_fresh":
                self._note_constants([result])
            return result
        operands = [] if takes_only_a_shape(name) else find_tensors(args, kwargs)
        arguments = bind(op, args, kwargs)
        written = find_tensors([arguments[p.name] for p in schema_of(op).arguments if p.is_write])
        is_random = torch.Tag.nondeterministic_seeded in op.tags and "attention" not in name
        varies = is_random or any(map(self.comes_from_inputs, operands))
        for tensor in operands:
            self._check_age(weak_storage(tensor))
        if not (varies or any(map(self._is_opaque, operands))):
            result = run_op(op, args, kwargs)
            self._note_constants([*find_tensors(result), *written])
            return result

        if self._is_all(arguments.get("attn_mask"), 0):
            arguments["attn_mask"] = None
        # The rest of a storage keeps its elements when a part of it is written.
        wholes = [self._describe(_view_storage(tensor)) for tensor in written]
        number = self._number((op, self._describe([*arguments.values()]), *wholes))
        same = self._find_identity(name.removesuffix("_"), arguments)
        result = self._dry_run(op, args, kwargs)
        if self._shows_values(op, arguments):
            self._read.add(number)
            if varies:
                self._note_reading(op, result)
        if same is not None and _has_same_elements(result, same):
            self._contents[weak_storage(result)] = self._contents[weak_storage(same)]
            return result
        for place, tensor in enumerate([*find_tensors(result), *written]):
            contents = _Contents(self._number((number, place)), self._call if varies else None)
            self._contents[weak_storage(tensor)] = contents
        return result

    def _is_opaque(self, tensor: torch.Tensor) -> bool:
        return tensor.numel() > _LARGEST_COMPUTED or weak_storage(tensor) in self._contents

    def _shows_values(self, op: OpOverload, arguments: Mapping[str, Any]) -> bool:
        """Whether Python can learn of its operands' elements, from a number or from a shape."""
        if short_name_of(op) == "index":
            masks = (t for t in find_tensors(arguments["indices"]) if t.element_size() == 1)
            return any(map(self._is_opaque, masks))
        return not _SHOWING.isdisjoint(op.tags)

    def _note_constants(self, tensors: list[torch.Tensor]) -> None:
        for storage in map(weak_storage, tensors):
            self._constants.pop(storage, None)
            if self._has_numbers:
                self._suspects[storage] = self._call

    def _note_reading(self, op: OpOverload, result: Any) -> None:
        # A truth picks a path, and each path has a trace.
        if isinstance(result, bool):
            return
        if torch.Tag.data_dependent_output in op.tags:
            self.number_readers.update(frame.f_code for frame, _ in traceback.walk_stack(None))
        self.note_numbers()

    def _check_age(self, storage: object) -> None:
        contents = self._contents.get(storage)
        calls = contents and contents.call, self._suspects.get(storage)
        self.has_read_leftovers |= any(call not in (None, self._call) for call in calls)

    def _find_identity(self, name: str, arguments: Mapping[str, Any]) -> torch.Tensor | None:
        if arguments.get("alpha", 1) != 1 or arguments.get("rounding_mode"):
            return None
        for kept, other, value in _IDENTITIES.get(name, ()):
            same = arguments.get(kept)
            is_numbered = isinstance(same, torch.Tensor) and weak_storage(same) in self._contents
            if is_numbered and self._is_all(arguments.get(other), value):
                return same
        return None

    def _is_all(self, operand: Any, value: int) -> bool:
        is_constant = isinstance(operand, torch.Tensor) and not self._is_opaque(operand)
        return is_constant and bool((operand == value).all())

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _describe(self, value: Any) -> Hashable:
        if isinstance(value, tuple | list):
            return tuple(map(self._describe, value))
        if not isinstance(value, torch.Tensor):
            return repr(value)
        storage, layout = weak_storage(value), _read_layout(value)
        self._check_age(storage)
        if contents := self._contents.get(storage):
            return contents.number, layout
        if layout not in (known := self._constants[storage]):
            known[layout] = self._describe_elements(value)
        return known[layout]

    def _describe_elements(self, tensor: torch.Tensor) -> Hashable:
        elements = tensor.detach().resolve_conj().resolve_neg().flatten()
        elements = elements.clone(memory_format=torch.contiguous_format)
        kind = tensor.dtype, tensor.shape
        data = elements.view(torch.uint8).numpy().tobytes() if elements.numel() else b""
        key = kind, hash(data)
        is_inexact = tensor.dtype in (torch.float32, torch.float64, torch.complex64)
        if not (is_inexact and tensor.numel() <= _LARGEST_KEPT):
            return key
        kept = self._kept.setdefault(kind, [])
        is_close = functools.partial(elements.allclose, rtol=_ROUNDING, atol=0, equal_nan=True)
        if any(key == other for _, other in kept):
            return key
        if found := next((other for values, other in kept if is_close(values)), None):
            return found
        kept.append((elements, key))
        return key


def _read_layout(tensor: torch.Tensor) -> Hashable:
    """The stride of an axis of length 1 means nothing."""
    steps = (step * (size > 1) for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.dtype, tensor.shape, *steps, tensor.storage_offset(), tensor.is_conj()


def _has_same_elements(result: torch.Tensor, operand: torch.Tensor) -> bool:
    """Whether an identity's result has each element at the place where its operand has it."""
    sizes = (tensor.untyped_storage().nbytes() for tensor in (result, operand))
    return _read_layout(result) == _read_layout(operand) and len(set(sizes)) == 1


def _view_storage(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)
