"""The entry points that import a module and run the compiler on it."""

from __future__ import annotations

import functools
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingle._errors import Error, reading_users_objects
from ingle._frontend.external import External, check_externals
from ingle._frontend.method import Method
from ingle._model.loading import LoadOptions, Weights
from ingle._model.model import Model
from ingle._model.structure.objects import PytreeRule, add_registry
from ingle._progress import show_steps
from ingle._tools import run_tool

if TYPE_CHECKING:
    import torch

    from ingle._frontend.mlir.module_op import Imported
    from ingle._frontend.module.layer_names import Layer


def _find_pytree_rule(cls: type) -> PytreeRule | None:
    if "torch" not in sys.modules:
        return None
    from ingle._frontend.compat.pytree import find_rule

    return find_rule(cls)


add_registry(_find_pytree_rule)


def to_mlir(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Method] | None = None,
    externals: Sequence[External] = (),
) -> str:
    """Returns a module's object graph as MLIR text, with its weights by name only.

    Small tensors that are in no `state_dict` are written out. The arguments are as for `compile`.
    """
    module, calls = read_calls(module, args, kwargs, methods, dynamic_shapes)
    return import_calls(module, calls, externals, compare=True).text


def compile(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Method] | None = None,
    externals: Sequence[External] = (),
    weights: Weights | None = None,
    strict: bool = True,
    target: str = "host",
    precision: str | None = None,
    full_precision: Iterable[str | torch.nn.Module] = (),
    tuning: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    memory_budget: int | str | None = None,
) -> Model:
    """Compiles `module(*args, **kwargs)` to native code. The module is left as it was.

    The tensors that the module writes to become the model's state, and start with the values that
    they have now.

    Args:
        module: A module or a TorchScript module, in eval mode, on the CPU or the meta device,
            whatever the target. Or an ExportedProgram, which brings its own example call and
            dynamic shapes.
        args, kwargs: An example call. The model takes tensors of the same shapes and dtypes;
            their values do not matter. Numbers, strings and None become constants, but a
            TorchScript module takes its int, float and bool arguments at run time.
        dynamic_shapes: The axes whose length may differ from the example's, as for
            `torch.export.export`: `{"x": {0: torch.export.Dim("batch", max=64)}}`.
        methods: In place of args and kwargs, an example call of each method to compile, by the
            method's name. The methods share their state and weights.
        externals: The C functions that compute custom ops, each as an `External`. The library
            holds their code.
        weights: What to use in place of the module's `state_dict`, as for `load`. A module that
            was built on the meta device or under `empty_weights` needs them.
        target: The machine to compile for, as for `ingle-compile --target`: a CPU, or a GPU such
            as "cuda:sm_90a". If this one cannot run the result, the model can only be saved.
        precision: "bf16", "int8" or "int4" gives linear layers and convolutions fewer bits. Inputs
            and results keep their dtypes. "tf32" lets a GPU multiply float32 on its tensor cores.
        full_precision: The layers that `precision` leaves as they are, or their names in
            `named_modules()`. A name covers all that is beneath it, and `*` in it stands for any
            text: `["lm_head", "*.down_proj"]`. `verify` says which are worth keeping.
        tuning: A file of records that `tune` wrote. A task that has none gets its default.
        strict, threads, memory_budget: As for `load`.

    Raises:
        Error: If the module cannot be compiled. The message says why, and what to try.
    """
    options = LoadOptions.check(weights, threads, memory_budget, strict)
    kept = check_precision(precision, full_precision)
    records = None if tuning is None else check_records_path(tuning, "tuning")
    module, calls = read_calls(module, args, kwargs, methods, dynamic_shapes)
    imported = keep_layers(import_calls(module, calls, externals, compare=True), module, kept)
    return build_model(imported, options, target, precision, records)


