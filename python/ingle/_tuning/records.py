"""Appends to the file of tuning records, which docs/formats.md describes.

Only the compiler reads the file. `ingle-compile --print-records` tells what is in it.
"""

import contextlib
import fcntl
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from ingle._errors import Error
from ingle._tools import run_tool
from ingle._tuning.tasks import Task

_VERSION = 1

Record = dict[str, Any]


def get_speedup(record: Record) -> float:
    """0 for a candidate that has no times."""
    seconds = record.get("seconds")
    return float(record["default_seconds"] / seconds) if seconds else 0


class RecordFile:
    """Makes the file if need be. Several processes may append to it at once."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._latest: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
        with self._open() as file:
            if file.seek(0, os.SEEK_END):
                self._remember(self._read_and_mend(file))

    def find(self, task: Task) -> list[Record]:
        """The latest record of each schedule."""
        return list(self._latest[task.hash, task.target].values())

    def append(self, records: Iterable[Record]) -> None:
        records = list(records)
        lines = (f"{json.dumps({'version': _VERSION} | record)}\n" for record in records)
        with self._open() as file:
            if not _is_at_line_start(file):
                self._read_and_mend(file)
            file.write("".join(lines).encode())
        self._remember(records)

    def _remember(self, records: Iterable[Record]) -> None:
        for record in records:
            self._latest[record["hash"], record["target"]][record["schedule"]] = record

    def _read_and_mend(self, file: BinaryIO) -> list[Record]:
        """Drops what an interrupted write left, or ends a whole record that has no newline."""
        lines: list[str] = []
        run_tool("ingle-compile", "", [f"--print-records={self.path}"], lines.append)
        [contents] = map(json.loads, lines)
        if contents["cut_bytes"]:
            file.truncate(file.seek(0, os.SEEK_END) - contents["cut_bytes"])
        elif not _is_at_line_start(file):
            file.write(b"\n")
        return list(contents["records"])

    @contextlib.contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "a+b") as file:
                # Some network file systems have no locks.
                with contextlib.suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX)
                yield file
        except OSError as error:
            raise Error(
                f"cannot write the tuning records {self.path!r}: {error.strerror or error}"
            ) from None


def _is_at_line_start(file: BinaryIO) -> bool:
    """Whether what is appended would start a line."""
    file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
    return file.read(1) in (b"", b"\n")
