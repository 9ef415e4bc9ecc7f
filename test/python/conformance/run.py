"""Puts PyTorch's OpInfo samples through Ingle. A run that is stopped goes on where it was."""

import argparse
import collections
import fnmatch
import gc
import json
import multiprocessing
import random
import sys
from dataclasses import asdict
from pathlib import Path

import opinfo
import page
import routes
import torch
from opinfo import Verdict

ROOT = Path(__file__).parents[3]
SECONDS_PER_ENTRY = 300


class Worker:
    """Judges entries in a child process, which is replaced when it crashes or hangs."""

    def __init__(self, **options):
        self._options = options
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None

    def judge(self, name):
        if not self._process:
            self._pipe, far_end = multiprocessing.Pipe()
            # A fork has PyTorch imported already.
            fork = multiprocessing.get_context("fork")
            self._process = fork.Process(target=self._serve, args=(far_end,), daemon=True)
            self._process.start()
            far_end.close()
        self._pipe.send(name)
        try:
            if self._pipe.poll(SECONDS_PER_ENTRY):
                return self._pipe.recv()
            cause = f"no answer in {SECONDS_PER_ENTRY} seconds"
        except EOFError:
            self._process.join()
            cause = f"crashed with status {self._process.exitcode}"
        self._stop()
        if routes.is_exporting.value:
            routes.is_exporting.value = False
            return Verdict("unexportable", detail=f"in the other frontend: {cause}")
        return Verdict("wrong", detail=cause)

    def _serve(self, pipe):
        gc.freeze()
        while True:
            pipe.send(opinfo.judge(pipe.recv(), **self._options))


def read_results(path):
    """The latest verdict on each entry."""
    records = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {record.pop("entry"): Verdict(**record) for record in records}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
    parser.add_argument("entries", nargs="*", help="names or patterns to judge afresh")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=opinfo.SAMPLES_PER_ENTRY)
    parser.add_argument("--seed", type=int, help="choose samples at random, not the first ones")
    parser.add_argument("--some", type=int, metavar="N", help="take N entries, chosen at random")
    parser.add_argument(
        "--route", choices=routes.ROUTES, help="go through an output of torch-mlir, or TorchScript"
    )
    parser.add_argument("--dynamic", action="store_true", help="let sizes vary on that route")
    parser.add_argument(
        "--again",
        action="append",
        default=[],
        choices=["right", "refused", "wrong", "unexportable"],
        help="repeat the entries with this outcome",
    )
    parser.add_argument("--write-page", action="store_true", help="write docs/supported-ops.md")
    options = parser.parse_args()
    if options.write_page and (options.entries or options.some or options.dtype != "float32"):
        parser.error("the page needs every entry, in float32")
    if options.write_page and options.route:
        parser.error("the page takes no --route")
    if options.dynamic and not options.route:
        parser.error("--dynamic needs a --route")
    return options


def main():
    options = parse_arguments()
    dtype = getattr(torch, options.dtype)
    names = opinfo.list_entries(dtype)
    if options.entries:
        names = [n for n in names if any(fnmatch.fnmatchcase(n, p) for p in options.entries)]
    if options.some:
        names = random.Random(f"{dtype} {options.seed}").sample(names, options.some)

    choice = "first" if options.seed is None else f"seed{options.seed}"
    if options.route:
        choice += f"-{options.route}-{'dynamic' if options.dynamic else 'static'}"
    path = ROOT / f"build/conformance/{options.dtype}-{options.samples}-{choice}.jsonl"
    path.parent.mkdir(exist_ok=True)
    known = read_results(path)
    pending = [
        n for n in names if options.entries or n not in known or known[n].outcome in options.again
    ]
    way = {"route": options.route, "is_dynamic": options.dynamic}
    with Worker(dtype=dtype, seed=options.seed, count=options.samples, **way) as worker:
        for name in pending:
            verdict = known[name] = worker.judge(name)
            with path.open("a") as results:
                print(json.dumps({"entry": name} | asdict(verdict)), file=results)
            print(f"{verdict.outcome:13}{name}", *verdict.detail.splitlines()[:1], flush=True)

    verdicts = {name: known[name] for name in names}
    counts = collections.Counter(verdict.outcome for verdict in verdicts.values())
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()), f"in {path}")
    if options.write_page:
        (ROOT / "docs/supported-ops.md").write_text(page.write(verdicts, options.samples))
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
