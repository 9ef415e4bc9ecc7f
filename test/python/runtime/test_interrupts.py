"""Ctrl-C, or any signal whose handler raises, ends long work and never loses state.

A call that is meant to be interrupted would run for a minute or so, and shows it if it finishes.
"""

import contextlib
import signal
import sys
import threading

import pytest
import torch
from conftest import assert_close, refusal, run_tool
from torch import nn
from torch.export import Dim

import ingle

ENDLESS = 10**8
X = torch.ones(64, 64)


@contextlib.contextmanager
def handling(handler, repeat=False):
    """Sends a signal after some CPU time, so a busy machine cannot make it come too early."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.01 if repeat else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def interrupt(function, *args, **kwargs):
    with pytest.raises(KeyboardInterrupt), handling(signal.default_int_handler):
        function(*args, **kwargs)


class Journal(nn.Module):
    """Writes its state in place before a long loop, and counts the calls that finish."""

    def __init__(self, rows):
        super().__init__()
        self.register_buffer("weight", torch.eye(64))
        self.register_buffer("rows", torch.zeros(rows, 64))
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x, steps: int):
        self.rows[0] = self.rows[0] + 1
        x = x * self.rows[:2].sum(0)
        for _ in range(steps):
            x = torch.relu(x @ self.weight)
        self.calls += 1
        return x


def compile_journal(rows, **options):
    return ingle.compile(torch.jit.script(Journal(rows).eval()), (X, 1), **options)


@pytest.fixture(scope="module")
def journal():
    return compile_journal(8)


@pytest.fixture(scope="module")
def budgeted():
    """Its state is too large to copy under a budget."""
    return compile_journal(1024, memory_budget="16M")


def count_calls(model):
    """Both parts of the state must agree."""
    state = model.state
    assert state["rows"][0].tolist() == 64 * [state["calls"].item()]
    return state["calls"].item()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_loop_ends_and_the_state_goes_back(journal, threads):
    model = journal.fork(threads=threads)
    model(X, 1)
    interrupt(model, X, ENDLESS)
    assert count_calls(model) == 1
    assert_close(model(X, 2), 2 * X)


def test_a_large_state_goes_back_too():
    model = compile_journal(1024)
    interrupt(model, X, ENDLESS)
    assert count_calls(model) == 0
    # A short call does not make the next one pass for short.
    model(X, 1)
    interrupt(model, X, ENDLESS)
    assert count_calls(model) == 1


def test_a_call_that_cannot_go_back_finishes(budgeted):
    model, delivered = budgeted.fork(), []
    interrupt(model, X, 80_000)
    interrupt(model.forward.with_sink(lambda *output: delivered.append(output)), X, 80_000)
    assert count_calls(model) == 2 and not delivered


@pytest.mark.parametrize(("name", "calls"), [("journal", 0), ("budgeted", 1)])
def test_ctrl_c_inside_a_sink(request, name, calls):
    model = request.getfixturevalue(name).fork()
    with pytest.raises(KeyboardInterrupt):
        model.forward.with_sink(lambda *_: signal.default_int_handler(0, None))(X, 1)
    assert count_calls(model) == calls


def test_what_a_handler_raises_comes_out(journal):
    with pytest.raises(ZeroDivisionError), handling(lambda *_: 1 / 0):
        journal.fork()(X, ENDLESS)


def test_a_handler_that_returns_lets_the_call_go_on(journal):
    model, signals = journal.fork(), []

    def count(*_):
        signals.append(None)
        if len(signals) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError), handling(count, repeat=True):
        model(X, ENDLESS)
    with handling(lambda *_: None, repeat=True):
        assert_close(model(X, 40_000), X)
    assert count_calls(model) == 1


@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_may_use_the_model(journal, threads):
    model, seen = journal.fork(threads=threads), []

    def use(*_):
        seen.append(count_calls(model))
        model(X, 1)

    with handling(use):
        result = model(X, 40_000)
    # The handler comes before the call, or on a very quick machine after it.
    assert_close(result, (2 - seen[0]) * X)
    assert count_calls(model) == 2

    with pytest.raises(SystemExit), handling(lambda *_: (use(), sys.exit())):
        model(X, ENDLESS)
    assert count_calls(model) == 3


class TwoOutputs(nn.Module):
    def forward(self, x, steps: int):
        early = x + 1
        x = early - 1
        for _ in range(steps):
            x = torch.tanh(x @ x)
        return early, x


def test_a_call_that_has_used_its_sink_cannot_start_over():
    model = ingle.compile(torch.jit.script(TwoOutputs().eval()), (X, 1))
    with handling(lambda *_: model(X, 1)):
        message = refusal(model.forward.with_sink(lambda *_: None), X, ENDLESS)
    assert "a signal handler cannot use the instance" in message


def test_waiting_for_another_threads_call(journal):
    model, inside, done = journal.fork(), threading.Event(), threading.Event()

    def sink(*_):
        inside.set()
        done.wait(60)

    other = threading.Thread(target=model.forward.with_sink(sink), args=(X, 1))
    other.start()
    inside.wait()
    main = threading.get_ident()
    # Not SIGINT, which a background job ignores. Waiting takes no CPU time, so the timer sends it.
    threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGVTALRM)).start()
    interrupt(model, X, 1)
    done.set()
    other.join()
    assert count_calls(model) == 1


def test_a_profile_ends(journal):
    interrupt(journal.profile, X, ENDLESS)
    assert count_calls(journal) == 0


class Counted(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        result = self.function(x)
        self.calls = self.calls + 1
        return result


def distances(x):
    return (x[:, None] - x).abs()


@pytest.mark.parametrize("varies", [False, True])
@pytest.mark.parametrize(
    "function",
    [lambda x: distances(x).sum(), lambda x: distances(x).sum(1)],
    ids=["one item", "many items"],
)
def test_one_huge_kernel_ends(function, varies):
    x = torch.ones(1 << 20)
    shapes = {"x": {0: Dim("length")}} if varies else None
    # With no data, compiling does not run the example in eager.
    example = x.to("meta")
    model = ingle.compile(Counted(function).eval(), (example,), dynamic_shapes=shapes, threads=3)
    for _ in range(2):
        interrupt(model, x)
    assert model.state["calls"] == 0
    if varies:
        assert_close(model(torch.arange(300.0)), function(torch.arange(300.0)))


class Spread(nn.Module):
    """All of its work is on a weight, and so is done while packing."""

    def __init__(self):
        super().__init__()
        self.points = nn.Parameter(torch.empty(1 << 20, device="meta"))

    def forward(self, x):
        return x + distances(self.points).sum(1)


def test_packing_ends(tmp_path):
    points = torch.ones(1 << 20)
    run_tool("ingle-compile", "-", "-o", tmp_path, text=ingle.to_mlir(Spread().eval(), (points,)))
    interrupt(ingle.load, tmp_path, {"points": points})


class Collatz(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, steps: int):
        n = 27
        while steps > 0:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps -= 1
        self.calls += 1
        return x + n


def test_a_loop_with_no_tensors_ends():
    model = ingle.compile(torch.jit.script(Collatz().eval()), (X, 1))
    interrupt(model, X, 10**11)
    assert model.state["calls"] == 0
    assert_close(model(X, 2), X + 41)
