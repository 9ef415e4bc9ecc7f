"""Spares `run_decompositions` the kernels that it would register for devices that no trace uses.

It registers them anew for every composite op, which is most of the time that a small trace takes.
"""

import contextlib
from collections.abc import Iterator

from ingle._frontend.compat.patches.replacing import patch
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch.export import exported_program

_DEVICES = ("CPU", "CUDA", "Meta")


@contextlib.contextmanager
def few_devices() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in ("_AUTOGRAD_ALIAS_BACKEND_KEYS_TO_OVERRIDE", "_BACKEND_KEYS_TO_OVERRIDE"):
            keys = [k for k in get_private(exported_program, name) if k.name.endswith(_DEVICES)]
            stack.enter_context(patch(exported_program, name, keys))
        yield
