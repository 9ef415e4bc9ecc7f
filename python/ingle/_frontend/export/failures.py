"""Tells the module's own exceptions from the limits of tracing, and explains both."""

import dis
import re
import traceback
from collections.abc import Iterator

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ingle._errors import Error
from ingle._frontend.compat.decomposing import is_composite
from ingle._frontend.compat.exporting import (
    ASSERT_CODE,
    LIMITS_OF_EXPORT,
    OP_NEEDS_VALUES,
    ValueNeeded,
)
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.compat.patches.texts import UNKNOWN
from ingle._frontend.decompositions.table import find_origin, list_lowered_ops, name_of
from ingle._frontend.export.swallowed_errors import is_from_tracing
from ingle._frontend.locations import TORCH_FOLDER, Location, location_of, location_of_frames

# What to do about a failure of export, by a part of its message.
_ADVICE = {
    **dict.fromkeys(
        ("is not functional", "input mutation during higher order op"),
        "a function of torch.cond or torch.while_loop cannot write in place to a tensor from "
        "outside it; return the new value, and write that afterwards",
    ),
    "FunctionalTensor on its own": (
        "a function of torch.cond or torch.while_loop cannot call torch.tensor, or assign a "
        "number to an element; make the tensor outside it"
    ),
    "Data-dependent branching": (
        "a function of torch.cond or torch.while_loop cannot branch in Python on a tensor's "
        "value; use torch.where or another torch.cond in it"
    ),
    "Unable to cast NotImplemented to Tensor": (
        "a weight that torchao has quantized can be the weight of a linear layer or an embedding; "
        "give any other op its .dequantize()"
    ),
    "unhashable type: non-nested SymInt": (
        "a number that comes from a tensor's values cannot be a key; compare it with each key in "
        "turn, as in `if t == 0`"
    ),
    "Pending unbacked symbols": (
        "PyTorch loses track of a position that a tensor holds; index with position.item(), or "
        "use index_select and index_copy_"
    ),
}
_NEEDS_NUMBER = (
    "cannot compile this line: it needs a plain Python number, but the number comes from a "
    "tensor's values"
)
_NUMBER_ADVICE = (
    "write a loop whose length comes from data with torch.while_loop, or compile "
    "torch.jit.script(module); to reach elements at a position that a tensor holds, use "
    "index_select and index_copy_; for a function of math, use the tensor's own"
)
# The parts of PyTorch that are a module's own code, and know nothing of tracing.
_LIBRARY_FOLDERS = (f"{TORCH_FOLDER}distributions/", f"{TORCH_FOLDER}nn/")
# How traced tensors and the numbers that come from them print.
_STAND_INS = re.compile(r"FakeTensor\(\.\.\., size=\([^)]*\)[^)]*\)|\b(?:u|zuf)\d+\b")
_WORDS_OF_TRACING = re.compile(r"symbolic|Sym(Int|Float|Bool)|[Ff]ake|[Pp]roxy|\b[Mm]eta\b")


class ModuleFailure(Error):
    """The module raised an exception, as it would in eager at the same sizes."""


def explain_failure(error: Exception, program: ExportedProgram | None) -> Error:
    """`program` is what export gave, if only its decomposition failed."""
    location = location_of_frames(traceback.extract_tb(error.__traceback__))
    # The first line, and the next if the first only announces it.
    cause = re.sub(r":\s*\n\s*", ": ", str(error).strip(), count=1).partition("\n")[0]
    message = f"torch.export cannot trace the module: {type(error).__name__}: {cause}"
    advice = next((advice for sign, advice in _ADVICE.items() if sign in cause), "")
    if program and not advice and (nodes := _find_suspects(error, program)):
        location = location_of(nodes[0]) or location
        names = (find_origin(node) or str(node.target).removesuffix(".default") for node in nodes)
        ops = " or ".join(dict.fromkeys(names))
        message = f"cannot compile {ops}: PyTorch fails to decompose it: {cause}"
    elif isinstance(error, OP_NEEDS_VALUES):
        message = f"cannot compile {name_of(error.func)}: PyTorch cannot trace it without values"
    elif isinstance(error, ValueNeeded) and isinstance(error.cond, sympy.Expr):
        message, advice = _NEEDS_NUMBER, _NUMBER_ADVICE
    elif not (advice or program) and describe_if_eager_raises(error):
        advice = "check that the module runs in eager PyTorch on the example arguments"
    if isinstance(error, ValueNeeded) and _is_in_experts_of_transformers(error):
        advice = 'call set_experts_implementation("grouped_mm") on the model, and compile it again'
    notes = [*getattr(error, "__notes__", ()), *([f"note: {advice}"] if advice else [])]
    kind = Error if isinstance(error, LIMITS_OF_EXPORT) else ModuleFailure
    return kind("\n".join([location.error(message), *notes]))


def _find_suspects(error: Exception, program: ExportedProgram) -> list[Node]:
    """The op that was running, if PyTorch has it in a variable, or else those that need a rule."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    values = (value for frame in reversed(frames) for value in frame.f_locals.values())
    nodes = (v for v in values if isinstance(v, Node) and isinstance(v.target, OpOverload))
    if running := next(filter(location_of, nodes), None):
        return [running]
    return [
        node
        for node in program.graph.nodes
        if isinstance(node.target, OpOverload)
        and name_of(node.target) not in list_lowered_ops()
        and not (node.target.is_view or is_composite(node.target) or not node.users)
    ]


def _is_in_experts_of_transformers(error: Exception) -> bool:
    """Their "eager" implementation loops over the experts that the router has picked."""
    layers = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(
        "has_gate" in vars(layer)
        and getattr(getattr(layer, "config", None), "_experts_implementation", "")
        in ("eager", None)
        for layer in layers
        if isinstance(layer, torch.nn.Module)
    )


def describe_if_eager_raises(error: Exception) -> tuple[str, Location] | None:
    """The message and the line of an exception that does not look due to tracing."""
    if any(map(is_from_tracing, _find_causes(error))):
        return None
    words = _STAND_INS.sub(UNKNOWN, str(error))
    is_refused_by_op = type(error) in (RuntimeError, IndexError, ValueError)
    if not (_is_deliberate(error) or (is_refused_by_op and not _WORDS_OF_TRACING.search(words))):
        return None
    message = f"{type(error).__name__}: {words}".removesuffix(": ")
    return message, location_of_frames(traceback.extract_tb(error.__traceback__))


def _find_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_deliberate(error: Exception) -> bool:
    """Whether it is from a `raise` or an `assert` in the module's code, or from torch._assert."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    file = frame.f_code.co_filename
    if file.startswith(TORCH_FOLDER) and not file.startswith(_LIBRARY_FOLDERS):
        return frame.f_code is ASSERT_CODE
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("RAISE_VARARGS", "RERAISE")
