"""Runs a module in eager PyTorch, and leaves no trace in it or in its arguments."""

import contextlib
import copy
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ingle._errors import Error
from ingle._frontend.compat.patches.transformer_encoder import plain_transformer_layers
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.effects.watch import Influences, Watch
from ingle._frontend.export.flat_call import snapshot_of_call
from ingle._frontend.method import Method
from ingle._frontend.module.state import Attribute, find_attributes, repeats_elements
from ingle._frontend.script.state_cases import read_script_state
from ingle._frontend.tensors import has_data
from ingle._model.structure import flatten
from ingle._verify.dry_run import constant_zeros_like, zeros_like
from ingle._verify.sandbox import Backups, Compute, Sandbox, TooManyOps, run_op


class EagerFailure(Error):
    """The module raised an exception in eager."""


def check_has_values(module: torch.nn.Module) -> None:
    for attribute in find_attributes(module):
        if attribute.tensor.is_meta:
            raise Error(
                f"'{attribute.name}' is on the meta device, so eager PyTorch has no result to "
                "compare with; load real tensors on the CPU"
            )


def copy_arguments(call: Method) -> tuple[tuple[Any, ...], dict[str, Any]]:
    arguments = call.args, call.kwargs
    copies = {id(tensor): copy_tensor(tensor) for _, tensor in flatten(arguments, "")}
    return copy.deepcopy(arguments, copies)


def find_method(module: torch.nn.Module, name: str) -> Callable[..., Any]:
    """Only a call of the module itself runs its hooks."""
    method: Callable[..., Any] = module if name == "forward" else getattr(module, name)
    return method


class Eager:
    """A module, and the names of its state. Make calls only on a `fork`.

    The caller holds `EXPORT_LOCK`.
    """

    def __init__(self, module: torch.nn.Module, state: Collection[str]) -> None:
        self.module, self._state = module, state
        is_script = isinstance(module, torch.jit.ScriptModule)
        self.attributes = [] if is_script else find_attributes(module)
        self._before: dict[Attribute, torch.Tensor | None] = {}
        self._backups, self.activity = Backups(()), Activity()
        # The last call fills these in.
        self.sandbox = Sandbox(self._backups)
        self.influences = Influences()
        # Known once a fork has ended.
        self.changed_python_values = False
        self._unfinished: contextlib.ExitStack | None = None

    @contextlib.contextmanager
    def fork(self, *, dry: bool = False) -> Iterator["Eager"]:
        """The module as it is now, for calls whose effects are undone at the end.

        A `dry` one has zeros for its large state, and for the tensors that have no data.
        """
        fork = copy.copy(self)
        if isinstance(self.module, torch.jit.ScriptModule):
            fork.module = copy.deepcopy(self.module)
            yield fork
            return
        # Not every module can be copied, and a copy's closures would still hold the original.
        fork.activity = Activity()
        snapshot = snapshot_of_call(self.module, fork.activity)
        fork._backups = Backups(snapshot.tensors())
        fork._before = {attribute: attribute.holders[0].get() for attribute in self.attributes}
        try:
            with contextlib.ExitStack() as undo:
                for attribute, tensor in fork._before.items():
                    if tensor is None:
                        continue
                    if self.find_state_name(attribute):
                        twin = zeros_like(tensor) if dry else copy_tensor(tensor)
                        replace_attribute(undo, attribute, tensor, twin)
                    elif not has_data(tensor):
                        replace_attribute(undo, attribute, tensor, constant_zeros_like(tensor))
                yield fork
        finally:
            fork._backups.restore()
            fork.changed_python_values = snapshot.restore()

    @contextlib.contextmanager
    def keeping_caches(self) -> Iterator[None]:
        """Lets the globals that a call fills keep their tensors for the next, until the end."""
        with contextlib.ExitStack() as self._unfinished:
            yield
        self._unfinished = None

    def call(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        compute: Compute = run_op,
        most_ops: int | None = None,
        mode: contextlib.AbstractContextManager[Any] | None = None,
    ) -> Any:
        self.sandbox, watch = Sandbox(self._backups, compute, most_ops), Watch(self.activity)
        self.sandbox.activity, self.influences = self.activity, watch.influences
        method = find_method(self.module, name)
        try:
            with (
                default_settings(),
                plain_transformer_layers(),
                self.sandbox,
                mode or contextlib.nullcontext(),
                watch.running(),
            ):
                return method(*args, **kwargs)
        except (Exception, TooManyOps) as error:
            raise EagerFailure(
                f"{name} fails in eager PyTorch: {type(error).__name__}: {error}\n"
                "note: the values of the arguments matter here, so give real ones"
            ) from error
        finally:
            if self._unfinished:
                self._unfinished.callback(watch.finish)
            else:
                watch.finish()

    def read_state(self, *, with_assignments: bool = True) -> Iterator[tuple[str, Any, Any]]:
        """The name, the value at the fork and the present value of all that may have changed.

        That is the state, and what eager has written although a compiled model would not.
        """
        if isinstance(self.module, torch.jit.ScriptModule):
            for name, value in read_script_state(self.module, self._state):
                yield name, None, value
        for attribute, before in self._before.items():
            now = attribute.holders[0].get()
            if state_name := self.find_state_name(attribute):
                yield state_name, before, now
            elif before is not None and (old := self._backups.find_old(before)) is not None:
                yield attribute.name, old, before.detach().clone()
            elif with_assignments and now is not before:
                yield attribute.name, before, now

    def find_state_name(self, attribute: Attribute) -> str | None:
        return next((h.name for h in attribute.holders if h.name in self._state), None)


@contextlib.contextmanager
def default_settings() -> Iterator[None]:
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.compiler.set_stance("force_eager"),
        # The trace has given the module's warnings already.
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def copy_tensor(tensor: Any) -> torch.Tensor:
    if isinstance(tensor, np.ndarray):
        return torch.from_numpy(tensor.astype(tensor.dtype.newbyteorder("="), order="C"))
    with torch.inference_mode(False):
        source: torch.Tensor = tensor.detach()
        if source.layout != torch.strided or repeats_elements(source):
            return source.clone()
        return source.new_empty_strided(source.shape, source.stride()).copy_(source)


def replace_attribute(
    undo: contextlib.ExitStack, attribute: Attribute, old: torch.Tensor, new: torch.Tensor
) -> None:
    if isinstance(old, torch.nn.Parameter):
        new = torch.nn.Parameter(new, old.requires_grad)
    for holder in attribute.holders:
        undo.callback(_put_back, holder, holder.get())
        holder.set(new)


def _put_back(holder: Any, tensor: torch.Tensor | None) -> None:
    # If eager took the place away, the snapshot brings it back.
    with contextlib.suppress(LookupError, TypeError):
        holder.set(tensor)
