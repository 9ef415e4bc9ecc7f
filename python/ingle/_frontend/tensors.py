"""What every part of the frontend asks about a tensor, real or fake."""

from collections.abc import Iterator
from typing import Any

import torch

from ingle._frontend.compat.modules import buffers_of, parameters_of
from ingle._frontend.compat.symbols import expression_of, hint_of, was_unbacked

# Each dtype's element type in MLIR, and its code in PyTorch's ScalarType.
DTYPES = {
    torch.uint8: ("ui8", 0),
    torch.int8: ("si8", 1),
    torch.int16: ("si16", 2),
    torch.int32: ("si32", 3),
    torch.int64: ("si64", 4),
    torch.float16: ("f16", 5),
    torch.float32: ("f32", 6),
    torch.float64: ("f64", 7),
    torch.complex32: ("complex<f16>", 8),
    torch.complex64: ("complex<f32>", 9),
    torch.complex128: ("complex<f64>", 10),
    torch.bool: ("i1", 11),
    torch.bfloat16: ("bf16", 15),
    torch.float8_e5m2: ("f8E5M2", 23),
    torch.float8_e4m3fn: ("f8E4M3FN", 24),
    torch.float8_e5m2fnuz: ("f8E5M2FNUZ", 25),
    torch.float8_e4m3fnuz: ("f8E4M3FNUZ", 26),
}


def has_data(tensor: torch.Tensor) -> bool:
    """Not so on the meta device, nor for a fake tensor, whose memory is there."""
    return tensor.untyped_storage().device.type != "meta"


def is_spellable(tensor: torch.Tensor) -> bool:
    """Whether the `torch` dialect has a type for it."""
    return tensor.layout == torch.strided and not tensor.is_nested and tensor.dtype in DTYPES


def explain_unspellable(tensor: torch.Tensor) -> str | None:
    """A noun phrase and advice, for an error."""
    if tensor.is_quantized:
        return f"a tensor of dtype {tensor.dtype}; use its .dequantize(), or its .int_repr()"
    if tensor.dtype not in DTYPES:
        return f"a tensor of dtype {tensor.dtype}; convert it with .to()"
    return None if is_spellable(tensor) else "a sparse or nested tensor; use a dense one"


def static_extents(tensor: torch.Tensor) -> list[int | None]:
    """A symbolic extent counts if guards have fixed it, but not if only an assertion has.

    One that was 1 while tracing always has such a guard, since only a static 1 broadcasts.
    """

    def static(size: Any) -> int | None:
        if isinstance(size, int):
            return size
        if was_unbacked(size):
            return None
        if (expression := expression_of(size)).is_number:
            return int(expression)
        return 1 if hint_of(size) == 1 else None

    return list(map(static, tensor.shape))


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    """A complex tensor gets a last axis for its two parts."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    """Its elements, or the pairs of parts of complex ones, viewed as integers of the same width."""
    parts = as_real(tensor.detach().resolve_neg())
    return parts.view(getattr(torch, f"int{8 * parts.element_size()}"))


def own_tensors(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """A module's parameters, buffers and plain tensor attributes, without its children's."""
    for attributes in (parameters_of(module), buffers_of(module), vars(module)):
        for name, value in attributes.items():
            if isinstance(value, torch.Tensor):
                yield name, value
