"""The tensors and numbers that a model's methods write, as `Model.state` gives them."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ingle._errors import Error
from ingle._model.cuda import find_stream
from ingle._model.handle import Handle
from ingle._model.structure import StateNames, convert_scalar
from ingle._model.tensors import convert_tensor, to_numpy, to_torch

_SCALAR_KINDS = {"bool[]": "bool", "int64[]": "int", "float64[]": "float"}


class _NoSuchState(Error, KeyError):
    __str__ = Error.__str__


class State(Mapping[str, Any]):
    """A model's state. An attribute with several names is listed once, and found by any."""

    def __init__(self, handle: Handle, notes: list[StateNames]) -> None:
        self._instance = handle.instance
        self._infos = handle.instance.state
        self._indices = {info.name: index for index, info in enumerate(self._infos)}
        for names in (names for note in notes for names in note.tied):
            found = [self._indices[name] for name in names if name in self._indices]
            for name in names if found else ():
                self._indices.setdefault(name, found[0])
        self._scalars = {self._indices.get(name) for note in notes for name in note.scalars}

    def __len__(self) -> int:
        return len(self._infos)

    def __iter__(self) -> Iterator[str]:
        return (info.name for info in self._infos)

    def __contains__(self, name: object) -> bool:
        return name in self._indices

    def __repr__(self) -> str:
        return f"<state {', '.join(f'{info.name}: {info.type}' for info in self._infos)}>"

    def __getitem__(self, name: str) -> Any:
        index = self._find(name)
        array, dtype = self._instance.get_state(index), self._infos[index].dtype
        if index in self._scalars:
            return array.item()
        torch = sys.modules.get("torch")
        return to_torch(array, dtype, torch) if torch else to_numpy(array, dtype)

    def __setitem__(self, name: str, value: Any) -> None:
        index = self._find(name)
        info = self._infos[index]
        kind = _SCALAR_KINDS.get(info.type)
        if kind and (scalar := convert_scalar(value, kind)) is not None:
            value = scalar
        torch = sys.modules.get("torch")
        stream = find_stream(self._instance.device, torch)
        try:
            tensor = convert_tensor(value, info.type, torch, stream)
        except Error as error:
            raise Error(f"the value for state {name!r} {error}") from None
        self._instance.set_state(index, tensor, stream)

    def _find(self, name: str) -> int:
        if name in self._indices:
            return self._indices[name]
        raise _NoSuchState(self._instance.explain_missing_state(repr(name)))
