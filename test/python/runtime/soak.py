"""Uses test_leaks.py's model many times, as soak.c does from C: soak.py FOLDER BUDGET."""

import ctypes
import gc
import sys

import numpy as np
from safetensors.numpy import load_file

import ingle

FOLDER, BUDGET = sys.argv[1], int(sys.argv[2])
IDS = [np.zeros(16, np.int64)[:: 1 + step % 2][: 1 + step % 7] for step in range(14)]
LONGEST = np.arange(8)
SOURCES = [None] * 4 + ["original.safetensors", load_file("original.safetensors")]


class Heap(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [("fields", ctypes.c_size_t * 10)]


mallinfo2 = ctypes.CDLL(None).mallinfo2
mallinfo2.restype = Heap


def report():
    """Waits while the test takes its counts, and then adds the heap's bytes."""
    gc.collect()
    # It holds on to the names of attributes that were looked up.
    sys._clear_type_cache()
    print("ready", flush=True)
    if not sys.stdin.readline():
        sys.exit()
    _, _, _, _, mapped, _, _, in_use, _, _ = mallinfo2().fields
    print(mapped + in_use, flush=True)


def fail(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except ingle.Error:
        return
    sys.exit("a call that should fail did not")


def call(model, step):
    ids = IDS[step % len(IDS)] if step % 101 and step % 107 else LONGEST
    match step % 50:
        case 1:
            fail(model, ids - 1)
        case 2:
            fail(model, ids.astype(float))
        case 3:
            fail(model.forward.with_sink(lambda *output: 1 / 0), ids)
            model.reset()
        case 4:
            model.state["total"] = model.state["total"]
    model(ids)


def call_often(plain, streamed, count):
    for step in range(count):
        call(plain if step % 101 and step % 103 else streamed, step)


def load_often(count):
    for step in range(count):
        model = ingle.load(FOLDER, SOURCES[step % 6], 2, BUDGET if step % 5 < 2 else None)
        call(model.fork(threads=1), step)
        call(model, step)
        model.load_state("state.safetensors")
        fail(model.load_state, "original.safetensors")
        if step % 3 == 0:
            fail(ingle.load, FOLDER, "state.safetensors" if step % 2 else lambda name: 1 / 0)


plain, streamed = ingle.load(FOLDER, threads=2), ingle.load(FOLDER, None, 2, BUDGET)
plain.save_state("state.safetensors")
report()
call_often(plain, streamed, 2000)
load_often(60)
report()
call_often(plain, streamed, 100_000)
report()
load_often(1000)
report()
# The leak that the test must notice.
kept = [ingle.load(FOLDER, threads=2) for _ in range(10)]
for model in kept:
    call(model, 0)
report()
