"""The packed weights of PyTorch's quantized layers, and the ops behind its fake quantization."""

import contextlib
from collections.abc import Iterator

import torch

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._C import _dispatch_has_kernel_for_dispatch_key as has_kernel
    from torch.library import _scoped_library as scoped_library

_FAKE_QUANTIZE_OPS = (
    "fake_quantize_per_tensor_affine_cachemask",
    "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
    "fake_quantize_per_channel_affine_cachemask",
)

# The child in which such a layer keeps them.
PACKED_CHILD = "_packed_params"


def packed_child_of(layer: torch.nn.Module) -> torch.nn.Module:
    child: torch.nn.Module = get_private(layer, PACKED_CHILD)
    return child


def call_packed_linear(layer: torch.nn.Module, x: torch.Tensor, reduce_range: bool) -> torch.Tensor:
    """The product of a dynamically quantized Linear, without what its class does afterwards."""
    packed = get_private(packed_child_of(layer), PACKED_CHILD)
    result: torch.Tensor = torch.ops.quantized.linear_dynamic(x, packed, reduce_range)
    return result


@contextlib.contextmanager
def tracing_fake_quantization() -> Iterator[None]:
    """With no rule for their shapes, export would run these ops on zeros, of static sizes only."""

    def make_results(x: torch.Tensor, *_: object) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.empty_like(x), torch.empty_like(x, dtype=torch.bool)

    with scoped_library("aten", "IMPL") as library:
        for name in _FAKE_QUANTIZE_OPS:
            if not has_kernel(f"aten::{name}", "Meta"):
                library.impl(name, make_results, "Meta")
        yield
