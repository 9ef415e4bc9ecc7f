"""Finds the inputs of a graph that are weights of the layers in `full_precision`.

A graph's inputs have no paths in the module, and one graph may serve several layers of one class.
So each call looks at which tensors it was given.
"""

import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.compat.callers import find_compiled_module
from ingle._frontend.module.layer_names import Layer, LayerNames
from ingle._torch_compile.weights import locate


class KeptLayers:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self._names = [layer for layer in layers if isinstance(layer, str)]
        self._given = [
            (layer, _make_getters(layer, [layer])) for layer in layers if not isinstance(layer, str)
        ]
        # The module of the last call, and where `_names` lead in it.
        self._root: Callable[[], torch.nn.Module | None] = lambda: None
        self._getters: list[Callable[[Any], Any]] = []

    def find(self, values: Sequence[Any], weights: Sequence[int]) -> tuple[int, ...]:
        places = {locate(t) for t in self._list_tensors() if t.layout == torch.strided}
        return tuple(i for i in weights if locate(values[i]) in places) if places else ()

    def _list_tensors(self) -> Iterator[torch.Tensor]:
        for layer, getters in self._given:
            yield from (get(layer) for get in getters)
        if not self._names:
            return
        if (root := find_compiled_module()) is None:
            raise Error(
                f"full_precision names {self._names[0]!r}, but torch.compile was given a function, "
                "so no module has that name; give the layer itself, as in [module.lm_head]"
            )
        if root is not self._root():
            self._root, self._getters = weakref.ref(root), _make_getters(root, self._names)
        yield from (get(root) for get in self._getters)


def _make_getters(module: torch.nn.Module, layers: Sequence[Layer]) -> list[Callable[[Any], Any]]:
    """A layer may be given a new tensor between calls."""
    return list(map(operator.attrgetter, LayerNames(module).find_paths(layers)))
