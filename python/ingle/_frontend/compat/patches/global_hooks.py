"""Keeps the hooks that are registered for all modules away from those that only wrap the user's."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from ingle._frontend.compat.modules import find_global_hooks
from ingle._frontend.compat.patches.replacing import patch_for_this_thread


def no_global_hooks_on_wrappers() -> contextlib.AbstractContextManager[Any]:
    if not find_global_hooks():
        return contextlib.nullcontext()
    return patch_for_this_thread(torch.nn.Module, "_call_impl", _call)


def _call(call: Callable[..., Any], module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    is_wrapper = type(module).__module__.startswith(("torch.export.", "ingle."))
    # A graph of export's has the hooks' ops in it already.
    is_traced = isinstance(module, torch.fx.GraphModule) and any(
        "val" in node.meta for node in module.graph.nodes
    )
    if is_wrapper or is_traced:
        return module.forward(*args, **kwargs)
    return call(module, *args, **kwargs)
