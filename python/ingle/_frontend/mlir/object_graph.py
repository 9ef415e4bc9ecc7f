"""A module's hierarchy as `torch.class_type` and `torch.nn_module` ops."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch

from ingle._frontend.compat.modules import children_of
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.text import Block, Value
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.names import Names, join_path, valid_unicode
from ingle._frontend.tensors import has_data, is_spellable, own_tensors
from ingle._model.structure import StateNames

# No checkpoint has the constants, so the text holds the small ones.
_LARGEST_LITERAL = 4096


@dataclass(eq=False)
class _Instance:
    class_name: str
    # The parent and the attribute on the first path that leads here.
    owner: "tuple[_Instance, str] | None"
    slots: "dict[str, _Instance | _Weight]" = field(default_factory=dict)
    type: str = ""


@dataclass(eq=False)
class _Weight:
    name: str
    tensor: torch.Tensor
    owner: tuple[_Instance, str]
    # Its elements, if the text holds them. Such a tensor is not in the weights file.
    literal: str | None = None

    @property
    def type(self) -> str:
        return text.tensor_type("tensor", self.tensor)


def _find_ties(module: torch.nn.Module, tensors: Iterable[torch.Tensor]) -> list[list[str]]:
    """All the paths of each of `tensors` that has several."""
    paths: dict[int, list[str]] = {id(tensor): [] for tensor in tensors}
    for path, child in module.named_modules(remove_duplicate=False):
        for name, tensor in own_tensors(child):
            paths.get(id(tensor), []).append(valid_unicode(join_path(path, name)))
    return [names for names in paths.values() if len(names) > 1]


def _fits_text(tensor: torch.Tensor) -> bool:
    is_small = 0 < tensor.numel() <= _LARGEST_LITERAL
    return is_small and has_data(tensor)


class ObjectGraph:
    """The submodules and tensors of a module, each once however many names it has.

    `constants` are the tensors that methods read, and `state` those that they write, by name.
    Those that are no module's attribute get a slot on the root.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        constants: list[torch.Tensor],
        state: dict[str, torch.Tensor],
        checkpoint: CheckpointNames,
    ) -> None:
        self._weight_names = text.new_weight_names()
        self._weights: dict[int, _Weight] = {}
        self._instances: dict[int, _Instance] = {}  # Children come before their parents.
        self._root = self._add_module(module, "", None)

        slot_names = Names(self._root.slots)
        read = set(map(id, constants))
        for name, tensor in state.items():
            if id(tensor) not in self._weights:
                self._add_tensor(self._root, "", slot_names.take(name), tensor)
            first = tensor
            # Nothing has its first value, and no method reads it, as with a pruned layer's weight.
            if checkpoint.is_constant(tensor) and not (has_data(tensor) or id(tensor) in read):
                first = torch.zeros((), dtype=tensor.dtype, device="cpu")
            self._weights[id(tensor)].literal = text.splat(first)
        for tensor in constants:
            if not is_spellable(tensor):
                continue
            if id(tensor) not in self._weights:
                self._add_tensor(self._root, "", slot_names.take("_constant"), tensor)
            weight = self._weights[id(tensor)]
            if weight.literal is None and checkpoint.is_constant(tensor) and _fits_text(tensor):
                weight.literal = text.dense(tensor)

        self._symbols = Names()
        self._classes = self._assign_classes()
        self.used_weights: dict[str, torch.Tensor] = {}
        self.used_literals: dict[str, torch.Tensor] = {}
        self.state_names = StateNames(tied=_find_ties(module, state.values()))

    def _add_module(
        self, module: torch.nn.Module, path: str, owner: tuple[_Instance, str] | None
    ) -> _Instance:
        instance = _Instance(type(module).__name__, owner)
        for name, tensor in own_tensors(module):
            if is_spellable(tensor):
                self._add_tensor(instance, path, name, tensor)
        for name, child in children_of(module).items():
            if child is not None:
                instance.slots[name] = self._instances.get(id(child)) or self._add_module(
                    child, join_path(path, name), (instance, name)
                )
        self._instances[id(module)] = instance
        return instance

    def _add_tensor(self, instance: _Instance, path: str, name: str, tensor: torch.Tensor) -> None:
        if id(tensor) not in self._weights:
            key = self._weight_names.take(valid_unicode(join_path(path, name)))
            self._weights[id(tensor)] = _Weight(key, tensor, (instance, name))
        instance.slots[name] = self._weights[id(tensor)]

    def _assign_classes(self) -> dict[str, _Instance]:
        """Gives instances of one Python class one type if their slots agree."""
        classes: dict[str, _Instance] = {}
        symbols: dict[object, str] = {}
        for instance in self._instances.values():
            slots = tuple((name, slot.type) for name, slot in instance.slots.items())
            # Only the root has methods, so it shares its class with no other.
            key = (instance.class_name, slots, instance is self._root)
            if key not in symbols:
                symbols[key] = self._symbols.take(text.identifier(instance.class_name))
                classes[symbols[key]] = instance
            instance.type = f'!torch.nn.Module<"{symbols[key]}">'
        return classes

    @property
    def root_type(self) -> str:
        return self._root.type

    def new_method_symbol(self, name: str) -> str:
        return self._symbols.take(text.identifier(f"{self._root.class_name}.{name}"))

    def access(self, block: Block, root: Value) -> "SlotAccess":
        return SlotAccess(self, block, {self._root: root})

    def use(self, tensor: torch.Tensor) -> _Weight:
        weight = self._weights[id(tensor)]
        used = self.used_weights if weight.literal is None else self.used_literals
        used[weight.name] = tensor
        return weight

    def write_classes(self, methods: dict[str, str]) -> Iterator[str]:
        """`methods` maps the name of each of the root's methods to its function's symbol."""
        for symbol, instance in self._classes.items():
            members = [
                f"torch.attr private {text.quote(name)} : {slot.type}"
                for name, slot in instance.slots.items()
            ]
            if instance is self._root:
                members += [
                    f"torch.method {text.quote(name)}, @{function}"
                    for name, function in methods.items()
                ]
            yield text.region(f"torch.class_type @{symbol}", members)

    def write_instances(self) -> list[str]:
        block = Block()
        values: dict[_Instance | _Weight, Value] = {}
        for weight in self._weights.values():
            data = f"dense_resource<{text.quote(weight.name)}>"
            if weight.literal is not None:
                data = f"dense<{weight.literal}>"
            data_type = text.builtin_tensor_type(weight.tensor)
            op = f"torch.tensor.literal({data} : {data_type}) : {weight.type}"
            values[weight] = block.define(weight.name, weight.type, op)
        for instance in self._instances.values():
            slots = [
                f"torch.slot {text.quote(name)}, {values[slot].name} : {slot.type}"
                for name, slot in instance.slots.items()
            ]
            op = text.region("torch.nn_module", slots, f" : {instance.type}")
            values[instance] = block.define(instance.class_name, instance.type, op)
        return block.lines


@dataclass
class SlotAccess:
    """Adds to one method the ops that lead from `self` to each tensor that it uses."""

    graph: ObjectGraph
    block: Block
    values: dict[_Instance | _Weight, Value]

    def read(self, tensor: torch.Tensor, location: Location) -> Value:
        type = text.tensor_type("vtensor", tensor)
        weight = self.graph.use(tensor)
        slot = self._get(weight, location)
        op = f"torch.copy.to_vtensor {slot.name} : {type}"
        return self.block.define(weight.name, type, op, location)

    def write(self, tensor: torch.Tensor, value: Value, location: Location) -> None:
        slot = self._get(self.graph.use(tensor), location)
        op = f"torch.overwrite.tensor.contents {value.name} overwrites {slot.name}"
        self.block.add([], f"{op} : {value.type}, {slot.type}", location)

    def _get(self, item: _Instance | _Weight, location: Location) -> Value:
        if item not in self.values:
            assert item.owner, "the root is known from the start"
            parent, name = self._get(item.owner[0], location), item.owner[1]
            op = f"torch.prim.GetAttr {parent.name}[{text.quote(name)}]"
            self.values[item] = self.block.define(
                name, item.type, f"{op} : {parent.type} -> {item.type}", location
            )
        return self.values[item]
