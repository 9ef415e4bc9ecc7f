"""Compares random programs under schedules with the same programs as plain loops."""

import random

import numpy as np
import torch
from conftest import assert_close, compile_text, run_tool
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
    "--ingle-bufferize",
    "--ingle-insert-transfers",
    "--ingle-emit-loops=scalar",
]


def make_programs(seed, each=3):
    generator = random.Random(seed)
    return [Program(family, n, generator) for family in FAMILIES for n in range(each)]


def get_text(programs, with_weights=True):
    return "".join(program.text(with_weights=with_weights) for program in programs)


def _run(model, program, *arguments):
    results = getattr(model, program.name)(*arguments)
    return results if isinstance(results, tuple) else (results,)


def get_weights(programs):
    return {k: torch.from_numpy(v) for p in programs for k, v in p.named_weights().items()}


def run_plain_loops(programs, folder):
    """The results of each program."""
    plain = get_text(programs, with_weights=False)
    plain = run_tool("ingle-opt", "--ingle-set-target", *TO_LOOPS, text=plain)
    assert "vector" not in plain
    oracle = compile_text(plain, folder, threads=3)
    return [_run(oracle, p, *p.inputs.values(), *p.weights.values()) for p in programs]


def assert_equal_to_plain_loops(programs, text, folder, *options):
    weights = get_weights(programs)
    subject = compile_text(text, folder / "scheduled", *options, weights=weights, threads=3)
    for program, expected in zip(
        programs, run_plain_loops(programs, folder / "plain"), strict=True
    ):
        actual = _run(subject, program, *program.inputs.values())
        assert len(expected) == len(program.results)
        for pair in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(*pair, program.text(with_weights=True), strict=True)


def assert_target_equals_plain_loops(runner, programs, target, folder):
    """The same for any CPU target, which `runner` need not be able to load in this process."""
    calls = [(p.name, map(torch.from_numpy, p.inputs.values())) for p in programs]
    answers = runner.run(get_text(programs), target, folder, calls, get_weights(programs))
    for program, answer, expected in zip(
        programs, answers, run_plain_loops(programs, folder / "plain"), strict=True
    ):
        expected = list(map(torch.from_numpy, expected))
        assert_close(answer.outputs, expected, 0, program.text(with_weights=True))
