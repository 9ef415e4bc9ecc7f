"""Decides what to measure next, and keeps an executor busy until the budget is spent."""

import random
import statistics
import time
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import asdict
from typing import Any

from ingle._errors import Error
from ingle._progress import is_on_terminal, make_bar
from ingle._tuning.jobs import Job, Outcome, run_job
from ingle._tuning.records import Record, RecordFile, get_speedup
from ingle._tuning.tasks import Task, find_neighbours

# Enough to share the cost of a process and of the default, and few enough to follow a winner soon.
_CANDIDATES_PER_JOB = 8
# The search goes on from this many of a task's fastest schedules.
_PARENTS = 3
# More than one socket's last cache holds, on most machines.
_MOST_COLD_BYTES = 128 << 20
# How long after the budget a job may still report.
_GRACE_SECONDS = 60.0


class Search:
    """A best-first search. All that it knows is in the records, so any run can resume it."""

    def __init__(self, tasks: list[Task], file: RecordFile, threads: int | None) -> None:
        self.tasks = tasks
        self.measured = 0
        # Why a task could not be measured, by its name.
        self.failures: dict[str, str] = {}
        self._file = file
        self._threads = threads
        self._cold_bytes = min(sum(t.count * t.weight_bytes for t in tasks), _MOST_COLD_BYTES)
        self._running: dict[Future[list[Outcome]], tuple[Job, float]] = {}
        self._durations: list[float] = []
        self._neighbours: dict[tuple[str, str], list[str]] = {}

    def find_best(self, *statuses: str) -> list[Record]:
        """The fastest record with one of these statuses, of each task that has one."""
        chosen = ([r for r in self._known(t) if r["status"] in statuses] for t in self.tasks)
        return [max(records, key=get_speedup) for records in chosen if records]

    def run(self, executor: Executor, workers: int, budget: float) -> None:
        bar = make_bar(
            total=budget,
            bar_format="Tuning: {percentage:3.0f}%|{bar}| {n:.0f} of {total:.0f} s{postfix}",
            delay=1,
            miniters=0,
            # A log gets a few lines.
            mininterval=0.1 if is_on_terminal() else 10,
        )
        try:
            self._run(executor, workers, budget, bar)
        finally:
            for future in self._running:
                future.cancel()
            bar.close()
        if not self._durations and self._running:
            raise Error(
                f"no measurement came back within {_GRACE_SECONDS:.0f} s of the budget's end; "
                "check that the executor has workers, or give a larger budget"
            )
        if not self._durations and self.failures:
            raise Error(f"no task could be measured: {next(iter(self.failures.values()))}")

    def _run(self, executor: Executor, workers: int, budget: float, bar: Any) -> None:
        start, elapsed = time.monotonic(), 0.0
        while elapsed < budget + _GRACE_SECONDS:
            has_time = elapsed + statistics.median(self._durations or [0]) < budget
            while has_time and len(self._running) < workers and (job := self._choose_job()):
                self._running[executor.submit(run_job, job)] = job, time.monotonic()
            if not self._running:
                return
            for future in wait(self._running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                self._record(future)
            elapsed = time.monotonic() - start
            faster = len(self.find_best("confirmed", "accepted"))
            bar.set_postfix_str(
                f"{self.measured} candidates, {faster} of {len(self.tasks)} tasks faster",
                refresh=False,
            )
            bar.update(min(elapsed, budget) - bar.n)

    def _record(self, future: Future[list[Outcome]]) -> None:
        job, submitted = self._running.pop(future)
        task = job.task
        try:
            outcomes = future.result()
        except Error as error:
            self.failures[task.name] = str(error)
            return
        except Exception as error:
            raise Error(f"the executor failed to measure {task.name}: {error!r}") from error
        common = {"hash": task.hash, "target": task.target, "name": task.name}
        setting = {"threads": self._threads, "default": task.schedule}
        self._file.append(
            common | {k: v for k, v in asdict(outcome).items() if v is not None} | setting
            for outcome in outcomes
        )
        self.measured += len(outcomes)
        self._durations.append(time.monotonic() - submitted)

    def _known(self, task: Task) -> list[Record]:
        """Times say nothing of another number of threads, or against another default."""
        return [
            record
            for record in self._file.find(task)
            if (record.get("threads"), record.get("default")) == (self._threads, task.schedule)
        ]

    def _taken(self, task: Task) -> set[str]:
        running = (job for job, _ in self._running.values() if job.task is task)
        return {
            task.schedule,
            *(record["schedule"] for record in self._known(task)),
            *(schedule for job in running for schedule in job.candidates),
        }

    def _choose_job(self) -> Job | None:
        for task in self._rank_tasks():
            if task.name not in self.failures and (candidates := self._choose_candidates(task)):
                seed = random.SystemRandom().getrandbits(64)
                return Job(task, candidates, self._threads, self._cold_bytes, seed)
        return None

    def _rank_tasks(self) -> list[Task]:
        """Always taking the first gives each task candidates in proportion to its time."""
        measured = {
            task: statistics.median(times)
            for task in self.tasks
            if (times := [r["default_seconds"] for r in self._known(task) if get_speedup(r)])
        }
        # On a slow machine, bare estimates would leave the budget to whatever was measured first.
        scale = statistics.median([s / t.estimate_seconds() for t, s in measured.items()] or [1])

        def rate(task: Task) -> float:
            seconds = measured.get(task, scale * task.estimate_seconds())
            return float(task.count * seconds / (len(self._taken(task)) + _CANDIDATES_PER_JOB))

        return sorted(self.tasks, key=rate, reverse=True)

    def _choose_candidates(self, task: Task) -> tuple[str, ...]:
        faster = [record for record in self._known(task) if get_speedup(record) > 1]
        faster.sort(key=lambda r: (r["status"] != "measured", get_speedup(r)), reverse=True)
        taken, chosen = self._taken(task), list[str]()
        for parent in [*(record["schedule"] for record in faster[:_PARENTS]), task.schedule]:
            neighbours = self._find_neighbours(task, parent)
            chosen += [other for other in neighbours if other not in taken and other not in chosen]
            if len(chosen) >= _CANDIDATES_PER_JOB:
                break
        return tuple(chosen[:_CANDIDATES_PER_JOB])

    def _find_neighbours(self, task: Task, parent: str) -> list[str]:
        if (task.name, parent) not in self._neighbours:
            try:
                neighbours = find_neighbours(task, parent)
            except Error as error:
                # A record from another release may no longer fit.
                if parent == task.schedule:
                    self.failures[task.name] = str(error)
                neighbours = []
            # So that a short search tries some of each kind.
            random.Random(task.hash + parent).shuffle(neighbours)
            self._neighbours[task.name, parent] = neighbours
        return self._neighbours[task.name, parent]
