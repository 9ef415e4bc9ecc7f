"""What goes to a worker, and what comes back. A job names no file."""

import pickle
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from ingle._errors import Error
from ingle._tuning.tasks import Task

_CRASHES = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
# The child must import this copy of Ingle, however this process found it.
_CHILD = (
    "import sys; sys.path.insert(0, sys.argv[1]); from ingle._tuning.worker import main; main()"
)


@dataclass(frozen=True)
class Job:
    task: Task
    candidates: tuple[str, ...]
    threads: int | None
    # How many bytes of weights pass through the caches between two uses of one.
    cold_bytes: int
    # For the inputs. It also keeps Dask from answering with an earlier job's result.
    seed: int


@dataclass(frozen=True)
class Outcome:
    """The fields of a record that the worker knows."""

    schedule: str
    status: str
    cpu: str | None = None
    seconds: float | None = None
    default_seconds: float | None = None
    error: str | None = None


def run_job(job: Job) -> list[Outcome]:
    """Measures in a new process, so that a kernel that crashes takes nothing else with it."""
    process = subprocess.run(
        [sys.executable, "-P", "-c", _CHILD, Path(__file__).parents[2]],
        input=pickle.dumps(job),
        capture_output=True,
    )
    if process.returncode == 0:
        outcomes: list[Outcome] = pickle.loads(process.stdout)
        return outcomes
    if process.returncode > 0:
        raise Error(process.stderr.decode(errors="backslashreplace").strip())
    cause = f"ended by a signal ({signal.strsignal(-process.returncode)})"
    if -process.returncode not in _CRASHES or not job.candidates:
        raise Error(f"the measurement was {cause}")
    if len(job.candidates) > 1:
        return [o for one in job.candidates for o in run_job(replace(job, candidates=(one,)))]
    # This raises if it is the default that crashes.
    run_job(replace(job, candidates=()))
    return [Outcome(job.candidates[0], "failed", error=f"it was {cause}")]
