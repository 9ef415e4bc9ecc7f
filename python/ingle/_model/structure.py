"""How a method's Python arguments and results map onto its flat lists of tensors.

The importer calls `flatten` and `describe_call`, with `Scalar` and `StateNames`; a loaded model
reads the text back with `CallStructure`. docs/formats.md describes it. Nothing here imports torch.
"""

import collections
import copy
import dataclasses
import functools
import inspect
import json
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._model.cuda import is_cuda_array

# A structure has the second version only if it has demands, which an older reader would ignore.
VERSIONS = (1, 2)
MAX_DEPTH = 100

Tree = dict[str, Any]
TensorTest = Callable[[Any], bool]
Parameter = inspect.Parameter

# For each kind of scalar, the Python types that it takes and its dtype in the library.
_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "bool"),
    "int": ((int,), "int64"),
    "float": ((int, float), "float64"),
}


@dataclasses.dataclass(frozen=True)
class Scalar:
    """Stands for an argument or result that is an int, float or bool of the run, not a constant.

    It counts as a tensor, since the library has it as one of rank 0.
    """

    kind: type[int] | type[float] | type[bool]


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


def is_tensor(value: object) -> bool:
    """Whether `value` is a NumPy array or a torch tensor."""
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def flatten(value: object, name: str, is_leaf: TensorTest = is_tensor) -> list[tuple[str, Any]]:
    """The tensors in `value`, depth first, with names such as `name.0` and `name.logits`.

    Where `name` is empty, they are `0` and `logits`.
    """
    describer = _Describer(is_leaf)
    describer.describe(value, name)
    return describer.tensors


def find_leaves(value: object, name: str) -> list[tuple[str, Any]]:
    """As `flatten`, but with all that is no container."""
    return flatten(value, name, lambda item: not isinstance(item, Mapping | tuple | list))


def map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """Copies a structure, and applies `function` to all but its containers, depth first."""
    if isinstance(value, Mapping):
        result = copy.copy(value) if isinstance(value, MutableMapping) else {}
        for key, item in value.items():
            result[key] = map_leaves(item, function)
        return result
    if isinstance(value, tuple | list):
        items = [map_leaves(item, function) for item in value]
        # A torch.Size holds only ints.
        kind = tuple if type(value).__name__ == "Size" else type(value)
        return getattr(value, "_make", kind)(items)
    return function(value)


def check_example_fits(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any], method: str
) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Error(f"the example arguments do not fit {method}: {error}") from None