def verify(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Method] | None = None,
    externals: Sequence[External] = (),
    target: str = "host",
    precision: str | None = None,
    full_precision: Iterable[str | torch.nn.Module] = (),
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
        precision, full_precision: As for `compile`. With a `precision`, the error of a tensor of
            integers is the fraction of them that differ.
        tolerance: The relative L2 error allowed. The default is 1e-4, but 1e-2 if the call reads or
            makes a tensor of float16, and 5e-2 for bfloat16. It is at least 1e-2 for the precision
            "tf32", 5e-2 for "bf16", 0.1 for "int8" and 0.5 for "int4".

    Returns:
        The largest relative L2 error of any tensor. With a `precision`, this float prints as a
        report. Its `shares` are the layers' shares of the error, largest first, its
        `full_precision` is a list of layers to keep, and its `predicted_error` is the error then.

    Raises:
        Error: On a mismatch, with the first layer that differs, or with that report; or as for
            `compile`.
    """
    from ingle._verify.comparison import Comparison
    from ingle._verify.eager import check_has_values
    from ingle._verify.lowered import Builds, compare_lowered
    from ingle._verify.models import compare_model

    kept = check_precision(precision, full_precision)
    module, calls = read_calls(module, args, kwargs, methods, dynamic_shapes)
    comparison, options = Comparison(tolerance, precision), LoadOptions.check(None, threads, None)
    check_has_values(module)

    def import_kept(module: torch.nn.Module, calls: dict[str, Method]) -> Imported:
        return keep_layers(import_calls(module, calls, externals), module, kept)

    def build_exact(module: torch.nn.Module, calls: dict[str, Method]) -> Model:
        return build_model(import_kept(module, calls), options, target, None, None)

    if precision is None:
        compare_model(module, calls, build_exact, comparison)
        return comparison.largest_error

    imported = import_kept(module, calls)
    build = functools.partial(
        build_model, options=options, target=target, precision=precision, records=None
    )
    builds = Builds(
        imported,
        lowered=build,
        switched=None if precision == "tf32" else functools.partial(build, with_switches=True),
        exact=build_exact,
    )
    return compare_lowered(module, calls, builds, comparison, kept)


def check_precision(precision: object, full_precision: object = None) -> list[Layer]:
    """Returns the layers to keep."""
    from ingle._frontend.module.layer_names import check_layers

    layers = check_layers(full_precision)
    check_precision_name(precision, keeps_layers=bool(layers))
    return layers


def check_precision_name(precision: object, *, keeps_layers: bool) -> None:
    is_known = isinstance(precision, str) and precision in ("bf16", "int8", "int4", "tf32")
    if not (is_known or precision is None):
        raise Error(f'precision is {precision!r}; give "bf16", "int8", "int4", "tf32" or None')
    if keeps_layers and precision == "tf32":
        raise Error(
            'precision="tf32" applies to all products, so no layer can be kept; leave out '
            'full_precision, or give precision="bf16"'
        )


def keep_layers(imported: Imported, module: torch.nn.Module, layers: Sequence[Layer]) -> Imported:
    from ingle._frontend.module.layer_names import LayerNames

    if not layers:
        return imported
    names = LayerNames(module, [*imported.weights, *imported.literals])
    return imported.keep_precision(names.find_paths(layers))


def build_model(
    imported: Imported,
    options: LoadOptions,
    target: str,
    precision: str | None,
    records: str | None,
    *,
    with_switches: bool = False,
) -> Model:
    own = _choose_own_tensors(imported, options.has_weights)
    flags = ["--switch-precision"] if with_switches else []
    return compile_ir(imported.text, own, options, target, precision, records, flags)


def compile_ir(
    source: str | Path,
    own: Mapping[str, Any],
    options: LoadOptions,
    target: str | None,
    precision: str | None,
    records: str | None,
    more_flags: Sequence[str] = (),
) -> Model:
    """Compiles and loads a text or a file. `own` has the weights that come with it."""
    flags = [
        *([] if target is None else [f"--target={target}"]),
        "--keep-host-prepare",
        *([f"--precision={precision}"] if precision else []),
        *([f"--tuning={records}"] if records else []),
        *more_flags,
    ]
    with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
        with show_steps("starting the compiler") as set_step:
            messages = _run_compiler(source, ["-o", folder, *flags], set_step)
        for line in messages.splitlines():
            if records and line.startswith(f"{records}:"):
                warnings.warn(line.replace(": warning: ", ": ", 1), stacklevel=4)
            elif ": remark: " in line:
                warnings.warn(line.replace(": remark: ", ": ", 1), stacklevel=4)
        lacking = re.search(r"there is no data for weight ('.*')", messages)
        if lacking and not (own or options.has_weights):
            raise Error(f"the IR has no data for the weight {lacking[1]}; give it with weights=")
        # Packing in this process reads the module's tensors where they are.
        return options.load(folder, own, may_be_foreign=True)


def check_records_path(path: object, parameter: str) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise Error(f"{parameter} is {path!r}; give the path of a file of tuning records")
    return os.fsdecode(path)


def _choose_own_tensors(imported: Imported, has_weights: bool) -> dict[str, torch.Tensor]:
    from ingle._frontend.tensors import has_data

    empty = [name for name, tensor in imported.weights.items() if not has_data(tensor)]
    if empty and not has_weights:
        raise Error(
            f"these tensors are on the meta device, and have no data: {', '.join(map(repr, empty))}"
            "; give weights= a checkpoint, or load real tensors on the CPU"
        )
    return {
        name: tensor
        for name, tensor in imported.weights.items()
        if has_data(tensor) and (name in imported.constants or not has_weights)
    }


@reading_users_objects()
def read_calls(
    module: torch.nn.Module | torch.export.ExportedProgram,
    args: Sequence[Any] | None,
    kwargs: Mapping[str, Any] | None,
    methods: Mapping[str, Method] | None,
    dynamic_shapes: Any,
) -> tuple[torch.nn.Module, dict[str, Method]]:
    """The module to trace, and an example call of each method."""
    import torch

    from ingle._frontend.compat.modules import REGISTRIES

    if torch.is_autocast_enabled("cpu"):
        raise Error(
            "cannot compile under torch.autocast, which a model would not follow; compile outside "
            'it. For fewer bits, give precision="bf16", or convert the module with .bfloat16()'
        )
    # A TorchScript module keeps its tensors and children elsewhere.
    is_eager = isinstance(module, torch.nn.Module) and not isinstance(
        module, torch.jit.ScriptModule
    )
    if is_eager and not vars(module).keys() & REGISTRIES:
        raise Error(
            f"the {type(module).__name__} is not set up as a module; call super().__init__() first "
            "in its __init__"
        )
    if not isinstance(module, torch.export.ExportedProgram):
        return module, _list_calls(args, kwargs, methods, dynamic_shapes)

    from ingle._frontend.export.exported_program import read_program

    given = {"args": args, "kwargs": kwargs, "methods": methods, "dynamic_shapes": dynamic_shapes}
    if conflicts := [name for name, value in given.items() if value is not None]:
        raise Error(
            "an ExportedProgram has its own example arguments and dynamic shapes, and one method; "
            f"leave out {' and '.join(conflicts)}, or compile the module that it was exported from"
        )
    module, call = read_program(module)
    return module, {"forward": call}


def _list_calls(
    args: Sequence[Any] | None,
    kwargs: Mapping[str, Any] | None,
    methods: Mapping[str, Method] | None,
    dynamic_shapes: Any,
) -> dict[str, Method]:
    example = 'methods={"decode": ingle.Method((x,))}'
    has_example = args is not None or kwargs is not None
    if has_example == (methods is not None):
        raise Error(f"give either example arguments for forward, such as (x,), or {example}")
    if methods is None:
        return {"forward": Method(() if args is None else args, kwargs, dynamic_shapes)}
    if dynamic_shapes is not None:
        raise Error("with methods, give each ingle.Method its own dynamic_shapes")
    if not (
        isinstance(methods, Mapping)
        and methods
        and all(isinstance(k, str) and isinstance(v, Method) for k, v in methods.items())
    ):
        raise Error(f"methods must give an ingle.Method for one or more names, as in {example}")
    return dict(methods)


@reading_users_objects()
def import_calls(
    module: torch.nn.Module,
    calls: dict[str, Method],
    externals: Sequence[External],
    *,
    compare: bool = False,
) -> Imported:
    """With `compare`, the traces are checked against the module's own calls."""
    from ingle._frontend.dynamic.fallback import import_with_auto_axes

    return import_with_auto_axes(
        calls,
        lambda calls: _import_as_declared(module, calls, externals, compare),
        lambda imported: run_tool("ingle-opt", imported.text, ["--ingle-to-te", "-o", os.devnull]),
    )


def _import_as_declared(
    module: torch.nn.Module, calls: dict[str, Method], externals: Sequence[External], compare: bool
) -> Imported:
    import torch

    functions = check_externals(externals)
    if isinstance(module, torch.jit.ScriptModule):
        if externals:
            raise Error(
                "a TorchScript module takes no externals, since only tracing finds the shapes of a "
                "custom op's results; compile the module that it was made from"
            )
        from ingle._frontend.script import import_script_module

        with show_steps("tracing the module"):
            return import_script_module(module, calls)

    from ingle._frontend.importer import import_module
    from ingle._frontend.mlir.external_calls import Bindings
    from ingle._verify.imports import check_import

    with show_steps("tracing the module"):
        check = functools.partial(check_import, compare=compare)
        return import_module(module, calls, Bindings(functions), check)


def _run_compiler(
    source: str | Path,
    options: list[str | Path],
    on_step: Callable[[str], None] = lambda step: None,
) -> str:
    return run_tool("ingle-compile", source, [*options, "--print-steps"], on_step)
