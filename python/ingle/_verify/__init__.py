"""Compares a compiled module with eager PyTorch."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ingle import _compiler
from ingle._errors import Error
from ingle._external import External
from ingle._method import Method

if TYPE_CHECKING:
    import torch


def verify(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Method] | None = None,
    externals: Sequence[External] = (),
    target: str = "host",
    threads: int | None = None,
    tolerance: float | None = None,
) -> float:
    """Compiles the module, and compares one call with eager. Leaves it and `args` as they were.

    Results, state and arguments all count. Structure, shapes, dtypes, integers and the places of
    NaN and infinity must be the same, and each tensor of floats within `tolerance`.

    Args:
        module, args, kwargs, externals, target, threads: As for `compile`, but the values matter.
        dynamic_shapes: As for `compile`. The call has the example's sizes.
        methods: As for `compile`. Each is called once, in this order, so state carries over.
        tolerance: The relative L2 error allowed. The default is 1e-4, but 1e-2 if an argument, a
            weight or a result is float16, and 5e-2 if one is bfloat16.

    Returns:
        The largest relative L2 error of any tensor.

    Raises:
        Error: On a mismatch, with the first layer that differs; or as for `compile`.
    """
    from ingle._verify.eager import check_has_values, expendable
    from ingle._verify.layers import explain_by_layers
    from ingle._verify.outcome import Comparison, run_both

    module, calls = _compiler.read_calls(module, args, kwargs, methods, dynamic_shapes)
    comparison = Comparison(tolerance)
    build = functools.partial(
        _compiler.compile, externals=externals, target=target, threads=threads
    )
    check_has_values(module)
    model = build(module, methods=calls)
    with expendable(module) as eager:
        for name, call in calls.items():
            if difference := comparison.find_difference(*run_both(model, eager, name, call)):
                break
        else:
            return comparison.largest_error
    cause = explain_by_layers(module, calls, name, build, comparison)
    raise Error(f"{name} differs from eager PyTorch: {difference}\n{cause}")
