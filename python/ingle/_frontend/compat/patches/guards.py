"""Changes the guards that export puts on sizes that vary.

A needless guard costs another trace for the sizes that fail it. A missing one lets a trace serve
sizes for which it is wrong.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch

from ingle._frontend.compat.patches.replacing import patch
from ingle._frontend.compat.symbols import hint_of, suppressing_guards
from ingle._frontend.compat.tensors import fake_mode_of
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._subclasses import fake_impls
    from torch.export import _trace
    from torch.fx.experimental import _config, symbolic_shapes

    _make_symbol: Callable[..., sympy.Symbol] = symbolic_shapes.make_symbol  # type: ignore[attr-defined]
    _guard_or = symbolic_shapes._guard_or
    _slice_index = fake_impls._compute_slice_index
    _conv_layout = torch._C._conv_determine_backend_memory_format


@contextlib.contextmanager
def few_guards() -> Iterator[None]:
    """Lets PyTorch take the general path with no guard, where that is right for length 1 too."""
    get_private(_config, "backed_size_oblivious")
    with (
        _config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
        patch(symbolic_shapes, "_guard_or", _guard_if_one),
        patch(torch._C, "_conv_determine_backend_memory_format", _choose_conv_layout),
        patch(fake_impls, "_compute_slice_index", _resolve_slice_index),
    ):
        yield


def _choose_conv_layout(input: Any, *others: Any) -> Any:
    """It asks of each axis whether it is 1, where either answer gives the same elements."""
    with suppressing_guards(fake_mode_of(input)):
        return _conv_layout(input, *others)


def _resolve_slice_index(size: Any, index: Any) -> Any:
    """Without a guard on the sign of `-n`, which may be 0, `x[-n:]` has an unknown length."""
    resolved = _slice_index(size, index)
    if resolved is None and isinstance(index, torch.SymInt) and hint_of(index) is not None:
        return torch.sym_max(index + size, 0) if index < 0 else torch.sym_min(index, size)
    # In PyTorch 2.11 so has `x[-1:]`, without a guard on whether the axis is empty.
    if resolved is None and isinstance(index, int) and hint_of(size) is not None:
        return max(index + size, 0) if index < 0 else min(index, size)
    return resolved


def _guard_if_one(condition: Any, default: bool) -> bool:
    """A length that is 1 at the trace's point, such as that of `x[:1]`, must still broadcast."""
    node: Any = getattr(condition, "node", None)
    if node and node.hint == (not default):
        point = get_private(node.shape_env, "backed_var_to_val")
        for test in node.expr.atoms(sympy.Eq, sympy.Ne):
            if 1 in test.args and all(side.xreplace(point) == 1 for side in test.args):
                return bool(condition)
    return _guard_or(condition, default)


def no_check_of_ranges() -> contextlib.AbstractContextManager[Any]:
    """Export would refuse a module that branches on a size within the size's range."""
    return patch(_trace, "produce_guards_and_solve_constraints", lambda *args, **kwargs: None)


def sizes_may_be_zero() -> contextlib.AbstractContextManager[Any]:
    """With a positive symbol, `if size == 0` would leave no guard."""

    def make_symbol(*args: Any, positive: bool | None = None, **kwargs: Any) -> sympy.Symbol:
        return _make_symbol(*args, **kwargs, **({"nonnegative": True} if positive else {}))

    return patch(symbolic_shapes, "make_symbol", make_symbol)
