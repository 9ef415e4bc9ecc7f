"""Makes a quantized module one that export can trace, with ordinary tensors and ops."""

import contextlib
from collections.abc import Iterator

import torch

from ingle._frontend.quantized.fake import restate_fake_quantizers
from ingle._frontend.quantized.packed import restate_packed_layers
from ingle._frontend.quantized.subclasses import unwrap_subclasses


@contextlib.contextmanager
def plain_quantized_layers(module: torch.nn.Module) -> Iterator[None]:
    """Changes the layers in place, for a while. The caller holds `EXPORT_LOCK`."""
    layers = dict(module.named_modules()) if isinstance(module, torch.nn.Module) else {}
    with contextlib.ExitStack() as undo:
        restate_packed_layers(undo, layers)
        restate_fake_quantizers(undo, layers)
        for layer in layers.values():
            unwrap_subclasses(undo, layer)
        yield
