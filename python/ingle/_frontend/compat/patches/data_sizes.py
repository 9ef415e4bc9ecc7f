"""Mends what a library's shape rule says of a size that comes from data."""

import contextlib
from typing import Any

from ingle._frontend.compat.patches.replacing import patch_for_this_thread
from ingle._frontend.compat.version import private_names

with private_names():
    from torch._library.fake_impl import FakeImplCtx


def sizes_from_zero() -> contextlib.AbstractContextManager[None]:
    """The older way to make such a size asserts that it is at least 2, as for the result of nms."""

    def make_size(_: Any, context: Any, **bounds: Any) -> Any:
        return context.new_dynamic_size(**bounds)

    return patch_for_this_thread(FakeImplCtx, "create_unbacked_symint", make_size)
