"""What the checks against eager PyTorch change in its runs, on their own thread."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ingle._frontend.compat.patches.replacing import patch_for_this_thread


@contextlib.contextmanager
def claiming_to_export(is_claimed: Callable[[], bool]) -> Iterator[None]:
    """Code that asks whether it is being traced hears yes whenever `is_claimed()`."""

    def answer(original: Callable[[], bool]) -> bool:
        return original() or is_claimed()

    with (
        patch_for_this_thread(torch.compiler, "is_compiling", answer),
        patch_for_this_thread(torch.compiler, "is_exporting", answer),
    ):
        yield


def replacing_truth(test: Callable[..., bool]) -> contextlib.AbstractContextManager[None]:
    """`test` gets PyTorch's `bool` of a tensor, and then the tensor."""
    return patch_for_this_thread(torch.Tensor, "__bool__", test)


@contextlib.contextmanager
def noting_raw_reads(note: Callable[[torch.Tensor], None]) -> Iterator[None]:
    """`note` gets each tensor whose elements Python takes with no op."""

    def read(original: Callable[..., Any], tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        note(tensor)
        return original(tensor, *args, **kwargs)

    with contextlib.ExitStack() as undo:
        for name in ("tolist", "numpy", "__dlpack__"):
            undo.enter_context(patch_for_this_thread(torch.Tensor, name, read))
        yield


def replacing_attention(attend: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    """`attend` gets PyTorch's `scaled_dot_product_attention`, and then its arguments."""
    return patch_for_this_thread(torch.nn.functional, "scaled_dot_product_attention", attend)
