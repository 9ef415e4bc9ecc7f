"""Compiles the graphs that random_graphs.py draws, and compares each call with eager."""

import contextlib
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


def draw_graphs(seed, dynamic_axes=DYNAMIC_AXES):
    return [
        Graph(f"graph{number}", random.Random(f"{seed} {number}"), OPS_PER_GRAPH, count)
        for number, count in enumerate(dynamic_axes)
    ]


def define_graphs(graphs, path):
    """The graphs as methods of one module. Their source is a file, so that errors have lines."""
    path.write_text("\n\n".join([HEADER, *(graph.source() for graph in graphs)]))
    functions = runpy.run_path(path)
    module = type("Graphs", (torch.nn.Module,), {g.name: functions[g.name] for g in graphs})()
    for graph in graphs:
        for name, tensor in graph.buffers.items():
            module.register_buffer(f"{graph.name}_{name}", tensor)
    methods = {g.name: ingle.Method((), g.arguments[0], g.dynamic_shapes()) for g in graphs}
    return module.eval(), methods


@contextlib.contextmanager
def _showing_source(graph, call):
    try:
        yield
    except (AssertionError, ingle.Error) as error:
        inputs = graph.arguments[call] | graph.buffers
        types = "\n".join(f"{n}: {t.dtype}{list(t.shape)}" for n, t in inputs.items())
        pytest.fail(f"{graph.source()}\n{types}\n\ncall {call}: {error}", pytrace=False)


def assert_call_matches_eager(graph, call, results, arguments, state):
    """`arguments` and `state` are as the call left them."""
    with _showing_source(graph, call):
        for result, value in zip(results, graph.results, strict=True):
            tolerance = None if value.name in graph.rounded else 0
            assert_close(result, value.tensors[call], tolerance, value.name)
        buffers = {n: state.get(f"{graph.name}_{n}", first) for n, first in graph.buffers.items()}
        for name, tensor in (arguments | buffers).items():
            assert_close(tensor, graph.values[name].tensors[call], 0, name)


def assert_random_graphs_match_eager(seed, folder):
    graphs = draw_graphs(seed)
    module, methods = define_graphs(graphs, folder / "graphs.py")
    model = ingle.compile(module, methods=methods, threads=3)
    for graph in graphs:
        for call in range(CALLS):
            model.reset()
            arguments = {name: tensor.clone() for name, tensor in graph.arguments[call].items()}
            with _showing_source(graph, call):
                results = getattr(model, graph.name)(**arguments)
            assert_call_matches_eager(graph, call, results, arguments, model.state)
