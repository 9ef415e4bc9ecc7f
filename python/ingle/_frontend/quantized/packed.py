"""Restates the layers of `torch.ao.quantization`, whose weights are packed in opaque objects."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F

from ingle._errors import Error
from ingle._frontend.compat.modules import buffers_of, children_of
from ingle._frontend.compat.quantization import PACKED_CHILD, call_packed_linear, packed_child_of
from ingle._frontend.module.checks import list_names
from ingle._frontend.quantized.editing import edit_table, name_forward_class, override

# By name, since PyTorch has deprecated them.
_LINEAR = "torch.ao.nn.quantized.dynamic.modules.linear.Linear"
_LINEAR_RELU = "torch.ao.nn.intrinsic.quantized.dynamic.modules.linear_relu.LinearReLU"
_EMBEDDINGS = "torch.ao.nn.quantized.modules.embedding_ops"
_STATIC = ("torch.ao.nn.quantized.modules.", "torch.ao.nn.intrinsic.quantized.modules.")
_DYNAMIC = ("torch.ao.nn.quantized.dynamic.", "torch.ao.nn.intrinsic.quantized.dynamic.")
# These are in those packages, but work on floats or hold another layer's weights.
_HARMLESS = ("FloatFunctional", "FXFloatFunctional", "PackedParams", "PackedParameter")
# The least scale that PyTorch's kernels choose for an input, and the one for an input of zeros.
_LEAST_SCALE, _BLANK_SCALE = 6.1e-5, 0.1


def restate_packed_layers(undo: contextlib.ExitStack, layers: Mapping[str, Any]) -> None:
    static, dynamic = [], []
    for path, layer in layers.items():
        owner = name_forward_class(layer)
        if owner in (_LINEAR, _LINEAR_RELU):
            _restate_linear(undo, layer, has_relu=owner == _LINEAR_RELU)
        elif owner == f"{_EMBEDDINGS}.Embedding" and layer.weight().dtype == torch.quint8:
            _restate_embedding(undo, layer)
        elif _comes_from(layer, (*_DYNAMIC, _EMBEDDINGS)):
            dynamic.append(path or type(layer).__name__)
        elif _comes_from(layer, _STATIC):
            static.append(path or type(layer).__name__)
    if static:
        raise Error(
            f"these layers are statically quantized, and pass on tensors of quint8: "
            f"{list_names(static)}; quantize the float module with prepare_pt2e and convert_pt2e "
            "of torchao, or compile the module that prepare_qat gave, before it is converted"
        )
    if dynamic:
        raise Error(
            f"these quantized layers are not supported: {list_names(dynamic)}; leave them in "
            "float32, as quantize_dynamic(module, {torch.nn.Linear}) does"
        )


def _comes_from(layer: torch.nn.Module, packages: tuple[str, ...]) -> bool:
    return any(
        f"{base.__module__}.".startswith(packages) and not base.__name__.endswith(_HARMLESS)
        for base in type(layer).__mro__
    )


def _replace_weights(undo: contextlib.ExitStack, layer: Any, **weights: Any) -> None:
    edit_table(undo, children_of(layer), remove=PACKED_CHILD)
    edit_table(undo, buffers_of(layer), add=weights)
    # quantize_dynamic leaves its new layers in training mode, which means nothing to them.
    undo.callback(setattr, layer, "training", layer.training)
    layer.training = False


def _unpack(weight: torch.Tensor) -> dict[str, torch.Tensor | None]:
    """Each row's scale and zero point, in a column. Zero points that are all 0 are left out."""
    if weight.qscheme() == torch.per_tensor_affine:
        scales, zeros = torch.tensor([weight.q_scale()]), torch.tensor([weight.q_zero_point()])
    else:
        scales, zeros = weight.q_per_channel_scales(), weight.q_per_channel_zero_points()
    return {
        "weight_levels": weight.int_repr(),
        "weight_scales": scales.float().unsqueeze(1),
        "weight_zeros": zeros.float().unsqueeze(1) if zeros.any() else None,
    }


def _dequantize_weight(layer: Any) -> torch.Tensor:
    steps = layer.weight_levels.float()
    if layer.weight_zeros is not None:
        steps = steps - layer.weight_zeros
    weight: torch.Tensor = steps * layer.weight_scales
    return weight


def _restate_embedding(undo: contextlib.ExitStack, layer: Any) -> None:
    _replace_weights(undo, layer, **_unpack(layer.weight()))
    override(
        undo, layer, forward=lambda self, indices: F.embedding(indices, _dequantize_weight(self))
    )


def _restate_linear(undo: contextlib.ExitStack, layer: Any, *, has_relu: bool) -> None:
    weight, bias = layer.weight(), layer.bias()
    bias = None if bias is None else bias.detach()
    if packed_child_of(layer).dtype == torch.float16:
        multiply = _multiply_by_halves
        _replace_weights(undo, layer, weight_halves=weight.half(), bias_values=bias)
    else:
        asks_for_fewer = has_relu or (layer.version or 0) >= 4
        steps = 127 if asks_for_fewer and _can_reduce_range(layer) else 255
        multiply = functools.partial(_multiply_by_levels, steps=steps)
        _replace_weights(undo, layer, **_unpack(weight), bias_values=bias)

    def forward(self: Any, x: torch.Tensor) -> torch.Tensor:
        y = multiply(self, x)
        return y.relu() if has_relu else y

    override(undo, layer, forward=forward)


def _can_reduce_range(layer: Any) -> bool:
    """Whether the engine that packed the weight takes inputs of 7 bits. QNNPACK's does not."""
    # The second row is nearer to 0 than to 1/127, but not than to 1/255.
    x = torch.zeros(3, layer.in_features)
    x[0], x[1, layer.weight().dequantize().abs().amax(0).argmax()] = 1e6, 3e3
    _, small, zero = call_packed_linear(layer, x, reduce_range=True)
    return torch.equal(small, zero)


def _multiply_by_halves(layer: Any, x: torch.Tensor) -> torch.Tensor:
    return F.linear(x, layer.weight_halves.float(), layer.bias_values)


def _multiply_by_levels(layer: Any, x: torch.Tensor, steps: int) -> torch.Tensor:
    if not x.numel():
        return x.new_empty(*x.shape[:-1], layer.out_features)
    scale, zero = _choose_scale(x, steps)
    # The kernels clamp to a whole byte, however few steps the range has.
    rounded = torch.fake_quantize_per_tensor_affine(x, scale, zero.int(), 0, 255)
    return F.linear(rounded, _dequantize_weight(layer), layer.bias_values)


def _choose_scale(x: torch.Tensor, steps: int) -> tuple[torch.Tensor, torch.Tensor]:
    """One scale and zero point for all of `x`, with the roundings of PyTorch's kernels."""
    least, most = x.amin().clamp(max=0).double(), x.amax().clamp(min=0).double()
    exact = (most - least) / steps
    exact = exact.where(~(1 / exact.float()).isinf(), _BLANK_SCALE)
    # A range that is too narrow is stretched, and keeps the place of its zero.
    below, above = -least / exact, most / exact
    zero = below.where(-below < steps - above, steps - above)
    # As a byte, the zero point shows the compiler its range.
    return exact.float().clamp(min=_LEAST_SCALE), zero.clamp(0, steps).round().to(torch.uint8)
