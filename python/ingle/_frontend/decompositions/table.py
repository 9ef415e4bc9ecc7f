"""Chooses a rule for each op that the compiler does not lower."""

import functools
import logging
from typing import Any

import torch
from torch.fx import Node
from torch.fx import traceback as fx_traceback

from ingle._frontend.compat import decomposing
from ingle._frontend.compat.decomposing import Rule
from ingle._frontend.compat.ops import OpOverload, schema_of
from ingle._frontend.decompositions import (  # noqa: F401  They register their rules.
    diagonals,
    elementwise,
    experts,
    indexing,
    losses,
    products,
    quantization,
    ranks,
    strides,
)
from ingle._frontend.decompositions.rules import MISTYPED, OWN_RULES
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


@functools.cache
def list_overridden_ops() -> list[OpOverload]:
    """The ops whose rules in PyTorch must not run, since Ingle has a rule or a lowering."""
    known = (op for op in decomposing.decomposition_table if isinstance(op, OpOverload))
    lowered = (op for op in known if name_of(op) in list_lowered_ops())
    return [*OWN_RULES, *(op for op in lowered if not decomposing.is_composite(op))]


def build_table() -> dict[OpOverload, Rule]:
    """The table for `ExportedProgram.run_decompositions`."""
    # A library may define more ops in terms of others at any time.
    rules = decomposing.find_library_rules() | experts.find_library_rules()
    rules |= quantization.find_library_rules() | losses.find_library_rules()
    return _wrap(rules) | _build_aten_table()


@functools.cache
def _build_aten_table() -> dict[OpOverload, Rule]:
    return _wrap(decomposing.find_aten_rules() | OWN_RULES)


def _wrap(rules: dict[Any, Rule]) -> dict[OpOverload, Rule]:
    return {
        op: functools.partial(_apply, op, rule)
        for op, rule in rules.items()
        if name_of(op) not in list_lowered_ops() and not schema_of(op).is_mutable
    }


def _apply(op: OpOverload, rule: Rule, /, *args: Any, **kwargs: Any) -> Any:
    """An op whose rule fails, or leads back to it, stays for the compiler to refuse."""
    # Eager itself runs the rule of a composite op.
    is_composite = decomposing.is_composite(op)
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    if op in _running or (is_random and not is_composite and op not in OWN_RULES):
        return NotImplemented
    _running.append(op)
    try:
        with fx_traceback.annotate({_ORIGIN: name_of(_running[0])}):
            result = rule(*args, **kwargs)
            if result is NotImplemented or is_composite or not _makes_new_tensors(op):
                return result
            with decomposing.disable_proxy_modes_tracing():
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
