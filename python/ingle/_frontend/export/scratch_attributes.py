"""Lets a module keep tensors in an attribute for the length of one call.

The graph loses the assignment. No call can tell, if each assigns the attribute before reading it.
That holds on every path, so it needs none of the eager calls that another change does.
"""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.effects.snapshot import Snapshot
from ingle._frontend.module.state import Attribute


class OtherScratch(Exception):
    """Other attributes are now taken for scratch or for caches, so all must be traced again."""


class _Watch:
    """Stands on a class for the attribute of this name, and notes what each instance does."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._written: set[int] = set()
        self._read_before: set[int] = set()
        self._read_after: set[int] = set()

    def __get__(self, layer: object, owner: type) -> Any:
        if layer is None:
            return self
        (self._read_after if id(layer) in self._written else self._read_before).add(id(layer))
        if self._name not in vars(layer):
            raise AttributeError(self._name)
        return vars(layer)[self._name]

    def __set__(self, layer: object, value: object) -> None:
        self._written.add(id(layer))
        vars(layer)[self._name] = value

    def outlives_call(self, layer: object, is_changed: bool) -> bool:
        """A new value that is not seen to be read may be read in some other way."""
        return id(layer) in self._read_before or (is_changed and id(layer) not in self._read_after)


def _may_bypass_watch(cls: type) -> bool:
    """Whether the class's own code may read an attribute from the instance's dict."""
    return any(
        not {"__dict__", "vars"}.isdisjoint(inspect.unwrap(member).__code__.co_names)
        for base in cls.__mro__
        if base is not torch.nn.Module
        for member in vars(base).values()
        if inspect.isfunction(member) and inspect.isfunction(inspect.unwrap(member))
    )


class Scratch:
    """The attributes that are taken for scratch, until a call shows that they are not."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._layers = {id(vars(layer)): layer for layer in module.modules()}
        self._places: list[tuple[torch.nn.Module, str]] = []
        # The names of those that were taken for scratch until one outlived a call. Earlier traces
        # have hidden their changes.
        self.suspects: list[str] = []
        # The tensors that a call replaces with those of another shape, which state cannot have.
        # Each has the error for the case that it is no cache either.
        self.resized: dict[Attribute, str] = {}

    def note_resized(self, resized: dict[Attribute, str]) -> None:
        if resized:
            self.resized |= resized
            raise OtherScratch

    def look_for_more(self, before_call: Snapshot) -> None:
        found = [
            (layer, name)
            for attributes, name in before_call.find_replaced_attributes()
            if (layer := self._layers.get(id(attributes))) is not None
            and not hasattr(type(layer), name)
            and not _may_bypass_watch(type(layer))
            and any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(attributes[name]))
        ]
        if found and not self.suspects and len(found) == len(before_call.changes()):
            self._places += found
            raise OtherScratch

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Undoes what one call does to the attributes, unless that outlives the call."""
        before = {(layer, name): vars(layer)[name] for layer, name in self._places}
        watches = {name: _Watch(name) for _, name in before}
        with contextlib.ExitStack() as undo:
            for cls, name in {(type(layer), name) for layer, name in before}:
                undo.enter_context(mock.patch.object(cls, name, watches[name], create=True))
            yield
        if any(
            watches[name].outlives_call(layer, is_changed=vars(layer).get(name) is not old)
            for (layer, name), old in before.items()
        ):
            self._places, self.suspects = [], [name for _, name in before]
        else:
            for (layer, name), old in before.items():
                vars(layer)[name] = old
