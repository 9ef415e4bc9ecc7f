"""An instance of the runtime that can be pickled. docs/formats.md describes the pickle."""

import dataclasses
import mmap
import os
import pickle
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, SupportsIndex

from ingle._errors import Error
from ingle._model import _runtime

VERSION = 1

_STATE = "state.safetensors"
_FILES = ("model.so", "weights.safetensors", _STATE)


@dataclasses.dataclass(eq=False)
class Handle:
    """A model and its methods share one, so that their pickles and copies share a state too."""

    instance: _runtime.Instance
    threads: int
    budget: int | None
    # The saved state of a model that this machine cannot run, for the next machine.
    foreign_state: bytes | None = None
    is_foreign_state_seeded: bool = False

    @property
    def holds_state(self) -> bool:
        """False if there is no state, or if this machine cannot run the model."""
        return bool(self.instance.state) and not self.instance.is_foreign

    def fork(self, threads: int) -> "Handle":
        instance = self.instance.fork(threads)
        return dataclasses.replace(self, instance=instance, threads=threads or self.threads)

    def __deepcopy__(self, memo: object) -> "Handle":
        try:
            return self.fork(0)
        except Error:
            if self.holds_state:
                raise
            return self  # It cannot run here, so it never changes.

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
            if self.holds_state:
                self.instance.save_state(os.fsencode(Path(folder, _STATE)))
            self.instance.save(os.fsencode(folder))
            files = {path.name: _read(path, protocol) for path in sorted(Path(folder).iterdir())}
        if self.foreign_state is not None:
            files[_STATE] = self.foreign_state
        payload = {
            "version": VERSION,
            "files": files,
            "threads": self.threads,
            "budget": self.budget,
            "is_seeded": self.instance.is_seeded or self.is_foreign_state_seeded,
        }
        return unpickle, (payload,)


def _read(path: Path, protocol: SupportsIndex) -> Any:
    if int(protocol) < 5:
        return path.read_bytes()
    # The pickler writes straight from the mapping, which outlives the file's name.
    with path.open("rb") as file:
        return pickle.PickleBuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def unpickle(payload: Mapping[str, Any]) -> Handle:
    if payload["version"] != VERSION:
        raise Error(
            f"the pickled model has version {payload['version']}, but this Ingle reads version "
            f"{VERSION}; upgrade Ingle or compile the model again"
        )
    with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
        try:
            for name in payload["files"].keys() & _FILES:
                Path(folder, name).write_bytes(payload["files"][name])
            return _open(
                Path(folder), payload["threads"], payload["budget"], payload.get("is_seeded", False)
            )
        except OSError as error:
            raise Error(
                f"cannot unpickle the model into {Path(folder).parent}: {error.strerror}; "
                "TMPDIR chooses the folder"
            ) from None
        except Error as error:
            raise Error(str(error).replace(f"{folder}/", "the pickled ")) from None


# Stored pickles name the function by this module, wherever it is defined.
unpickle.__module__ = "ingle._handle"


def _open(folder: Path, threads: int, budget: int | None, is_seeded: bool) -> Handle:
    instance = _runtime.load(
        os.fsencode(folder),
        threads,
        budget,
        b"",
        None,
        None,
        {},
        lambda done, total: None,
        True,
        True,
    )
    handle = Handle(instance, threads, budget)
    state = folder / _STATE
    if state.exists() and handle.holds_state:
        instance.load_state(os.fsencode(state))
        if not is_seeded:
            instance.seed(None)
    elif state.exists():
        handle.foreign_state, handle.is_foreign_state_seeded = state.read_bytes(), is_seeded
    return handle
