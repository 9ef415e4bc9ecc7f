"""Builds a module without the memory for its parameters."""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


@contextlib.contextmanager
def empty_weights() -> Iterator[None]:
    """Within this, the modules that a thread builds have their parameters on the meta device.

    Unlike `torch.device("meta")`, it keeps the values of buffers, which a checkpoint may not have.
    Compile such a module with `weights=`.
    """
    import torch
    from torch.utils.weak import WeakTensorKeyDictionary

    thread = threading.get_ident()
    # A parameter that is registered twice stays tied.
    twins = WeakTensorKeyDictionary()

    def discard(_: object, name: str, parameter: torch.nn.Parameter) -> torch.nn.Parameter:
        is_plain = type(parameter) is torch.nn.Parameter and not parameter.is_meta
        if not is_plain or threading.get_ident() != thread:
            return parameter
        if parameter not in twins:
            twins[parameter] = torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)
            vars(twins[parameter]).update(vars(parameter))
            if parameter.layout == torch.strided and not parameter.is_nested:
                memory = weakref.ref(parameter.untyped_storage())
                layout = parameter.storage_offset(), parameter.shape, parameter.stride()
                _discarded()[twins[parameter]] = memory, parameter.dtype, layout
        twin: torch.nn.Parameter = twins[parameter]
        return twin

    register = torch.nn.modules.module.register_module_parameter_registration_hook
    with register(discard):  # type: ignore[arg-type]
        yield


def find_discarded(parameter: torch.Tensor) -> torch.Tensor | None:
    """What `empty_weights` replaced by `parameter`, if a list, a closure or a view still has it."""
    import torch

    if parameter not in _discarded():
        return None
    memory, dtype, layout = _discarded()[parameter]
    if (storage := memory()) is None:
        return None
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *layout)


@functools.cache
def _discarded() -> Any:
    from torch.utils.weak import WeakTensorKeyDictionary

    return WeakTensorKeyDictionary()
