"""A seeded slice of the conformance run, and checks that the run notices what is wrong."""

import os
import random
from unittest import mock

import opinfo
import page
import pytest
import run
import torch

import ingle

RIGHT = page.read_right_entries((run.ROOT / "docs/supported-ops.md").read_text())


@pytest.mark.parametrize("name", random.Random(0).sample(RIGHT, 12))
def test_an_entry_that_the_page_calls_right_is_right(name):
    verdict = opinfo.judge(name, seed=0, count=4)
    assert verdict.outcome == "right", verdict.detail


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.int32, torch.float16, torch.bfloat16, torch.float64]
)
def test_other_dtypes(dtype):
    name = random.Random(str(dtype)).choice(sorted({*RIGHT} & {*opinfo.list_entries(dtype)}))
    verdict = opinfo.judge(name, dtype, seed=0, count=4)
    assert verdict.outcome == "right", f"{name}: {verdict.detail}"


@pytest.mark.parametrize(
    ("route", "is_dynamic", "name", "outcome"),
    [
        ("raw", False, "fmax", "right"),
        ("torch", True, "take", "right"),
        ("torch", True, "logcumsumexp", "unexportable"),
        ("script", False, "hstack", "right"),
        # Its trace has two inputs of one name.
        ("script", False, "masked.logaddexp", "right"),
        ("script", False, "linalg.qr", "refused"),
        ("script", False, "equal", "unexportable"),
    ],
)
def test_other_routes(route, is_dynamic, name, outcome):
    if route != "script":
        pytest.importorskip("torch_mlir")
    verdict = opinfo.judge(name, seed=None, count=2, route=route, is_dynamic=is_dynamic)
    assert verdict.outcome == outcome, verdict.detail


def test_eager_gets_the_random_numbers_of_the_model():
    verdict = opinfo.judge("nn.functional.dropout2d", seed=None, count=3)
    assert verdict.outcome == "right", verdict.detail


def test_a_wrong_sample_does_not_hide_behind_a_refused_one():
    def compile_badly(module, args):
        (inputs,) = args
        if any(tensors[0].dim() == 0 for tensors in inputs):
            raise ingle.Error("refused")
        return lambda inputs: [result * 1.001 for result in module(inputs)]

    with mock.patch.object(ingle, "compile", compile_badly):
        assert opinfo.judge("sum", seed=None).outcome == "wrong"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_crash_is_wrong_and_the_run_goes_on():
    def judge(name):
        return os._exit(3) if name == "abs" else opinfo.Verdict("right")

    with mock.patch.object(opinfo, "judge", judge), run.Worker() as worker:
        assert worker.judge("abs") == opinfo.Verdict("wrong", detail="crashed with status 3")
        assert worker.judge("neg").outcome == "right"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_crash_in_the_other_frontend_is_not_wrong():
    def trace(module, *_, **__):
        return os._exit(3) if module.samples[0].op.name == "abs" else module

    with (
        mock.patch.object(torch.jit, "trace", trace),
        mock.patch.object(ingle, "compile", lambda *_, **__: os._exit(4)),
        run.Worker(route="script", count=1) as worker,
    ):
        assert worker.judge("abs").outcome == "unexportable"
        assert worker.judge("neg") == opinfo.Verdict("wrong", detail="crashed with status 4")
