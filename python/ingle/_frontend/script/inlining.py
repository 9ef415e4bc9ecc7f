"""Prepares a method's TorchScript graph for writing, and finds the source lines of its nodes."""

import re
from typing import Any

import torch

from ingle._frontend.compat.script import get_method, inline_calls
from ingle._frontend.locations import TORCH_FOLDER
from ingle._frontend.script.max_norm import restore_max_norm
from ingle._frontend.script.objects import Instance

_NO_GRAD = "__torch__.torch.autograd.grad_mode.no_grad"
# A node that keeps the source line of an inlined call.
CALL_SITE = "ingle::CallSite"


def load_graph(instance: Instance, method: str) -> Any:
    """A copy of a method's graph, in which only the calls of modules' methods remain.

    Python cannot reach the functions of a loaded module, but PyTorch's inliner can.
    """
    graph = get_method(instance.module, method).graph.copy()
    restore_max_norm(graph)
    for call in graph.findAllNodes("prim::CallFunction"):
        graph.create(CALL_SITE, 0).insertBefore(call).copyMetadata(call)
    for call in graph.findAllNodes("prim::CallMethod"):
        receiver = call.inputsAt(0)
        if not _is_new_object(receiver):
            # The inliner passes over a call whose receiver's class it cannot see.
            cast = graph.create("prim::unchecked_cast", [receiver]).insertBefore(call)
            call.replaceInput(0, cast.output().setType(torch.AnyType.get()))
    inline_calls(graph)
    return graph


def _is_new_object(value: Any) -> bool:
    return bool(value.node().kind() == "prim::CreateObject")


def is_no_grad(value: Any) -> bool:
    return _is_new_object(value) and value.type().annotation_str == _NO_GRAD


def source_of(node: Any) -> tuple[str, int] | None:
    """A node's file and line. Of a trace's stack, this takes the user's innermost frame."""
    source = node.sourceRange()
    if scripted := re.match(r'\s*File "(.*)", line (\d+)', source):
        return scripted[1], int(scripted[2])
    frames = re.findall(r"^(.*)\((\d+)\): ", source.partition("/jit/_trace.py")[0], re.MULTILINE)
    frames.sort(key=lambda frame: frame[0].startswith(TORCH_FOLDER))
    return (frames[0][0], int(frames[0][1])) if frames else None
