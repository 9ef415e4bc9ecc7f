"""Compares many small cases with eager in one compiled module, since each compile takes a while.

A case is a lambda whose parameters name its inputs in INPUTS, or, for an op that export does
not keep, TorchScript source that uses those names and ends with its result.
"""

import inspect
import itertools
import json
import linecache
import re
import textwrap
from functools import cache
from math import inf, nan
from unittest import mock

import pytest
import torch
from conftest import as_module, assert_close, run_tool
from text_cases import assert_texts_match_eager

import ingle
from ingle import _compiler

_class_numbers = itertools.count()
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
    # Complex numbers. The first two broadcast with `x`.
    "z": _floats(3, 4, dtype=torch.complex64),
    "w": _floats(4, dtype=torch.complex64),
    "edges": torch.tensor([0, 2, -2, complex(-2, -0.0), 3j, -3j]),
}
# Only scripted cases take these as numbers that are known at run time.
NUMBERS = {"seven": 7, "minus2": -2, "one": 1, "half": 0.5, "minus7_5": -7.5, "yes": True}


def _parameters(case):
    return list(inspect.signature(case).parameters)


def _compare(module, args, labels):
    """Returns the names of the ops that were compiled."""
    # Looking at the compiler's input spares a second export, which is most of the time.
    with mock.patch.object(_compiler, "_run_compiler", wraps=_compiler._run_compiler) as compiler:
        results = ingle.compile(module, args)(*args)

    failures = []
    for label, actual, expected in zip(labels, results, module(*args), strict=True):
        try:
            assert_close(actual, expected)
        except AssertionError as error:
            failures.append(f"{label.strip()}\n{error}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    return find_op_names(compiler.call_args.args[0])


def get_label(case):
    return linecache.getline(case.__code__.co_filename, case.__code__.co_firstlineno).strip()


def combine_cases(cases):
    """A function that gives a result for each case, and its arguments."""
    names = sorted({name for case in cases for name in _parameters(case)})

    def run_all(*args):
        inputs = dict(zip(names, args, strict=True))
        return [case(*(inputs[name] for name in _parameters(case))) for case in cases]

    return run_all, tuple(INPUTS[name] for name in names)


def assert_cases_match_eager(cases):
    run_all, args = combine_cases(cases)
    return _compare(as_module(run_all), args, map(get_label, cases))


def define_module(cases, types):
    """A module that gives a result for each case, and those names of `types` that it takes."""
    words = set(re.findall(r"\w+", " ".join(cases)))
    used = [name for name in types if name in words]
    names = ", ".join(used)
    parameters = ", ".join(f"{name}: {types[name].__name__}" for name in used)
    lines = []
    for number, case in enumerate(cases):
        *statements, result = textwrap.dedent(case).strip().splitlines()
        lines.append(f"def case{number}(self, {parameters}):")
        lines += [f"    {line}" for line in [*statements, f"return {result}"]]
    calls = "".join(f"self.case{number}({names}), " for number in range(len(cases)))
    lines += [f"def forward(self, {parameters}):", f"    return ({calls})", ""]
    # Methods are defined on a class, so each module needs its own.
    module = type(f"Cases{next(_class_numbers)}", (torch.jit.ScriptModule,), {})()
    module.define("\n".join(lines))
    return module.eval(), used


def script(cases):
    """Such a module, and its arguments."""
    inputs = INPUTS | NUMBERS
    module, names = define_module(cases, {name: type(value) for name, value in inputs.items()})
    return module, tuple(inputs[name] for name in names)


def assert_scripts_match_eager(cases):
    return _compare(*script(cases), cases)


def assert_family_matches_eager(family, cases=(), texts=(), varying=(), elsewhere=()):
    """Also fails unless the cases reach every op that the family lowers.

    The calls in `texts` and `varying` are written as text, the latter with sizes that vary. Other
    tests in the family's file have the ops in `elsewhere`.
    """
    reached = set(elsewhere)
    for calls, varies in ((texts, False), (varying, True)):
        if calls:
            reached |= find_op_names(assert_texts_match_eager(*combine_cases(calls), varies))
    if functions := [case for case in cases if callable(case)]:
        reached |= assert_cases_match_eager(functions)
    if scripts := [case for case in cases if isinstance(case, str)]:
        reached |= assert_scripts_match_eager(scripts)
    # One overload of an op on numbers alone stands for all.
    needed = {}
    for lowering in list_lowerings():
        if lowering["family"] == family:
            needed.setdefault(lowering["op_on_numbers"] or lowering["op"], []).append(
                lowering["op"]
            )
    assert needed, f"the compiler has no family {family}"
    untested = [name for name, ops in needed.items() if reached.isdisjoint(ops)]
    assert not untested, f"no case reaches {sorted(untested)}"


@cache
def list_lowerings():
    return json.loads(run_tool("ingle-opt", "--list-lowerings"))


def find_op_names(text):
    """The ATen ops in IR."""
    return set(
        re.findall(
            r'(?:"|torch\.)((?:aten|prims?|quantized_decomposed|torchvision|ingle(?=\.nms))\.[\w.]+)',
            text,
        )
    )
