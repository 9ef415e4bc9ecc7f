"""How a method's Python arguments and results map onto its flat lists of tensors.

The frontend calls `flatten` and `describe_call`, with `Scalar` and `StateNames`; a loaded model
reads the text back with `CallStructure`. docs/formats.md describes it.
"""

from ingle._model.structure.binding import CallStructure
from ingle._model.structure.matching import convert_scalar
from ingle._model.structure.metadata import (
    Allowances,
    Demands,
    StateNames,
    check_example_fits,
    describe_call,
    describe_named_tensors,
    name_args,
)
from ingle._model.structure.trees import (
    Scalar,
    find_children,
    find_leaves,
    flatten,
    is_tensor,
    map_leaves,
)
from ingle._model.structure.updates import DictArguments, Update, apply_updates

__all__ = [
    "Allowances",
    "CallStructure",
    "Demands",
    "DictArguments",
    "Scalar",
    "StateNames",
    "Update",
    "apply_updates",
    "check_example_fits",
    "convert_scalar",
    "describe_call",
    "describe_named_tensors",
    "find_children",
    "find_leaves",
    "flatten",
    "is_tensor",
    "map_leaves",
    "name_args",
]
