"""PyTorch's tables of decompositions, and the part of its dispatcher that picks among them.

A composite op is one that PyTorch defines by calls of other ops, even in eager.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._C import DispatchKey
    from torch._decomp import decomposition_table
    from torch._export.utils import _collect_all_valid_cia_ops, _get_decomp_for_cia, _is_aten_op
    from torch._export.utils import _is_cia_op as is_composite
    from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

__all__ = [
    "Rule",
    "call_composite",
    "decomposition_table",
    "disable_proxy_modes_tracing",
    "find_aten_rules",
    "find_chunked_losses",
    "find_library_rules",
    "is_composite",
    "without_autograd_rules",
]

Rule = Callable[..., Any]


def find_aten_rules() -> dict[Any, Rule]:
    """PyTorch's rules for its own ops."""
    with private_names():
        # Later sources win. PyTorch's wider table ends in its `prims`, which know their ATen form.
        prims = (op for op in vars(torch._prims).values() if isinstance(op, OpOverload))
        rules: dict[Any, Rule] = {op: op.impl_aten for op in prims}  # type: ignore[attr-defined]
        rules |= {
            op: rule
            for op, rule in decomposition_table.items()
            if isinstance(op, OpOverload) and op.namespace == "aten" and not is_composite(op)
        }
        rules |= torch.export.default_decompositions().decomp_table
    return rules


def find_library_rules() -> dict[Any, Rule]:
    """The definitions of the composite ops that other libraries have registered so far."""
    custom = (op for op in _collect_all_valid_cia_ops() if not _is_aten_op(op))
    return {op: _get_decomp_for_cia(op) for op in custom}


def find_chunked_losses() -> list[OpOverload]:
    """The ops of `linear_cross_entropy`, reduced and not. Its first call in chunks defines them."""
    name = "_linear_cross_entropy_batch_chunked"
    ops = (getattr(torch.ops.torch_nn, name + end, None) for end in ("", "_no_reduction"))
    return [op.default for op in ops if op]


def call_composite(op: OpOverload, *args: Any, **kwargs: Any) -> Any:
    """Runs PyTorch's own definition of a composite op, whatever rule stands for it now."""
    return get_private(op, "_op_dk")(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


@contextlib.contextmanager
def without_autograd_rules(ops: Iterable[OpOverload]) -> Iterator[None]:
    """PyTorch installs a few of its rules as autograd kernels, which run before any table's."""
    key = DispatchKey.Autograd
    with private_names():
        hidden = {op: op.py_kernels.pop(key) for op in ops if key in op.py_kernels}
    try:
        for op in hidden:
            get_private(op, "_dispatch_cache").clear()
        yield
    finally:
        for op, kernel in hidden.items():
            op.py_impl(key)(kernel)
