"""Compiles a PyTorch module into a small native library.

Only `compile`, `tune`, `verify`, `to_mlir`, `External` and `empty_weights` import PyTorch: `load`
does not.
"""

from ingle._compiler import compile, to_mlir
from ingle._empty import empty_weights
from ingle._errors import Error
from ingle._external import External
from ingle._loading import load
from ingle._method import Method
from ingle._model import Model
from ingle._tuning import tune
from ingle._verify import verify

__all__ = [
    "Error",
    "External",
    "Method",
    "Model",
    "compile",
    "empty_weights",
    "load",
    "to_mlir",
    "tune",
    "verify",
]
