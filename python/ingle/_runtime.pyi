"""The extension that python/Binding.cpp defines."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

MAX_THREADS: int

class TensorInfo:
    name: str
    dtype: str
    type: str

class Function:
    name: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    metadata: str
    def check_input_count(self, count: int, /) -> None: ...

class Instance:
    methods: list[Function]
    def find_default_method(self) -> int: ...
    def run(self, method: int, inputs: Sequence[object], /) -> list[NDArray[Any]]: ...
    def save(self, folder: bytes, /) -> None: ...

def load(folder: bytes, threads: int, /) -> Instance: ...
