"""Compiles a PyTorch module into a small native library.

Only `compile` and `to_mlir` import PyTorch: `load` works without it.
"""

from ingle._compiler import compile, to_mlir
from ingle._errors import Error
from ingle._method import Method
from ingle._model import Model, load

__all__ = ["Error", "Method", "Model", "compile", "load", "to_mlir"]
