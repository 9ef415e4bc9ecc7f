"""Works around faults and noise of torch.export, and listens to what it does."""

import contextlib
import functools
import keyword
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from ingle._frontend.compat.exporting import ValueNeeded
from ingle._frontend.compat.patches.global_hooks import no_global_hooks_on_wrappers
from ingle._frontend.compat.patches.linalg_checks import keeping_linalg_checks
from ingle._frontend.compat.patches.replacing import patch, patch_for_this_thread
from ingle._frontend.compat.quantization import tracing_fake_quantization
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._dynamo import eval_frame
    from torch._export import utils
    from torch._subclasses import fake_tensor
    from torch.export import _trace
    from torch.fx.proxy import TracerBase

_TORCH_FOLDER = f"{Path(torch.__file__).parent}/"


@contextlib.contextmanager
def mending_export() -> Iterator[None]:
    """Goes around export, and around the decomposition of what it gives."""
    with (
        # FX pastes names into Python source, which fails for `in`, or one with a quote.
        patch(torch.fx.graph, "_format_target", _spell_attribute),
        # Export prints its whole graph when it needs a tensor's value.
        mock.patch.object(_trace, "print", create=True),
        # This would put stale copies in the place of the module's lists and dicts.
        patch(_trace, "_detect_attribute_assignment", contextlib.nullcontext),
        _load_composite_ops_once(),
        patch_for_this_thread(torch.fx.Tracer, "call_module", _call_layer),
        no_global_hooks_on_wrappers(),
        keeping_linalg_checks(),
        _annotate_only_this_thread(),
        tracing_fake_quantization(),
    ):
        yield


def _spell_attribute(base: str, path: str) -> str:
    for name in path.split("."):
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        base = f"{base}.{name}" if plain else f"getattr({base}, {name!a})"
    return base


def _load_composite_ops_once() -> contextlib.AbstractContextManager[Any]:
    """PyTorch loads them all again for each namespace, which is half the time of a small trace."""
    name = "_materialize_cpp_cia_ops"
    return patch(utils, name, functools.cache(get_private(utils, name)))


def _call_layer(original: Any, tracer: Any, *args: Any) -> Any:
    """The tracer does not notice when an exception ends a layer's call, and fails at the next."""
    depth = len(tracer.module_stack)
    try:
        return original(tracer, *args)
    finally:
        while len(tracer.module_stack) > depth:
            tracer.module_stack.popitem()


def _annotate_only_this_thread() -> contextlib.AbstractContextManager[Any]:
    """During an export, Dynamo's code on every thread would edit one dict, with no lock."""
    owner = threading.get_ident()

    def annotate(entries: dict[str, Any]) -> contextlib.AbstractContextManager[Any]:
        is_owner = threading.get_ident() == owner
        return torch.fx.traceback.annotate(entries) if is_owner else contextlib.nullcontext()

    stand_in = SimpleNamespace(**vars(torch.fx.traceback) | {"annotate": annotate})
    return mock.patch.object(eval_frame, "fx_traceback", stand_in, create=True)


def choosing_frames(
    choose: Callable[[traceback.StackSummary], traceback.StackSummary],
) -> contextlib.AbstractContextManager[Any]:
    """Picks each node's stack trace. Export keeps only the lines of functions named `forward`."""
    return patch(TracerBase, "_filter_traceback_frames", lambda _, frames: choose(frames))


def keeping_nodes(
    is_kept: Callable[[torch.fx.Node], bool],
) -> contextlib.AbstractContextManager[None]:
    """PyTorch takes none of these for dead code."""

    def is_impure(original: Any, node: torch.fx.Node, *args: Any, **kwargs: Any) -> bool:
        return bool(original(node, *args, **kwargs)) or is_kept(node)

    return patch_for_this_thread(torch.fx.Node, "is_impure", is_impure)


def silencing_failed_ops() -> contextlib.AbstractContextManager[Any]:
    """PyTorch logs the traceback of an op that fails on fake tensors."""
    return patch(get_private(fake_tensor, "log"), "disabled", True)


def reporting_needed_values(
    report: Callable[[Exception], None],
) -> contextlib.AbstractContextManager[None]:
    """Reports each `ValueNeeded` that this thread makes, whether or not it is caught."""

    def initialize(original: Any, error: Exception, *args: Any) -> None:
        original(error, *args)
        report(error)

    return patch_for_this_thread(ValueNeeded, "__init__", initialize)


def wrapping_control_flow(
    wrap: Callable[[Callable[..., Any]], Callable[..., Any]],
) -> contextlib.AbstractContextManager[None]:
    """Wraps what PyTorch itself gets from `torch.compile`, as it does for cond and while_loop."""

    def compile(original: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = original(*args, **kwargs)
        # The frame in between is that of `for_this_thread`.
        is_pytorchs_call = sys._getframe(2).f_code.co_filename.startswith(_TORCH_FOLDER)
        return wrap(compiled) if is_pytorchs_call else compiled

    return patch_for_this_thread(torch, "compile", compile)
