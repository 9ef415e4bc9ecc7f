"""Searches for schedules that are faster than the default ones."""

from __future__ import annotations

import functools
import math
import numbers
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ingle import _compiler
from ingle._errors import Error
from ingle._frontend.external import External
from ingle._frontend.method import Method
from ingle._model.loading import LoadOptions, Weights
from ingle._tuning.records import Record, RecordFile
from ingle._tuning.search import Search
from ingle._tuning.tasks import find_tasks
from ingle._tuning.whole_model import WholeModel

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Report:
    """What tuning gained. The seconds are for one call of each method."""

    default_seconds: float
    tuned_seconds: float
    _details: str

    @property
    def speedup(self) -> float:
        return self.default_seconds / self.tuned_seconds

    def __str__(self) -> str:
        return (
            f"{self.speedup:.3f} times the default's speed: {self.default_seconds * 1e3:.3f} ms "
            f"became {self.tuned_seconds * 1e3:.3f} ms. {self._details}"
        )

    __repr__ = __str__


def tune(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    records: str | os.PathLike[str],
    budget: float = 60,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Method] | None = None,
    externals: Sequence[External] = (),
    weights: Weights | None = None,
    strict: bool = True,
    target: str = "host",
    precision: str | None = None,
    full_precision: Iterable[str | torch.nn.Module] = (),
    threads: int | None = None,
    executor: Executor | None = None,
    workers: int = 1,
) -> Report:
    """Searches for faster schedules, which `compile(..., tuning=records)` then uses.

    They count only once the whole model has run faster with them, on this machine.

    Args:
        module, args, kwargs: As for `compile`, but the model runs on these values.
        records: The file that measurements are appended to. What it has is not measured again.
        budget: The seconds that the search may take. Compiling and timing the whole model, without
            the new schedules and with them, come on top.
        dynamic_shapes, methods, externals, weights, strict, target, precision, full_precision,
            threads: As for `compile`. A task whose sizes vary keeps its default. The methods are
            called in order.
        executor: Where candidates are measured, such as a Dask client's `get_executor()`. The
            default is this machine.
        workers: How many jobs the executor is given at once.

    Returns:
        `default_seconds`, `tuned_seconds` and their ratio `speedup`, which is at least 1.

    Raises:
        Error: If the records cannot be read or nothing can be measured; or as for `compile`.
    """
    _check_search_options(budget, executor, workers)
    if str(target).startswith("cuda"):
        raise Error(f"cannot tune for {target}: only a CPU's schedules are searched; use compile")
    kept = _compiler.check_precision(precision, full_precision)
    options = LoadOptions.check(weights, threads, None, strict)
    module, calls = _compiler.read_calls(module, args, kwargs, methods, dynamic_shapes)
    file = RecordFile(_compiler.check_records_path(records, "records"))
    imported = _compiler.keep_layers(_compiler.import_calls(module, calls, externals), module, kept)
    build = functools.partial(_compiler.build_model, imported, options, target, precision)
    whole = WholeModel(build, calls)

    tasks = find_tasks(imported.text, target, precision)
    search = Search([task for task in tasks if not task.varies], file, options.threads or None)
    if skipped := len(tasks) - len(search.tasks):
        warnings.warn(
            f"{skipped} of {len(tasks)} tasks are not tuned: they depend on a size or a position "
            "that is known only at run time",
            stacklevel=2,
        )
    if budget and executor:
        search.run(executor, workers, float(budget))
    elif budget:
        with ThreadPoolExecutor(1) as local:
            search.run(local, 1, float(budget))
    for name, why in search.failures.items():
        warnings.warn(f"{name} could not be measured: {why}", stacklevel=2)

    accepted, default_seconds, tuned_seconds = _settle(search, whole)
    _write_verdict(file, search, accepted)
    winners = search.find_best("confirmed", "accepted")
    details = (
        f"{len(accepted)} of {len(tasks)} tasks have a new schedule; {len(winners)} had one that "
        f"won alone, and {skipped} were skipped. This run tried {search.measured} candidates."
    )
    return Report(default_seconds, tuned_seconds, details)


def _check_search_options(budget: object, executor: object, workers: object) -> None:
    if not isinstance(budget, numbers.Real) or not 0 <= float(budget) < math.inf:
        raise Error(f"budget is {budget!r}; give a number of seconds, 0 or more")
    if executor is not None and not isinstance(executor, Executor):
        raise Error(
            f"executor is a {type(executor).__name__}; give a concurrent.futures.Executor, such as "
            "a Dask client's get_executor()"
        )
    if not isinstance(workers, numbers.Integral) or int(workers) < 1:
        raise Error(f"workers is {workers!r}; give an integer, 1 or more")
    if workers != 1 and executor is None:
        raise Error("workers needs an executor: measurements on one machine disturb one another")


def _settle(search: Search, whole: WholeModel) -> tuple[list[Record], float, float]:
    """The records to accept, and the model's seconds without and with them."""
    best, earlier = search.find_best("confirmed", "accepted"), search.find_best("accepted")
    for records in [best] if best == earlier else [best, earlier]:
        if records and (seconds := whole.confirm(records)):
            return records, *seconds
    default_seconds = whole.time_default()
    return [], default_seconds, default_seconds


def _write_verdict(file: RecordFile, search: Search, accepted: list[Record]) -> None:
    """Makes the file give exactly the build that was timed."""
    old = [r for task in search.tasks for r in file.find(task) if r["status"] == "accepted"]
    file.append(
        [record | {"status": "confirmed"} for record in old if record not in accepted]
        + [record | {"status": "accepted"} for record in accepted if record not in old]
    )
