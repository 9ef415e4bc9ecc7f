"""Each task gets a schedule that fits it, on every target, whatever shares the task."""

import random
import re

import pytest
import torch
import torch.nn.functional as F
from conftest import GPU, assert_close, choose_seeds, run_tool
from random_networks import Network, script_networks
from torch import nn

import ingle

# One for each width of vectors and number of registers.
CPUS = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"]


def assert_each_task_has_a_schedule_that_fits(text, target):
    tasks = run_tool("ingle-opt", f"--ingle-to-tasks=target={target}", text=text)
    for task in re.findall(r"(?s)  func.func private.*?\n  }\n", tasks):
        # Attention has a kernel of its own, which takes no schedule.
        assert "te.schedule" in task or "te.attention" in task, (
            f"{target} would run plain loops for\n{task}"
        )
    run_tool("ingle-opt", "--convert-te-to-loops", text=tasks)


@pytest.mark.parametrize("seed", choose_seeds(1))
def test_random_networks(seed):
    networks = [Network(f"net{n}", random.Random(f"{seed} {n}")) for n in range(20)]
    module, methods = script_networks(networks)
    text = ingle.to_mlir(module, methods=methods)
    for target in [*CPUS, GPU]:
        assert_each_task_has_a_schedule_that_fits(text, target)


class JoinedChannels(nn.Module):
    """A patch of the cat cuts the convolution's only channel."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 1, 1, bias=False), nn.InstanceNorm2d(3, affine=True)

    def forward(self, x):
        return self.norm(torch.cat([self.conv(x), x, F.relu6(x)], 1))


class JoinedCopies(nn.Linear):
    """A patch of the cat is as long as each of its parts."""

    def forward(self, x):
        y = super().forward(F.max_pool2d(x, 3, 2, 1).mean((2, 3), keepdim=True))
        return torch.cat([y, y.relu(), y], 1)


@pytest.mark.parametrize(
    ("make", "shape"),
    [(JoinedChannels, (1, 1, 64, 64)), (lambda: JoinedCopies(1, 64, bias=False), (1, 48, 3, 33))],
    ids=["channels", "copies"],
)
def test_a_patch_that_moves_along_a_cat(runner, tmp_path, make, shape):
    module, x = make().eval(), torch.randn(shape)
    text = ingle.to_mlir(module, (x,))
    for target in CPUS:
        assert_each_task_has_a_schedule_that_fits(text, target)
        (answer,) = runner.run(text, target, tmp_path, [("forward", [x])], module.state_dict())
        assert_close(answer.outputs, [module(x).detach()], name=target)
