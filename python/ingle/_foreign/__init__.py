"""The entry points for programs that other frontends wrote. They do not import torch."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingle._compiler import check_precision_name, check_records_path, compile_ir
from ingle._errors import Error
from ingle._foreign.converter import require_extra
from ingle._foreign.stablehlo import lower_if_stablehlo
from ingle._model.loading import LoadOptions, Weights
from ingle._model.model import Model
from ingle._progress import show_steps


def from_mlir(
    source: Any,
    *,
    weights: Weights | None = None,
    strict: bool = True,
    target: str | None = None,
    precision: str | None = None,
    full_precision: Iterable[str] = (),
    tuning: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    memory_budget: int | str | None = None,
) -> Model:
    """Compiles MLIR to native code. Each public function becomes a method of the model.

    Args:
        source: IR that `ingle-compile` takes, or StableHLO. It is a text, the path of a file of
            text or bytecode, or a module of MLIR's Python bindings. A `str` with no `{` and no
            line break is a path.
        weights: The weights that the IR only names, in any form that `load` takes.
        target: As for `compile`. The default is the IR's `ingle.target`, or else "host".
        full_precision: The names of the weights that `precision` leaves as they are. A name
            covers all that is beneath it, and `*` in it stands for any text.
        strict, precision, tuning, threads, memory_budget: As for `compile`.

    Raises:
        Error: If the IR cannot be compiled. The message says why, and what to try.
    """
    options = LoadOptions.check(weights, threads, memory_budget, strict)
    settings = _check_settings(target, precision, full_precision, tuning)
    return settings.build(lower_if_stablehlo(_find_ir(source)), {}, options)


def from_onnx(
    path: str | os.PathLike[str],
    *,
    sizes: Mapping[str, int] | None = None,
    example_sizes: Mapping[str, int] | None = None,
    target: str = "host",
    precision: str | None = None,
    full_precision: Iterable[str] = (),
    tuning: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    memory_budget: int | str | None = None,
) -> Model:
    """Compiles an ONNX file to native code.

    The model takes the graph's inputs, by position or by name. It returns a dict of the graph's
    outputs, which also allows `result.logits` and `result[0]`.

    Args:
        path: The file. Any external data lies where the file says.
        sizes: Fixes some of the named axes, as in `{"batch": 1}`. The others take any size.
        example_sizes: The typical sizes of named axes, for which the kernels are made fastest.
        full_precision: As for `from_mlir`, with the names of the graph's initializers.
        target, precision, tuning, threads, memory_budget: As for `compile`.

    Raises:
        Error: If the file cannot be compiled. The message names the node, and says why.
    """
    options = LoadOptions.check(None, threads, memory_budget)
    settings = _check_settings(target, precision, full_precision, tuning)
    if not isinstance(path, str | os.PathLike):
        raise Error(f"path is a {type(path).__name__}; give the path of a file, as from onnx.save")
    require_extra("onnx", "ONNX")
    from ingle._foreign.onnx.model import import_model

    with show_steps("converting the graph"):
        text, weights = import_model(Path(path), sizes, example_sizes)
    return settings.build(text, weights, options)


@dataclass
class _Settings:
    target: str | None
    precision: str | None
    kept: list[str]
    records: str | None

    def build(self, source: str | Path, own: Mapping[str, Any], options: LoadOptions) -> Model:
        flags = [f"--full-precision={name}" for name in self.kept]
        return compile_ir(source, own, options, self.target, self.precision, self.records, flags)


def _check_settings(
    target: str | None, precision: str | None, full_precision: Any, tuning: object
) -> _Settings:
    is_list = isinstance(full_precision, Iterable) and not isinstance(full_precision, str)
    kept = [*full_precision] if is_list else [] if full_precision is None else [full_precision]
    for name in kept:
        if not isinstance(name, str) or "," in name:
            raise Error(
                f"full_precision has {name!r}; give a list of the names of weights, such as "
                '["head.*"], with * in place of any comma'
            )
    check_precision_name(precision, keeps_layers=bool(kept))
    records = None if tuning is None else check_records_path(tuning, "tuning")
    return _Settings(target, precision, kept, records)


def _find_ir(source: Any) -> str | Path:
    if isinstance(source, str) and ("{" in source or "\n" in source):
        return source
    if isinstance(source, str | os.PathLike):
        return Path(source)
    # Each project has its own copy of the bindings, and of MLIR. Text is what they all share.
    if print_op := getattr(getattr(source, "operation", None), "get_asm", None):
        return str(print_op(enable_debug_info=True))
    raise Error(
        f"source is a {type(source).__name__}; give MLIR's text, the path of a file, or a module "
        "of MLIR's Python bindings. For JAX, give the mlir_module() of what jax.export returns"
    )
