"""Models, random graphs and ops for a GPU, on the emulator, against eager PyTorch."""

import importlib
import re
from unittest import mock

import pytest
import torch
from architectures import ARCHITECTURES
from conftest import (
    GPU,
    as_module,
    assert_close,
    assert_matches_eager,
    choose_seeds,
    refusal,
    run_tool,
)
from generate_text import describe_methods
from graph_check import assert_random_graphs_match_eager
from op_cases import assert_cases_match_eager
from stateful_llama import Config, StatefulLlama

import ingle
from ingle import _compiler

pytestmark = pytest.mark.usefixtures("on_gpu")


@pytest.fixture
def compiler(monkeypatch):
    """Looking at its input spares a second export."""
    monkeypatch.setattr(_compiler, "_run_compiler", mock.Mock(wraps=_compiler._run_compiler))
    return _compiler._run_compiler


def find_schedules(compiler):
    """The kinds of schedule in the methods of a model that must have one for every task."""
    text = compiler.call_args.args[0]
    tasks = run_tool("ingle-opt", f"--ingle-to-tasks=target={GPU}", text=text)
    functions = dict(
        re.findall(r"(?s)func.func (?:private )?@(\S+?)\((.*?)(?=func.func|\Z)", tasks)
    )
    methods = [body for body in functions.values() if re.search(r"ingle.num_inputs", body)]
    methods = [body for body in methods if "ingle.prepare" not in body]
    assert methods and not any("te.compute" in body or "te.sort" in body for body in methods)
    kinds = set()
    for name in {name for body in methods for name in re.findall(r"call @(\S+?)\(", body)}:
        assert f'ingle.target = "{GPU}"' in functions[name], f"{name} is left on the CPU"
        kinds.add(re.search(r"te.schedule = #te.gpu_(\w+)", functions[name])[1])
    return kinds


@pytest.mark.parametrize(
    ("name", "kinds"),
    [("resnet50", {"map", "tiles"}), ("bert-base", {"map", "rows", "tiles", "attention"})],
)
def test_a_small_version(compiler, name, kinds):
    case = ARCHITECTURES[name](True)
    example, other = case.draw_arguments(), case.draw_arguments()
    model = assert_matches_eager(case.module, kwargs=example, tolerance=1e-4)
    assert find_schedules(compiler) >= kinds
    with torch.no_grad():
        assert_close(model(**other), case.module(**other), 1e-4)


def test_the_llama_keeps_its_cache_on_the_device(compiler):
    module = StatefulLlama(Config(97, 64, 80, 2, 4, 2, max_length=100)).eval()
    model = ingle.compile(module, methods=describe_methods(100))
    assert find_schedules(compiler) == {"map", "rows", "tiles", "attention"}

    def check(name, length):
        args = [torch.randint(97, (1, length))] if length else []
        with torch.no_grad():
            assert_close(getattr(model, name)(*args), getattr(module, name)(*args))
        for path, value in model.state.items():
            assert_close(value, module.get_buffer(path), name=path)

    for call in [("prefill", 37), ("decode", 1), ("rewind", 0), ("prefill", 70), ("decode", 1)]:
        check(*call)
    # Neither of these may change the state.
    assert "index 97 is out of range" in refusal(model.decode, torch.tensor([[97]]))
    assert "out of range" in refusal(model.prefill, torch.zeros(1, 30, dtype=torch.int64))
    check("prefill", 29)


@pytest.mark.filterwarnings("ignore:.*runs on the CPU")
@pytest.mark.parametrize("seed", choose_seeds(2))
def test_random_graphs_match_eager(tmp_path, seed):
    assert_random_graphs_match_eager(f"gpu {seed}", tmp_path)


@pytest.mark.filterwarnings("ignore:.*runs on the CPU")
@pytest.mark.parametrize(
    "family",
    [
        "arithmetic",
        "convolutions",
        "indexing",
        "pools",
        "reductions",
        "scans",
        "scatter",
        "segments",
        "sorting",
    ],
)
def test_ops(family):
    cases = importlib.import_module(f"test_{family}").CASES
    assert_cases_match_eager([case for case in cases if callable(case)][::2])


def test_a_task_that_sorts_runs_on_the_cpu_and_says_so():
    module = as_module(lambda x: (x @ x.T).atan().softmax(-1).topk(3).values + 1)
    x, rows = torch.randn(9, 20), torch.export.Dim("rows", min=3)
    with pytest.warns(UserWarning) as caught:
        model = ingle.compile(module, (x,), dynamic_shapes=(({0: rows},),))
    messages = "\n".join(str(warning.message) for warning in caught)
    assert "math.atan" not in messages
    assert "this runs on the CPU, since a GPU has no te.sort" in messages
    for x in (torch.randn(3, 20), torch.randn(40, 20)):
        assert_close(model(x), module(x))
