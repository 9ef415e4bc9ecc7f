"""The file of tuning records, which docs/formats.md describes and TuningRecords.cpp also reads."""

import codecs
import contextlib
import fcntl
import itertools
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from ingle._errors import Error
from ingle._tuning.tasks import Task

_VERSION = 1
_MAX_DEPTH = 64
# How each line that Ingle writes begins.
_START = b'{"version":'

Record = dict[str, Any]


def get_speedup(record: Record) -> float:
    """0 for a candidate that has no times."""
    times = record.get("default_seconds"), record.get("seconds")
    if all(map(_is_positive, times)):
        return float(record["default_seconds"] / record["seconds"])
    return 0


class RecordFile:
    """Makes the file if need be. Several processes may append to it at once."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._latest: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
        with self._open() as file:
            file.seek(0)
            *lines, last = file.read().removeprefix(codecs.BOM_UTF8).split(b"\n")
            for number, line in enumerate(lines if _is_torn(last) else [*lines, last], 1):
                if line.strip():
                    self._remember(_parse(line, f"{path}:{number}"))
            _end_last_line(file)

    def find(self, task: Task) -> list[Record]:
        """The latest record of each schedule."""
        return list(self._latest[task.hash, task.target].values())

    def append(self, records: Iterable[Record]) -> None:
        stamped = [{"version": _VERSION} | record for record in records]
        with self._open() as file:
            _end_last_line(file)
            file.write("".join(f"{json.dumps(record)}\n" for record in stamped).encode())
        for record in stamped:
            self._remember(record)

    def _remember(self, record: Record) -> None:
        self._latest[record["hash"], record["target"]][record["schedule"]] = record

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


def _end_last_line(file: BinaryIO) -> None:
    """Drops what an interrupted write left, or ends a whole record that has no newline."""
    size = file.seek(0, 2)
    file.seek(max(size - 1, 0))
    if file.read(1) in (b"", b"\n"):
        return
    file.seek(0)
    last = file.read().removeprefix(codecs.BOM_UTF8).rpartition(b"\n")[2]
    if _is_torn(last):
        file.truncate(size - len(last))
    else:
        file.write(b"\n")


def _find_depths(line: bytes) -> list[int]:
    """How many brackets are open after each one."""
    brackets = re.findall(rb"[][{}]", re.sub(rb'"(?:[^"\\]|\\.)*+"?', b"", line))
    return list(itertools.accumulate(1 if each in b"[{" else -1 for each in brackets))


def _is_torn(last_line: bytes) -> bool:
    """A line whose object closes was written whole, and so is never dropped."""
    return _START.startswith(last_line[: len(_START)]) and all(
        0 < depth <= _MAX_DEPTH for depth in _find_depths(last_line)
    )


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value <= sys.float_info.max


def _load(line: bytes, place: str) -> Record:
    fault = "it is not a JSON object on a line of its own"
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        fault = "it is UTF-16; save it as UTF-8"
    elif max(_find_depths(line), default=0) > _MAX_DEPTH:
        fault = f"it nests more than {_MAX_DEPTH} deep"
    else:
        try:
            if isinstance(record := json.loads(line.decode()), dict):
                return record
        except ValueError as error:
            fault += f": {error}"
    raise Error(f"{place}: this is no tuning record: {fault}")


def _parse(line: bytes, place: str) -> Record:
    def refuse(key: str, kind: str) -> Error:
        return Error(f"{place}: this is no tuning record: it needs '{key}', {kind}")

    record = _load(line, place)
    if type(record.get("version")) is not int:
        raise refuse("version", "an integer")
    if record["version"] != _VERSION:
        raise Error(
            f"{place}: this tuning record has version {record['version']}, but this release of "
            f"Ingle reads version {_VERSION}"
        )
    for key in ("hash", "target", "schedule", "status"):
        if not isinstance(record.get(key), str):
            raise refuse(key, "a string")
    for key in ("seconds", "default_seconds") if record["status"] == "accepted" else ():
        if not _is_positive(record.get(key)):
            raise refuse(key, "a positive number")
    return record
