"""Where the time of a call goes."""

import os
from typing import NamedTuple

from ingle._model import _runtime


class Row(NamedTuple):
    """One kernel of a layer, over all its runs in one call. Unknown work is None."""

    layer: str
    kind: str
    shape: str
    kernel: str
    runs: int
    seconds: float
    flops: int | None
    bytes: int | None
    gflops_per_second: float | None
    gb_per_second: float | None
    share_of_limit: float | None


class Profile:
    """What `Model.profile` returns. It prints as a table, and has `rows` in the code's order."""

    def __init__(self, measured: _runtime.Profile) -> None:
        self._measured = measured
        self.rows = [Row(*fields) for fields in measured.get_rows()]

    def __repr__(self) -> str:
        return self._measured.format_table()

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the fastest call as a Chrome trace, which Perfetto opens too."""
        self._measured.write_trace(os.fsencode(path))
