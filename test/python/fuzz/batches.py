"""Runs ingle-opt on many modules in one process, and tells what became of each."""

import contextlib
import os
import re
import select
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil

# For one module. Time is the processor's, so a busy machine changes nothing.
MAX_SECONDS = float(os.environ.get("INGLE_MUTANT_SECONDS", "10"))
MAX_BYTES = 2 << 30

GENERIC = ["--mlir-print-op-generic", "--mlir-print-local-scope", "--mlir-use-nameloc-as-prefix=0"]
_SPLIT = "\n// -----\n"
# A piece that does not parse marks the end of each module on stderr, which no crash loses.
_END = "end_of_module"
_END_REPORT = re.compile(rf"^.*error: custom op '{_END}'.*\n.*\n.*\n", re.M)
# MLIR may have printed an LLVM ERROR before this, in the process that only tries to read.
_UNREADABLE = re.compile(r"^ingle-\w+: error: cannot read ", re.M)
_VERIFIED = "Pass Manager with"
# An ATen op's record is what checks the operands of its in-place twin.
_VERIFIER_ERROR = re.compile(r"error: ('(?!torch\.aten)[\w.]+' op |.*not dominate|.*no terminator)")


class Outcome(NamedTuple):
    """`kind` is "compiled", "invalid" if it did not parse or verify, "refused", or a fault."""

    kind: str
    output: str
    errors: str

    @property
    def is_fault(self):
        return self.kind not in ("compiled", "invalid", "refused")


def run_batch(tool, options, texts):
    outcomes = []
    while len(outcomes) < len(texts):
        outcomes += _run_to_first_crash(tool, options, texts[len(outcomes) :])
    return outcomes


def _run_to_first_crash(tool, options, texts):
    flags = ["--split-input-file", "--dump-pass-pipeline", "--mlir-print-op-on-diagnostic=0"]
    with tempfile.TemporaryFile("w+") as source, tempfile.TemporaryFile() as sink:
        source.write(_SPLIT.join(piece for text in texts for piece in (text, _END)))
        source.seek(0)
        command = [tool, *options, *flags, "--mlir-disable-threading"]
        errors, crash = _watch(command, stdin=source, stdout=sink)
        sink.seek(0)
        outputs = sink.read().decode(errors="replace").split(_SPLIT[1:])[::2]

    # An op that would crash MLIR's verifier gets the whole input refused.
    if not crash and _UNREADABLE.search(errors):
        if len(texts) == 1:
            return [Outcome("invalid", "", errors)]
        return _run_to_first_crash(tool, options, texts[: len(texts) // 2])
    *reports, last = _END_REPORT.split(errors)
    assert crash or len(reports) == len(texts), errors
    # A crash loses the output that was still in a buffer.
    outputs = [None] * len(reports) if crash else outputs
    outcomes = [_judge(report, output) for report, output in zip(reports, outputs, strict=False)]
    if not crash:
        return outcomes
    return [*outcomes, Outcome(crash, "", last)]


def run_compiler(tool, text):
    """The same for ingle-compile, which takes one module."""
    with tempfile.TemporaryDirectory() as folder:
        source, model = Path(folder, "mutant.mlir"), Path(folder, "model")
        source.write_text(text)
        errors, crash = _watch([tool, source, "-o", model])
        output = "model.so" * (model / "model.so").exists()
    return Outcome(crash, "", errors) if crash else _judge(_VERIFIED + errors, output)


def _judge(report, output):
    has_error = "error: " in report
    if "runtime error: " in report:
        kind = "undefined behaviour"
    elif _VERIFIED not in report:
        kind = "invalid"
    elif _VERIFIER_ERROR.search(report):
        kind = "broken by a pass"
    elif output is not None and has_error == bool(output.strip()):
        kind = "error ignored" if has_error else "failure with no diagnostic"
    else:
        kind = "refused" if has_error else "compiled"
    return Outcome(kind, output or "", report)


def _watch(command, **streams):
    """Returns a tool's stderr, and how it crashed or what limit it passed, if it did."""
    errors, excess, start = [], None, 0
    with psutil.Popen(command, stderr=subprocess.PIPE, **streams) as process:
        process.rlimit(psutil.RLIMIT_FSIZE, (MAX_BYTES, MAX_BYTES))
        while True:
            if select.select([process.stderr], [], [], 0.1)[0]:
                errors.append(os.read(process.stderr.fileno(), 1 << 16))
                if not errors[-1]:
                    break
            # ASan reserves terabytes of addresses, which rules out RLIMIT_AS.
            with contextlib.suppress(psutil.NoSuchProcess), process.oneshot():
                seconds = sum(process.cpu_times()[:2])
                if errors and _END.encode() in errors[-1]:
                    start = seconds
                    errors.append(b"")
                is_slow = seconds - start > MAX_SECONDS
                if not excess and (is_slow or process.memory_info().rss > MAX_BYTES):
                    excess = "too much time" if is_slow else "too much memory"
                    # This makes it print its stack.
                    process.send_signal(signal.SIGABRT)
        code = process.wait()
    text = b"".join(errors).decode(errors="replace")
    refusal = _UNREADABLE.search(text)
    own = text[refusal.start() :] if refusal else text
    crashed = code not in (0, 1) or re.search("ERROR: AddressSanitizer|LLVM ERROR", own)
    return text, excess or ("crash" if crashed else None)
