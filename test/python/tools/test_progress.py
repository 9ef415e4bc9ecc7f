"""A long compilation says what it is doing, on a terminal and nowhere else."""

import io
import os
import pty
import subprocess
import sys
import threading
import time

import pytest
import torch
from conftest import BIN

import ingle
from ingle import _compiler, _progress

MODULE, ARGS = torch.nn.ReLU().eval(), (torch.zeros(4),)


def start_compiler(folder, stderr):
    """It takes as long as its input does to come."""
    command = [BIN / "ingle-compile", "-", "-o", folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=stderr)


def read_until(terminal, end):
    text = b""
    while end not in text:
        text += os.read(terminal, 4096)
    return text


def test_the_tool_draws_on_a_terminal_alone(tmp_path):
    terminal, device = pty.openpty()
    with (
        start_compiler(tmp_path / "logged", subprocess.PIPE) as logged,
        start_compiler(tmp_path / "watched", device) as watched,
    ):
        os.close(device)
        watchdog = threading.Timer(60, watched.kill)
        watchdog.start()
        # The other one has run for longer.
        for _ in range(2):
            read_until(terminal, b"\rCompiling: reading the input, ")
        watchdog.cancel()
        assert logged.communicate(ingle.to_mlir(MODULE, ARGS).encode())[1] == b""
        watched.communicate(b"nonsense")
        assert b"\r\x1b[K<stdin>:1:" in read_until(terminal, b"error")
    os.close(terminal)


class Stream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.mark.parametrize(("is_terminal", "is_long"), [(True, True), (True, False), (False, True)])
def test_python_draws_a_long_compilation_on_a_terminal(monkeypatch, is_terminal, is_long):
    stream, steps, run = Stream(is_terminal), [], _compiler._run_compiler
    last = "Compiling: generating machine code, "

    def run_slowly(text, options, set_step):
        messages = run(text, options, lambda step: (steps.append(step), set_step(step)))
        for _ in range(3000 if is_terminal and is_long else 10):
            if last not in stream.getvalue():
                time.sleep(0.01)
        return messages

    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 1e-3 if is_long else 1e6)
    monkeypatch.setattr(_progress, "_REDRAW_SECONDS", 0.01)
    monkeypatch.setattr(_compiler, "_run_compiler", run_slowly)
    ingle.compile(MODULE, ARGS)

    passes = len(steps) - 2
    assert steps[1:-1] == [f"pass {n + 1} of {passes}" for n in range(passes)] and passes > 9
    shown = stream.getvalue()
    assert (last in shown) == ("Compiling" in shown) == (is_terminal and is_long)
