"""Loads a saved model, with its own weights or with others."""

import numbers
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ingle._errors import Error, encode_path
from ingle._model import _runtime
from ingle._model.handle import Handle
from ingle._model.model import Model, check_threads
from ingle._model.tensors import convert_tensor
from ingle._progress import show_packing

Weights = str | os.PathLike[str] | Mapping[str, Any] | Callable[[str], Any]


def load(
    folder: str | os.PathLike[str],
    weights: Weights | None = None,
    threads: int | None = None,
    memory_budget: int | str | None = None,
    *,
    strict: bool = True,
) -> Model:
    """Loads a saved model, which is native code: trust it as you would any library.

    Args:
        folder: What `Model.save` or `ingle-compile` wrote. It is not changed.
        weights: Other weights to run, which are packed into a temporary file: a safetensors file,
            a checkpoint folder, a mapping such as a `state_dict`, or a function from a PyTorch
            name to its tensor, or to None if it has none.
        threads: How many a call uses. The default is the CPUs that the process may use.
        memory_budget: The most memory for the workspace, the state and the weights, in bytes or
            as text such as "128M". Weights that do not fit are read again by each call.
        strict: With False, `weights` may have tensors that the module does not have. Those that
            the model reads must be there all the same.
    """
    return LoadOptions.check(weights, threads, memory_budget, strict).load(folder, {})


@dataclass
class LoadOptions:
    """The arguments as the runtime takes them."""

    threads: int
    budget: int | None
    is_strict: bool
    checkpoint: bytes = b""
    source: Callable[[str], Any] | None = None
    names: list[str] | None = None

    @property
    def has_weights(self) -> bool:
        return bool(self.checkpoint) or self.source is not None

    @staticmethod
    def check(
        weights: object, threads: object, memory_budget: object, strict: object = True
    ) -> "LoadOptions":
        if not isinstance(strict, bool):
            raise Error(f"strict is {strict!r}; give True or False")
        options = LoadOptions(check_threads(threads), _check_budget(memory_budget), strict)
        if isinstance(weights, str | bytes | os.PathLike):
            options.checkpoint = encode_path(weights, "weights")
            if not os.path.exists(options.checkpoint):
                raise Error(
                    f"weights: there is no file or folder {os.fsdecode(weights)!r}; for a model on "
                    "the Hugging Face hub, give the result of huggingface_hub.snapshot_download"
                )
        elif isinstance(weights, Mapping):
            options.source = weights.__getitem__
            options.names = [
                name.encode(errors="backslashreplace").decode()
                for name in weights
                if isinstance(name, str)
            ]
        elif callable(weights) and not hasattr(weights, "state_dict"):
            options.source = weights
        elif weights is not None:
            raise Error(
                f"weights is a {type(weights).__name__}; give the path of a checkpoint, a "
                "state_dict, or a function from a name to a tensor"
            )
        return options

    def load(
        self, folder: str | os.PathLike[str], own: Mapping[str, Any], may_be_foreign: bool = False
    ) -> Model:
        """`own` has the tensors that come with the model. A foreign one can only be saved."""
        with show_packing() as report:
            instance = _runtime.load(
                encode_path(folder, "folder"),
                self.threads,
                self.budget,
                self.checkpoint,
                None if self.source is None else self._fetch,
                self.names,
                {name: _convert_weight(name, tensor, "it") for name, tensor in own.items()},
                report,
                may_be_foreign,
                self.is_strict,
            )
        try:
            return Model(Handle(instance, self.threads, self.budget))
        except Error as error:
            raise Error(f"{os.path.join(os.fsdecode(folder), 'model.so')}: {error}") from None

    def _fetch(self, wanted: _runtime.TensorInfo) -> object:
        assert self.source is not None
        try:
            tensor = self.source(wanted.name)
        except Exception as error:
            # As from a dict's __getitem__. The weight may be there under another name.
            if isinstance(error, KeyError) and error.args == (wanted.name,):
                return None
            raise Error(f"the source failed for '{wanted.name}': {error!r}") from error
        return None if tensor is None else _convert_weight(wanted.name, tensor, wanted.type)


def _convert_weight(name: str, tensor: object, expected: str) -> object:
    try:
        return convert_tensor(tensor, expected, sys.modules.get("torch"))
    except Error as error:
        raise Error(f"the tensor for '{name}' {error}") from None


def _check_budget(budget: object) -> int | None:
    if budget is None:
        return None
    if isinstance(budget, bool) or not isinstance(budget, str | numbers.Real):
        raise Error(f"memory_budget is {budget!r}; give a number of bytes, or text such as '128M'")
    return _runtime.parse_budget(ascii(" ".join(str(budget).split()))[1:-1])
