"""Checks a model of lower precision against eager, and reports which layers cause its error."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from ingle._errors import Error
from ingle._frontend.method import Method
from ingle._frontend.mlir.module_op import Imported
from ingle._frontend.module.layer_names import Layer, LayerNames
from ingle._model.model import Model
from ingle._verify.comparison import Comparison
from ingle._verify.models import compare_model, find_mismatch
from ingle._verify.shares import Shares, Switches, add_twins

_MOST_ROWS = 8


@dataclass
class Builds:
    """The ways to compile the module."""

    imported: Imported
    lowered: Callable[[Imported], Model]
    # With `--te-switch-precision`. None if the precision is not that of weights.
    switched: Callable[[Imported], Model] | None
    # With no precision, as `compare_model` takes it.
    exact: Callable[[torch.nn.Module, dict[str, Method]], Model]


class Report(float):
    """The largest relative error of any tensor. Print it to see which layers cause it."""

    # Each layer's share of the squared error, by its name, from the largest down.
    shares: dict[str, float]
    # What to give as `full_precision` for a smaller error, and the error to expect with that.
    full_precision: list[str]
    predicted_error: float
    text: str

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__


def compare_lowered(
    module: torch.nn.Module,
    calls: dict[str, Method],
    builds: Builds,
    comparison: Comparison,
    kept: Sequence[Layer],
) -> Report:
    imported = builds.imported
    mismatch = find_mismatch(module, calls, builds.lowered(imported), comparison)
    shares = None
    if builds.switched:
        switches = Switches(builds.switched(add_twins(imported)), calls)
        shares = Shares(switches, comparison.tolerance)
    if mismatch and not (shares and shares.total > comparison.tolerance):
        # The layers' rounding does not explain it, so it may be a fault at any precision.
        compare_model(module, calls, builds.exact, Comparison())

    names = LayerNames(module, [*imported.weights, *imported.literals])
    report = Report(comparison.largest_error)
    report.shares, report.predicted_error = {}, comparison.largest_error
    report.full_precision = names.spell(kept)
    report.text = mismatch or f"The largest relative error is {comparison.largest_error:.1e}."
    if shares and shares.of_weights:
        _blame_layers(report, shares, names)
    if mismatch:
        raise Error(report.text)
    return report


def _blame_layers(report: Report, shares: Shares, names: LayerNames) -> None:
    weights = shares.of_weights
    report.shares = {names.name_weight(weight, weights): weights[weight] for weight in weights}
    count = shares.count_to_keep(_MOST_ROWS)
    report.full_precision += list(report.shares)[:count]
    report.predicted_error = shares.predict(count)

    rows = list(report.shares.items())
    lines = [report.text, "", "  Share  Error if kept, with those above  Layer"]
    for place, (name, share) in enumerate(rows[:_MOST_ROWS], 1):
        lines.append(f"  {share:5.0%}  {shares.predict(place):31.1e}  {name}")
    if rest := [share for _, share in rows[_MOST_ROWS:]]:
        lines.append(f"  {sum(rest):5.0%}  {'':31}  {len(rest)} more")
    keyword = f"full_precision={json.dumps(report.full_precision, ensure_ascii=False)}"
    lines += ["", f"For an error of about {report.predicted_error:.1e}, give {keyword}"]
    report.text = "\n".join(lines)
