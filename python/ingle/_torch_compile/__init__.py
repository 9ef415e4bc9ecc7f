"""The backend of `torch.compile`, which finds it through the entry point in pyproject.toml.

`_frontend.dynamo` turns a graph into a module. This package decides when to compile it, and keeps
the model's weights equal to the tensors that each call passes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ingle import _compiler
from ingle._errors import Error
from ingle._frontend.dynamo.graph import Graph
from ingle._frontend.external import check_externals
from ingle._model.model import check_threads
from ingle._torch_compile.runner import Runner
from ingle._torch_compile.variant import Options


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """Checks the graph. Its first call compiles it, since Dynamo is still tracing now."""
    if mode is not None:
        raise Error(f"the ingle backend has no mode {mode!r}; leave it out")
    checked = _check_options(options or {})
    return Runner(Graph(module, example_inputs), checked).run


# Stored pickles name the function by this module, wherever it is defined.
compile_graph.__module__ = "ingle._dynamo"


def _check_options(given: Mapping[str, Any]) -> Options:
    if unknown := [key for key in given if key not in Options._fields]:
        known = ", ".join(Options._fields)
        raise Error(f"the ingle backend has no option {unknown[0]!r}, only {known}")
    options = Options(**given)
    # Each graph reads the options anew, and all but the first would find it empty.
    if isinstance(options.full_precision, Iterator):
        raise Error("full_precision is an iterator, which can be read only once; give a list")
    kept = _compiler.check_precision(options.precision, options.full_precision)
    options = options._replace(full_precision=kept)
    check_threads(options.threads)
    check_externals(options.externals)
    if options.tuning is None:
        return options
    return options._replace(tuning=_compiler.check_records_path(options.tuning, "tuning"))
