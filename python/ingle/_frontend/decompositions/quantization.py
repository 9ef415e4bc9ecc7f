"""Rules for the few of PT2E's ops that have no lowering."""

import torch
from torch import Tensor

from ingle._frontend.compat.decomposing import Rule
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import MISTYPED

_LEAST_PEAK = 1e-5


def choose_for_tokens(x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    if dtype != torch.int8:
        raise NotImplementedError("another dtype")
    peaks = x.abs().amax(-1, keepdim=True)
    peaks = peaks.float() if x.dtype == torch.float16 else peaks
    return peaks.clamp(min=_LEAST_PEAK) / 127, torch.zeros_like(peaks)


def quantize_to_range(
    x: Tensor, scale: Tensor, zero: Tensor, lowest: Tensor, highest: Tensor, dtype: torch.dtype
) -> Tensor:
    zero, lowest, highest = (number.reshape(()).float() for number in (zero, lowest, highest))
    steps = x.float() * (1 / scale.reshape(()).double()).float()
    return (steps.round() + zero).clamp(lowest, highest).to(dtype)


def find_library_rules() -> dict[OpOverload, Rule]:
    """The ops exist only once some code has imported the part of PyTorch that defines them."""
    ops = torch.ops.quantized_decomposed
    if not hasattr(ops, "quantize_per_tensor"):
        return {}
    # While it is traced, it gives float64 and int64.
    MISTYPED.add(ops.choose_qparams_per_token.default)
    return {
        ops.choose_qparams_per_token.default: choose_for_tokens,
        ops.quantize_per_tensor.tensor2: quantize_to_range,
        ops.convert_element_type.no_fuse: lambda x, dtype: x.to(dtype, copy=True),
    }
