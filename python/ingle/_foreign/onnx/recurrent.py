"""The recurrent layers, as PyTorch's. The converter ignores some of their inputs."""

from typing import NamedTuple

from ingle._foreign.onnx.graph import Graph, rule
from ingle._foreign.onnx.shapes import expand, reshape, slice_axis
from ingle._foreign.onnx.text import Unsupported, tensor_type
from ingle._foreign.onnx.values import Tensor, constant


class _Cell(NamedTuple):
    op: str
    # ONNX's number of each gate, in PyTorch's order.
    gates: list[int]


# By the op and its activations. The first of each op is its default.
_CELLS = {
    ("LSTM", "Sigmoid", "Tanh", "Tanh"): _Cell("lstm", [0, 2, 3, 1]),
    ("GRU", "Sigmoid", "Tanh"): _Cell("gru", [1, 0, 2]),
    ("RNN", "Tanh"): _Cell("rnn_tanh", [0]),
    ("RNN", "Relu"): _Cell("rnn_relu", [0]),
}


def _find_cell(op: str, activations: list[str] | None, directions: int) -> _Cell:
    for (name, *own), cell in _CELLS.items():
        # The default of RNN has two, whatever the direction.
        if name == op and activations in (None, own * directions, own * 2):
            return cell
    raise Unsupported(f"{op} is not supported with activations={activations}")


def _list_parameters(g: Graph, cell: _Cell, stacks: list[Tensor], directions: int) -> list[Tensor]:
    """Each of `stacks` has the directions on its first axis, and the gates on its second."""
    parameters = []
    for direction in range(directions):
        for stack in stacks:
            own = g.op("Gather", stack, constant(direction))
            gates = g.apply("Split", [own], {"num_outputs": len(cell.gates)}) or []
            parameters.append(g.op("Concat", *(gates[gate] for gate in cell.gates), axis=0))
    return parameters


@rule("LSTM", "GRU", "RNN")
def _recur(
    op: str,
    g: Graph,
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str,
    layout: int,
    activations: list[str] | None = None,
    hidden_size: int | None = None,
    linear_before_reset: int = 1,
) -> list[Tensor]:
    if direction not in ("forward", "reverse", "bidirectional"):
        raise Unsupported(f"direction is {direction!r}, which ONNX does not define")
    if lengths or peepholes or not linear_before_reset:
        raise Unsupported("sequence_lens, peepholes and linear_before_reset=0 are not supported")
    directions = 2 if direction == "bidirectional" else 1
    cell = _find_cell(op, activations, directions)

    def swap(tensor: Tensor) -> Tensor:
        return g.op("Transpose", tensor, perm=[1, 0, 2]) if layout else tensor

    def flip(tensor: Tensor) -> Tensor:
        if direction != "reverse":
            return tensor
        return g.aten("flip", [tensor, [0]], tensor.dtype, tensor.shape)

    x = flip(swap(x))
    steps, batch, size = x.shape[0], x.shape[1], recurrence.require_static(2)
    state = [directions, batch, size]
    given = [hidden, memory] if op == "LSTM" else [hidden]
    initial = [swap(part) if part else expand(g, constant(0, x.dtype), state) for part in given]
    stacks, half = [weight, recurrence], size * len(cell.gates)
    stacks += [slice_axis(g, bias, 1, start, start + half) for start in (0, half)] if bias else []
    operands = [x, initial if op == "LSTM" else initial[0]]
    flags = [bias is not None, 1, 0.0, False, directions == 2, False]
    refs = map(g.refer, [*operands, _list_parameters(g, cell, stacks, directions), *flags])
    shapes = [[steps, batch, directions * size], *[state] * len(initial)]
    types = [tensor_type(x.dtype, shape) for shape in shapes]
    results = g.body.torch_results(f"aten.{cell.op}.input", list(refs), types)
    y, *finals = (g.wrap(ref, x.dtype, shape) for ref, shape in zip(results, shapes, strict=True))
    y = reshape(g, flip(y), [steps, batch, directions, size])
    return [g.op("Transpose", y, perm=[1, 0, 2, 3] if layout else [0, 2, 1, 3]), *map(swap, finals)]
