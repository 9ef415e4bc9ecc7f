"""`ingle.tune` and `tuning=`. Where a decision rests on times, the test makes them up."""

import codecs
import collections
import dataclasses
import json
import os
import pickle
import signal
import subprocess
import weakref
from concurrent.futures import Executor, Future

import numpy as np
import pytest
import torch
from conftest import ROOT, assert_close, refusal, try_tool
from torch import nn

import ingle
from ingle import _compiler
from ingle._tuning import jobs, search, whole_model, worker
from ingle._tuning.bench import Bench, Inputs
from ingle._tuning.jobs import Job, Outcome
from ingle._tuning.records import RecordFile
from ingle._tuning.tasks import find_neighbours, find_tasks

X = torch.randn(48, 64, generator=torch.Generator().manual_seed(0))
RECORD = {"version": 1, "hash": "0", "target": "x86-64", "schedule": "s", "status": "measured"}
LINE = json.dumps(RECORD).encode()


def make_module(names=("wide", "narrow")):
    layers = nn.Linear(64, 512), nn.Linear(512, 16)
    return nn.Sequential(collections.OrderedDict(zip(names, layers, strict=True))).eval()


def tasks_of(module, *args):
    return find_tasks(ingle.to_mlir(module, args), "host")


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def get_library(model, folder):
    model.save(folder)
    return (folder / "model.so").read_bytes()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "records.jsonl"


class Pretend(Executor):
    """Each task's first candidate takes half the time, and any other twice the time."""

    def __init__(self, most_jobs=None):
        self.jobs, self.winners, self.most_jobs = [], {}, most_jobs

    def submit(self, function, job):
        if len(self.jobs) == self.most_jobs:
            raise KeyboardInterrupt
        self.jobs.append(job)
        future = Future()
        future.set_result([self.judge(job.task, schedule) for schedule in job.candidates])
        return future

    def judge(self, task, schedule):
        default = 100 * task.estimate_seconds()
        if task.hash not in self.winners:
            self.winners[task.hash] = schedule
            return Outcome(schedule, "confirmed", "Z80", default / 2, default)
        return Outcome(schedule, "measured", "Z80", default * 2, default)

    def list_tried(self):
        return [(job.task.hash, schedule) for job in self.jobs for schedule in job.candidates]


@pytest.fixture
def tuned_times(monkeypatch):
    """The made-up seconds of each method in the tuned builds to come. The default's are 1."""
    times, tuned = [], weakref.WeakKeyDictionary()
    build = _compiler.build_model

    def build_and_note(*arguments):
        model, records = build(*arguments), arguments[-1]
        if records and times:
            tuned[model] = times.pop(0)
        return model

    monkeypatch.setattr(_compiler, "build_model", build_and_note)
    monkeypatch.setattr(
        whole_model, "_call_each", lambda model, calls: tuned.get(model, [1.0] * len(calls))
    )
    return times


def find_accepted(path):
    latest = {(record["hash"], record["schedule"]): record for record in read(path)}
    return {key[0]: key[1] for key, record in latest.items() if record["status"] == "accepted"}


def test_a_real_search_on_this_machine(path):
    module = make_module()
    report = ingle.tune(module, (X,), records=path, budget=0.1, threads=2)
    assert report.speedup >= 1 and 0 < report.tuned_seconds <= report.default_seconds
    timed = read(path)
    assert timed and all(r["seconds"] > 0 and r["cpu"] and r["threads"] == 2 for r in timed)
    assert_close(ingle.compile(module, (X,), tuning=path)(X), module(X))


def test_a_dask_cluster(path):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster) as client,
    ):
        executor = client.get_executor()
        ingle.tune(make_module(), (X,), records=path, budget=0.1, executor=executor, workers=2)
        done = [dask_worker.state.executed_count for dask_worker in cluster.workers.values()]
    records = read(path)
    assert sum(done) >= 2 and any("seconds" in record for record in records)
    assert len({(r["hash"], r["schedule"]) for r in records}) > search._CANDIDATES_PER_JOB


