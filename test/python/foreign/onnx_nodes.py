"""Runs the node tests of the `onnx` package, and counts the right, refused and wrong ones.

    python test/python/foreign/onnx_nodes.py [--match REGEX] [MODULE...]

A module is a file of onnx/backend/test/case/node, such as `resize`. The default is all of them.
Many cases pass axes or scales as inputs, where a real model has constants. So a case that is
refused for that gets a second try with those as initializers, which is counted apart.
So is a case whose graph cannot give its stated result, if Ingle gives what ONNX's evaluator does.
"""

import argparse
import collections
import contextlib
import functools
import importlib
import pkgutil
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node
from onnx.reference import ReferenceEvaluator

import ingle

RIGHT, WITH_CONSTANTS, REFUSED, WRONG = "right", "right with constants", "refused", "wrong"
AS_EVALUATED = "as ONNX's evaluator"
OUTCOMES = RIGHT, WITH_CONSTANTS, AS_EVALUATED, REFUSED, WRONG


def list_modules():
    return sorted(m.name for m in pkgutil.iter_modules(node.__path__) if m.name[0] != "_")


@functools.cache
def load_cases(module):
    """A module adds its cases to a list when it is first imported."""
    cases = node._NodeTestCases
    start = len(cases)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        imported = importlib.import_module(f"{node.__name__}.{module}")
        for part in pkgutil.iter_modules(getattr(imported, "__path__", [])):
            importlib.import_module(f"{imported.__name__}.{part.name}")
    return cases[start:]


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def compare(actual, expected, case):
    expected = np.asarray(to_array(expected))
    rtol = case.rtol
    if expected.dtype.name == "bfloat16":
        # Results come back widened. The tolerance is that of ONNX's own runner.
        expected, rtol = expected.astype(np.float32), max(rtol, 2**-6)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), "the type differs"
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=case.atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def attempt(case, path, is_constant, outcome):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    [(inputs, outputs)] = case.data_sets
    feeds = {}
    for index, (info, value) in enumerate(zip(case.model.graph.input, inputs, strict=True)):
        value = to_array(value)
        if is_constant(index, value):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), info.name))
        else:
            feeds[info.name] = value
    path.write_bytes(model.SerializeToString())
    results = ingle.from_onnx(path, threads=1)(**feeds)

    def compare_all(wanted):
        for actual, expected in zip(results.values(), wanted, strict=True):
            compare(np.asarray(actual), expected, case)

    try:
        compare_all(outputs)
        return outcome, ""
    except AssertionError as mismatch:
        evaluated = ReferenceEvaluator(model).run(None, feeds)
        compare_all(evaluated)
        # If the evaluator has the stated result, then the mismatch is Ingle's.
        with contextlib.suppress(AssertionError):
            for value, expected in zip(evaluated, outputs, strict=True):
                compare(np.asarray(value), expected, case)
            return WRONG, str(mismatch)
        return AS_EVALUATED, str(mismatch)


def is_setting(index, value):
    return index > 0 and isinstance(value, np.ndarray | np.generic) and value.ndim <= 1


def run_case(case, path):
    """The outcome, and what was said."""
    try:
        try:
            return attempt(case, path, lambda index, value: False, RIGHT)
        except ingle.Error as error:
            if "known only at run time" not in str(error):
                raise
        return attempt(case, path, is_setting, WITH_CONSTANTS)
    except ingle.Error as error:
        # A crash of the compiler is no refusal.
        return WRONG if "ended by a signal" in str(error) else REFUSED, str(error)
    except Exception as error:
        return WRONG, f"{type(error).__name__}: {error}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", default=list_modules())
    parser.add_argument("--match", default="", help="runs only the cases whose names have this")
    options = parser.parse_args()
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.onnx"
        for case in (case for module in options.modules for case in load_cases(module)):
            if re.search(options.match, case.name):
                outcome, message = run_case(case, path)
                counts[outcome] += 1
                said = " ".join(message.replace(f"{path}:", "").split())[:300]
                print(f"{outcome}\t{case.name}\t{said}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in OUTCOMES))
    return 1 if counts[WRONG] else 0


if __name__ == "__main__":
    sys.exit(main())
