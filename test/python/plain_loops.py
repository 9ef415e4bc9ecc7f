"""Compares random programs under schedules with the same programs as plain loops."""

import random

import numpy as np
import torch
from conftest import compile_text, run_tool
from te_programs import FAMILIES, Program

TO_SCHEDULES = [
    "--te-widen-sums",
    "--te-choose-layouts",
    "--lift-weight-transforms",
    "--te-fuse",
    "--te-outline-tasks",
    "--te-schedule",
]
TO_LOOPS = [
    "--ingle-describe-functions",
    "--lazy-get-input",
    "--lazy-set-output",
    "--convert-te-to-loops",
]


def make_programs(seed):
    generator = random.Random(seed)
    return [Program(family, n, generator) for family in FAMILIES for n in range(3)]


def get_text(programs, with_weights=True):
    return "".join(program.text(with_weights=with_weights) for program in programs)


def _run(model, program, *arguments):
    results = getattr(model, program.name)(*arguments)
    return results if isinstance(results, tuple) else (results,)


def assert_equal_to_plain_loops(programs, text, folder, *options):
    plain = get_text(programs, with_weights=False)
    plain = run_tool("ingle-opt", "--ingle-set-target", *TO_LOOPS, text=plain)
    assert "vector" not in plain
    oracle = compile_text(plain, folder / "plain", threads=3)

    weights = {k: torch.from_numpy(v) for p in programs for k, v in p.named_weights().items()}
    subject = compile_text(text, folder / "scheduled", *options, weights=weights, threads=3)
    for program in programs:
        actual = _run(subject, program, *program.inputs.values())
        expected = _run(oracle, program, *program.inputs.values(), *program.weights.values())
        assert len(expected) == len(program.results)
        for pair in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(*pair, program.text(with_weights=True), strict=True)