def test_winners_are_applied_under_other_names(path, tmp_path, tuned_times):
    tuned_times.append([0.8])
    executor = Pretend()
    report = ingle.tune(make_module(), (X,), records=path, executor=executor)
    assert (report.default_seconds, report.tuned_seconds) == (1, 0.8)
    assert str(report).startswith("1.250 times") and "2 of 2 tasks" in str(report)
    assert find_accepted(path) == executor.winners

    renamed = make_module(("a", "b"))
    model = ingle.compile(renamed, (X,), tuning=path)
    assert_close(model(X), renamed(X))
    default = get_library(ingle.compile(renamed, (X,)), tmp_path / "default")
    assert get_library(model, tmp_path / "tuned") != default

    path.write_text(path.read_text().replace("batch_axes = 0", "batch_axes = 9"))
    with pytest.warns(UserWarning, match=r"records.jsonl:\d+: using the default schedule for @"):
        model = ingle.compile(renamed, (X,), tuning=path)
    assert get_library(model, tmp_path / "stale") == default


def test_only_a_faster_model_keeps_its_winners(path, tuned_times):
    def tune(*times, **options):
        tuned_times[:] = times
        return ingle.tune(make_module(), (X,), records=path, **options).speedup

    assert tune([1.1], executor=Pretend()) == 1 and not find_accepted(path)
    assert tune([0.5], budget=0) == 2 and (first := find_accepted(path))

    # A new winner that spoils the model leaves the earlier ones.
    better = read(path)[-1] | {"status": "confirmed", "seconds": 1e-12}
    better["schedule"] = better["default"]
    RecordFile(str(path)).append([better])
    assert tune([1.1], [0.5], budget=0) == 2 and find_accepted(path) == first
    assert tune([1.0], [1.0], budget=0) == 1 and not find_accepted(path)


def test_one_method_may_not_pay_for_another(path, tuned_times):
    module = make_module()
    module.first = module[0].forward
    methods = {"forward": ingle.Method((X,)), "first": ingle.Method((X,))}
    tuned_times.append([0.1, 1.1])
    assert ingle.tune(module, methods=methods, records=path, executor=Pretend()).speedup == 1


def test_an_interrupted_search_resumes(path, tuned_times):
    first, second, third = Pretend(most_jobs=2), Pretend(), Pretend()
    with pytest.raises(KeyboardInterrupt):
        ingle.tune(make_module(), (X,), records=path, executor=first)
    assert first.winners and not find_accepted(path)
    path.write_bytes(path.read_bytes()[:-30])
    *kept, torn = first.list_tried()

    second.winners = first.winners
    ingle.tune(make_module(), (X,), records=path, executor=second)
    assert torn in second.list_tried()
    tried = [(record["hash"], record["schedule"]) for record in read(path)]
    assert tried == kept + second.list_tried() and len(set(tried)) == len(tried)

    ingle.tune(make_module(), (X,), records=path, executor=third)
    assert not third.jobs


def test_the_budget_goes_where_the_time_is(path):
    [task] = tasks_of(nn.Linear(64, 512).eval(), X)
    rare, often = (dataclasses.replace(task, hash=str(n), count=n) for n in (2, 5))
    executor = Pretend(most_jobs=3)
    with pytest.raises(KeyboardInterrupt):
        search.Search([rare, often], RecordFile(str(path)), None).run(executor, 1, 60)
    assert [job.task for job in executor.jobs] == [often, often, rare]


def test_tasks_whose_sizes_vary_are_skipped(path):
    executor, shapes = Pretend(), ({0: torch.export.Dim("rows")},)
    with pytest.warns(UserWarning, match="2 of 2 tasks are not tuned"):
        report = ingle.tune(
            make_module(), (X,), records=path, dynamic_shapes=shapes, executor=executor
        )
    assert report.speedup == 1 and not executor.jobs


class Failing(Pretend):
    def __init__(self, error, only=None):
        super().__init__()
        self.error, self.only = error, only

    def submit(self, function, job):
        if self.only not in (None, job.task.name):
            return super().submit(function, job)
        future = Future()
        if self.error:
            future.set_exception(self.error)
        return future


