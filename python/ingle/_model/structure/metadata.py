"""Describes an example call as the metadata that the compiler stores with a method."""

import dataclasses
import inspect
import json
import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ingle._errors import Error
from ingle._model.structure.trees import Describer, Tree, find_nodes, find_tensor_nodes, is_tensor
from ingle._model.structure.updates import Update

# A structure has the second version only if a reader of the first would get it wrong.
VERSIONS = (1, 2)

Parameter = inspect.Parameter


@dataclasses.dataclass
class StateNames:
    """What Python knows of a module's attributes. Names that are not state do no harm."""

    # Attributes that are an int, float or bool, and not a tensor.
    scalars: Sequence[str] = ()
    # For each attribute that several paths reach, all of them in any order.
    tied: Sequence[Sequence[str]] = ()


@dataclasses.dataclass
class Demands:
    """What a method's result depends on, beside its inputs' values. Inputs go by their index."""

    contiguous: list[int] = dataclasses.field(default_factory=list)
    # Those that must start where their memory does.
    unshifted: list[int] = dataclasses.field(default_factory=list)
    # Groups in which no two may be the same object.
    distinct: list[list[int]] = dataclasses.field(default_factory=list)
    # The names of the dicts that must have the example's order.
    ordered: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Allowances:
    """How a call may differ from the example, and get the result that eager gives it."""

    # The int64 inputs that may be given as int32.
    int32: list[int] = dataclasses.field(default_factory=list)
    # The keywords that may be given as True or left out, whichever the example did.
    flags: list[str] = dataclasses.field(default_factory=list)
    # Each group of tensors that may be left out together, as what then stands in for them.
    omissions: list[list[Tree]] = dataclasses.field(default_factory=list)
    # Whether a dict may already have the keys that the method adds to it.
    added_keys: bool = False


def check_example_fits(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any], method: str
) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Error(f"the example arguments do not fit {method}: {error}") from None


def name_positional(signature: inspect.Signature) -> list[str]:
    return [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def name_args(signature: inspect.Signature, args: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each positional argument with its parameter's name, or `argument 2` if `*args` takes it."""
    names = name_positional(signature)
    names += [f"argument {i}" for i in range(len(names), len(args))]
    return list(zip(names, args, strict=False))


def describe_call(
    signature: inspect.Signature,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    result: object,
    *,
    state: StateNames | None = None,
    demands: Demands | None = None,
    allowances: Allowances | None = None,
    updates: Sequence[Update] = (),
) -> str:
    """The metadata of a method that gave `result` for these arguments.

    `signature` has no `self`. The method's inputs are the tensors of `args` and then of `kwargs`,
    and its outputs those of `result`, each in the order of `flatten`, which is torch.export's.
    The tensors that `updates` assign follow those outputs. A model takes the union of its methods'
    `state`.
    """
    check_example_fits(signature, args, kwargs, "the method")
    inputs = Describer(is_tensor)
    given = signature.bind(
        *[inputs.describe(value, name) for name, value in name_args(signature, args)],
        **{name: inputs.describe(value, name) for name, value in kwargs.items()},
    ).arguments
    parameters = [_describe_parameter(p, given.get(p.name)) for p in signature.parameters.values()]
    outputs = Describer(is_tensor)
    output = outputs.describe(result, "result")
    for update in updates:
        inputs.dicts[update.place]["update"] = {
            "removed": outputs.describe(update.removed, ""),
            "assigned": {"dict": outputs.describe_items(update.assigned, "")},
        }
    trees = [output, *(p["value"] for p in parameters if "value" in p)]
    has_objects = any("object" in node for tree in trees for _, node in find_nodes(tree))
    version = 2 if updates or has_objects else 1
    metadata = {"version": version, "parameters": parameters, "result": output}
    if allowances and allowances != Allowances():
        metadata["allowances"] = dataclasses.asdict(allowances)
    if demands and demands != Demands():
        metadata |= {"version": 2, "demands": dataclasses.asdict(demands)}
    if state and (state.scalars or state.tied):
        metadata["state"] = dataclasses.asdict(state)
    return json.dumps(metadata, separators=(",", ":"))


def describe_named_tensors(inputs: Sequence[str], outputs: Sequence[str]) -> str:
    """The metadata of a method whose inputs and outputs are tensors with names of any text."""
    parameters, taken = [], set(inputs)
    for index, name in enumerate(inputs):
        parameter = {"name": name, "kind": "positional_or_keyword", "required": True}
        if not name.isidentifier() or keyword.iskeyword(name):
            spelt = "_" + re.sub(r"\W", "_", name, flags=re.ASCII)
            while spelt in taken:
                spelt += "_"
            taken.add(spelt)
            parameter |= {"name": spelt, "keyword": name}
        parameters.append(parameter | {"value": {"tensor": index}})
    items = [[{"str": name}, {"tensor": index}] for index, name in enumerate(outputs)]
    metadata = {"version": 1, "parameters": parameters, "result": {"dict": items, "record": []}}
    return json.dumps(metadata, separators=(",", ":"))


def _describe_parameter(parameter: Parameter, given: Any) -> Tree:
    """`given` has trees in place of the example's values, and is None if it left this out."""
    description: Tree = {"name": parameter.name, "kind": parameter.kind.name.lower()}
    value: Tree | None
    if parameter.kind == Parameter.VAR_POSITIONAL:
        value, required = {"tuple": list(given or ())}, bool(given)
    elif parameter.kind == Parameter.VAR_KEYWORD:
        items = [[{"str": key}, tree] for key, tree in (given or {}).items()]
        value, required = {"dict": items}, bool(given)
    else:
        default = _describe_default(parameter.default)
        value = given or default
        required = value != default
        if given and default and _takes_only_scalars(given):
            description["default"], required = default, False
    return {**description, "required": required, **({"value": value} if value else {})}


def _takes_only_scalars(tree: Tree) -> bool:
    leaves = find_tensor_nodes(tree)
    return bool(leaves) and all("scalar" in leaf for leaf in leaves)


def _describe_default(default: object) -> Tree | None:
    try:
        return Describer(lambda _: False).describe(default, "")
    except Error:
        return None  # There is none, or it is an object that no argument can be compared with.
