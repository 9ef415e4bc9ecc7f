"""What a profile counts and shows. Nothing here depends on how long anything takes."""

import json

import numpy as np
import pytest
import torch
from conftest import refusal, run_tool, try_tool
from torch import nn

import ingle

ODD_NAME = 'a"b\\\x1b[2J\n%s\x9b層'


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5000, 64)
        self.layers = nn.ModuleDict(
            {name: nn.Linear(64, 64, bias=False) for name in ("first", "second", ODD_NAME)}
        )

    def forward(self, ids):
        x = self.table(ids)
        for layer in self.layers.values():
            # Each row then needs another, which keeps the layers in kernels of their own.
            x = layer(x.flip(0))
        return x


@pytest.fixture(scope="module")
def tower():
    shapes = {"ids": {0: torch.export.Dim("length", max=100)}}
    return ingle.compile(Tower().eval(), (torch.arange(8),), dynamic_shapes=shapes, threads=2)


@pytest.fixture(scope="module")
def profile(tower):
    return tower.profile(torch.arange(24))


def test_layers_that_share_a_kernel_have_a_row_each(profile):
    rows = [row for row in profile.rows if row.kind == "contraction"]
    assert [row.layer for row in rows] == ["layers.first", "layers.second", f"layers.{ODD_NAME}"]
    assert rows[0].kernel == rows[1].kernel == "task.layers.first"
    for row in rows:
        assert (row.runs, row.flops) == (1, 2 * 24 * 64 * 64)
        assert row.bytes == 4 * (2 * 24 * 64 + 64 * 64)
        assert row.gflops_per_second == pytest.approx(row.flops / row.seconds / 1e9)
        assert row.gb_per_second == pytest.approx(row.bytes / row.seconds / 1e9)


def test_layers_that_run_together_share_a_row():
    layers = nn.Sequential(nn.Linear(16, 512), nn.ReLU(), nn.Linear(512, 16)).eval()
    x = torch.randn(4096, 16)
    (row,) = ingle.compile(layers, (x,)).profile(x).rows
    assert row.layer == "0 + 2" and row.bytes < 4096 * 512


def test_a_lookup_counts_only_its_rows(profile):
    assert max(row.bytes for row in profile.rows if row.layer == "table") == 24 * (8 + 2 * 64 * 4)


def test_the_table_escapes_control_characters(profile):
    lines = str(profile).splitlines()
    assert "threads: 2" in lines[0]
    assert sum(line.endswith('layers.a"b\\\\x1b[2J\\x0a%s\\x9b層') for line in lines) == 1


def test_the_trace_has_each_step_inside_the_call(profile, tmp_path):
    profile.save_trace(tmp_path / "trace.json")
    call, *steps = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert call["name"] == "forward"
    assert [step["name"] for step in steps] == [row.layer or "(root)" for row in profile.rows]
    edges = [edge for step in steps for edge in (step["ts"], step["ts"] + step["dur"])]
    assert edges == pytest.approx(sorted(edges)) and edges[-1] <= call["dur"]
    assert "cannot write" in refusal(profile.save_trace, tmp_path / "missing" / "trace.json")


def test_refusals(tower):
    assert "has no method 'decode'" in refusal(tower.profile, torch.arange(4), method="decode")
    assert "give the name of a method" in refusal(tower.profile, method=tower.forward)
    assert "forward: input 0 ('ids') is float32[4]" in refusal(tower.profile, torch.zeros(4))
    assert "out of range" in refusal(tower.profile, torch.full((4,), 5000))


class Log(nn.Module):
    """Has room for two calls, which is fewer than a profile makes."""

    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(2, 100))
        self.register_buffer("count", torch.zeros(1, dtype=torch.int64))

    def append(self, x):
        self.rows.index_copy_(0, self.count, x)
        self.count += 1
        return x.add_(1).sum()


def test_state_and_written_inputs_stay_as_they_are():
    x = torch.ones(1, 100)
    model = ingle.compile(Log().eval(), methods={"append": ingle.Method((x,))})
    model.append(x)
    assert "scatter" in [row.kind for row in model.profile(x=x, method="append").rows]
    assert model.state["count"].item() == 1 and not model.state["rows"][1].any()
    assert torch.equal(x, torch.full((1, 100), 2.0))


class Repeat(nn.Module):
    def forward(self, x: torch.Tensor, times: int, skips: bool):
        for _ in range(times):
            x = x * x
        return x if skips else x.cumsum(0)


def test_a_loop_adds_up_and_a_skipped_branch_has_no_row():
    x = torch.ones(16)
    model = ingle.compile(torch.jit.script(Repeat().eval()), (x, 1, False))
    rows = model.profile(x, 7, True).rows
    assert (7, 7 * 16) in [(row.runs, row.flops) for row in rows]
    assert "scan" not in [row.kind for row in rows]


RAGGED = """
  func.func @forward(%x: tensor<8xf32>) -> tensor<8xf32> {
    %y = te.compute (%i) : tensor<8xf32> {
      %sum = te.reduce add (%k < %i) : f32 {
        %v = te.load %x[%k] : tensor<8xf32>
        te.yield %v : f32
      }
      te.yield %sum : f32
    }
    return %y : tensor<8xf32>
  }"""


def test_ingle_run_shows_unknown_work_and_still_gives_outputs(tmp_path):
    run_tool("ingle-compile", "-", "-o", tmp_path, text=RAGGED)
    np.save(tmp_path / "x.npy", np.ones(8, np.float32))
    files = [f"--{a}={tmp_path / b}" for a, b in [("input", "x.npy"), ("output", "y.npy")]]
    table = run_tool("ingle-run", tmp_path, "--profile", *files)
    line = next(line for line in table.splitlines() if line.endswith("(root)"))
    assert line.split()[2] == line.split()[4] == "?"
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.arange(8))


@pytest.mark.parametrize(
    ("option", "message"),
    [("--profile", "so --profile needs --input"), ("--trace=t.json", "requires --profile")],
)
def test_ingle_run_refusals(tower, tmp_path, option, message):
    tower.save(tmp_path)
    process = try_tool("ingle-run", tmp_path, option)
    assert process.returncode == 1 and message in process.stderr
