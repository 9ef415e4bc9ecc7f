"""The extension that python/Binding.cpp defines."""

from collections.abc import Callable, Sequence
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
    def writes_input(self, index: int, /) -> bool: ...
    def check_input_count(self, count: int, /) -> None: ...

class Instance:
    methods: list[Function]
    state: list[TensorInfo]
    def find_default_method(self) -> int: ...
    def run(
        self, method: int, inputs: Sequence[object], sink: Callable[[int, Any], None] | None, /
    ) -> list[NDArray[Any]]: ...
    def save(self, folder: bytes, /) -> None: ...
    def fork(self, threads: int, /) -> Instance: ...
    def reset(self) -> None: ...
    def get_state(self, index: int, /) -> NDArray[Any]: ...
    def set_state(self, index: int, value: object, /) -> None: ...
    def save_state(self, path: bytes, /) -> None: ...
    def load_state(self, path: bytes, /) -> None: ...

def load(
    folder: bytes,
    threads: int,
    budget: int | None,
    checkpoint: bytes,
    source: Callable[[TensorInfo], object] | None,
    names: list[str] | None,
    own: dict[str, object],
    progress: Callable[[int, int], None],
    /,
) -> Instance: ...
def parse_budget(text: str, /) -> int: ...
