"""`int`, `float`, `len`, `isinstance` and `type` of sizes and values that only a run knows."""

import threading

import numpy as np
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close
from torch.export import Dim

import ingle


def test_conversions_follow_python():
    def function(x):
        n = len(x)
        # Floats make 62 of 90 * 0.7.
        numbers = [int(n * 0.7), int(n**0.5), float(n) / 3, int(-n / 4), isinstance(n, int)]
        values = [int(x[0]), float(x[1]), len(x[x > 0]), float(x[2] > 0), type(n) is int]
        resized = F.interpolate(x[None, None], int(n * 2), mode="linear")
        return x[: int(n * 0.7)], resized, numbers, values

    module = as_module(function)
    model = ingle.compile(module, (torch.ones(9),), dynamic_shapes=({0: Dim("n", min=3, max=200)},))
    for n in (3, 10, 48, 49, 90, 169, 170):
        x = torch.randn(n) * 9
        assert_close(model(x), module(x))


def test_only_the_calls_of_the_traced_thread_change():
    def look():
        seven = int.from_bytes(*[b"\7", "big"])
        return type(seven) is int, np.zeros(1, dtype=int).dtype.kind, seven

    def function(x):
        answers = [isinstance(x.shape[0], int)]
        thread = threading.Thread(target=lambda: answers.append(isinstance(x.shape[0], int)))
        if torch.compiler.is_exporting():
            thread.start()
            thread.join()
            assert answers == [True, False]
        assert look() == (True, "i", 7) and int("11", base=2) == len("abc")
        assert type("Made", (), {}).__module__ == __name__
        return x + 1

    names = list(globals())
    ingle.to_mlir(as_module(function), (torch.ones(3),), dynamic_shapes=({0: Dim("n", min=2)},))
    assert list(globals()) == names
