"""Chooses a rule for each op that the compiler does not lower."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._export.utils import (
    _collect_all_valid_cia_ops,
    _get_decomp_for_cia,
    _is_aten_op,
    _is_cia_op,
)
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx import traceback as fx_traceback
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from ingle._frontend.decompositions import (  # noqa: F401  They register their rules.
    elementwise,
    experts,
    histograms,
    indexing,
    losses,
    products,
    ranks,
    resizing,
    special,
    statistics,
    strides,
    unique,
)
from ingle._frontend.decompositions.rules import MISTYPED, OWN_RULES, Rule
from ingle._tools import run_tool

# A key of a node's custom metadata.
_ORIGIN = "ingle_origin"
_log = logging.getLogger(__name__)
# The ops whose rules are running, outermost first. The importer's lock guards it.
_running: list[OpOverload] = []


def name_of(op: OpOverload) -> str:
    return str(op).removesuffix(".default")


def find_origin(node: Node) -> str:
    """The name of the op that was decomposed, if the node is one of its steps."""
    origin: str = node.meta.get("custom", {}).get(_ORIGIN, "")
    return "" if origin == str(node.target).removesuffix(".default") else origin


@functools.cache
def list_lowered_ops() -> frozenset[str]:
    names: list[str] = []
    run_tool("ingle-compile", "", ["--list-ops"], names.append)
    return frozenset(names)


def build_table() -> dict[OpOverload, Rule]:
    """The table for `ExportedProgram.run_decompositions`."""
    # A library may define more ops in terms of others at any time.
    custom = (op for op in _collect_all_valid_cia_ops() if not _is_aten_op(op))
    rules = {op: _get_decomp_for_cia(op) for op in custom} | experts.find_library_rules()
    return _wrap(rules) | _build_aten_table()


@functools.cache
def _build_aten_table() -> dict[OpOverload, Rule]:
    # Later sources win. PyTorch's wider table ends in its `prims`, which know their ATen form.
    prims = (op for op in vars(torch._prims).values() if isinstance(op, OpOverload))
    rules: dict[Any, Rule] = {op: op.impl_aten for op in prims}  # type: ignore[attr-defined]
    rules |= {
        op: rule
        for op, rule in decomposition_table.items()
        if isinstance(op, OpOverload) and op.namespace == "aten" and not _is_cia_op(op)
    }
    rules |= torch.export.default_decompositions().decomp_table
    return _wrap(rules | OWN_RULES)


def _wrap(rules: dict[Any, Rule]) -> dict[OpOverload, Rule]:
    return {
        op: functools.partial(_apply, op, rule)
        for op, rule in rules.items()
        if name_of(op) not in list_lowered_ops() and not op._schema.is_mutable
    }


@contextlib.contextmanager
def own_rules_first() -> Iterator[None]:
    """PyTorch installs a few of its rules as autograd kernels, which run before any table's."""
    key = torch._C.DispatchKey.Autograd
    hidden = {op: op.py_kernels.pop(key) for op in OWN_RULES if key in op.py_kernels}
    try:
        for op in hidden:
            op._dispatch_cache.clear()
        yield
    finally:
        for op, kernel in hidden.items():
            op.py_impl(key)(kernel)


def _apply(op: OpOverload, rule: Rule, /, *args: Any, **kwargs: Any) -> Any:
    """An op whose rule fails, or leads back to it, stays for the compiler to refuse."""
    # Eager itself runs the rule of a composite op.
    is_composite = _is_cia_op(op)
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    if op in _running or (is_random and not is_composite and op not in OWN_RULES):
        return NotImplemented
    _running.append(op)
    try:
        with fx_traceback.annotate({_ORIGIN: name_of(_running[0])}):
            result = rule(*args, **kwargs)
            if result is NotImplemented or is_composite or not _makes_new_tensors(op):
                return result
            with disable_proxy_modes_tracing():
                expected = op(*args, **kwargs)
                if op in MISTYPED:
                    expected = expected.to(result.dtype)
            if isinstance(expected, tuple | list):
                results = list(map(_lay_out_as, result, expected))
                return results if isinstance(expected, list) else tuple(results)
            return _lay_out_as(result, expected)
    except Exception:
        _log.debug("the rule for %s failed", op, exc_info=True)
        return NotImplemented
    finally:
        _running.pop()


def _makes_new_tensors(op: OpOverload) -> bool:
    """Whether the results are no views, and their sizes follow from those of the arguments."""
    unknown = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
    return op.namespace == "aten" and not op.is_view and unknown.isdisjoint(op.tags)


def _lay_out_as(result: Any, expected: Any) -> Any:
    """Gives a result the order in memory that it has in eager, on which later views rely."""
    if not isinstance(result, torch.Tensor) or not isinstance(expected, torch.Tensor):
        return result
    if (result.dim(), result.dtype) != (expected.dim(), expected.dtype):
        raise TypeError(f"the rule gives {result}, but the op {expected}")
    order = expected.dim_order()
    if order == tuple(range(len(order))):
        return result.contiguous()
    return result.permute(order).contiguous().permute(list(map(order.index, range(len(order)))))
