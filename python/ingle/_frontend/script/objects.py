"""A ScriptModule's objects and types, as those of the `torch` dialect.

Each instance gets a class of its own, so that the ops of its methods can name its path.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ingle._frontend.compat.script import (
    class_of,
    is_script_object,
    list_attributes,
    script_object_of,
    try_infer_type,
)
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.text import Block, Value
from ingle._frontend.module.checkpoint import identity
from ingle._frontend.names import Names, join_path, valid_unicode
from ingle._frontend.script.state_cases import Late, flag_of, is_empty
from ingle._frontend.tensors import is_spellable
from ingle._model.structure import StateNames

_SMALLEST_SPLAT_BYTES = 1 << 16

_PLAIN_TYPES = {
    "TensorType": "tensor",
    "IntType": "int",
    "SymIntType": "int",
    "FloatType": "float",
    "BoolType": "bool",
    "StringType": "str",
    "NoneType": "none",
    "NumberType": "number",
    "DeviceObjType": "Device",
    "GeneratorType": "Generator",
}
_CONTAINER_TYPES = {
    "OptionalType": "optional",
    "ListType": "list",
    "TupleType": "tuple",
    "UnionType": "union",
    "DictType": "dict",
}


def spell_type(type: Any) -> str:
    """A TorchScript type, less what a trace knows of shapes. One with no match is `any`."""
    if container := _CONTAINER_TYPES.get(type.kind()):
        items = (spell_type(item).removeprefix("!torch.") for item in type.containedTypes())
        return f"!torch.{container}<{', '.join(items)}>"
    return f"!torch.{_PLAIN_TYPES.get(type.kind(), 'any')}"


def is_exact(type: Any) -> bool:
    """Whether each value of this type has this very type at run time."""
    if type.kind() in ("ListType", "TupleType", "DictType"):
        return all(map(is_exact, type.containedTypes()))
    return type.kind() in _PLAIN_TYPES and type.kind() != "NumberType"


def member_type(type: Any, value: object) -> Any:
    """The member of an Optional or a Union that holds `value`. Any other type is itself."""
    if type.kind() not in ("OptionalType", "UnionType"):
        return type
    if value is None:
        return torch.NoneType.get()
    members = type.containedTypes()
    actual = try_infer_type(value)
    fitting = (m for m in members if actual.success() and actual.type().isSubtypeOf(m))
    return next(fitting, members[0])


def item_types(type: Any, count: int) -> list[Any]:
    """The types of the items of a tuple or list, or of the values of a dict."""
    contained: list[Any] = type.containedTypes()
    return contained if type.kind() == "TupleType" else [contained[-1]] * count


def spell_container(type: Any, items: list[Value]) -> str:
    """The op that builds a list, tuple or dict. A dict's items are key, value, key, ..."""
    result = spell_type(type)
    if type.kind() == "ListType":
        return text.list_of(items, result)
    if type.kind() == "DictType":
        keys, values = text.typed(items[::2]), text.typed(items[1::2])
        return f"torch.prim.DictConstruct keys({keys}) values({values}) -> {result}"
    arrow = f"{text.typed(items)} ->" if items else ":"
    return f"torch.prim.TupleConstruct {arrow} {result}"


@dataclass(eq=False)
class Slot:
    # A Python value, or an Instance.
    value: Any
    script_type: Any
    is_read: bool = False
    is_assigned: bool = False

    @property
    def type(self) -> str:
        return self.value.type if isinstance(self.value, Instance) else spell_type(self.script_type)


@dataclass(eq=False)
class Instance:
    module: Any
    path: str
    symbol: str
    slots: dict[str, Slot] = field(default_factory=dict)
    # The `torch.method` ops of its class.
    methods: list[str] = field(default_factory=list)
    member_names: Names = field(default_factory=Names)

    @property
    def type(self) -> str:
        return f'!torch.nn.Module<"{self.symbol}">'


def is_storable(value: object) -> bool:
    """Whether a slot can start with this value."""
    match value:
        case torch.Tensor():
            return is_spellable(value)
        case list() | tuple():
            return all(map(is_storable, value))
        case dict():
            return all(map(is_storable, itertools.chain(value, value.values())))
    return isinstance(value, Instance | bool | int | float | str | None)


