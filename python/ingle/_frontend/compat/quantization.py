"""What PyTorch's quantized layers hide: the weights that they have packed."""

import torch

from ingle._frontend.compat.version import get_private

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
