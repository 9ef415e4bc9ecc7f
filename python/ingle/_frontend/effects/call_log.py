"""Records the calls of PyTorch that a module makes, to tell whether two runs took the same path.

Unlike a comparison of results, this needs no values. Each call is reduced to a hash of its
function, its constants and the hashes of its operands, so the order of independent calls is lost.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from ingle._frontend.compat.ops import HigherOrderOperator
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.symbols import hint_of, python_type_of
from ingle._frontend.compat.tensors import DisableTorchFunction, untraced, version_counter
from ingle._frontend.effects.mutable_objects import PLAIN, SYMBOLIC
from ingle._frontend.effects.watch import unwatched
from ingle._frontend.tensors import has_data, is_spellable

_LARGEST_HASHED = 1 << 14
# They use the elements of their first operand alone.
_CONFORMING = ("to", "type_as", "expand_as", "view_as", "reshape_as")


def takes_only_a_shape(function: str) -> bool:
    """Whether a function or an op, such as `zeros_like`, ignores its operand's elements."""
    return function.startswith("new_") or function.endswith("_like")


class _Operand(NamedTuple):
    # The index of the step that made it and its place among the results, or else a description.
    source: Any
    # How often its memory has been written since.
    writes: int


class _Step(NamedTuple):
    function: str
    arguments: list[Any]


class CallLog(TorchFunctionMode):
    """`named` has the tensors that the call starts with.

    An `exact` path also knows the writes that reach each operand, and the values of constants. It
    serves to compare two eager calls. Any other serves to compare an eager call with a trace.
    """

    def __init__(self, named: Iterable[tuple[Hashable, Any]], *, exact: bool = False) -> None:
        super().__init__()
        self._exact = exact
        self._steps: list[_Step] = []
        self._known = WeakIdKeyDictionary()
        self.functions: set[str] = set()
        self.has_unknown_numbers = self.has_control_flow = False
        # Whether code has asked an int64 tensor for its dtype, or given that dtype to another.
        self.reads_integer_dtypes = self.copies_integer_dtypes = False
        for name, tensor in named:
            if isinstance(tensor, torch.Tensor):
                self._known[tensor] = [name], self._version(tensor)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **(kwargs or {}))
        return unwatched(self._call, func, args, kwargs or {})

    def _call(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__":
            name = getattr(func.__self__, "__name__", "")
        self.functions.add(name)
        if isinstance(func, HigherOrderOperator):
            self.has_control_flow |= name in ("cond", "while_loop")
            # A trace has these only from dynamo, so they count for unknown tensors in both.
            return func(*args, **kwargs)
        arguments = self._describe((args, kwargs))
        if self._exact and name.startswith("as_strided") and args:
            arguments += [args[0].stride(), args[0].storage_offset()]
        result = func(*args, **kwargs)
        self._note_integer_dtypes(name, [*args, *kwargs.values()])
        if self._exact and name == "contiguous" and args:
            source, writes = arguments[0]
            self._known[result] = source, self._version(result) - writes
            return result
        tensors = [item for item in tree_leaves(result) if isinstance(item, torch.Tensor)]
        for place, tensor in enumerate(tensors):
            self._known[tensor] = (len(self._steps), place), self._version(tensor)
        if tensors or name == "__setitem__":
            self._steps.append(_Step(name, arguments))
        return result

    def _note_integer_dtypes(self, function: str, args: list[Any]) -> None:
        def is_wide(value: object) -> bool:
            return isinstance(value, torch.Tensor) and value.dtype == torch.int64

        if function in ("dtype", "type", "element_size", "itemsize", "result_type"):
            self.reads_integer_dtypes |= any(map(is_wide, args))
        elif function in ("to", "type_as", "new", "new_tensor"):
            models = args[:1] if function.startswith("new") else args[1:]
            self.copies_integer_dtypes |= any(map(is_wide, models))

    def end(self, outcome: Mapping[str, Any]) -> None:
        """Notes what the call returns or leaves behind, by name."""
        self._steps += [_Step(key, self._describe(item)) for key, item in outcome.items()]

    def digest(self, *, with_numbers: bool = True) -> set[int]:
        hashes: list[int] = []

        def reduce(item: Any) -> Any:
            if not isinstance(item, _Operand):
                is_number = isinstance(item, int | float)
                return repr(item) if with_numbers or not is_number else None
            if isinstance(item.source, list):
                return repr(item)
            step, place = item.source
            return hashes[step], place, item.writes

        for step in self._steps:
            hashes.append(hash((step.function, *map(reduce, step.arguments))))
        return set(hashes)

    def digest_of_inputs(self) -> set[int]:
        """As `digest`, but of the calls that depend on an input. All other tensors look alike."""
        return set(filter(None, self._hash_dependent_steps()))

    def comes_from_inputs(self, tensor: torch.Tensor) -> bool:
        return self._reduce(self._describe(tensor)[0], self._hash_dependent_steps()) is not None

    def _hash_dependent_steps(self) -> list[int | None]:
        hashes: list[int | None] = []
        for function, arguments in self._steps:
            used = arguments[:1] if function in _CONFORMING else arguments
            operands = (item for item in used if isinstance(item, _Operand))
            depends = any(self._reduce(item, hashes) is not None for item in operands)
            key = function, *(self._reduce(item, hashes) for item in arguments)
            hashes.append(hash(key) if depends and not takes_only_a_shape(function) else None)
        return hashes

    @staticmethod
    def _reduce(item: Any, hashes: list[int | None]) -> Hashable:
        if not isinstance(item, _Operand):
            return repr(item)
        if isinstance(item.source, list):
            # An input goes by its index, an attribute by its name, and a constant by its hash.
            return item.source[0] if type(item.source[0]) is int else None
        step, place = item.source
        return hashes[step] and (hashes[step], place)

    def _version(self, tensor: torch.Tensor) -> int:
        with DisableTorchFunction():
            return version_counter(tensor) if self._exact and not tensor.is_inference() else 0

    def _describe(self, value: Any) -> list[Any]:
        if isinstance(value, torch.Tensor):
            if value not in self._known:
                return [_Operand([hex(self._hash_constant(value))], 0)]
            source, version = self._known[value]
            return [_Operand(source, self._version(value) - version)]
        if isinstance(value, SYMBOLIC):
            self.has_unknown_numbers |= hint_of(value) is None
            return [python_type_of(value)(hint_of(value) or 0)]
        if isinstance(value, slice):
            value = value.start, value.stop, value.step
        elif isinstance(value, Mapping):
            value = list(value.items())
        if isinstance(value, tuple | list):
            return [part for item in value for part in self._describe(item)]
        if isinstance(value, np.ndarray | np.generic):
            return [hash(value.tobytes())]
        return [value if isinstance(value, PLAIN) else type(value).__name__]

    def _hash_constant(self, tensor: torch.Tensor) -> int:
        if not (self._exact and is_spellable(tensor) and has_data(tensor)):
            return 0
        with untraced():
            return hash(repr(tensor.flatten()[:_LARGEST_HASHED].tolist()))
