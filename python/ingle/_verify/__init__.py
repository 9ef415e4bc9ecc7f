"""Compares a compiled module with eager PyTorch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ingle import _compiler
from ingle._frontend.external import External
from ingle._frontend.method import Method
from ingle._model.loading import LoadOptions
from ingle._model.model import Model

if TYPE_CHECKING:
    import torch


def verify(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Method] | None = None,
    externals: Sequence[External] = (),
    target: str = "host",
    threads: int | None = None,
    tolerance: float | None = None,
) -> float:
    """Compiles the module, and compares one call with eager. Leaves it and `args` as they were.

    Results, state and arguments all count. Structure, shapes, dtypes, integers and the places of
    NaN and infinity must be the same, and each tensor of floats within `tolerance`. Elements that
    eager itself leaves open, as in a tie, may differ.

    Args:
        module, args, kwargs, externals, target, threads: As for `compile`, but the values matter.
        dynamic_shapes: As for `compile`. The call has the example's sizes.
        methods: As for `compile`. Each is called once, in this order, so state carries over.
        tolerance: The relative L2 error allowed. The default is 1e-4, but 1e-2 if the call reads or
            makes a tensor of float16, and 5e-2 for bfloat16.

    Returns:
        The largest relative L2 error of any tensor.

    Raises:
        Error: On a mismatch, with the first layer that differs; or as for `compile`.
    """
    from ingle._verify.comparison import Comparison
    from ingle._verify.models import compare_model

    module, calls = _compiler.read_calls(module, args, kwargs, methods, dynamic_shapes)
    comparison, options = Comparison(tolerance), LoadOptions.check(None, threads, None)

    def build(module: torch.nn.Module, calls: dict[str, Method]) -> Model:
        imported = _compiler.import_calls(module, calls, externals)
        return _compiler.build_model(imported, options, target, None, None)

    compare_model(module, calls, build, comparison)
    return comparison.largest_error
