"""Turns an ExportedProgram into a module and an example call, which import as any others do."""

import inspect
from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import GraphModule

from ingle._errors import Error
from ingle._frontend.compat.modules import (
    buffers_of,
    children_of,
    non_persistent_buffers_of,
    parameters_of,
)
from ingle._frontend.compat.pytree import tree_unflatten
from ingle._frontend.compat.symbols import expression_of
from ingle._frontend.compat.tensors import is_view
from ingle._frontend.export.replay import replay
from ingle._frontend.method import Method
from ingle._frontend.tensors import own_tensors
from ingle._model import structure

Parameter = inspect.Parameter


def read_program(program: ExportedProgram) -> tuple[torch.nn.Module, Method]:
    if program.example_inputs is None:
        raise Error(
            "the ExportedProgram has no example inputs; set its example_inputs to (args, kwargs)"
        )
    args, kwargs = program.example_inputs
    try:
        _flatten_call(program, args, kwargs)
    except ValueError as error:
        raise Error(f"the example_inputs of the ExportedProgram do not fit it: {error}") from None

    # This graph writes to buffers in place, and asserts what export assumed of the sizes.
    unlifted = program.module()
    names = list(inspect.signature(unlifted.forward).parameters)[: len(args)]
    for name, value in (*zip(names, args, strict=True), *kwargs.items()):
        structure.flatten(value, name)
    signature = inspect.Signature(
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        # The module may have had other parameters before these.
        + [Parameter(name, Parameter.KEYWORD_ONLY) for name in kwargs]
    )

    specs = _DimReader(program.range_constraints).read_all(program)
    arg_specs, kwarg_specs = tree_unflatten(specs, program.call_spec.in_spec)
    shapes = dict(zip(names, arg_specs, strict=True)) | kwarg_specs
    return _make_module(program, unlifted, signature), Method(args, kwargs, shapes)


def _flatten_call(program: ExportedProgram, args: Any, kwargs: Mapping[str, Any]) -> list[Any]:
    spec = program.call_spec.in_spec
    leaves: list[Any] = spec.flatten_up_to((tuple(args), dict(kwargs)))
    return leaves


def _make_module(
    program: ExportedProgram, unlifted: GraphModule, signature: inspect.Signature
) -> torch.nn.Module:
    module = _copy_hierarchy(unlifted)
    inputs = unlifted.graph.find_nodes(op="placeholder")
    # Subgraphs stay out of the module, where their fake tensors would be taken for its own.
    subgraphs = {
        node: getattr(unlifted, node.target)
        for node in unlifted.graph.find_nodes(op="get_attr")
        if isinstance(getattr(unlifted, node.target, None), GraphModule)
    }

    def forward(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        values = dict(zip(inputs, _flatten_call(program, call.args, call.kwargs), strict=True))
        results = replay(module, unlifted.graph, values | subgraphs)
        return tree_unflatten(results, program.call_spec.out_spec)

    forward.__signature__ = signature  # type: ignore[attr-defined]
    module.forward = forward
    return module


def _copy_hierarchy(source: torch.nn.Module) -> torch.nn.Module:
    """Plain modules in eval mode, with the same tensors under the same names."""
    module = torch.nn.Module().eval()
    for name, tensor in own_tensors(source):
        if name in buffers_of(source):
            module.register_buffer(name, tensor, name not in non_persistent_buffers_of(source))
        elif name in parameters_of(source) or not is_view(tensor):
            setattr(module, name, tensor)
        else:
            # A loaded constant is a view, which the `detach_` of a tensor literal would refuse.
            setattr(module, name, tensor.detach())
    for name, child in source.named_children():
        if not isinstance(child, GraphModule):
            children_of(module)[name] = _copy_hierarchy(child)
    if "forward" in vars(source):  # As export's check of the sizes has.
        module.forward = source.forward
    return module


class _DimReader:
    """Gives `dynamic_shapes` that mean what the symbols of a program's inputs do."""

    def __init__(self, ranges: Mapping[sympy.Expr, Any]) -> None:
        self._ranges = ranges
        self._dims: dict[sympy.Symbol, Any] = {}

    def read_all(self, program: ExportedProgram) -> list[Any]:
        nodes = program.graph.find_nodes(op="placeholder")
        pairs = zip(nodes, program.graph_signature.input_specs, strict=True)
        inputs = [node for node, spec in pairs if spec.kind == InputKind.USER_INPUT]
        return [self._read(node.name, node.meta.get("val")) for node in inputs]

    def _read(self, name: str, example: Any) -> Any:
        if isinstance(example, torch.SymInt) and expression_of(example).free_symbols:
            return Dim.DYNAMIC(**self._find_limits(expression_of(example)))
        if not isinstance(example, torch.Tensor):
            return None
        shape: Any = example.shape
        return {
            axis: self._read_axis(f"{name}_{axis}", expression_of(length))
            for axis, length in enumerate(shape)
            if isinstance(length, torch.SymInt) and expression_of(length).free_symbols
        }

    def _read_axis(self, name: str, length: sympy.Expr) -> Any:
        offset, term = length.as_coeff_Add()
        scale, symbol = term.as_coeff_Mul()
        if not (symbol.is_Symbol and scale.is_Integer and scale > 0):
            return Dim.AUTO(**self._find_limits(length))
        if symbol not in self._dims:
            self._dims[symbol] = Dim(name, **self._find_limits(symbol))
        dim = self._dims[symbol]
        dim = dim if scale == 1 else int(scale) * dim
        return dim + int(offset) if offset else dim

    def _find_limits(self, size: sympy.Expr) -> dict[str, Any]:
        if size not in self._ranges:
            return {}
        limits = {"min": self._ranges[size].lower, "max": self._ranges[size].upper}
        return {key: max(int(limit), 0) for key, limit in limits.items() if limit.is_Integer}
