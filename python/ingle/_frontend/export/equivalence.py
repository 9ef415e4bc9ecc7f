"""Tells whether one trace also serves the sizes for which another was taken.

Many guards only decide whether PyTorch copies a tensor, or skips an op that would change nothing.
Keeping a graph for each side of those would multiply the time to compile.
"""

import collections
import operator
from collections.abc import Hashable
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_arg

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import OpOverload, short_name_of
from ingle._frontend.compat.patches.guards import few_guards
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.symbols import (
    expression_of,
    has_free_unbacked_symbols,
    python_type_of,
    suppressing_guards,
)
from ingle._frontend.compat.tensors import fake_mode_of
from ingle._frontend.export.draws import may_draw
from ingle._frontend.export.paths import Fork, Raise, Tree
from ingle._frontend.export.stand_ins import original_of
from ingle._frontend.export.trace import Trace, TracedGraph
from ingle._frontend.tensors import bits_of, has_data, static_extents

aten = torch.ops.aten

# They keep the elements and their order.
_RESHAPES = {
    *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"),
    *("alias", "clone", "contiguous", "detach"),
    short_name_of(internal_ops.unsafe_view.default),
}
# They change nothing if they keep the shape.
_RESIZES = {"slice", "expand"}
_ASSERTIONS = {
    internal_ops.assert_async.default,
    internal_ops.assert_async.msg,
    internal_ops.assert_scalar.default,
}
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_LARGEST_CONSTANT_COMPARED = 4096


class _CannotTell(Exception):
    pass


def serves(general: Tree, special: Tree) -> bool:
    if isinstance(general, Fork) and isinstance(special, Fork):
        return (
            _serves(general.probe, special.probe)
            and serves(general.if_true, special.if_true)
            and serves(general.if_false, special.if_false)
        )
    if isinstance(general, Raise) and isinstance(special, Raise):
        return general.message == special.message
    return isinstance(general, Trace) and isinstance(special, Trace) and _serves(general, special)


def _serves(general: TracedGraph, special: TracedGraph) -> bool:
    """Runs `general` on the fake inputs of `special`, and compares what the two compute."""
    numbers: dict[Hashable, int] = {}
    try:
        examples = {node: node.meta.get("val") for node in special.graph.nodes}
        wanted = _number_outputs(special, examples, numbers)
        return _number_outputs(general, _replay(general, special), numbers) == wanted
    except _CannotTell:
        return False


def name_placeholders(trace: TracedGraph) -> dict[Node, Hashable]:
    def name(tensor: torch.Tensor) -> Hashable:
        # Each trace makes the result of torch.tensor anew.
        is_small = tensor.numel() <= _LARGEST_CONSTANT_COMPARED and not tensor.is_complex()
        if id(tensor) in trace.attribute_ids or not (is_small and has_data(tensor)):
            return id(tensor)
        return tensor.dtype, tensor.shape, repr(bits_of(tensor).tolist())

    inputs: dict[Node, Hashable] = {node: ("input", i) for i, node in enumerate(trace.inputs)}
    return inputs | {node: name(tensor) for node, tensor in trace.weights.items()}


def _replay(general: TracedGraph, special: TracedGraph) -> dict[Node, Any]:
    given = {name: node.meta["val"] for node, name in name_placeholders(special).items()}
    names = name_placeholders(general)
    if not given.keys() >= set(names.values()):
        raise _CannotTell
    examples = {node: given[name] for node, name in names.items()}
    mode = fake_mode_of(special.inputs[0].meta["val"])
    with mode, torch.no_grad(), few_guards(), suppressing_guards(mode):
        for node in general.graph.nodes:
            if node.op == "call_function":
                examples[node] = _run(node, examples)
    _check_types(examples)
    return examples


