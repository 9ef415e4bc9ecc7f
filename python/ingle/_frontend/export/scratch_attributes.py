"""Lets a module keep tensors in an attribute for the length of one call.

The graph loses the assignment. No call can tell, if each assigns the attribute before reading it.
"""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.effects.snapshot import Snapshot


class OtherScratch(Exception):
    """Other attributes are now taken for scratch, so every method must be traced again."""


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
        """A new value that is never read is meant for the caller, who would not get it."""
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
        self._is_refuted = False

    def look_for_more(self, before_call: Snapshot) -> None:
        found = [
            (layer, name)
            for attributes, name in before_call.find_replaced_attributes()
            if (layer := self._layers.get(id(attributes))) is not None
            and not hasattr(type(layer), name)
            and not _may_bypass_watch(type(layer))
            and any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(attributes[name]))
        ]
        if found and not self._is_refuted:
            self._places += found
            raise OtherScratch

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Checks and undoes what one call does to the attributes."""
        before = {(layer, name): vars(layer)[name] for layer, name in self._places}
        watches = {name: _Watch(name) for _, name in before}
        with contextlib.ExitStack() as undo:
            for cls, name in {(type(layer), name) for layer, name in before}:
                undo.enter_context(mock.patch.object(cls, name, watches[name], create=True))
            yield
        for (layer, name), old in before.items():
            if watches[name].outlives_call(layer, is_changed=vars(layer).get(name) is not old):
                self._places, self._is_refuted = [], True
                raise OtherScratch
            vars(layer)[name] = old
