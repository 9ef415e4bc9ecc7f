"""Stands for a graph in Dynamo's code, and picks or compiles the model that serves each call."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.dynamo.graph import Graph
from ingle._model.model import Model
from ingle._torch_compile.kept_layers import KeptLayers
from ingle._torch_compile.variant import Options, Variant

# Each has its own packed weights.
_MOST_VARIANTS = 8


class Runner:
    def __init__(self, graph: Graph, options: Options) -> None:
        self._graph, self._options = graph, options
        self._lock = threading.Lock()
        self._weights = graph.weights
        self._kept = KeptLayers(options.full_precision)
        self._variants: dict[Hashable, Variant] = {}
        # The weights other than parameters that the previous call found changed.
        self._changed: set[int] = set()
        # Floats are constants until they are seen to vary, since many ops need their values.
        self._first_floats: dict[int, str] = {}
        self._varying_floats: set[int] = set()
        # Why sizes and numbers cannot vary. Each set of them is then compiled by itself.
        self._refusal: Error | None = None

    def run(self, *arguments: Any) -> list[Any]:
        if torch.is_autocast_enabled("cpu"):
            raise Error(
                'the ingle backend does not run under autocast; use options={"precision": "bf16"}'
            )
        graph = self._graph
        values = [*arguments, *graph.held]
        with self._lock:
            variant, model = self._find_model(values)
        results = graph.layouts.restore(variant.call(model, values), values)
        if graph.final_grad_mode is not None:
            torch.set_grad_enabled(graph.final_grad_mode)
        return results

    def _find_model(self, values: Sequence[Any]) -> tuple[Variant, Model]:
        # An inference tensor has no version to show that the graph writes to it.
        self._make_arguments({index for index in self._weights if values[index].is_inference()})
        # Memory that is not PyTorch's own is read in full to find a change, unlike by a lookup.
        self._make_arguments(
            {
                index
                for index in self._graph.tables
                if index in self._weights and not values[index].untyped_storage().resizable()
            }
        )
        variant = self._find_variant(values)
        while variant.written_weights:
            self._make_arguments(variant.written_weights)
            variant = self._find_variant(values)
        model, changed = variant.find_model(values)
        # What changes from call to call is a module's state, and packing it would never pay.
        self._make_arguments(changed & self._changed)
        self._changed = changed.difference(self._graph.parameters)
        return variant, model

    def _make_arguments(self, weights: set[int]) -> None:
        if weights:
            self._weights = [index for index in self._weights if index not in weights]
            self._variants.clear()

    def _find_variant(self, values: Sequence[Any]) -> Variant:
        graph, is_dynamic = self._graph, self._refusal is None
        constants = self._choose_constants(values, is_dynamic)
        shapes = [values[i].shape for i, axes in enumerate(graph.axes) if axes and not is_dynamic]
        kept = self._kept.find(values, self._weights)
        # As text, a NaN equals itself and 0.0 differs from -0.0.
        key = repr(constants), kept, *shapes
        if key in self._variants:
            return self._variants[key]
        if len(self._variants) == _MOST_VARIANTS:
            cause = self._refusal or "an int that is negative cannot vary"
            raise Error(
                f"a graph has been compiled for {_MOST_VARIANTS} sets of sizes and numbers, one by "
                f"one; use fewer, or pass numbers as tensors. The cause is this:\n{cause}"
            )
        try:
            variant = Variant(
                graph, values, self._weights, kept, constants, is_dynamic, self._options
            )
        except Error as error:
            if not is_dynamic or not (graph.ints or any(graph.axes) or self._varying_floats):
                raise
            self._refusal = error
            self._variants.clear()
            return self._find_variant(values)
        self._variants[key] = variant
        return variant

    def _choose_constants(self, values: Sequence[Any], is_dynamic: bool) -> dict[int, int | float]:
        floats = {index: values[index].item() for index in self._graph.floats}
        for index, value in floats.items():
            if self._first_floats.setdefault(index, repr(value)) != repr(value):
                self._varying_floats.add(index)
        ints = {i: values[i] for i in self._graph.ints if self._graph.inputs[i].users}
        if not is_dynamic:
            return floats | ints
        steady = {i: value for i, value in floats.items() if i not in self._varying_floats}
        return steady | {index: value for index, value in ints.items() if value < 0}
