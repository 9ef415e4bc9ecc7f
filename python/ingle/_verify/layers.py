"""Finds the first layer that differs, by tracing a method that returns what each layer saw."""

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ingle._errors import Error
from ingle._frontend.method import Method
from ingle._frontend.module.state import version
from ingle._frontend.tensors import is_spellable
from ingle._model.structure import find_leaves
from ingle._verify.comparison import Comparison, Outcome
from ingle._verify.eager import find_method
from ingle._verify.outcome import EagerCall, find_arguments

_PROBE = "ingle_probe"
# How an outcome's key starts for an item of the dict that the probe returns.
_PREFIX = "'result."


class _Observation(NamedTuple):
    # The call of a layer whose own code made the tensor.
    maker: str
    subject: str
    tensor: torch.Tensor


@dataclasses.dataclass
class _Call:
    name: str
    versions: dict[str, int | None]


class _Recorder:
    """Hooks that copy each tensor that enters or leaves a layer, in the order that they do."""

    def __init__(self, root: str) -> None:
        self.observations: list[_Observation] = []
        self._stack = [_Call(root, {})]
        self._counts: collections.Counter[str] = collections.Counter()

    def enter(self, path: str, layer: torch.nn.Module, args: Any, kwargs: Any) -> None:
        # The functions of cond and while_loop can have no side effects.
        if torch.compiler.is_dynamo_compiling():
            return
        self._counts[path] += 1
        name = f"'{path}' ({type(layer).__name__})"
        if self._counts[path] > 1:
            name = f"call {self._counts[path]} of {name}"
        tensors = _keep_tensors(find_arguments(args, kwargs))
        for key, tensor in tensors:
            self._observe(f"argument '{key}', which it gives to {name},", tensor)
        self._stack.append(_Call(name, {key: version(tensor) for key, tensor in tensors}))

    def leave(self, layer: torch.nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            return
        self.observe_result(result)
        for key, tensor in _keep_tensors(find_arguments(args, kwargs)):
            if version(tensor) != self._stack[-1].versions.get(key):
                self._observe(f"argument '{key}', which it writes,", tensor)
        self._stack.pop()

    def observe_result(self, result: object) -> None:
        for key, tensor in _keep_tensors(find_leaves(result, "result")):
            self._observe(f"its '{key}'", tensor)

    def _observe(self, subject: str, tensor: torch.Tensor) -> None:
        self.observations.append(_Observation(self._stack[-1].name, subject, tensor.clone()))


def _keep_tensors(leaves: list[tuple[str, Any]]) -> list[tuple[str, torch.Tensor]]:
    return [(k, v) for k, v in leaves if isinstance(v, torch.Tensor) and is_spellable(v)]


def _make_probe(module: torch.nn.Module, name: str) -> Callable[..., dict[str, torch.Tensor]]:
    """A method with the parameters of this one. Its keys say what each tensor is, and whose."""

    @functools.wraps(getattr(module, name))
    def probe(*args: Any, **kwargs: Any) -> dict[str, torch.Tensor]:
        recorder = _Recorder(f"the module itself ({type(module).__name__})")
        with contextlib.ExitStack() as hooks:
            for path, layer in itertools.islice(module.named_modules(), 1, None):
                enter = functools.partial(recorder.enter, path)
                hooks.enter_context(layer.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(layer.register_forward_hook(recorder.leave, with_kwargs=True))
            recorder.observe_result(find_method(module, name)(*args, **kwargs))
        return {f"{maker}: {subject}": tensor for maker, subject, tensor in recorder.observations}

    return probe


def explain_by_layers(
    call: EagerCall,
    example: Method,
    run_probe: Callable[[str, Method], Outcome],
    comparison: Comparison,
    advice: str,
) -> str:
    """Says where a call starts to differ.

    `run_probe` traces the method of this name with this example, and gives the call's outcome.
    """
    module = call.eager.module
    if isinstance(module, torch.jit.ScriptModule):
        return (
            "note: the layers of a TorchScript module cannot be watched; to find the first that "
            "differs, verify its submodules, or the module that it was made from"
        )
    vars(module)[_PROBE] = _make_probe(module, call.name)
    try:
        actual = run_probe(_PROBE, example)
        reference = dataclasses.replace(call, name=_PROBE, most_ops=None).run()
        # Libraries leave out a needless mask or step in only one of the two, which is no fault.
        for key in (key for key in reference.outcome if key in actual and key.startswith(_PREFIX)):
            if difference := comparison.compare(key, actual[key], reference):
                layer = key.removeprefix(_PREFIX).removesuffix("'")
                return f"note: the first layer that differs is {layer} {difference}\nnote: {advice}"
    except Error as error:
        return f"note: the layers cannot be compared one by one, because:\n{error}"
    finally:
        del vars(module)[_PROBE]
    return (
        "note: the arguments and results of all layers match when they are kept, so look at the "
        "code that writes this value; if it acts the same under torch.export, this is a bug in "
        "Ingle"
    )
