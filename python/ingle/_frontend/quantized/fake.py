"""Lets `FakeQuantize` modules be traced, whose code branches on the values of two buffers."""

import contextlib
import copy
from collections.abc import Mapping
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.compat.modules import buffers_of
from ingle._frontend.module.checks import list_names
from ingle._frontend.quantized.editing import edit_table, name_forward_class, override
from ingle._frontend.tensors import has_data

_PACKAGES = ("torch.ao.quantization.fake_quantize", "torchao.quantization.pt2e.fake_quantize")
_PLAIN, _FUSED = "FakeQuantize", "FusedMovingAvgObsFakeQuantize"
_SWITCHES = ("observer_enabled", "fake_quant_enabled")


def restate_fake_quantizers(undo: contextlib.ExitStack, layers: Mapping[str, Any]) -> None:
    found = {
        path: layer
        for path, layer in layers.items()
        if _find_kind(layer) in (_PLAIN, _FUSED) and has_data(layer.observer_enabled)
    }
    # Training mode has an error of its own.
    found = {path: layer for path, layer in found.items() if not layer.training}
    if observing := [path for path, layer in found.items() if layer.observer_enabled[0] == 1]:
        raise Error(
            f"these fake quantizers still choose new scales in each call: {list_names(observing)}; "
            "fix the scales with module.apply(torch.ao.quantization.disable_observer)"
        )
    for layer in found.values():
        is_on = bool(layer.fake_quant_enabled[0] == 1)
        if is_on and _find_kind(layer) == _FUSED:
            edit_table(undo, buffers_of(layer), add=_find_fresh_scales(layer))
        override(undo, layer, forward=_quantize if is_on else _pass_on)


def find_switches(module: torch.nn.Module) -> list[torch.Tensor]:
    """The buffers whose values the restated layers take for granted."""
    restated = (m for m in module.modules() if type(m).forward in (_quantize, _pass_on))
    return [getattr(layer, name) for layer in restated for name in _SWITCHES]


def _find_kind(layer: torch.nn.Module) -> str:
    package, _, name = name_forward_class(layer).rpartition(".")
    return name if package in _PACKAGES else ""


def _find_fresh_scales(layer: Any) -> dict[str, torch.Tensor]:
    """The fused kernel works them out from the observer's range in each call."""
    twin = copy.deepcopy(layer)
    channels = layer.activation_post_process.min_val.numel()
    twin(torch.zeros([1] * max(layer.ch_axis, 0) + [channels, 1]))
    fresh = {name: getattr(twin, name) for name in ("scale", "zero_point")}
    return {name: new for name, new in fresh.items() if not torch.equal(new, getattr(layer, name))}


def _quantize(self: Any, X: torch.Tensor) -> torch.Tensor:
    observer = self.activation_post_process
    levels = observer.quant_min, observer.quant_max
    if self.is_per_channel:
        return torch.fake_quantize_per_channel_affine(
            X, self.scale, self.zero_point, self.ch_axis, *levels
        )
    return torch.fake_quantize_per_tensor_affine(X, self.scale, self.zero_point, *levels)


def _pass_on(self: Any, X: torch.Tensor) -> torch.Tensor:
    return X
