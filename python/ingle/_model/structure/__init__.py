"""How a method's Python arguments and results map onto its flat lists of tensors.

The frontend calls `flatten` and `describe_call`, with `Scalar` and `StateNames`; a loaded model
reads the text back with `CallStructure`. docs/formats.md describes it.
"""

from ingle._model.structure.binding import CallStructure, convert_scalar
from ingle._model.structure.metadata import (
    Demands,
    StateNames,
    check_example_fits,
    describe_call,
    describe_named_tensors,
    name_args,
)
from ingle._model.structure.trees import Scalar, find_leaves, flatten, is_tensor, map_leaves

__all__ = [
    "CallStructure",
    "Demands",
    "Scalar",
    "StateNames",
    "check_example_fits",
    "convert_scalar",
    "describe_call",
    "describe_named_tensors",
    "find_leaves",
    "flatten",
    "is_tensor",
    "map_leaves",
    "name_args",
]