def _check_types(examples: dict[Node, Any]) -> None:
    """The compiler relies on a graph's static extents, and on equal ones not to broadcast."""
    lengths: dict[Hashable, Hashable] = {}
    for node, example in examples.items():
        before, after = _find_tensors(node.meta.get("val")), _find_tensors(example)
        # A graph that unpacks three chunks cannot serve a size that has two.
        if len(before) != len(after):
            raise _CannotTell
        for old, new in zip(before, after, strict=True):
            if old.dim() != new.dim():
                raise _CannotTell
            statics = zip(static_extents(old), static_extents(new), strict=True)
            for (static, kept), was, now in zip(statics, old.shape, new.shape, strict=True):
                length = _spell(now) if kept is None else kept
                if lengths.setdefault(_spell(was), length if static is None else static) != length:
                    raise _CannotTell


def _find_tensors(example: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(example) if isinstance(leaf, torch.Tensor)]


def _run(node: Node, examples: dict[Node, Any]) -> Any:
    target: Any = node.target
    if short_name_of(target).startswith(internal_ops.ASSERTION_PREFIX):
        return None
    if target in (aten.view.default, internal_ops.unsafe_view.default):
        target = aten.reshape.default
    try:
        args, kwargs = map_arg((node.args, node.kwargs), examples.__getitem__)
        return target(*args, **kwargs)
    except Exception:
        raise _CannotTell from None


def _spell(value: Any) -> Hashable:
    """A number, or an op's other constant argument, as something that is safe to compare."""
    if isinstance(value, _SYMBOLIC):
        expression = expression_of(value)
        if expression.free_symbols:
            return type(value).__name__, sympy.expand(expression)
        value = python_type_of(value)(expression)
    return value if type(value) is int else (type(value).__name__, repr(value))


def _number_outputs(
    trace: TracedGraph, examples: dict[Node, Any], numbers: dict[Hashable, int]
) -> list[Hashable]:
    """Gives a tensor the same number as one in `numbers` if their elements are sure to agree."""
    names = name_placeholders(trace)
    elements = {node: numbers.setdefault(name, len(numbers)) for node, name in names.items()}

    def shape_of(node: Any) -> Hashable:
        return tuple(tuple(map(_spell, tensor.shape)) for tensor in _find_tensors(examples[node]))

    def spell(value: Any) -> Hashable:
        if isinstance(value, list | tuple):
            return tuple(map(spell, value))
        if isinstance(value, Node):
            return (
                (elements[value], shape_of(value)) if value in elements else _spell(examples[value])
            )
        return _spell(value)

    assertions = []
    # Each random op draws anew.
    draws = collections.Counter[Hashable]()
    for node in trace.graph.nodes:
        if node.op != "call_function":
            continue
        name, example = short_name_of(node.target), examples[node]
        if name.startswith(("as_strided", "sym_stride")) or _depends_on_data(example):
            raise _CannotTell
        if node.target in _ASSERTIONS:
            assertions.append(spell(node.args))
        if not _find_tensors(example):
            continue
        if not isinstance(node.target, OpOverload) and node.target is not operator.getitem:
            raise _CannotTell
        source: Any = node.args[0] if node.args else None
        if (name in _RESHAPES and example.dtype == examples[source].dtype) or (
            name in _RESIZES and shape_of(node) == shape_of(source)
        ):
            elements[node] = elements[source]
        else:
            key = original_of(node.target), spell(node.args), spell(sorted(node.kwargs.items()))
            elements[node] = numbers.setdefault((key, draws[key]), len(numbers))
            draws[key] += may_draw(node)
    written = (*trace.new_state.items(), *trace.new_inputs.items())
    return [spell(trace.results), frozenset((k, spell(v)) for k, v in written), *assertions]


def _depends_on_data(example: Any) -> bool:
    symbolic = (
        leaf for leaf in tree_leaves(example) if isinstance(leaf, (torch.Tensor, *_SYMBOLIC))
    )
    return any(map(has_free_unbacked_symbols, symbolic))
