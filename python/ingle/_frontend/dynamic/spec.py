"""Reads `dynamic_shapes`, in the forms that torch.export takes."""

import contextlib
import inspect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import sympy
from torch.export import AdditionalInputs, Dim, ShapesCollection

from ingle._errors import Error
from ingle._frontend.compat.exporting import specs_by_tensor_id
from ingle._frontend.dynamic.fallback import AutoAxes
from ingle._frontend.dynamic.shapes import (
    UNBOUNDED,
    Box,
    Extent,
    Range,
    Shapes,
    Size,
    describe_range,
)
from ingle._frontend.method import Method
from ingle._frontend.names import Names
from ingle._model import structure

Parameter = inspect.Parameter

_HINT = type(Dim.AUTO)
_EXAMPLE = '{"x": {0: torch.export.Dim("batch")}}'


def read_shapes(signature: inspect.Signature, call: Method) -> Shapes:
    """The example fits `signature`, and `structure.flatten` takes each of its arguments."""
    if isinstance(call.dynamic_shapes, AutoAxes):
        axes = call.dynamic_shapes
        return axes.apply(read_shapes(signature, Method(call.args, call.kwargs, axes.spec)))
    spec = call.dynamic_shapes
    arguments = _name_arguments(signature, call)
    if isinstance(spec, ShapesCollection):
        specs = [_look_up(spec, value) for _, value in arguments]
        tensors = {id(t) for name, value in arguments for _, t in structure.flatten(value, name)}
        if not tensors.issuperset(specs_by_tensor_id(spec)):
            raise _bad_spec("has a tensor that is not among the example arguments")
        return _read_arguments(arguments, specs)
    if isinstance(spec, AdditionalInputs):
        spec = _compare_examples(spec, signature, call)
    if spec is None:
        return _read_arguments(arguments, [None] * len(arguments))
    if isinstance(spec, Mapping):
        return _read_arguments(arguments, _find_by_name(signature, call, spec))
    if isinstance(spec, tuple | list):
        return _read_by_position(signature, call, list(spec))
    raise _bad_spec(
        f"is a {type(spec).__name__}; give a dict by the arguments' names, such as {_EXAMPLE}, "
        "or a tuple with an item for each argument"
    )


def _bad_spec(fault: str) -> Error:
    return Error(f"dynamic_shapes {fault}")


def _name_arguments(signature: inspect.Signature, call: Method) -> list[tuple[str, Any]]:
    return [*structure.name_args(signature, call.args), *call.kwargs.items()]


def _look_up(collection: ShapesCollection, value: Any) -> Any:
    if (children := structure.find_children(value)) is not None:
        specs = {key: _look_up(collection, item) for key, item in children.items()}
        return list(specs.values()) if isinstance(value, tuple | list) else specs
    return specs_by_tensor_id(collection).get(id(value))


def _compare_examples(others: Any, signature: inspect.Signature, call: Method) -> Any:
    def method() -> None: ...

    method.__signature__ = signature  # type: ignore[attr-defined]
    try:
        return others.dynamic_shapes(method, call.args, call.kwargs)
    except (TypeError, ValueError) as error:
        raise _bad_spec(f"has inputs that are unlike the example: {error}") from None


def _find_by_name(signature: inspect.Signature, call: Method, spec: Mapping[Any, Any]) -> list[Any]:
    """A spec for each argument of the call. What `spec` leaves out is static."""
    given = signature.bind(*call.args, **call.kwargs).arguments
    if unknown := [key for key in spec if key not in given and key not in call.kwargs]:
        raise _bad_spec(
            f"has the key {unknown[0]!r}, but the example's arguments are {list(given)}; write it "
            f"as {_EXAMPLE}"
        )
    positional: list[Any] = []
    by_keyword = dict(spec)
    for name, value in given.items():
        kind = signature.parameters[name].kind
        if kind == Parameter.VAR_POSITIONAL:
            positional += [part for _, _, part in _pair_items(name, value, spec.get(name))]
        elif kind == Parameter.VAR_KEYWORD and name not in value:
            parts = _pair_items(name, value, spec.get(name))
            by_keyword |= {key: part for key, _, part in parts if part is not None}
        elif kind <= Parameter.POSITIONAL_OR_KEYWORD and len(positional) < len(call.args):
            positional.append(spec.get(name))
    return positional + [by_keyword.get(name) for name in call.kwargs]


def _read_by_position(signature: inspect.Signature, call: Method, specs: list[Any]) -> Shapes:
    """In export's form, `*args` has one item. It may also have one for each of its own."""
    arguments = _name_arguments(signature, call)
    given = signature.bind(*call.args, **call.kwargs).arguments
    is_flat = list(given) != [name for name, _ in arguments] and len(specs) == len(arguments)
    if len(specs) == len(given):
        with contextlib.suppress(*[Error] if is_flat else []):
            by_name = dict(zip(given, specs, strict=True))
            return _read_arguments(arguments, _find_by_name(signature, call, by_name))
    if not is_flat:
        raise _bad_spec(
            f"has {len(specs)} items, but the example has the arguments {list(given)}; give one "
            "for each, with None for those that are static"
        )
    return _read_arguments(arguments, specs)