class Objects:
    """The submodules and attributes of a ScriptModule, each once however many names it has."""

    def __init__(self, module: torch.jit.ScriptModule, public_methods: Iterable[str]) -> None:
        self.symbols = Names()
        self.instances: dict[int, Instance] = {}  # Children come before their parents.
        self._constants: dict[object, str] = {}
        self.root = self._add_module(script_object_of(module), "")
        self.root.member_names = Names([*self.root.slots, *public_methods])

    def _add_module(self, module: Any, path: str) -> Instance:
        # Each read of an object gives a new wrapper, whose hash is the object's address.
        if known := self.instances.get(hash(module)):
            return known
        class_type = class_of(module)
        instance = Instance(module, path, self.symbols.take(text.identifier(class_type.name())))
        attributes = list_attributes(module)
        for (name, value), type in zip(attributes, class_type.containedTypes(), strict=True):
            if is_script_object(value):
                value = self._add_module(value, join_path(path, name))
            instance.slots[name] = Slot(value, type)
        instance.member_names = Names(instance.slots)
        self.instances[hash(module)] = instance
        return instance

    def add_constant(self, instance: Instance, tensor: torch.Tensor) -> str:
        """Gives a graph's tensor constant a slot, and returns the slot's name."""
        key = (instance, identity(tensor))
        if key not in self._constants:
            name = self._constants[key] = instance.member_names.take("_constant")
            instance.slots[name] = Slot(tensor, torch.TensorType.get())
        return self._constants[key]

    def find_assigned(self) -> dict[str, Slot]:
        """The slots that the methods written so far assign to, by their first paths."""
        return {
            join_path(instance.path, name): slot
            for instance in self.instances.values()
            for name, slot in instance.slots.items()
            if slot.is_assigned
        }

    def store_in_full(self, late: Mapping[str, Late]) -> None:
        """Gives each of these attributes its full shape, and a flag."""
        for instance in self.instances.values():
            for name, slot in list(instance.slots.items()):
                if found := late.get(join_path(instance.path, name)):
                    flag = Slot(is_empty(slot.value), torch.BoolType.get())
                    instance.slots[flag_of(name)] = flag
                    slot.value = found.zeros if flag.value else slot.value

    def walk(self) -> Iterator[tuple[str, Slot]]:
        """Each slot but those of submodules, under every path that reaches it."""

        def visit(instance: Instance, path: str) -> Iterator[tuple[str, Slot]]:
            for name, slot in instance.slots.items():
                if isinstance(slot.value, Instance):
                    yield from visit(slot.value, join_path(path, name))
                else:
                    yield join_path(path, name), slot

        return visit(self.root, "")

    def state_names(self) -> StateNames:
        scalars: list[str] = []
        paths: dict[object, list[str]] = {}
        for path, slot in self.walk():
            if slot.is_assigned and isinstance(slot.value, bool | int | float):
                scalars.append(path)
            # An assignment parts a slot from the others that held the same tensor.
            is_tensor = isinstance(slot.value, torch.Tensor) and is_spellable(slot.value)
            if is_tensor or slot.is_assigned:
                key = slot if slot.is_assigned else identity(slot.value)
                paths.setdefault(key, []).append(path)
        return StateNames(scalars, [names for names in paths.values() if len(names) > 1])

    def write_classes(self) -> Iterator[str]:
        for instance in self.instances.values():
            attributes = [
                f"torch.attr private {text.quote(name)} : {slot.type}"
                for name, slot in _stored_slots(instance)
            ]
            yield text.region(f"torch.class_type @{instance.symbol}", attributes + instance.methods)

    def write_instances(self) -> "InitialValues":
        writer = InitialValues()
        # Walk order gives a shared tensor the first of its names.
        values = {
            slot: writer.write(slot.value, slot.script_type, path, slot.is_read or slot.is_assigned)
            for path, slot in self.walk()
            if is_storable(slot.value)
        }
        modules: dict[Instance, Value] = {}
        for instance in self.instances.values():
            lines = []
            for name, slot in _stored_slots(instance):
                value = values.get(slot) or modules[slot.value]
                lines.append(f"torch.slot {text.quote(name)}, {value.name} : {value.type}")
            op = text.region("torch.nn_module", lines, f" : {instance.type}")
            modules[instance] = writer.block.define(instance.symbol, instance.type, op)
        return writer


def _stored_slots(instance: Instance) -> Iterator[tuple[str, Slot]]:
    return ((name, slot) for name, slot in instance.slots.items() if is_storable(slot.value))


def _may_be_empty_cache(tensor: torch.Tensor) -> bool:
    """Only the compiler will know what is state. Small tensors stay weights, with their names."""
    return tensor.is_cpu and not tensor.requires_grad and tensor.nbytes >= _SMALLEST_SPLAT_BYTES


class InitialValues:
    """The ops that build the objects, and by name the tensors among them that methods use."""

    def __init__(self) -> None:
        self.block = Block()
        self.used_tensors: dict[str, torch.Tensor] = {}
        self.splats: set[str] = set()
        self._weight_names = text.new_weight_names()
        self._tensors: dict[object, tuple[str, Value]] = {}

    def write(self, value: Any, type: Any, path: str, is_used: bool) -> Value:
        if isinstance(value, torch.Tensor):
            return self._write_tensor(value, path, is_used)
        if not isinstance(value, list | tuple | dict):
            return self.block.constant(value, Location())
        type = member_type(type, value)
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        items = []
        for (key, item), item_type in zip(entries, item_types(type, len(value)), strict=True):
            if isinstance(value, dict):
                items.append(self.write(key, type.getKeyType(), path, is_used))
            items.append(self.write(item, item_type, f"{path}.{key}", is_used))
        return self.block.define(path, spell_type(type), spell_container(type, items))

    def _write_tensor(self, tensor: torch.Tensor, path: str, is_used: bool) -> Value:
        key = identity(tensor)
        if key not in self._tensors:
            name = self._weight_names.take(valid_unicode(path))
            splat = text.splat(tensor) if _may_be_empty_cache(tensor) else None
            data = f"dense<{splat}>" if splat else f"dense_resource<{text.quote(name)}>"
            type = text.tensor_type("tensor", tensor)
            named = f" {{ingle.name = {text.quote(name)}}}" if splat else ""
            op = (
                f"torch.tensor.literal({data} : {text.builtin_tensor_type(tensor)}){named} : {type}"
            )
            self._tensors[key] = name, self.block.define(name, type, op)
            if splat:
                self.splats.add(name)
        name, value = self._tensors[key]
        if is_used:
            self.used_tensors[name] = tensor
        return value
