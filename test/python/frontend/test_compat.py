"""What Ingle says of a PyTorch that it was not tested with, or that lacks a private name."""

import runpy
import subprocess
import sys
import warnings

import pytest
import torch
from conftest import as_module, refusal

import ingle
from ingle._frontend.compat.version import warn_if_untested

X = torch.ones(2)


@pytest.mark.parametrize(
    ("version", "is_tested"),
    [
        *((version, True) for version in ("2.11.0", "2.15.0+cpu", "2.16.1", "2.16.0a0+git12")),
        *((version, False) for version in ("2.10.1", "2.2.0", "2.17.0.dev20270101", "3.12.0")),
    ],
)
def test_the_tested_range(monkeypatch, version, is_tested):
    monkeypatch.setattr(torch, "__version__", version)
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_if_untested()
    assert len(caught) == (0 if is_tested else 1)


def test_the_first_import_of_a_module_warns_and_no_other(tmp_path):
    ingle.compile(as_module(torch.neg), (X,)).save(tmp_path)
    script = """
import sys, torch, ingle
torch.__version__ = type(torch.__version__)("2.17.0")
ingle.load(sys.argv[1])(torch.ones(2))
print("loaded", file=sys.stderr)
for _ in range(2):
    ingle.to_mlir(torch.nn.ReLU().eval(), (torch.ones(2),))
"""
    command = [sys.executable, "-Walways", "-c", script, tmp_path]
    messages = subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr
    before, after = messages.split("loaded\n")
    assert "Ingle" not in before
    assert after.count("tested with PyTorch 2.11 to 2.16, but this is PyTorch 2.17.0.") == 1


@pytest.mark.parametrize(
    ("version", "advice"),
    [("2.17.0", "install a release that Ingle is tested with"), ("2.15.0", "report this as a bug")],
)
def test_a_missing_import(monkeypatch, version, advice):
    monkeypatch.setattr(torch, "__version__", version)
    monkeypatch.delattr("torch.utils._pytree.tree_leaves")
    with warnings.catch_warnings(action="ignore"):
        message = refusal(runpy.run_module, "ingle._frontend.compat.pytree")
    assert message.startswith(f"PyTorch {version} lacks a private name that Ingle needs")
    assert "'tree_leaves'" in message and "2.11 to 2.16" in message and advice in message


@pytest.mark.parametrize(
    "name",
    [
        "torch.export._trace._detect_attribute_assignment",
        "torch.export._trace.produce_guards_and_solve_constraints",
        "torch.nn.modules.module._global_forward_hooks",
    ],
)
def test_a_missing_name_is_not_blamed_on_the_module(monkeypatch, name):
    module, shapes = torch.nn.ReLU().eval(), ({0: torch.export.Dim("n", min=2)},)
    ingle.to_mlir(module, (X,), dynamic_shapes=shapes)
    monkeypatch.delattr(name)
    message = refusal(ingle.to_mlir, module, (X,), dynamic_shapes=shapes)
    assert message.startswith(f"PyTorch {torch.__version__} lacks a private name")
    assert name.rpartition(".")[2] in message
