"""Lets a module be traced when its tensors have no data."""

import contextlib
from collections.abc import Iterator

import torch

from ingle._frontend.compat.tensors import FakeTensor, FakeTensorMode
from ingle._frontend.module.state import find_attributes


@contextlib.contextmanager
def meta_tensors_on_cpu(module: torch.nn.Module) -> Iterator[None]:
    """Puts a fake CPU tensor in the place of each meta tensor, for a while.

    Export would write the meta device into the graph, and refuse inputs on the CPU.
    """
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    with contextlib.ExitStack() as undo:
        for attribute in find_attributes(module):
            tensor = attribute.tensor
            if not tensor.is_meta:
                continue
            fake: torch.Tensor = FakeTensor(mode, tensor.detach(), torch.device("cpu"))
            if isinstance(tensor, torch.nn.Parameter):
                fake = torch.nn.Parameter(fake, tensor.requires_grad)
            for holder in attribute.holders:
                undo.callback(holder.set, tensor)
                holder.set(fake)
        yield
