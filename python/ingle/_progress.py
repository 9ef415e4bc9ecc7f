"""Shows what a long job is doing."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

PROGRESS_THREAD = "ingle-progress"
_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2


@functools.cache
def _bar_type() -> Any:
    from tqdm import tqdm

    # Otherwise tqdm starts a thread that never ends.
    return type("Bar", (tqdm,), {"monitor_interval": 0})


def make_bar(**options: Any) -> Any:
    return _bar_type()(**options)


def is_on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # There is none, or it is closed.
        return False


@contextlib.contextmanager
def show_steps(first: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that names a compilation's next step. A terminal shows it, and the time."""
    if not is_on_terminal():
        yield lambda step: None
        return
    bar = make_bar(
        desc=first,
        bar_format="Compiling: {desc}, {elapsed_s:.0f} s",
        delay=_QUIET_SECONDS,
        miniters=0,
        leave=False,
    )
    done = threading.Event()

    def redraw() -> None:
        while not done.wait(_REDRAW_SECONDS):
            bar.update(0)

    drawer = threading.Thread(target=redraw, name=PROGRESS_THREAD, daemon=True)
    drawer.start()
    try:
        yield lambda step: bar.set_description_str(step, refresh=False)
    finally:
        done.set()
        drawer.join()
        bar.close()


@contextlib.contextmanager
def show_packing() -> Iterator[Callable[[int, int], None]]:
    """Yields a function that moves a bar, which shows once packing has taken a second."""
    bar = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            bar = make_bar(desc="Packing weights", total=total, unit="B", unit_scale=True, delay=1)
        bar.update(done - bar.n)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
