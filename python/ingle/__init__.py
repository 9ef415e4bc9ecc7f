"""Compiles a PyTorch module into a small native library.

Only `compile`, `tune`, `verify`, `to_mlir`, `External` and `empty_weights` import PyTorch: `load`,
`from_mlir` and `from_onnx` do not.
"""

from ingle._compiler import compile, to_mlir, verify
from ingle._errors import Error
from ingle._foreign import from_mlir, from_onnx
from ingle._frontend.empty_weights import empty_weights
from ingle._frontend.external import External
from ingle._frontend.method import Method
from ingle._model.loading import load
from ingle._model.model import Model
from ingle._tuning import tune

__all__ = [
    "Error",
    "External",
    "Method",
    "Model",
    "compile",
    "empty_weights",
    "from_mlir",
    "from_onnx",
    "load",
    "to_mlir",
    "tune",
    "verify",
]