def test_executors_that_fail(path, monkeypatch, tuned_times):
    def tune(executor, budget=60):
        return ingle.tune(make_module(), (X,), records=path, executor=executor, budget=budget)

    assert "no task could be measured: old CPU" in refusal(tune, Failing(ingle.Error("old CPU")))
    assert "failed to measure task." in refusal(tune, Failing(ModuleNotFoundError("ingle")))
    with pytest.warns(UserWarning, match="task.wide could not be measured: odd"):
        tune(Failing(ingle.Error("odd"), only="task.wide"))
    monkeypatch.setattr(search, "_GRACE_SECONDS", 0)
    assert "no measurement came back" in refusal(tune, Failing(None), budget=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": -1}, "budget is -1"),
        ({"budget": "1m"}, "budget is '1m'"),
        ({"executor": "dask"}, "executor is a str"),
        ({"workers": 0}, "workers is 0"),
        ({"workers": 2}, "workers needs an executor"),
        ({"records": 3}, "records is 3"),
        ({"records": "no/such/folder"}, "cannot write the tuning records 'no/such/folder'"),
    ],
)
def test_bad_options(path, options, message):
    assert message in refusal(ingle.tune, make_module(), (X,), **{"records": path} | options)


def test_compile_needs_its_records(path):
    assert "cannot read the tuning records" in refusal(
        ingle.compile, make_module(), (X,), tuning=path
    )
    assert "tuning is True" in refusal(ingle.compile, make_module(), (X,), tuning=True)


@pytest.mark.parametrize(
    "content",
    [
        LINE,
        codecs.BOM_UTF8 + LINE + b"\r\n\r\n",
        b"\n" + LINE + b"\n" + LINE[:3],
        LINE + b"\n" + LINE[:-1],
    ],
)
def test_files_that_can_be_continued(path, content):
    path.write_bytes(content)
    RecordFile(str(path)).append([RECORD])
    assert path.read_bytes().removeprefix(codecs.BOM_UTF8).split() == LINE.split() * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"my notes", "it is not a JSON object"),
        (b"\xff\xfe{\0", "it is UTF-16"),
        (LINE[:-1] + b"\n" + LINE, "it is not a JSON object"),
        (b"{}", "it needs 'version', an integer"),
        (b'{"version": 2}', "has version 2, but this release of Ingle reads version 1"),
        (LINE.replace(b'"s"', b"1"), "it needs 'schedule', a string"),
        (LINE.replace(b"measured", b"accepted"), "it needs 'seconds', a positive number"),
    ],
)
def test_other_files_are_refused_and_left_alone(path, line, message):
    path.write_bytes(content := LINE + b"\n" + line)
    error = refusal(ingle.tune, make_module(), (X,), records=path)
    assert error.startswith(f"{path}:2: ") and message in error
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "release", sorted((ROOT / "test/python/runtime/released").iterdir()), ids=lambda p: p.name
)
def test_released_records_still_belong_to_their_tasks(release, path):
    path.write_bytes((release / "records.jsonl").read_bytes())
    text, stored = (release / "model.mlir").read_text(), read(path)
    tasks, file = find_tasks(text, "x86-64-v2"), RecordFile(str(path))
    assert {(r["hash"], r["default"]) for r in stored} == {(t.hash, t.schedule) for t in tasks}

    def compile_tasks():
        process = try_tool(
            "ingle-opt", f'--ingle-to-tasks=target=x86-64-v2 tuning="{path}"', text=text
        )
        assert process.returncode == 0 and not process.stderr, process.stderr
        return process.stdout

    # The release ordered a schedule's fields otherwise, and yet nothing is measured again.
    executor = Pretend()
    search.Search(tasks, RecordFile(os.devnull), None).run(executor, 1, 60)
    known = {(t.hash, r["schedule"]) for t in tasks for r in file.find(t)}
    assert len(known & set(executor.list_tried())) >= 8

    [winner] = (r for task in tasks for r in file.find(task) if r["status"] == "accepted")
    assert winner["schedule"] in compile_tasks()
    file.append([winner | {"status": "confirmed"}])
    assert winner["schedule"] not in compile_tasks()


def test_a_search_goes_on_from_a_winner_if_that_still_fits(path, product):
    def find_tried(schedule):
        path.write_bytes(b"")
        record = RECORD | {"hash": product.hash, "target": product.target, "schedule": schedule}
        times = {"seconds": 1, "default_seconds": 2, "default": product.schedule}
        RecordFile(str(path)).append([record | times])
        executor = Pretend(most_jobs=1)
        with pytest.raises(KeyboardInterrupt):
            search.Search([product], RecordFile(str(path)), None).run(executor, 1, 60)
        return set(executor.jobs[0].candidates)

    near = find_neighbours(product, product.schedule)
    assert find_tried("#te.schedule<wings = 2>") <= set(near)
    further = find_tried(near[0])
    assert further <= set(find_neighbours(product, near[0])) and not further <= set(near)


