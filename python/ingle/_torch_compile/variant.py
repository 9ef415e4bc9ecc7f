"""Compiles a graph for one choice of what its inputs are: arguments, weights or constants."""

import tempfile
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ingle import _compiler
from ingle._errors import Error
from ingle._frontend.compat.tensors import storage_id
from ingle._frontend.dynamo.graph import Graph
from ingle._frontend.dynamo.graph_module import Roles, make_module
from ingle._frontend.external import External
from ingle._frontend.module.layer_names import Layer
from ingle._model.loading import LoadOptions, load
from ingle._model.model import GENERATOR, Model
from ingle._torch_compile.weights import Digests, locate


class Options(NamedTuple):
    precision: str | None = None
    full_precision: Sequence[Layer] = ()
    tuning: str | None = None
    threads: int | None = None
    externals: Sequence[External] = ()


class Variant:
    """One library, and a model of it for each set of parameters that the graph is called with."""

    def __init__(
        self,
        graph: Graph,
        values: Sequence[Any],
        weights: Sequence[int],
        kept: Sequence[int],
        constants: Mapping[int, int | float],
        is_dynamic: bool,
        options: Options,
    ) -> None:
        """`kept` are the weights whose precision is not lowered."""
        self._graph, self._options = graph, options
        # Dynamo still passes an int that it has specialized on.
        guarded = {i: v for i, v in enumerate(values) if type(v) is int and i not in graph.ints}
        constants = {**guarded, **constants}
        taken = {*weights, *constants}
        used = [i for i, node in enumerate(graph.inputs) if node.users and i not in taken]
        axes = {index: graph.axes[index] if is_dynamic else {} for index in used}
        # Dynamo also passes each length that varies by itself.
        places = {length: (i, axis) for i in used for axis, length in axes[i].items()}
        lengths = {i: places[graph.ints[i]] for i in used if graph.ints.get(i) in places}
        self._arguments = [index for index in used if index not in lengths]

        nodes = graph.inputs
        # A float comes in a tensor, so the graph asks for its `item`.
        fixed = {i: np.float64(v) if i in graph.floats else v for i, v in constants.items()}
        roles = Roles(
            arguments={nodes[i]: values[i] for i in self._arguments},
            axes={nodes[i]: axes[i] for i in self._arguments},
            lengths={nodes[i]: (nodes[tensor], axis) for i, (tensor, axis) in lengths.items()},
            weights={nodes[i]: values[i] for i in weights},
            constants=dict.fromkeys([*nodes, *graph.skipped])
            | {nodes[i]: value for i, value in fixed.items()},
        )
        module, call = make_module(graph.module, roles, graph.layouts.drop_views)
        imported = _compiler.import_calls(module, {"forward": call}, options.externals)
        imported = imported.keep_precision([nodes[index].name for index in kept])
        self._weights = [index for index in weights if nodes[index].name in imported.weights]
        self._parameters = [index for index in self._weights if index in graph.parameters]
        loading = LoadOptions.check(self._name(values) or None, options.threads, None)
        digests = Digests(self._pick(values), options.threads)
        model = _compiler.build_model(imported, loading, "host", options.precision, options.tuning)
        # The weights that the graph writes. A variant that has any is of no use.
        self.written_weights = {i for i in weights if nodes[i].name in model.state}
        self._written = [self._arguments[place] for place in model.forward.written_inputs]
        self._latest = model
        self._models = {self._identify(values): (model, digests)}

    def _pick(self, values: Sequence[Any]) -> dict[int, torch.Tensor]:
        return {index: values[index] for index in self._weights}

    def _name(self, values: Sequence[Any]) -> dict[str, torch.Tensor]:
        return {self._graph.inputs[index].name: values[index] for index in self._weights}

    def _identify(self, values: Sequence[Any]) -> Hashable:
        """Layers of one class share a graph, and each keeps its packed weights."""
        return tuple(locate(values[index]) for index in self._parameters)

    def find_model(self, values: Sequence[Any]) -> tuple[Model, set[int]]:
        """A model that has these weights, and those of them that changed since it last ran."""
        key, weights = self._identify(values), self._pick(values)
        changed: set[int] = set()
        if key in self._models:
            model, digests = self._models[key]
            if not (changed := digests.find_changed(weights)):
                return model, changed
        self._models = {
            other: (model, digests)
            for other, (model, digests) in self._models.items()
            if other != key and not digests.is_any_freed(self._parameters)
        }
        digests = Digests(weights, self._options.threads)
        with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
            self._latest.save(folder)
            self._latest = load(folder, self._name(values), self._options.threads)
        self._models[key] = self._latest, digests
        return self._latest, changed

    def call(self, model: Model, values: Sequence[Any]) -> Any:
        if written := {storage_id(values[index]) for index in self._written}:
            for index in self._weights:
                if storage_id(values[index]) in written:
                    raise Error(
                        "the graph writes to a tensor that shares its memory with "
                        f"'{self._graph.inputs[index].name}'; give it a .clone()"
                    )
        if GENERATOR in model.state:
            # So torch.manual_seed decides the numbers, whichever model serves the call.
            model.seed(int(torch.empty((), dtype=torch.int64, device="cpu").random_()))
        arguments = [values[index] for index in self._arguments]
        if not torch.is_grad_enabled():
            return model(*arguments)
        # The graph was checked to give no result that needs a gradient.
        with torch.no_grad():
            return model(*arguments)
