"""Measures what writing a row of a buffer costs, and what memory a fork adds."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from timing import TOOLS, positive

import ingle

MB = 10**6
ROW = 250  # Floats, so 1 kB.
CALLS_PER_ROUND = 2000
FORKS = 8


class Cache(torch.nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = torch.nn.Buffer(torch.zeros(rows, ROW))

    def forward(self, position: torch.Tensor, row: torch.Tensor) -> None:
        self.rows.index_copy_(0, position, row)


class History(torch.nn.Module):
    """Has 32 MB of weights for a fork to share, 10 MB of state, and a workspace."""

    def __init__(self) -> None:
        super().__init__()
        self.first = torch.nn.Linear(2000, 2000)
        self.second = torch.nn.Linear(2000, 2000)
        self.history = torch.nn.Buffer(torch.zeros(1250, 2000))

    def forward(self, position: torch.Tensor, x: torch.Tensor) -> None:
        self.history.index_copy_(0, position, self.second(self.first(x).relu()))


def time_rows(rounds: int) -> None:
    """The two sizes take turns. Rows are drawn at random, so the large one misses the cache."""
    row = torch.randn(1, ROW)
    samples: dict[int, list[float]] = {1: [], 100: []}
    modules = {size: Cache(size * MB // row.nbytes).eval() for size in samples}
    example = (torch.tensor([0]), row)
    models = {size: ingle.compile(modules[size], example, threads=1) for size in samples}
    for _ in range(rounds):
        for size, model in models.items():
            positions = torch.randint(len(modules[size].rows), (CALLS_PER_ROUND, 1))
            values = torch.randn(1, ROW)
            arguments = [(position, values.numpy()) for position in positions.numpy()]
            start = time.perf_counter()
            for position, array in arguments:
                model(position, array)
            samples[size].append((time.perf_counter() - start) / CALLS_PER_ROUND)
            modules[size].rows[positions[:, 0]] = values
    for size, model in models.items():
        if not torch.equal(model.state["rows"], modules[size].rows):
            raise SystemExit(f"the {size} MB buffer is wrong")

    small, large = (statistics.median(times) * 1e6 for times in samples.values())
    print("| A call from Python that writes a row of 1 kB | Time |\n|---|---|")
    print(f"| In 1 MB | {small:.2f} µs |\n| In 100 MB | {large:.2f} µs |")
    print(f"| Ratio | {large / small:.2f} |\n")


def resident_bytes() -> int:
    text = Path("/proc/self/smaps_rollup").read_text()
    return int(re.findall(r"^Rss: +(\d+) kB", text, re.MULTILINE)[0]) * 1024


def measure_forks() -> None:
    inputs = (torch.arange(128), torch.randn(128, 2000))
    model = ingle.compile(History().eval(), inputs, threads=1)
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        description = subprocess.check_output(
            [TOOLS / "ingle-run", "--describe", folder], text=True
        )
    state, workspace, weights = (
        int(re.findall(rf"^ *{label}.* (\d+) bytes", description, re.MULTILINE)[0])
        for label in ("state", "workspace", "weights")
    )
    model(*inputs)
    # Freed memory that is still resident would hide what the first forks take.
    forks = [model.fork() for _ in range(FORKS)]
    for fork in forks:
        fork(*inputs)
    before = resident_bytes()
    for _ in range(FORKS):
        forks.append(model.fork())
        forks[-1](*inputs)
    added = (resident_bytes() - before) / FORKS

    print("| A fork that has been called | Memory |\n|---|---|")
    print(f"| Weights, shared | {weights / MB:.2f} MB |")
    print(f"| State and workspace | {(state + workspace) / MB:.2f} MB |")
    print(f"| Added to the resident set | {added / MB:.2f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=15)
    torch.manual_seed(0)
    time_rows(parser.parse_args().rounds)
    measure_forks()


if __name__ == "__main__":
    main()
