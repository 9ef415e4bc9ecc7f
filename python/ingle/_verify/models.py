"""Checks a compiled model against its module's calls in eager."""

import functools
from collections.abc import Callable

import torch

from ingle._errors import Error
from ingle._frontend.compat.exporting import EXPORT_LOCK
from ingle._frontend.method import Method
from ingle._model.model import GENERATOR, Model
from ingle._model.structure import find_leaves
from ingle._verify.comparison import Comparison, Outcome
from ingle._verify.eager import Eager, copy_arguments
from ingle._verify.layers import explain_by_layers
from ingle._verify.noise import SEED, Noise
from ingle._verify.outcome import EagerCall, describe_call, describe_state

_ADVICE = (
    "look there for code that acts otherwise under torch.export; if it has none, this is a bug in "
    "Ingle"
)


def compare_model(
    module: torch.nn.Module,
    calls: dict[str, Method],
    build: Callable[[torch.nn.Module, dict[str, Method]], Model],
    comparison: Comparison,
) -> None:
    """Raises an error that names the first layer that differs."""

    def run_probe(name: str, example: Method) -> Outcome:
        return run_method(build(module, {name: example}), name, example)

    def explain(call: EagerCall) -> str:
        return "\n" + explain_by_layers(call, calls[call.name], run_probe, comparison, _ADVICE)

    if mismatch := find_mismatch(module, calls, build(module, calls), comparison, explain):
        raise Error(mismatch)


def find_mismatch(
    module: torch.nn.Module,
    calls: dict[str, Method],
    model: Model,
    comparison: Comparison,
    explain: Callable[[EagerCall], str] = lambda call: "",
) -> str | None:
    state = Model.state(model)
    noise = Noise() if GENERATOR in state else None
    attributes = [name for name in state if name != GENERATOR]
    with EXPORT_LOCK, Eager(module, attributes).fork() as eager:
        for place, (name, example) in enumerate(calls.items(), 1):
            call = EagerCall(eager, name, functools.partial(copy_arguments, example), noise=noise)
            reference = call.run()
            actual = run_method(model, name, example)
            actual |= describe_state({k: state.get(k, old) for k, old in call.before.items()})
            if difference := comparison.find_difference(actual, reference):
                return f"{name} differs from eager PyTorch: {difference}{explain(call)}"
            if place < len(calls):
                call.commit()
    return None


def run_method(model: Model, name: str, example: Method) -> Outcome:
    args, kwargs = copy_arguments(example)
    Model.seed(model, SEED)
    return describe_call(find_leaves(vars(model)[name](*args, **kwargs), "result"), args, kwargs)
