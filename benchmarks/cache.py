"""Keeps the files that peers are slow to make, each under a hash of what it was made from."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingle-benchmarks"


def cached(name: str, key: object, write: Callable[[Path], object]) -> Path:
    """The file that `write` makes at the path it is given. `repr(key)` must cover all that the file
    depends on. Other files that it writes in the same folder are kept too."""
    folder = FOLDER / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    if not folder.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave half a file under the final name.
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            write(draft / name)
            draft.rename(folder)
    return folder / name
