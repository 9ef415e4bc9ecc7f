"""Lets a size that varies be hashed, which PyTorch refuses."""

import contextlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ingle._frontend.compat.patches.replacing import patch_for_this_thread
from ingle._frontend.compat.symbols import hint_of

_TORCH_FOLDER = f"{Path(torch.__file__).parent}/"


def hashing_sizes(
    report: Callable[[torch.SymInt, types.FrameType], None],
) -> contextlib.AbstractContextManager[None]:
    """A size hashes as its value in this trace does. `report` also gets the frame that asked."""

    def hash_size(original: Any, size: torch.SymInt) -> int:
        if torch.compiler.is_dynamo_compiling():
            return int(original(size))
        # The frame in between is that of `for_this_thread`.
        frame = sys._getframe(2)
        if frame.f_code.co_filename.startswith(_TORCH_FOLDER) or hint_of(size) is None:
            return int(original(size))
        report(size, frame)
        return hash(hint_of(size))

    return patch_for_this_thread(torch.SymInt, "__hash__", hash_size)
