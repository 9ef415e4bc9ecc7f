"""Reads a graph of Dynamo's, and refuses what a compiled model cannot do in its place."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ingle._errors import Error
from ingle._frontend.compat.dynamo import CALLS_WITHOUT_VALUES, SET_GRAD_ENABLED
from ingle._frontend.compat.nodes import is_marked_as_attribute
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.symbols import expression_of
from ingle._frontend.dynamo.layouts import Layouts
from ingle._frontend.module.state import version

_LOOKUPS = torch.nn.functional.embedding, torch.embedding


class Graph:
    """Inputs go by their index: first the graph's arguments, and then the tensors that it holds."""

    def __init__(self, module: GraphModule, arguments: Sequence[Any]) -> None:
        self.module, graph = module, module.graph
        attributes = {
            node: operator.attrgetter(node.target)(module)
            for node in graph.find_nodes(op="get_attr")
        }
        held = {node: v for node, v in attributes.items() if isinstance(v, torch.Tensor)}
        self.held = list(held.values())
        self.inputs: list[Node] = [*graph.find_nodes(op="placeholder"), *held]
        # The trace runs without gradients throughout.
        self.skipped = [node for node in graph.nodes if node.target in CALLS_WITHOUT_VALUES]
        # A bare `torch.set_grad_enabled` outlasts the graph.
        switches = [node.args[0] for node in self.skipped if node.target is SET_GRAD_ENABLED]
        self.final_grad_mode: bool | None = switches[-1] if switches else None
        self._check_effects()

        values = [*arguments, *self.held]
        fakes = [_example_of(node) for node in self.inputs]
        outputs: Any = graph.output_node().args[0]
        results = [_example_of(output) for output in outputs]
        _check_on_cpu([*fakes, *results])
        self.layouts = Layouts(fakes, results)
        _check_no_gradients(self.layouts.find_own(results), values, fakes)

        # For each input, the axes that vary, with the expression for their length.
        self.axes = [_find_varying_axes(fake) for fake in fakes]
        self.ints = {i: expression_of(fake) for i, fake in enumerate(fakes) if _is_symbolic(fake)}
        self.floats = [i for i, node in enumerate(self.inputs) if _is_float(node, values[i])]
        self.parameters = [i for i, v in enumerate(values) if isinstance(v, torch.nn.Parameter)]
        self.weights = [
            index
            for index, node in enumerate(self.inputs)
            if (index in self.parameters or _is_steady_attribute(node))
            and not (self.axes[index] or index in self.floats)
        ]
        # The weights that are only looked up, which gain nothing from being packed.
        self.tables = [
            index
            for index in self.weights
            if self.inputs[index].users
            and all(user.target in _LOOKUPS for user in self.inputs[index].users)
        ]

    def _check_effects(self) -> None:
        for node in self.module.graph.nodes:
            if node.op == "call_module":
                raise Error(
                    f"Dynamo did not trace into the module '{node.target}', so a change to its "
                    "weights would go unseen; use ingle.compile"
                )
            is_alone = node.op == "call_function" and not (node.all_input_nodes or node.users)
            if is_alone and node not in self.skipped and _example_of(node) is None:
                raise Error(
                    f"cannot compile {node.name}, which changes a setting of PyTorch's; call it "
                    "outside the compiled function"
                )


def _example_of(value: object) -> Any:
    return value.meta.get("example_value") if isinstance(value, Node) else value


def _is_symbolic(value: object) -> bool:
    return isinstance(value, torch.SymInt) and bool(expression_of(value).free_symbols)


def _find_varying_axes(fake: object) -> dict[int, Any]:
    shape: Any = fake.shape if isinstance(fake, torch.Tensor) else ()
    return {
        axis: expression_of(length) for axis, length in enumerate(shape) if _is_symbolic(length)
    }


def _is_steady_attribute(node: Node) -> bool:
    """Whether it is a module's tensor that the graph seems not to write. Compiling will tell."""
    return (is_marked_as_attribute(node) or node.op == "get_attr") and not version(
        _example_of(node)
    )


def _is_float(node: Node, value: object) -> bool:
    """Dynamo passes a Python float that may vary as a tensor, and takes it out again."""
    if not (isinstance(value, torch.Tensor) and value.dtype == torch.float64 and not value.dim()):
        return False
    return all(user.target == "item" for user in node.users)


def _check_on_cpu(fakes: Sequence[Any]) -> None:
    for fake in tree_leaves(fakes):
        if isinstance(fake, torch.Tensor) and fake.device.type != "cpu":
            raise Error(
                f"a tensor is on the {fake.device} device, but the ingle backend runs on the CPU; "
                "for a GPU, use ingle.compile with a target"
            )


def _check_no_gradients(
    results: Sequence[torch.Tensor], values: Sequence[Any], fakes: Sequence[Any]
) -> None:
    # Dynamo's stand-ins for the inputs are as the graph left them.
    pairs = zip(values, fakes, strict=True)
    inputs = [fake for v, fake in pairs if isinstance(v, torch.Tensor) and not v.requires_grad]
    if any(fake.requires_grad for fake in (*results, *inputs)):
        raise Error(
            "this call needs gradients, but Ingle compiles for inference only; call it under "
            "torch.no_grad() or torch.inference_mode()"
        )
