"""Gives eager the random numbers that a compiled model draws, so that the two can be compared.

The model's numbers depend only on the seed, on how many ops have drawn before, and on the op. So
each random op of an eager call is compiled by itself, and run on the same state of the generator.
"""

import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ingle._frontend.compat.ops import OpOverload, schema_of, short_name_of
from ingle._frontend.decompositions.table import name_of
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._model.loading import load
from ingle._model.model import GENERATOR, Model
from ingle._tools import run_tool
from ingle._verify.sandbox import Compute, bind, find_tensors

# Both sides start each call from it.
SEED = 0

# Eager builds its other random ops from these, and from their in-place forms.
_DRAWS = {
    *("rand", "rand_like", "randn", "randn_like", "randint", "randint_like", "randperm", "random"),
    *("uniform", "normal", "normal_functional", "log_normal", "exponential", "cauchy"),
    *("bernoulli", "geometric", "multinomial", "native_dropout"),
    *("_standard_gamma", "_sample_dirichlet"),
}


class Noise:
    """Keeps the ops that it has compiled, since a call is often repeated."""

    def __init__(self) -> None:
        self._models: dict[str, Model] = {}

    def start(self, compute: Compute) -> Compute:
        """`compute` for one call, with the numbers of a model that has just been given `SEED`."""
        generator = torch.tensor([SEED, 0], device="cpu")

        def draw(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            nonlocal generator
            if op.namespace != "aten" or short_name_of(op).removesuffix("_") not in _DRAWS:
                return compute(op, args, kwargs)
            plain, arguments = _without_out(op, bind(op, args, kwargs))
            inputs = [tensor.contiguous().clone() for tensor in find_tensors(arguments)]
            # Eager still checks the arguments, and chooses the strides.
            result = op(*args, **kwargs)
            model = self._compile(_write_draw(plain, arguments))
            # Dropout that is not training draws nothing.
            if draws := GENERATOR in model.state:
                model.state[GENERATOR] = generator
            ours = find_tensors(model(*inputs))
            for tensor, values in zip(find_tensors(result), ours, strict=True):
                tensor.copy_(values)
            if draws:
                generator = model.state[GENERATOR]
            return result

        return draw

    def _compile(self, source: str) -> Model:
        if source not in self._models:
            with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
                run_tool("ingle-compile", source, ["-o", folder])
                self._models[source] = load(folder, threads=1)
        return self._models[source]


def _without_out(op: OpOverload, arguments: dict[str, Any]) -> tuple[OpOverload, dict[str, Any]]:
    """The overload that returns what `op` would write to `out`, and its arguments."""
    if "out" not in arguments:
        return op, arguments

    def list_operands(overload: OpOverload) -> list[tuple[str, str]]:
        return [(p.name, str(p.type)) for p in schema_of(overload).arguments if not p.kwarg_only]

    overloads = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    plain = next(
        other
        for other in overloads
        if not schema_of(other).is_mutable and list_operands(other) == list_operands(op)
    )
    given = arguments | {"dtype": arguments["out"].dtype}
    return plain, {p.name: given.get(p.name) for p in schema_of(plain).arguments}


def _write_draw(op: OpOverload, arguments: Mapping[str, Any]) -> str:
    """A function that takes the tensors among the arguments."""
    block, location = text.Block(), Location()
    parameters = []

    def write(value: Any) -> text.Value:
        if isinstance(value, torch.Tensor):
            parameters.append(block.new_value("input", text.tensor_type("tensor", value)))
            return parameters[-1]
        if isinstance(value, list | tuple):
            type = "!torch.list<int>"
            return block.define("sizes", type, text.list_of(list(map(write, value)), type))
        return block.constant(value, location)

    operands = list(map(write, arguments.values()))
    results = [block.new_value("result", "!torch.tensor") for _ in schema_of(op).returns]
    block.add(results, text.operator(f"torch.{name_of(op)}", operands, results))
    block.add([], f"return {text.typed(results)}")
    signature = f"func.func @forward({text.parameters(parameters)}) -> ({text.types(results)})"
    return text.region(signature, block.lines)
