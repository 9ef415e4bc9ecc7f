"""Loads an image model in a new process, and prints the ms and MB up to its first result."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np


def read_status(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) * 1024 / 10**6


def main() -> None:
    name, path, threads = sys.argv[1:]
    engine = importlib.import_module(name)
    image = np.ones((1, 3, 224, 224), np.float32)
    # The threads that importing NumPy starts spin for a while, and would take a core.
    time.sleep(0.3)
    # This sets the peak to the present size.
    Path("/proc/self/clear_refs").write_text("5")
    before, start = read_status("VmRSS:"), time.perf_counter()
    if name == "ingle":
        model = engine.load(path, threads=int(threads))
        model(image)
    else:
        options = engine.SessionOptions()
        options.intra_op_num_threads = int(threads)
        model = engine.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        model.run(None, {model.get_inputs()[0].name: image})
    print(json.dumps([(time.perf_counter() - start) * 1e3, read_status("VmHWM:") - before]))


if __name__ == "__main__":
    main()
