"""Runs an example call in TorchScript, for what the types of a graph do not tell."""

from typing import Any

import numpy as np
import torch

from ingle._frontend.compat.pytree import tree_map_only
from ingle._frontend.compat.script import get_method
from ingle._frontend.method import Method

EXAMPLE_FAILURES = (RuntimeError, torch.jit.Error)


def run_example(module: Any, method: str, call: Method) -> Any:
    """May change the script object, but not the example or the random generator."""
    arguments = list(call.args), dict(call.kwargs)
    args, kwargs = tree_map_only((torch.Tensor, np.ndarray), _copy_tensor, arguments)
    with torch.no_grad(), torch.random.fork_rng([]):
        return get_method(module, method)(*args, **kwargs)


def _copy_tensor(example: Any) -> torch.Tensor:
    return torch.as_tensor(example).detach().clone()
