"""Lets torchao's tensor subclasses be traced.

Such a tensor wraps ordinary ones, the levels and the scales, and states each op in terms of those.
They become buffers of its layer, and the tensor is put together from them whenever it is read.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from ingle._frontend.compat.modules import buffers_of, parameters_of
from ingle._frontend.compat.ops import short_name_of
from ingle._frontend.quantized.editing import edit_table, override

_Assemble = Callable[[torch.nn.Module], torch.Tensor]


def unwrap_subclasses(undo: contextlib.ExitStack, layer: torch.nn.Module) -> None:
    for table in (parameters_of(layer), buffers_of(layer)):
        for name, tensor in list(table.items()):
            if _is_wrapper(tensor):
                parts: dict[str, torch.Tensor] = {}
                # These are the names that torchao gives the parts in a safetensors file.
                assemble = _take_apart(tensor, f"_{name}", parts)
                edit_table(undo, table, remove=name)
                edit_table(undo, buffers_of(layer), add=parts)
                override(undo, layer, **{name: property(assemble)})


def restate_wrapper_call(function: Any, args: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """Such a tensor takes these calls only in the dispatcher, where export cannot follow it."""
    aten = torch.ops.aten
    # This is how an ExportedProgram reads a part.
    if short_name_of(function) == "access_subclass_inner_tensor" and _is_wrapper(args[0]):
        return getattr, args
    if function is aten.linear.default and any(map(_is_wrapper, args)):
        return F.linear, args
    if function in (F.embedding, torch.embedding, aten.embedding.default):
        return function, [item.dequantize() if _is_wrapper(item) else item for item in args]
    return function, args


def _is_wrapper(tensor: object) -> bool:
    is_from_torchao = any(base.__module__.startswith("torchao.") for base in type(tensor).__mro__)
    return is_from_torchao and hasattr(tensor, "__tensor_flatten__")


def _take_apart(tensor: Any, name: str, parts: dict[str, torch.Tensor]) -> _Assemble:
    if not _is_wrapper(tensor):
        parts[name] = tensor
        return lambda layer: getattr(layer, name)
    fields, settings = tensor.__tensor_flatten__()
    inner = {
        field: _take_apart(getattr(tensor, field), f"{name}_{field}", parts) for field in fields
    }
    unflatten, shape, strides = type(tensor).__tensor_unflatten__, tensor.shape, tensor.stride()
    return lambda layer: unflatten(
        {field: assemble(layer) for field, assemble in inner.items()}, settings, shape, strides
    )
