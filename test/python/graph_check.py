"""Compiles the graphs that random_graphs.py draws, and compares each call with eager."""

import random
import runpy

import pytest
import torch
from conftest import assert_close
from random_graphs import CALLS, HEADER, Graph

import ingle

# A graph for each, with so many sizes that vary.
DYNAMIC_AXES = [0, 0, 0, 0, 0, 1, 1, 2]
OPS_PER_GRAPH = 14


def _build(graphs, path):
    """The graphs as methods of one module. Their source is a file, so that errors have lines."""
    path.write_text("\n\n".join([HEADER, *(graph.source() for graph in graphs)]))
    functions = runpy.run_path(path)
    module = type("Graphs", (torch.nn.Module,), {g.name: functions[g.name] for g in graphs})()
    for graph in graphs:
        for name, tensor in graph.buffers.items():
            module.register_buffer(f"{graph.name}_{name}", tensor)
    methods = {g.name: ingle.Method((), g.arguments[0], g.dynamic_shapes()) for g in graphs}
    return ingle.compile(module.eval(), methods=methods, threads=3)


def _check_call(model, graph, call):
    model.reset()
    arguments = {name: tensor.clone() for name, tensor in graph.arguments[call].items()}
    results = getattr(model, graph.name)(**arguments)
    for result, value in zip(results, graph.results, strict=True):
        tolerance = None if value.name in graph.rounded else 0
        assert_close(result, value.tensors[call], tolerance, value.name)
    state = {n: model.state.get(f"{graph.name}_{n}", first) for n, first in graph.buffers.items()}
    for name, tensor in (arguments | state).items():
        assert_close(tensor, graph.values[name].tensors[call], 0, name)


def assert_random_graphs_match_eager(seed, folder):
    graphs = [
        Graph(f"graph{number}", random.Random(f"{seed} {number}"), OPS_PER_GRAPH, dynamic_axes)
        for number, dynamic_axes in enumerate(DYNAMIC_AXES)
    ]
    model = _build(graphs, folder / "graphs.py")
    for graph in graphs:
        for call in range(CALLS):
            try:
                _check_call(model, graph, call)
            except (AssertionError, ingle.Error) as error:
                inputs = graph.arguments[call] | graph.buffers
                types = "\n".join(f"{n}: {t.dtype}{list(t.shape)}" for n, t in inputs.items())
                pytest.fail(f"{graph.source()}\n{types}\n\ncall {call}: {error}", pytrace=False)
