"""Shows what a long job is doing."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2


def make_bar(**options: Any) -> Any:
    from tqdm import tqdm

    # Otherwise tqdm starts a thread that never ends.
    return type("Bar", (tqdm,), {"monitor_interval": 0})(**options)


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

    drawer = threading.Thread(target=redraw, daemon=True)
    drawer.start()
    try:
        yield lambda step: bar.set_description_str(step, refresh=False)
    finally:
        done.set()
        drawer.join()
        bar.close()
