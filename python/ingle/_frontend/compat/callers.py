"""The module that `torch.compile` was given, which it does not tell its backend."""

import sys
from types import FrameType

import torch

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._dynamo.eval_frame import OptimizedModule

    _MODULE_CALL = torch.nn.Module._wrapped_call_impl.__code__


def find_compiled_module() -> torch.nn.Module | None:
    """The innermost one that this thread is calling. None under a compiled function."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code is _MODULE_CALL:
            module: torch.nn.Module = frame.f_locals["self"]
            if isinstance(module, OptimizedModule):
                original: torch.nn.Module = get_private(module, "_orig_mod")
                return original
            # As after `module.compile()`.
            if get_private(module, "_compiled_call_impl") is not None:
                return module
        frame = frame.f_back
    return None
