"""The extension that python/Binding.cpp defines."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

MAX_THREADS: int

class TensorInfo:
    name: str
    dtype: str
    type: str

class DeviceTensor:
    type: str
    device: int
    def share_with(self, stream: int, /) -> None: ...
    def to_capsule(self) -> object: ...

class Function:
    name: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    metadata: str
    def writes_input(self, index: int, /) -> bool: ...
    def check_input_count(self, count: int, /) -> None: ...

class Profile:
    def get_rows(self) -> list[tuple[Any, ...]]: ...
    def format_table(self) -> str: ...
    def write_trace(self, path: bytes, /) -> None: ...

class Instance:
    methods: list[Function]
    state: list[TensorInfo]
    device: int | None
    is_foreign: bool
    def find_default_method(self) -> int: ...
    def find_method(self, name: str, /) -> int: ...
    def explain_missing_state(self, shown: str, /) -> str: ...
    def run(
        self,
        method: int,
        inputs: Sequence[object],
        sink: Callable[[int, Any], None] | None,
        stream: int,
        allocate: Callable[[int, list[int]], int] | None,
        host_outputs: Sequence[int],
        /,
    ) -> list[NDArray[Any] | DeviceTensor]: ...
    def profile(self, method: int, inputs: Sequence[object], stream: int, /) -> Profile: ...
    def save(self, folder: bytes, /) -> None: ...
    def fork(self, threads: int, /) -> Instance: ...
    def reset(self) -> None: ...
    def get_state(self, index: int, /) -> NDArray[Any]: ...
    def set_state(self, index: int, value: object, stream: int, /) -> None: ...
    def save_state(self, path: bytes, /) -> None: ...
    def load_state(self, path: bytes, /) -> None: ...

def digest(spans: Sequence[tuple[int, int]], threads: int, /) -> list[int]: ...
def load(
    folder: bytes,
    threads: int,
    budget: int | None,
    checkpoint: bytes,
    source: Callable[[TensorInfo], object] | None,
    names: list[str] | None,
    own: dict[str, object],
    progress: Callable[[int, int], None],
    may_be_foreign: bool,
    is_strict: bool,
    /,
) -> Instance: ...
def parse_budget(text: str, /) -> int: ...