def _pair_items(name: str, value: Any, spec: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each key of a container, its item, and its part of the spec."""
    children = structure.find_children(value) or {}
    is_mapping, keys = isinstance(value, Mapping), list(children)
    # An object takes a list, as in export, or a dict or an object with its keys.
    if not isinstance(value, Mapping | tuple | list) and not isinstance(spec, tuple | list):
        is_mapping, spec = (
            True,
            structure.find_children(spec) if type(spec) is type(value) else spec,
        )
    if spec is None:
        spec = {}
    elif is_mapping and not (isinstance(spec, Mapping) and all(key in keys for key in spec)):
        raise _bad_spec(f"has {spec!r} for '{name}', which needs a dict with the keys {keys}")
    elif not is_mapping:
        if not isinstance(spec, tuple | list) or len(spec) != len(keys):
            raise _bad_spec(f"has {spec!r} for '{name}', which needs a list of length {len(keys)}")
        spec = dict(zip(keys, spec, strict=True))
    return ((key, children[key], spec.get(key)) for key in keys)


def _read_arguments(arguments: list[tuple[str, Any]], specs: list[Any]) -> Shapes:
    reader = _Reader()
    for (name, value), spec in zip(arguments, specs, strict=True):
        reader.read(name, value, spec)
    return reader.shapes


def _is_static(spec: Any) -> bool:
    return spec is None or (isinstance(spec, _HINT) and spec.type == Dim.STATIC.type)


def _read_range(dim: Any) -> Range:
    return Range(dim.min or 0, UNBOUNDED if dim.max is None else int(min(dim.max, UNBOUNDED)))


def _new_symbol(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, integer=True, nonnegative=True)


class _Reader:
    def __init__(self) -> None:
        self.shapes = Shapes()
        self._axis_names = Names()
        self._declared: Box = {}
        self._leaf_places = itertools.count()

    def read(self, name: str, value: Any, spec: Any) -> None:
        if structure.find_children(value) is not None:
            for key, item, part in _pair_items(name, value, spec):
                self.read(f"{name}.{key}", item, part)
            return
        place = next(self._leaf_places)
        if structure.is_tensor(value):
            dims = self._find_dims(name, len(value.shape), spec)
            axes = enumerate(zip(value.shape, dims, strict=True))
            extents = (self._read_axis(f"{name}.shape[{axis}]", *pair) for axis, pair in axes)
            self.shapes.tensors.append(tuple(extents))
        elif _is_static(spec):
            return
        elif type(value) is int and isinstance(spec, _HINT):
            self.shapes.numbers[len(self.shapes.tensors)] = place
            self.shapes.tensors.append((self._read_axis(name, value, spec), 0))
        else:
            raise _bad_spec(
                f"has {spec!r} for '{name}', which is {value!r} and no tensor; give None there, "
                "or Dim.DYNAMIC for an int. A float can vary as a tensor of rank 0"
            )

    def _find_dims(self, name: str, rank: int, spec: Any) -> list[Any]:
        if spec is None:
            return [None] * rank
        if isinstance(spec, tuple | list) and len(spec) == rank:
            return list(spec)
        if isinstance(spec, Mapping) and all(type(a) is int and -rank <= a < rank for a in spec):
            by_axis = {axis % rank: dim for axis, dim in spec.items()}
            if len(by_axis) == len(spec):
                return [by_axis.get(axis) for axis in range(rank)]
        raise _bad_spec(
            f"has {spec!r} for '{name}', a tensor of rank {rank}; give a dict by axis, such as "
            '{0: Dim("batch")}, or a tuple with an item for each axis'
        )

    def _read_axis(self, axis: str, length: int, dim: Any) -> int | Extent:
        if _is_static(dim):
            return length
        if type(dim) is int:
            if dim != length:
                raise _bad_spec(f"has {dim} for {axis}, but the example has {length}")
            return length
        if isinstance(dim, _HINT):
            extent = Extent(_new_symbol(self._axis_names.take(axis)))
            is_auto = dim.type == Dim.AUTO.type
            size = Size(_read_range(dim), length, "auto" if is_auto else "dynamic")
        elif isinstance(dim, Dim):
            extent, size = self._read_named(axis, length, dim)
        else:
            raise _bad_spec(
                f"has {dim!r} for {axis}; give a torch.export.Dim, Dim.AUTO, Dim.DYNAMIC, "
                "Dim.STATIC, an int or None"
            )
        if not size.range.least <= size.example <= size.range.most:
            allowed = f"{describe_range(size.range)} for {extent.symbol}"
            raise _bad_spec(f"allows {allowed}, but the example has {size.example}")
        # The range of `n` may have values that would make `n - 2` negative.
        possible = extent.narrow(size.range, Range(0, UNBOUNDED))
        self.shapes.sizes[extent.symbol] = replace(size, range=possible)
        return extent

    def _read_named(self, axis: str, length: int, dim: Any) -> tuple[Extent, Size]:
        root, derive = getattr(dim, "root", dim), getattr(dim, "fn", int)
        extent = Extent(_new_symbol(root.__name__), derive(1) - derive(0), derive(0))
        example, rest = divmod(length - extent.offset, extent.scale)
        if rest:
            raise _bad_spec(f"has {dim.__name__} for {axis}, which the example's {length} is not")
        size = Size(_read_range(root), example, "named")
        if self._declared.setdefault(extent.symbol, size.range) != size.range:
            raise _bad_spec(f"has two Dims named '{extent.symbol}', with different ranges")
        size = self.shapes.sizes.get(extent.symbol, size)
        if size.example != example:
            raise _bad_spec(
                f"has {dim.__name__} for {axis}, which is {length} in the example, but another "
                f"axis makes {extent.symbol} = {size.example}"
            )
        return extent, size
