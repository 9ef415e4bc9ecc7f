"""Clocks, generators, the caches of installed packages, and other threads, while compiling."""

import cProfile
import datetime
import functools
import random
import site
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import as_module, assert_matches_eager, refusal
from torch import nn

import ingle

X = torch.tensor([0.5, -1.5, 2.5])
PACKAGE = """
import datetime, functools, itertools, logging, os, random, secrets, time, timeit, uuid
import numpy as np
import torch
from datetime import date, datetime as moment
from random import randrange
from time import perf_counter

log, rng = logging.getLogger("package"), np.random.default_rng(0)
steps, tables, calls = itertools.count(), {}, 0
stamp, utc_now = functools.partial(time.time), functools.partial(moment.now, datetime.UTC)
draw, now = functools.partial(random.Random(0).random), moment.now

def timed(function, clock=time.monotonic):
    def run(*, until=time.process_time):
        return function(), clock(), until()
    return run

read_timed = timed(int)

def by_default(clock=time.perf_counter):
    return timed(int, clock)()[1]

def count():
    global calls
    calls += 1
    return calls

@functools.lru_cache
def ones(n):
    return torch.ones(n)

def table(n):
    if n not in tables:
        tables[n] = torch.ones(n)
    return tables[n]

class Shelf:
    length, ramp = 0, None

shelf = Shelf()

def ramp(x):
    if shelf.length < len(x):
        shelf.length, shelf.ramp = len(x), torch.arange(len(x)) + x[:0].sum()
    return shelf.ramp

def forward(x):
    BODY
"""


def install(body):
    """A Python module that seems to come from site-packages."""
    package = types.ModuleType("installed")
    package.__file__ = f"{site.getsitepackages()[0]}/installed.py"
    exec(compile(PACKAGE.replace("BODY", body), package.__file__, "exec"), vars(package))
    return package


def trace(module):
    return ingle.to_mlir(as_module(module), (X,))


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("time.time() % 1", "time.time"),
        ("perf_counter() > 0 and time.time() < 3e9", "time.time"),
        ("time.monotonic_ns()", "time.monotonic_ns"),
        ("time.localtime().tm_hour", "time.localtime"),
        ("int(time.strftime('%Y'))", "time.strftime"),
        ("datetime.datetime.now().hour", "datetime.now"),
        ("moment.now(datetime.UTC).month", "datetime.now"),
        ("date.today().weekday() == 6", "date.today"),
        ("now().hour", "datetime.now"),
        ("stamp() < 3e9", "time.time"),
        ("utc_now().hour", "datetime.now"),
        ("read_timed()[1] < 3e9", "time.monotonic"),
        ("by_default() < 3e9", "time.perf_counter"),
        ("np.datetime64('now').astype(int) // 3600", "datetime64"),
        ("np.datetime64('today').astype(int) % 7", "datetime64"),
        ("random.random()", "random"),
        ("random.random() < 1e-6", "random"),
        ("randrange(9)", "randrange"),
        ("random.Random().random()", "random.seed"),
        ("np.random.rand() > 1 - 1e-6", "np.random"),
        ("torch.from_numpy(np.random.randn(3))", "np.random"),
        ("rng.normal()", "rng"),
        ("np.random.default_rng().random()", "urandom"),
        ("os.urandom(1)[0]", "urandom"),
        ("uuid.uuid4().int % 1000", "urandom"),
        ("secrets.randbelow(1000) == 0", "urandom"),
        ("next(steps)", "steps"),
        ("count()", "calls"),
    ],
)
def test_a_value_that_changes_from_call_to_call(value, name):
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    message = refusal(trace, install(f"return x * ({value})").forward)
    assert f"{name}'" in message and "changes from call to call" in message
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


@pytest.mark.parametrize(
    "body",
    [
        "log.error('called'); return x * 2",
        "log.info('%f', timeit.default_timer()); return x * 2",
        "start = perf_counter(); y = x * 2; log.info('%f', 1 / (perf_counter() - start)); return y",
        "log.info('%s %s %s', moment.now(), uuid.uuid4(), count()); return x * 2",
        "log.info('%s %s %s', stamp(), utc_now(), now()); return x * 2",
        "log.info('%s %s', read_timed(), by_default()); return x * 2",
        "log.info('%s', np.datetime64('now') - np.datetime64('2020')); return x * 2",
        "skip = random.uniform(0, 1) < 0.5 and np.random.rand() < 0; return x if skip else x * 2",
        "return x * (2 + 0 * random.Random(7).random())",
    ],
)
def test_such_a_value_may_be_read_if_the_result_does_not_depend_on_it(body):
    assert "aten.mul" in trace(install(body).forward)


