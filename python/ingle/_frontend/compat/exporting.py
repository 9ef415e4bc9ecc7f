"""The lock, the errors and the private data of torch.export."""

from typing import Any

from torch.export import ShapesCollection

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch import _assert as traceable_assert
    from torch._dynamo.convert_frame import compile_lock
    from torch._dynamo.exc import TorchDynamoException
    from torch._subclasses.fake_tensor import (
        DataDependentOutputException,
        DynamicOutputShapeException,
        UnsupportedFakeTensorException,
        UnsupportedOperatorException,
    )
    from torch.fx.experimental.symbolic_shapes import (
        GuardOnDataDependentSymNode,
        PendingUnbackedSymbolNotFound,
    )

# Exporting changes global state of PyTorch's, which Dynamo also uses.
EXPORT_LOCK = compile_lock

# It raises on its caller's behalf.
ASSERT_CODE = traceable_assert.__code__

# Python code asked for a value that only a tensor's elements decide.
ValueNeeded = GuardOnDataDependentSymNode
# These end a trace of a module that runs in eager.
LIMITS_OF_EXPORT = (ValueNeeded, PendingUnbackedSymbolNotFound)
# The op in their `func` cannot run on traced tensors.
OP_NEEDS_VALUES = (DataDependentOutputException, DynamicOutputShapeException)
# A call of PyTorch raises these only while it is traced.
TRACING_ERRORS = (
    *(ValueNeeded, TorchDynamoException, *OP_NEEDS_VALUES),
    *(UnsupportedFakeTensorException, UnsupportedOperatorException),
)


def specs_by_tensor_id(collection: ShapesCollection) -> dict[int, Any]:
    specs: dict[int, Any] = get_private(collection, "_shapes")
    return specs
