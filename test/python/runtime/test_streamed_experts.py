"""Under a memory budget, a call reads and keeps only the experts that it picks."""

import json
import mmap
import re
import shutil
from pathlib import Path

import pytest
import torch
from conftest import assert_close, find_largest_workspace, find_least_budget, refusal
from expert_layers import Experts
from torch import nn
from torch.export import Dim

import ingle

# An expert is no whole number of pages, so neighbours share one.
COUNT, EXPERT = 16, 256 * 260 * 4


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module, axes = Experts((COUNT, 256, 260), ["grouped_mm"]), {0: Dim("tokens")}
    methods = {
        "forward": ingle.Method(module.draw(24)),
        "decode": ingle.Method(module.draw(1)),
        "vary": ingle.Method(module.draw(3), dynamic_shapes=(axes, axes)),
    }
    folder = tmp_path_factory.mktemp("experts")
    ingle.compile(module, methods=methods).save(folder)
    return module, folder


@pytest.fixture
def folder(saved, tmp_path):
    """No other test's model has this copy mapped."""
    return shutil.copytree(saved[1], tmp_path / "model")


def find_stack(folder):
    """Where the experts start in the weights file."""
    data = (folder / "weights.safetensors").read_bytes()
    length = int.from_bytes(data[:8], "little")
    return 8 + length + json.loads(data[8 : 8 + length])["stacks.0.packed"]["data_offsets"][0]


def list_mappings(folder):
    """For each mapping of the weights: its access, its offset, its length, and what is resident."""
    for block in re.split(r"(?m)^(?=[0-9a-f]+-)", Path("/proc/self/smaps").read_text()):
        if str(folder / "weights.safetensors") in block:
            places, access, offset = block.split()[:3]
            first, last = (int(place, 16) for place in places.split("-"))
            resident = int(re.search(r"\nRss: +(\d+)", block)[1]) * 1024
            yield access, int(offset, 16), last - first, resident


def find_resident_experts(folder):
    """Those that the process has mapped for reading, which must be all that is resident."""
    start, experts, resident = find_stack(folder), set(), 0
    for access, offset, length, size in list_mappings(folder):
        resident += size
        if access == "r--p" and length < COUNT * EXPERT:
            begin = offset - start
            experts |= set(range(-(-begin // EXPERT), (begin + length) // EXPERT))
    assert 0 <= resident - len(experts) * EXPERT <= 2 * (len(experts) + 1) * mmap.PAGESIZE
    return experts


def test_the_least_budget_holds_the_experts_of_one_token(saved):
    module, folder = saved
    least = find_least_budget(folder)
    assert 2 * EXPERT < least - find_largest_workspace(folder) < 2.1 * EXPERT
    resident = ingle.load(folder)
    for budget in least, least + 3 * EXPERT, "1g":
        model = ingle.load(folder, memory_budget=budget)
        for method, tokens in [("forward", 24), ("decode", 1), ("vary", 1), ("vary", 30)] * 3:
            args = module.draw(tokens)
            [actual], [expected] = (getattr(each, method)(*args) for each in (model, resident))
            assert torch.equal(actual, expected)
            assert_close([actual], module(*args))


def decode(model, *experts):
    return model.decode(torch.ones(1, 260), torch.tensor([experts]))


def test_only_chosen_experts_become_resident(saved, folder):
    model = ingle.load(folder, memory_budget="1g")
    decode(model, 3, 9)
    assert find_resident_experts(folder) == {3, 9}
    model(*saved[0].draw(24, [4, 15]))
    model.vary(*saved[0].draw(40, [0, 9]))
    assert find_resident_experts(folder) == {0, 3, 4, 9, 15}


def test_experts_that_calls_have_stopped_picking_go_first(saved, folder):
    model = ingle.load(folder, memory_budget=find_least_budget(folder) + int(2.5 * EXPERT))
    for experts in (0, 1), (2, 3), (0, 1), (0, 4), (0, 5):
        decode(model, *experts)
    assert find_resident_experts(folder) == {0, 1, 4, 5}
    # A call that needs more than fit does not push out all that the next one will need.
    model(torch.ones(24, 260), torch.arange(48).view(24, 2) % COUNT)
    assert find_resident_experts(folder) == {0, 1, 4, 15}


def test_damage_shows_only_in_a_call_that_picks_the_expert(saved, folder):
    with open(folder / "weights.safetensors", "r+b") as file:
        file.seek(find_stack(folder) + int(6.5 * EXPERT))
        file.write(b"damage")
    model = ingle.load(folder, memory_budget=find_least_budget(folder))
    for _ in range(2):
        model(*saved[0].draw(24, [5, 7]))
        assert "does not match its checksum" in refusal(decode, model, 5, 6)
        assert "does not match its checksum" in refusal(model, *saved[0].draw(24, [6]))


class Loop(nn.Module):
    """Each expert is a layer of its own, and finds its tokens."""

    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(260, 256, bias=False) for _ in range(4))

    def forward(self, x, ids):
        y = x.new_zeros(len(x), 256)
        for number, expert in enumerate(self.experts):
            [tokens] = torch.where(ids == number)
            y.index_add_(0, tokens, expert(x[tokens]))
        return y


def test_a_loop_reads_no_expert_that_has_no_tokens(tmp_path):
    module, x = Loop().eval().requires_grad_(False), torch.randn(3, 260)
    ingle.compile(module, (x, torch.tensor([0, 1, 2]))).save(tmp_path)
    model = ingle.load(tmp_path, memory_budget="1g")
    for ids, picked in ([2, 2, 2], 1), ([3, 2, 3], 2), ([0, 1, 2], 4):
        assert_close(model(x, torch.tensor(ids)), module(x, torch.tensor(ids)))
        assert sum(size for *_, size in list_mappings(tmp_path)) // EXPERT == picked
