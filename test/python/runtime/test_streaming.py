"""Under a memory budget, weights stream and results stay the same."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import assert_close, find_least_budget, try_tool
from torch import nn

import ingle

MIB = 1 << 20
IDS = torch.tensor([0, 8191, 77, 77, 4000])


def assert_streams(module, calls, folder):
    """Results are the same bit for bit under any budget. Returns the least one."""
    ingle.compile(module, calls[0]).save(folder)
    least = find_least_budget(folder)
    with pytest.raises(ingle.Error, match="too small"):
        ingle.load(folder, memory_budget=least - 1)
    for budget in (least, least + MIB, 2 * least, "1g"):
        streamed, resident = ingle.load(folder, memory_budget=budget), ingle.load(folder)
        for args in calls * 2:
            assert torch.equal(streamed(*args), resident(*args))
    with torch.no_grad():
        assert_close(ingle.load(folder)(*calls[0]), module(*calls[0]))
    return least


class Tied(nn.Module):
    """A table of 8 MiB, and 6 layers of 2 MiB, the first of which comes again."""

    def __init__(self, has_head=True):
        super().__init__()
        self.embed = nn.Embedding(8192, 256)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(256, 1024), nn.Tanh(), nn.Linear(1024, 256)) for _ in range(6)
        )
        self.has_head = has_head

    def forward(self, ids):
        x = self.embed(ids) + self.embed(ids // 2)
        for layer in (*self.layers, self.layers[0]):
            x = x + layer(x)
        return x @ self.embed.weight.t() if self.has_head else x


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tied")
    return folder, assert_streams(Tied().eval(), [(IDS,), (8191 - IDS,)], folder)


def test_a_tied_table_is_not_held_between_its_uses(tied):
    assert 8 * MIB < tied[1] < 8.5 * MIB


def test_a_lookup_needs_only_its_rows(tmp_path):
    assert assert_streams(Tied(False).eval(), [(IDS,), (8191 - IDS,)], tmp_path) < 1.25 * MIB
    model = ingle.load(tmp_path, memory_budget="2M")
    with pytest.raises(ingle.Error, match="index 8192 is out of range"):
        model(IDS + 1)
    assert torch.equal(model(IDS), ingle.load(tmp_path)(IDS))


class Stepper(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(8192, 256)
        self.even, self.odd, self.last = (nn.Linear(256, 256) for _ in range(3))
        self.hidden = nn.Buffer(torch.randn(5, 256))

    def forward(self, ids: torch.Tensor, count: int):
        x = self.hidden
        for step in range(count):
            x = x + self.embed(ids // (step + 1))
        x = self.even(x) if count % 2 == 0 else self.odd(x)
        self.hidden = self.last(x).tanh()
        return x


def test_branches_loops_and_state(tmp_path):
    calls = [(IDS, count) for count in (3, 0, 4)]
    assert assert_streams(torch.jit.script(Stepper().eval()), calls, tmp_path) < MIB / 2


class Greedy(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.other = nn.Embedding(8192, 64), nn.Embedding(8192, 64)

    def forward(self, ids: torch.Tensor, count: int):
        for _ in range(count):
            hidden = (self.embed(ids).softmax(-1) + self.other(ids)).softmax(-1)
            ids = (hidden @ self.embed.weight.t()).argmax(-1)
        return ids


def test_a_loop_looks_up_rows_of_a_table_that_it_holds(tmp_path):
    assert_streams(torch.jit.script(Greedy().eval()), [(IDS, 3), (IDS, 0)], tmp_path)


def test_bags_read_only_their_rows(tmp_path):
    calls = [(IDS, torch.tensor(offsets)) for offsets in ([0, 2, 2], [0, 1, 5])]
    assert assert_streams(nn.EmbeddingBag(8192, 256).eval(), calls, tmp_path) < MIB


def resident_size_of(path):
    blocks = re.split(r"(?m)^(?=[0-9a-f]+-)", Path("/proc/self/smaps").read_text())
    sizes = (re.search(r"\nRss: +(\d+)", block)[1] for block in blocks if str(path) in block)
    return sum(map(int, sizes)) * 1024


@pytest.mark.parametrize(("budget", "kept"), [(9 * MIB, 8 * MIB), (16 * MIB, 14 * MIB)])
def test_what_fits_stays_and_no_more(tied, tmp_path, budget, kept):
    # No other test's model has this copy mapped.
    ingle.load(tied[0]).save(tmp_path)
    model = ingle.load(tmp_path, memory_budget=budget)
    for _ in range(3):
        model(IDS)
        assert kept <= resident_size_of(tmp_path / "weights.safetensors") <= budget


def test_forks_stream_side_by_side(tied):
    model, expected = ingle.load(tied[0], memory_budget=tied[1]), ingle.load(tied[0])(IDS)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda fork: fork(IDS), [model.fork() for _ in range(8)]))
    assert all(torch.equal(result, expected) for result in results)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_goes_on_streaming(tied):
    model = ingle.load(tied[0], memory_budget=tied[1])
    expected = model(IDS.numpy())
    if (child := os.fork()) == 0:
        try:
            os._exit(not np.array_equal(model(IDS.numpy()), expected))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("budget", ["lots", "-1G", "1.5.2M", "", "12Q", "nan", "\udc80", True, []])
def test_what_is_no_budget(tied, budget):
    with pytest.raises(ingle.Error, match=r"give a number of bytes"):
        ingle.load(tied[0], memory_budget=budget)


def test_a_budget_may_have_any_white_space(tied):
    ingle.load(tied[0], memory_budget="9\N{NO-BREAK SPACE}MiB\r\n")
    with pytest.raises(ingle.Error, match="too small"):
        ingle.load(tied[0], memory_budget="8\N{NO-BREAK SPACE}MiB\r\n")


def test_ingle_run_names_the_least_budget(tied, tmp_path):
    np.save(tmp_path / "ids.npy", IDS.numpy())
    command = ["ingle-run", tied[0], "--input=ids.npy", "--output=y.npy"]
    small = try_tool(*command, "--memory-budget=8M", cwd=tmp_path)
    assert small.returncode == 1
    assert f"is {tied[1]} bytes, with the largest part for weights such as 'embed" in small.stderr
    try_tool(*command, "--memory-budget", "8.5 MiB", cwd=tmp_path).check_returncode()
    assert np.array_equal(np.load(tmp_path / "y.npy"), ingle.load(tied[0])(IDS.numpy()))