def test_a_task_that_the_compiler_refuses_costs_no_other(path, product):
    both = search.Search(
        [dataclasses.replace(product, name="odd", hash="0", text="?"), product],
        RecordFile(str(path)),
        None,
    )
    both.run(executor := Pretend(), 1, 60)
    assert list(both.failures) == ["odd"] and {job.task for job in executor.jobs} == {product}


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.fc = nn.Embedding(7, 40), nn.Linear(40, 24).bfloat16()

    def forward(self, ids, mask):
        y = self.fc(self.table(ids).bfloat16()).float().softmax(-1)
        return y.log().masked_fill(mask, 0).half()


def test_tasks_of_all_kinds_and_dtypes_can_be_run():
    tasks = tasks_of(Mixed().eval(), torch.zeros(9, dtype=torch.int64), torch.zeros(9, 24).bool())
    assert {"i1", "i64", "bf16"} <= {o.element for task in tasks for o in task.inputs}
    for task in tasks:
        bench, inputs = Bench(task, [task.schedule], 1), Inputs(task, 1 << 16, 0, False)
        first, second = bench.compute(0, inputs), bench.compute(0, inputs)
        assert [array.shape for array in first] == [result.shape for result in task.results]
        assert first[0].any() and np.array_equal(first[0], second[0])
        assert bench.time(0, inputs) > 0


@pytest.fixture(scope="module")
def product():
    [task] = tasks_of(nn.Linear(64, 32, bias=False).eval(), X)
    return task


def test_a_worker_drops_what_is_wrong_or_refused(product, monkeypatch):
    # No schedule is known to be wrong, so the results of the second are spoilt.
    compute = Bench.compute
    monkeypatch.setattr(
        Bench, "compute", lambda b, index, x: [y + (index == 2) for y in compute(b, index, x)]
    )
    right, wrong, *_ = find_neighbours(product, product.schedule)
    job = Job(product, (right, "#te.nonsense<>", wrong), 1, 0, 0)
    errors = {outcome.schedule: outcome.error for outcome in worker.measure(job)}
    assert errors[right] is None
    assert errors[wrong] == "its results differ from the default's"
    assert "nonsense" in errors["#te.nonsense<>"]


def test_a_winner_must_win_twice(product, monkeypatch):
    calls = collections.Counter()

    def time(bench, index, inputs):
        calls[index] += 1
        return [1, 0.5, 0.4 if calls[2] <= 3 else 1.25, 2][index]

    take_turns = worker.take_turns
    monkeypatch.setattr(Bench, "time", time)
    monkeypatch.setattr(
        worker, "take_turns", lambda t, least, *_, **__: take_turns(t, least, least, 0)
    )
    job = Job(product, tuple(find_neighbours(product, product.schedule)[:3]), 1, 0, 0)
    found = [(outcome.status, outcome.seconds) for outcome in worker.measure(job)]
    assert found == [("confirmed", 0.5), ("measured", 1.25), ("measured", 2)]


def test_a_crash_costs_one_candidate(product, monkeypatch):
    def run(command, input, **options):
        candidates = pickle.loads(input).candidates
        code = sum(-getattr(signal, name, 0) for name in candidates)
        outcomes = [Outcome(name, "measured") for name in candidates]
        return subprocess.CompletedProcess(command, code, pickle.dumps(outcomes))

    monkeypatch.setattr(subprocess, "run", run)
    fine, crashed = jobs.run_job(Job(product, ("fine", "SIGSEGV"), 1, 0, 0))
    assert (fine.status, crashed.status) == ("measured", "failed")
    assert "Segmentation fault" in crashed.error
    # That is no fault of the candidate's.
    assert "Killed" in refusal(jobs.run_job, Job(product, ("SIGKILL",), 1, 0, 0))


def test_pairs_of_bfloat16_are_drawn_as_numbers():
    text = ingle.to_mlir(nn.Linear(64, 128, bias=False).eval(), (X,))
    (task,) = (t for t in find_tasks(text, "x86-64-v4+bf16", "bf16") if "dot " in t.text)
    # Any CPU computes the same, if more slowly.
    on_any = task.text.replace(task.target, "x86-64")
    task = dataclasses.replace(task, target="x86-64", text=on_any)
    (sums,) = Bench(task, [task.schedule], 1).compute(0, Inputs(task, 0, 1, False))
    assert 1 < sums.std() < 5
