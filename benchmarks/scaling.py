"""Measures how the time and memory of compiling grow with ten times the layers or slots."""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from compile_time import INGLE_COMPILE
from safetensors.torch import save_file
from timing import describe_machine, positive, print_table
from torch import nn
from weights import MB, peak_of_family

import ingle


def make_equal_layers(count: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(16, 16), nn.GELU()) for _ in range(count)))


def make_distinct_layers(count: int) -> nn.Module:
    """No two layers share a kernel."""
    return nn.Sequential(
        *(nn.Sequential(nn.Linear(16, 16), nn.LeakyReLU(1 / (2 + i))) for i in range(count))
    )


class Slot(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(4, 16))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.total.add_(x)
        return x + self.total


def make_state_slots(count: int) -> nn.Module:
    return nn.Sequential(*(Slot() for _ in range(count)))


class Sum(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.terms = nn.ParameterList(torch.ones(16) for _ in range(count))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return sum(self.terms, x)


MODULES = {
    "Equal layers": make_equal_layers,
    "Distinct layers": make_distinct_layers,
    "Slots of state": make_state_slots,
    "Slots of weights": Sum,
}


def get_peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(name: str, count: int) -> tuple[float, float, float, float]:
    """The seconds of CPU and the peak megabytes of the import, and then of ingle-compile."""
    x = torch.ones(4, 16)
    # The first import loads much of PyTorch.
    ingle.to_mlir(MODULES[name](1).eval(), (x,))
    module = MODULES[name](count).eval()
    start, floor = time.process_time(), get_peak()
    text = ingle.to_mlir(module, (x,))
    importing = time.process_time() - start, (get_peak() - floor) / MB
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.mlir").write_text(text)
        save_file(module.state_dict(), Path(folder, "weights"))
        command = [INGLE_COMPILE, f"{folder}/in.mlir", f"--weights={folder}/weights", "-o", folder]
        start = os.times().children_user + os.times().children_system
        peak = peak_of_family(command)
    return *importing, os.times().children_user + os.times().children_system - start, peak / MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=positive, default=100, help="of the smaller module")
    count = parser.parse_args().count
    rows = []
    # A peak never falls, so each measurement has a process of its own.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in MODULES:
            few, many = (pool.submit(measure, name, n).result() for n in (count, 10 * count))
            cells = zip(few, many, ["s", "MB"] * 2, strict=True)
            rows.append([name, *(f"{a:.3g} to {b:.3g} {unit}" for a, b, unit in cells)])
    print(f"{describe_machine()}\n")
    columns = ["Import", "Its added memory", "`ingle-compile`", "Its memory"]
    print_table([f"From {count} to {10 * count}", *columns], rows)


if __name__ == "__main__":
    main()
