"""Keeps autograd from taking a model's results for constants. `torch` is the module."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from ingle._errors import Error


def find_differentiated(tensors: Sequence[Any], torch: Any) -> list[Any]:
    """Those whose derivative autograd is tracking, backward or forward."""
    duals, tracked = [], []
    for tensor in tensors:
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            duals.append(tensor)
        elif tensor.requires_grad and torch.is_grad_enabled():
            tracked.append(tensor)
    return duals or tracked


def attach(method: str, result: Any, sources: Sequence[Any], torch: Any) -> None:
    """Tells autograd that `result` was written from `sources`, by a step with no derivative."""
    if isinstance(result, torch.Tensor) and (result.is_floating_point() or result.is_complex()):
        _define_function(torch).apply(result, method, *sources)


@functools.cache
def _define_function(torch: Any) -> Any:
    class IngleCall(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, result: Any, method: str, *sources: Any) -> Any:
            ctx.method = method
            ctx.mark_dirty(result)
            return result

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> NoReturn:
            raise Error(
                f"{ctx.method}: has no derivative, since Ingle compiles for inference only; train "
                "the module itself, or detach the results to use them as constants"
            )

        jvp = backward

    return IngleCall
