"""Finds the user's layer and line for a node of a graph, a running call or a failure."""

import inspect
import re
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

from ingle._frontend.compat.nodes import find_module_path

TORCH_FOLDER = f"{Path(torch.__file__).parent}/"
_FRONTEND_FOLDER = f"{Path(__file__).parent}/"


@dataclass(frozen=True)
class Location:
    """Where an op came from. The root module's path is empty, as is an unknown file."""

    path: str = ""
    file: str = ""
    line: int = 0
    # The op that was decomposed, if this is one of its steps.
    origin: str = ""

    def error(self, message: str) -> str:
        """Lays out a message as the compiler does its own."""
        start = f"{self.file}:{self.line}: " if self.file else ""
        note = f"\n{start}note: in module '{self.path}'" if self.path else ""
        return f"{start}error: {message}{note}"


def location_of(node: Node) -> Location | None:
    if (path := find_module_path(node)) is None:
        return None
    path = without_wrapper(path)
    frames = re.findall(r'^ *File "([^<].*)", line (\d+)', node.stack_trace or "", re.MULTILINE)
    return Location(path, frames[-1][0], int(frames[-1][1])) if frames else Location(path)


def without_wrapper(path: str) -> str:
    """Export leaves the wrapper out of most paths if any submodule has two names."""
    first, _, rest = path.partition(".")
    return rest if first == "ingle_root" else path


def _user_frame(frames: Iterable[traceback.FrameSummary]) -> traceback.FrameSummary | None:
    """The model's innermost line outside PyTorch, or else its innermost one in torch.nn."""
    own = layer = None
    for frame in reversed(list(frames)):
        if frame.filename == f"{_FRONTEND_FOLDER}export/flat_call.py" and frame.name == "run":
            return own or layer
        if frame.filename.startswith(TORCH_FOLDER):
            if frame.name == "forward" and frame.filename.startswith(TORCH_FOLDER + "nn/"):
                layer = layer or frame
        elif not frame.filename.startswith(("<eval_with_key", "<frozen", _FRONTEND_FOLDER)):
            own = own or frame
    return None


def keep_user_frame(frames: traceback.StackSummary) -> traceback.StackSummary:
    frame = _user_frame(frames)
    return traceback.StackSummary.from_list([frame] if frame else [])


def location_of_frames(frames: traceback.StackSummary) -> Location:
    frame = _user_frame(frames)
    return Location("", frame.filename, frame.lineno or 0) if frame else Location()


def location_of_caller() -> Location:
    return location_of_frames(traceback.extract_stack())


def location_of_definition(method: Callable[..., Any]) -> Location:
    code = getattr(inspect.unwrap(method), "__code__", None)
    # The importer's own `forward` stands for a graph, which has no definition to point to.
    if not code or code.co_filename.startswith(_FRONTEND_FOLDER):
        return Location()
    return Location("", code.co_filename, code.co_firstlineno)
