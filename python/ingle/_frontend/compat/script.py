"""The objects and graphs behind a TorchScript module.

Each name is looked up where it is used, since a release of PyTorch may come without TorchScript,
and traced modules must still compile there. A "script object" is the C++ object that a
`torch.jit.ScriptModule` wraps.
"""

from typing import Any

import torch

from ingle._frontend.compat.version import get_private


def _get_native(name: str) -> Any:
    return get_private(get_private(torch, "_C"), name)


def script_object_of(module: torch.nn.Module) -> Any:
    return get_private(module, "_c")


def is_script_object(value: object) -> bool:
    return isinstance(value, _get_native("ScriptModule"))


def class_of(script_object: object) -> Any:
    return get_private(script_object, "_type")()


def list_attributes(script_object: object) -> Any:
    """Each attribute's name and value, in the order of its class's types."""
    return _get_native("_jit_debug_module_iterators")(script_object)["named_attributes"]


def list_method_names(script_object: object) -> Any:
    return get_private(script_object, "_method_names")()


def get_method(script_object: object, name: str) -> Any:
    return get_private(script_object, "_get_method")(name)


def inline_calls(graph: object) -> None:
    _get_native("_jit_pass_inline")(graph)


def try_infer_type(value: object) -> Any:
    """The result has a `type()` if it has `success()`, and else a `reason()`."""
    return _get_native("_jit_try_infer_type")(value)


def parse_schema(schema: str) -> Any:
    return _get_native("parse_schema")(schema)


def list_overloads(name: str) -> Any:
    """The schemas of an op such as `aten::add`."""
    return _get_native("_jit_get_schemas_for_operator")(name)
