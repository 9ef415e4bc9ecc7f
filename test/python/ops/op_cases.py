"""Compares many small cases with eager in one compiled module, since each compile takes a while.

A case is a lambda whose parameters name its inputs in INPUTS.
"""

import inspect
import linecache
import re
from math import inf, nan
from pathlib import Path
from unittest import mock

import pytest
import torch
from conftest import as_module, assert_close

import ingle
from ingle import _compiler

ROOT = Path(__file__).parents[3]
FAMILIES = ROOT / "lib/Conversion/TorchToTE/Ops"

_generator = torch.Generator().manual_seed(0)


def _floats(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=_generator, dtype=dtype)


def _integers(low, high, *shape, dtype=torch.int64):
    return torch.randint(low, high, shape, generator=_generator, dtype=dtype)


INPUTS = {
    # These broadcast with each other.
    "x": _floats(3, 4) * 2,
    "y": _floats(3, 4),
    "row": _floats(4),
    "column": _floats(3, 1),
    "double": _floats(3, 4, dtype=torch.float64),
    "s": torch.tensor([[nan, inf, -inf, 0], [-0.0, 0.5, -0.5, 1], [-1, 2.5, -3.5, 7]]),
    "n": torch.tensor([[11, -11, 11, -11], [12, -12, 0, -1], [5, 5, -7, 3]]),
    "m": torch.tensor([[4, 4, -4, -4], [-4, 4, -5, 9], [1, -1, 2, 3]]),
    "i32": torch.tensor([2**31 - 1, -(2**31), 715827881, -5], dtype=torch.int32),
    "i8": torch.tensor([-128, 127, -1, 3], dtype=torch.int8),
    "u8": torch.tensor([0, 127, 128, 255], dtype=torch.uint8),
    "b": torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]], dtype=torch.bool),
    "c": torch.tensor([True, True, False, False]),
    "real": torch.tensor(0.3, dtype=torch.float64),
    "whole": torch.tensor(-2),
    "empty": torch.zeros(0, 4),
    # Other shapes.
    "cube": _floats(2, 3, 4),
    "ones": _floats(1, 3, 1),
    "long": _floats(70001) * 0.01 + 0.1,
    "ids": _integers(0, 3, 2, 2),
    "image": _floats(2, 4, 5, 9),
    "pixels": _integers(0, 256, 1, 2, 5, 7, dtype=torch.uint8),
    "kernel": _floats(6, 4, 3, 2),
    "bias": _floats(6),
    "q": _floats(2, 4, 3, 8),
    "k": _floats(2, 4, 4, 8),
    "v": _floats(2, 4, 4, 5),
}


def _parameters(case):
    return list(inspect.signature(case).parameters)


def assert_cases_match_eager(cases):
    """Returns the names of the ATen ops that were compiled."""
    names = sorted({name for case in cases for name in _parameters(case)})

    def run_all(*args):
        inputs = dict(zip(names, args, strict=True))
        return [case(*(inputs[name] for name in _parameters(case))) for case in cases]

    args = tuple(INPUTS[name] for name in names)
    # Looking at the compiler's input spares a second export, which is most of the time.
    with mock.patch.object(_compiler, "_run_compiler", wraps=_compiler._run_compiler) as compiler:
        results = ingle.compile(as_module(run_all), args)(*args)

    failures = []
    for case, actual, expected in zip(cases, results, run_all(*args), strict=True):
        try:
            assert_close(actual, expected)
        except AssertionError as error:
            code = case.__code__
            failures.append(f"{linecache.getline(code.co_filename, code.co_firstlineno)}{error}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    return find_op_names(compiler.call_args.args[0])


def assert_family_matches_eager(family, cases):
    """Also fails unless the cases reach every op that the family's source file lowers."""
    lowered = find_op_names((FAMILIES / f"{family}.cpp").read_text())
    untested = lowered - assert_cases_match_eager(cases)
    assert not untested, f"no case reaches {sorted(untested)}"


def find_op_names(text):
    return set(re.findall(r'(?:"|torch\.)(aten\.[\w.]+)', text))