@pytest.mark.parametrize("value", ["draw()", "torch.Generator().seed() % 1000"])
def test_a_value_that_changes_in_compiled_code(value):
    assert "changes from call to call" in refusal(trace, install(f"return x * ({value})").forward)


def test_a_clock_in_a_partial_that_the_module_holds():
    module = as_module(lambda x: x * (module.clock() < 3e9))
    module.clock = functools.partial(time.time)
    assert "'time.time'" in refusal(trace, module)
    assert module.clock.func is time.time


def test_a_clock_that_is_imported_while_compiling_tells_the_time_afterwards():
    package = install("visit(); log.info('%s %s', time.time(), moment.now()); return x * 2")
    kept = []
    package.visit = functools.partial(
        hand_over, lambda: kept.append((time.time, datetime.datetime(2020, 1, 1)))
    )
    trace(package.forward)
    assert any(clock is not time.time for clock, _ in kept)
    for clock, date in kept:
        assert time.time() <= clock() <= time.time() and type(date) is datetime.datetime


def test_a_time_among_the_results():
    assert "'time.time'" in refusal(trace, install("return x, time.time()").forward)


def test_the_caches_of_a_package_get_no_traced_tensors():
    package = install("return x * ones(3) * table(3) * ramp(x)")
    trace(package.forward)
    assert not (package.ones.cache_info().currsize or package.tables or vars(package.shelf))
    assert torch.equal(package.forward(X), X * torch.arange(3))


def test_a_list_that_a_packages_closure_fills_for_one_call():
    body = "ys = []; add = lambda y: ys.append(y); add(x + 1); add(x + 2); return ys"
    assert_matches_eager(install(body).forward, X)


def test_compiling_starts_no_threads_that_a_forked_child_would_wait_for():
    program = """
import os, signal, torch, ingle
torch.set_num_threads(2)
layers = torch.nn.Linear(256, 256), torch.nn.Conv1d(256, 256, 1), torch.nn.Tanh()
module, x = torch.nn.Sequential(*layers).eval(), torch.randn(256, 256)
ingle.to_mlir(module, (x,))
if not os.fork():
    signal.alarm(120)
    module(x)
    os._exit(0)
assert os.wait()[1] == 0 and torch.get_num_threads() == 2
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_profiler_goes_on_afterwards():
    with cProfile.Profile() as profile:
        earlier = sys.getprofile()
        trace(torch.tanh)
        assert sys.getprofile() is earlier
    assert profile.getstats()


WORKER = ThreadPoolExecutor(1)


def hand_over(function):
    WORKER.submit(function).result()


class Server(nn.Module):
    """Another thread works on this in the middle of each call."""

    def __init__(self, change=lambda self: None):
        super().__init__()
        self.jobs, self.table, self.served, self.step = [], {}, 0, 0
        self.change = change

    def serve(self):
        self.jobs.append(self.served)
        self.table[self.served] = random.random()
        self.served += 1

    def forward(self, x):
        hand_over(self.serve)
        self.change(self)
        return x + 1


@pytest.fixture(autouse=True, scope="module")
def _worker():
    with WORKER:
        WORKER.submit(int).result()
        yield


def assert_nothing_is_lost(module, jobs):
    assert module.jobs is jobs and module.served > 0
    assert jobs == list(module.table) == list(range(module.served))
    assert len(set(module.table.values())) == module.served


def test_another_threads_work_is_neither_refused_nor_undone():
    module = Server()
    jobs = module.jobs
    trace(module)
    assert_nothing_is_lost(module, jobs)


@pytest.mark.parametrize(
    "change",
    [lambda self: setattr(self, "step", self.step + 1), lambda self: self.jobs.append("mine")],
)
def test_the_modules_own_change_is_told_from_another_threads(change):
    module = Server(change)
    jobs = module.jobs
    assert "changes Python values" in refusal(trace, module)
    assert module.step == 0
    assert_nothing_is_lost(module, jobs)


def test_a_hook_that_the_call_installs_is_told_from_another_threads_work():
    def install_once(self):
        if not self.step:
            self.step = 1
            self.register_forward_hook(lambda *_: None)

    module = Server(install_once)
    trace(module)
    assert module.step == 0 and not module._forward_hooks
