"""Finds the fastest way for some threads to read a buffer."""

import contextlib
import ctypes
import itertools
import mmap
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

LINE = 64
STREAMS = [1, 2, 4, 8, 16]
PREFETCH_LINES = [0, 16, 64]


@cache
def load_library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(__file__).with_suffix(".c"), Path(folder, "bandwidth.so")
        compiler = [os.environ.get("CC", "clang-22"), "-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run([*compiler, source, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
    library.readLines.argtypes = [ctypes.c_void_p, *[ctypes.c_size_t] * 3]
    library.readLines.restype = ctypes.c_uint64
    return library


def allocate(size: int, huge: bool) -> np.ndarray:
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    # A kernel may have no huge pages at all.
    with contextlib.suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE)
    words = np.frombuffer(pages, np.uint64, size // 8)
    # Pages that are unwritten, or alike, may all be one page underneath.
    words[:] = np.arange(len(words), dtype=np.uint64)
    return words


@dataclass
class Reader:
    buffer: np.ndarray
    huge: bool
    threads: int
    streams: int
    prefetch_lines: int

    def measure(self, passes: int) -> float:
        """Bytes a second. Each thread reads its own share, `passes` times."""
        read = load_library().readLines
        # Runs that start a multiple of a page apart would fight over the same sets of the cache.
        length = (self.buffer.nbytes // LINE // self.threads // self.streams - 1) | 1
        count = length * self.streams

        def read_share(thread: int) -> None:
            share = self.buffer.ctypes.data + thread * count * LINE
            for _ in range(passes):
                read(share, count, self.streams, self.prefetch_lines)

        start = time.perf_counter()
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(read_share, range(self.threads)))
        return passes * self.threads * count * LINE / (time.perf_counter() - start)

    def __str__(self) -> str:
        pages = "huge" if self.huge else "small"
        ahead = f"{self.prefetch_lines * LINE} bytes ahead" if self.prefetch_lines else "off"
        return f"{pages} pages; runs side by side: {self.streams}; software prefetch: {ahead}"


def find_best_reader(size: int, threads: int) -> Reader:
    buffers = {huge: allocate(size, huge) for huge in (False, True)}
    readers = [
        Reader(buffers[huge], huge, threads, streams, lines)
        for huge, streams, lines in itertools.product(buffers, STREAMS, PREFETCH_LINES)
    ]
    # Noise only slows a reader, so the better of two sweeps counts.
    sweeps = [[reader.measure(passes=3) for reader in readers] for _ in range(2)]
    return readers[np.max(sweeps, axis=0).argmax()]
