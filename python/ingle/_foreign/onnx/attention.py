"""Keeps attention in a form that the compiler recognises, and accurate."""

from collections.abc import Callable

from ingle._foreign.onnx.graph import Graph, Inputs, rule
from ingle._foreign.onnx.values import Tensor, constant


def _find_guarded_softmax(x: Tensor) -> Tensor | None:
    """The `p` of `Where(IsNaN(p), 0, p)`, if it is a softmax of rows."""
    if not x.maker or x.maker.op != "Where":
        return None
    test, zero, p = x.maker.inputs
    if zero.constant is None or zero.constant.any() or p.shape != x.shape:
        return None
    if not test.maker or (test.maker.op, *test.maker.inputs) != ("IsNaN", p):
        return None
    is_softmax = p.maker and p.maker.op == "Softmax"
    return p if is_softmax and p.wrap_axis(p.maker.attributes["axis"]) == p.rank - 1 else None


@rule("MatMul")
def _multiply(g: Graph, a: Tensor, b: Tensor) -> Tensor:
    """Moves the guard that PyTorch exports after a softmax past the product with the values.

    A row of a softmax is all NaN or has none. So a NaN in the product comes from such a row, which
    the guard would make 0, or from a column of values that is not finite, where 0 gives NaN too.
    """
    weights = _find_guarded_softmax(a) if min(a.rank, b.rank) > 1 else None
    [y] = g.convert("MatMul", [weights or a, b], {})
    if not weights:
        return y
    zeros = g.op("ReduceSum", g.op("Mul", b, 0), constant([-2]))
    return g.op("Where", g.op("IsNaN", y), zeros, y)


def widen(g: Graph, inputs: Inputs, attend: Callable[[Inputs], list[Tensor]]) -> list[Tensor]:
    """Runs the Attention op in float32, since its definition rounds after each of many steps."""
    queries, _, values, *_ = inputs
    assert queries and values
    results = attend([x and g.widen(x) for x in inputs])
    dtypes = [queries.dtype, queries.dtype, values.dtype, queries.dtype]
    return [g.cast(x, dtype) for x, dtype in zip(results, dtypes, strict=False)]