def _name_positional(signature: inspect.Signature) -> list[str]:
    return [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def name_args(signature: inspect.Signature, args: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each positional argument with its parameter's name, or `argument 2` if `*args` takes it."""
    names = _name_positional(signature)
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
) -> str:
    """The metadata of a method that gave `result` for these arguments.

    `signature` has no `self`. The method's inputs are the tensors of `args` and then of `kwargs`,
    and its outputs those of `result`, each in the order of `flatten`, which is torch.export's.
    A model takes the union of its methods' `state`.
    """
    check_example_fits(signature, args, kwargs, "the method")
    inputs = _Describer(is_tensor)
    given = signature.bind(
        *[inputs.describe(value, name) for name, value in name_args(signature, args)],
        **{name: inputs.describe(value, name) for name, value in kwargs.items()},
    ).arguments
    parameters = [_describe_parameter(p, given.get(p.name)) for p in signature.parameters.values()]
    output = _Describer(is_tensor).describe(result, "result")
    metadata = {"version": 1, "parameters": parameters, "result": output}
    if demands and demands != Demands():
        metadata |= {"version": 2, "demands": dataclasses.asdict(demands)}
    if state and (state.scalars or state.tied):
        metadata["state"] = dataclasses.asdict(state)
    return json.dumps(metadata, separators=(",", ":"))


class Record(dict[Any, Any]):
    """What a dict subclass comes back as: its items are also attributes and positions."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"the result has no {name!r}, only {list(self)}")

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) or (isinstance(key, int) and key not in self):
            return tuple(self.values())[key]
        return super().__getitem__(key)


def convert_scalar(value: object, kind: str) -> np.ndarray[Any, Any] | None:
    """A Python or NumPy number as an array of rank 0, or None if it is not of this kind.

    As in TorchScript, a bool serves as an int, and both as a float.
    """
    accepted, dtype = _SCALARS[kind]
    if isinstance(value, np.generic):
        value = value.item()
    try:
        return np.array(value, dtype) if isinstance(value, accepted) else None
    except OverflowError:
        return None


class CallStructure:
    """Binds the calls of one method as its metadata says."""

    def __init__(self, metadata: str, input_count: int, output_count: int) -> None:
        self._input_count = input_count
        self._signature: inspect.Signature | None = None
        self.scalar_inputs: set[int] = set()
        self.scalar_outputs: list[int] = []
        self.state = StateNames()
        self._demands: Demands | None = None
        outputs = [{"tensor": i} for i in range(output_count)]
        self._result: Tree = outputs[0] if output_count == 1 else {"tuple": outputs}
        if not metadata:
            return
        try:
            description = json.loads(metadata)
            if description["version"] not in VERSIONS:
                raise Error(
                    f"its metadata has version {description['version']}, but this Ingle reads "
                    f"versions up to {VERSIONS[-1]}; upgrade Ingle or compile the model again"
                )
            parameters = description["parameters"]
            self._values = {p["name"]: p["value"] for p in parameters if "value" in p}
            self._required = [p["name"] for p in parameters if p["required"]]
            self._signature = inspect.Signature([_read_parameter(p) for p in parameters])
            self._positional = _name_positional(self._signature)
            self._result = description["result"]
            self._defaults = {
                p["name"]: _build(p["default"], ()) for p in parameters if "default" in p
            }
            leaves = [leaf for tree in self._values.values() for leaf in _find_leaves(tree)]
            if sorted(leaf["tensor"] for leaf in leaves) != list(range(input_count)):
                raise ValueError(f"it does not cover the {input_count} inputs")
            self.scalar_inputs = {leaf["tensor"] for leaf in leaves if "scalar" in leaf}
            self.scalar_outputs = [
                leaf["tensor"] for leaf in _find_leaves(self._result) if "scalar" in leaf
            ]
            if unknown := {leaf.get("scalar", "int") for leaf in leaves} - _SCALARS.keys():
                raise ValueError(f"it has scalars of the unknown kinds {unknown}")
            if state := description.get("state"):
                tied = [list(map(str, names)) for names in state["tied"]]
                self.state = StateNames(list(map(str, state["scalars"])), tied)
            if "demands" in description:
                self._demands = _read_demands(description["demands"], input_count)
            self.build_result(list(np.zeros(output_count)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Error(f"its metadata is malformed: {error!r}") from None

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """What the call gives for each input. Refuses arguments unlike those compiled for."""
        if self._signature is None:
            if kwargs:
                raise Error(f"got the keyword {next(iter(kwargs))!r}; pass the inputs by position")
            return list(args)
        try:
            # Binding takes a tenth of a small model's call.
            if kwargs or len(args) > len(self._positional):
                given: dict[str, Any] = self._signature.bind_partial(*args, **kwargs).arguments
            else:
                given = dict(zip(self._positional, args, strict=False))
        except TypeError as error:
            raise Error(f"{error}; the parameters are {self._signature}") from None
        for name in self._required:
            if name not in given:
                raise Error(f"argument '{name}' is missing; the model was compiled with it")
        inputs: list[Any] = [None] * self._input_count
        ordered = self._demands.ordered if self._demands else ()
        for name, value in (self._defaults | given).items():
            if name not in self._values:
                raise Error(f"the model was compiled without argument '{name}'; {_RECOMPILE}")
            _match(self._values[name], value, name, inputs, ordered)
        if self._demands:
            self._check_demands(self._demands, inputs)
        return inputs

    def _check_demands(self, demands: Demands, inputs: list[Any]) -> None:
        for index in (i for i in demands.contiguous if not _is_contiguous(inputs[i])):
            raise Error(
                f"argument '{self._name_input(index)}' is not contiguous, and what the module does "
                "depends on its strides; pass a contiguous copy"
            )
        for index in (i for i in demands.unshifted if getattr(inputs[i], "storage_offset", int)()):
            raise Error(
                f"argument '{self._name_input(index)}' starts in the middle of its memory, and "
                "what the module does depends on that; pass a .clone() of it"
            )
        for group in demands.distinct:
            seen: dict[int, int] = {}
            for index in group:
                if (first := seen.setdefault(id(inputs[index]), index)) != index:
                    raise Error(
                        f"arguments '{self._name_input(first)}' and '{self._name_input(index)}' "
                        "are the same object, which the module tests for; it was compiled for two "
                        "tensors, so pass a copy, or compile a method that takes the tensor once"
                    )

    def _name_input(self, index: int) -> str:
        marks = [np.zeros(()) for _ in range(self._input_count)]
        values = {name: _build(tree, marks) for name, tree in self._values.items()}
        return next((n for n, leaf in flatten(values, "") if leaf is marks[index]), str(index))

    def build_result(self, outputs: Sequence[Any]) -> Any:
        return _build(self._result, outputs)


_RECOMPILE = "compile it again with such arguments"


def _child_name(name: str, key: object) -> str:
    return f"{name}.{key}" if name else str(key)


def _field_names(value: object) -> list[str] | None:
    """The fields of a namedtuple, or of a struct sequence such as torch.max returns."""
    fields = getattr(value, "_fields", None) or getattr(value, "__match_args__", None)
    return list(fields) if fields else None


def _describe_constant(value: object) -> Tree | None:
    """Equal descriptions mean the same constant: 1, 1.0 and True differ, as do 0.0 and -0.0."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return {"none": None}
    if isinstance(value, bool):
        return {"bool": value}
    if isinstance(value, int):
        return {"int": int(value)}
    if isinstance(value, float):
        return {"float": repr(float(value))}
    if isinstance(value, str):
        return {"str": value}
    return None


class _Describer:
    """Turns values into trees, and numbers their tensors as it meets them."""

    def __init__(self, is_leaf: TensorTest) -> None:
        self._is_leaf = is_leaf
        self.tensors: list[tuple[str, Any]] = []

    def describe(self, value: Any, name: str, depth: int = 0) -> Tree:
        if depth > MAX_DEPTH:
            raise Error(f"'{name[:40]}...' is nested more than {MAX_DEPTH} deep, or holds itself")
        if isinstance(value, Scalar):
            self.tensors.append((name, value))
            return {"tensor": len(self.tensors) - 1, "scalar": value.kind.__name__}
        if self._is_leaf(value):
            self.tensors.append((name, value))
            return {"tensor": len(self.tensors) - 1}
        if constant := _describe_constant(value):
            return constant
        if isinstance(value, Mapping):
            return self._describe_mapping(value, name, depth)
        if isinstance(value, tuple | list):
            fields = _field_names(value)
            keys: Sequence[object] = fields or range(len(value))
            items = [
                self.describe(item, _child_name(name, key), depth + 1)
                for key, item in zip(keys, value, strict=True)
            ]
            if fields:
                return {"tuple": items, "name": type(value).__name__, "fields": fields}
            return {"list" if isinstance(value, list) else "tuple": items}
        advice = "use tensors, numbers, strings and None, in tuples, lists and dicts"
        if type(value).__module__ == "transformers.cache_utils":
            advice = "call the module with use_cache=False"
        raise Error(
            f"'{name}' is a {type(value).__name__}, which a compiled model cannot take or return; "
            + advice
        )

    def _describe_mapping(self, value: Mapping[Any, Any], name: str, depth: int) -> Tree:
        items = []
        for key, item in value.items():
            constant = _describe_constant(key)
            if constant is None:
                raise Error(f"'{name}' has the key {key!r}; use strings or numbers as keys")
            items.append([constant, self.describe(item, _child_name(name, key), depth + 1)])
        if type(value) is dict:
            return {"dict": items}
        # A ModelOutput leaves its None fields out of the dict, but keeps them as attributes.
        fields: Sequence[Any] = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        return {"dict": items, "record": [f.name for f in fields if f.name not in value]}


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
    leaves = _find_leaves(tree)
    return bool(leaves) and all("scalar" in leaf for leaf in leaves)


def _describe_default(default: object) -> Tree | None:
    try:
        return _Describer(lambda _: False).describe(default, "")
    except Error:
        return None  # There is none, or it is an object that no argument can be compared with.


def _read_parameter(description: Tree) -> Parameter:
    return Parameter(description["name"], getattr(Parameter, description["kind"].upper()))


def _read_demands(description: Tree, input_count: int) -> Demands:
    demands = Demands(*(list(description[field.name]) for field in dataclasses.fields(Demands)))
    for indices in (demands.contiguous, demands.unshifted, *demands.distinct):
        if not all(type(index) is int and 0 <= index < input_count for index in indices):
            raise ValueError(f"it has demands on {indices}, which are not all inputs")
    return demands


def _is_contiguous(tensor: Any) -> bool:
    if hasattr(tensor, "flags"):
        return bool(tensor.flags.c_contiguous)
    # The runtime takes no sparse tensor, and says so.
    is_strided = str(getattr(tensor, "layout", None)) == "torch.strided"
    return not is_strided or bool(tensor.is_contiguous())


def _sequence_items(tree: Tree) -> list[Tree] | None:
    items: list[Tree] | None = tree.get("tuple", tree.get("list"))
    return items


def _find_leaves(tree: Tree) -> list[Tree]:
    if "tensor" in tree:
        return [tree]
    children = _sequence_items(tree) or [item for _, item in tree.get("dict", ())]
    return [leaf for child in children for leaf in _find_leaves(child)]


def _match(tree: Tree, value: Any, name: str, inputs: list[Any], ordered: Sequence[str]) -> None:
    """Puts the tensors of `value` into `inputs`, if all else in it is as `tree` says."""
    if kind := tree.get("scalar"):
        inputs[tree["tensor"]] = convert_scalar(value, kind)
        if inputs[tree["tensor"]] is None:
            raise _mismatch(name, "an int of 64 bits" if kind == "int" else f"a {kind}", value)
    elif "tensor" in tree:
        if not (is_tensor(value) or isinstance(value, np.generic) or is_cuda_array(value)):
            raise _mismatch(name, "a tensor", value)
        inputs[tree["tensor"]] = value
    elif (items := _sequence_items(tree)) is not None:
        if not isinstance(value, tuple | list) or len(value) != len(items):
            raise _mismatch(name, f"a sequence of length {len(items)}", value)
        fields = tree.get("fields")
        if fields and _field_names(value) not in (None, fields):
            raise _mismatch(name, f"a tuple with the fields {fields}", value)
        for key, item, child in zip(fields or range(len(items)), items, value, strict=True):
            _match(item, child, _child_name(name, key), inputs, ordered)
    elif "dict" in tree:
        entries = {_build(key, ()): item for key, item in tree["dict"]}
        if not isinstance(value, Mapping) or value.keys() != entries.keys():
            raise _mismatch(name, f"a dict with the keys {list(entries)}", value)
        if name in ordered and list(value) != list(entries):
            raise Error(
                f"argument '{name}' has its keys in the order {list(value)}, but the module "
                f"iterates over it, and was compiled for the order {list(entries)}"
            )
        for key, item in entries.items():
            _match(item, value[key], _child_name(name, key), inputs, ordered)
    elif _describe_constant(value) != tree:
        raise _mismatch(name, repr(_build(tree, ())), value)


def _mismatch(name: str, expected: str, value: Any) -> Error:
    if is_tensor(value):
        came = "a tensor"
    elif isinstance(value, Mapping):
        came = f"a dict with the keys {list(value)}"
    elif isinstance(value, tuple | list):
        fields = _field_names(value)
        came = f"a {type(value).__name__} "
        came += f"with the fields {fields}" if fields else f"of length {len(value)}"
    else:
        came = repr(value) if _describe_constant(value) else f"a {type(value).__name__}"
    return Error(
        f"argument '{name}' is {came}, but the model was compiled for {expected}; {_RECOMPILE}"
    )


@functools.cache
def _namedtuple_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def _build(tree: Tree, tensors: Sequence[Any]) -> Any:
    if "tensor" in tree:
        tensor = tensors[tree["tensor"]]
        return tensor.item() if "scalar" in tree else tensor
    if (children := _sequence_items(tree)) is not None:
        items = [_build(child, tensors) for child in children]
        if "fields" in tree:
            return _namedtuple_class(tree["name"], tuple(tree["fields"]))(*items)
        return items if "list" in tree else tuple(items)
    if "dict" in tree:
        entries = {_build(key, ()): _build(item, tensors) for key, item in tree["dict"]}
        if "record" not in tree:
            return entries
        record = Record(entries)
        vars(record).update(dict.fromkeys(tree["record"]))
        return record
    [(kind, constant)] = tree.items()
    return float(constant) if kind == "float" else constant
