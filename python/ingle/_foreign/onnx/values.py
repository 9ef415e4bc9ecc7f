"""Tensors, and sizes that are known only at run time."""

from __future__ import annotations

import collections
import dataclasses
import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ingle._foreign.onnx.text import INT, Array, Body, Ref, Unsupported

# The most elements of a constant that other constants are worked out from.
MAX_FOLDED = 1024


@dataclasses.dataclass(frozen=True)
class Size:
    """An int of the run, as a product, so that a reshape's -1 can cancel its factors."""

    body: Body = dataclasses.field(compare=False, repr=False)
    # The names of SSA values, in order.
    factors: tuple[str, ...]
    coefficient: int = 1
    # Whether it cannot be negative.
    is_natural: bool = dataclasses.field(default=False, compare=False)

    def write(self) -> Ref:
        refs = [Ref(name, INT) for name in self.factors]
        if self.coefficient != 1:
            refs.append(self.body.constant(self.coefficient))
        return functools.reduce(lambda *pair: self.body.torch_op("aten.mul.int", pair, INT), refs)

    def apply(self, op: str, a: Extent, b: Extent, is_natural: bool) -> Size:
        refs = [x.write() if isinstance(x, Size) else self.body.constant(x) for x in (a, b)]
        return Size(self.body, (self.body.torch_op(op, refs, INT).name,), 1, is_natural)

    def __mul__(self, other: Extent) -> Extent:
        if other == 0:
            return 0
        coefficient, factors = _split(other)
        product = tuple(sorted(self.factors + factors))
        return Size(self.body, product, self.coefficient * coefficient, are_natural(self, other))

    def __add__(self, other: Extent) -> Size:
        if other == 0:
            return self
        return self.apply("aten.add.int", self, other, are_natural(self, other))

    __rmul__ = __mul__
    __radd__ = __add__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return 0 if other == self else self + -other

    def __rsub__(self, other: int) -> Extent:
        return -self + other

    def __floordiv__(self, other: Extent) -> Extent:
        if (exact := divide_exactly(self, other)) is not None:
            return exact
        return self.apply("aten.floordiv.int", self, other, are_natural(self, other))

    def __rfloordiv__(self, other: int) -> Size:
        return self.apply("aten.floordiv.int", other, self, are_natural(self, other))

    def __mod__(self, other: Extent) -> Size:
        return self.apply("aten.remainder.int", self, other, are_natural(other))

    def __rmod__(self, other: int) -> Size:
        return self.apply("aten.remainder.int", other, self, self.is_natural)


Extent = int | Size


def _split(extent: Extent) -> tuple[int, tuple[str, ...]]:
    return (extent.coefficient, extent.factors) if isinstance(extent, Size) else (extent, ())


def are_natural(*extents: Extent) -> bool:
    return all(x.is_natural if isinstance(x, Size) else x >= 0 for x in extents)


def product(extents: Iterable[Extent]) -> Extent:
    start: Extent = 1
    return functools.reduce(operator.mul, extents, start)


def divide_exactly(a: Extent, b: Extent) -> Extent | None:
    (top, above), (bottom, below) = _split(a), _split(b)
    left = collections.Counter(above) - collections.Counter(below)
    if bottom == 0 or top % bottom or left.total() != len(above) - len(below):
        return None
    if isinstance(a, int) or not left:
        return top // bottom
    return Size(a.body, tuple(left.elements()), top // bottom, are_natural(a, b))


def maximum(a: Extent, b: Extent) -> Extent:
    if isinstance(a, int):
        return max(a, b) if isinstance(b, int) else maximum(b, a)
    if a == b or (b == 0 and a.is_natural):
        return a
    return a.apply("prim.max.int", a, b, a.is_natural or are_natural(b))


def minimum(a: Extent, b: Extent) -> Extent:
    if isinstance(a, int):
        return min(a, b) if isinstance(b, int) else minimum(b, a)
    return a if a == b else a.apply("prim.min.int", a, b, are_natural(a, b))


class Maker(NamedTuple):
    op: str
    inputs: Sequence[Any]
    attributes: Mapping[str, Any]


@dataclasses.dataclass(eq=False, repr=False)
class Tensor:
    dtype: np.dtype[Any]
    shape: tuple[Extent, ...]
    # What computes it, unless that is left until it is read.
    ref: Ref | None = None
    # The elements of a constant, or an array of objects if some are a `Size`.
    data: Array | None = None
    # What the file calls a constant.
    name: str = "constant"
    # The op that the converter got for it.
    maker: Maker | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"

    @property
    def constant(self) -> Array | None:
        return None if self.data is None or self.data.dtype == object else self.data

    @property
    def is_folded(self) -> bool:
        """Whether its elements are few, and are all constants or sizes."""
        return self.data is not None and self.data.size <= MAX_FOLDED

    def wrap_axis(self, axis: int, added: int = 0) -> int:
        rank = self.rank + added
        if not -rank <= axis < rank:
            raise Unsupported(f"axis {axis} is out of range for {rank} axes")
        return axis % rank

    def with_extent(self, axis: int, extent: Extent | None) -> list[Extent | None]:
        return [*self.shape[:axis], extent, *self.shape[axis + 1 :]]

    def require_constant(self, role: str) -> Array:
        if self.constant is None:
            raise Unsupported(f"its {role} must be a constant, but is known only at run time")
        return self.constant

    def require_ints(self, role: str) -> list[int]:
        return [int(item) for item in self.require_constant(role).flat]

    def require_static(self, axis: int) -> int:
        if isinstance(extent := self.shape[axis], Size):
            raise Unsupported(
                f"axis {axis} of its input must have a fixed size; fix the named axes with sizes="
            )
        return extent


def find_limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The least and the greatest value."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


def constant(value: Any, dtype: Any = np.int64, name: str = "constant") -> Tensor:
    """A tensor of numbers, or of ints and sizes."""
    array = np.asarray(value)
    if array.dtype != object or not any(isinstance(item, Size) for item in array.flat):
        array = array.astype(dtype, copy=False)
    return Tensor(np.dtype(dtype), array.shape, data=array, name=name)
