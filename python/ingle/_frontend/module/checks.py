"""Refuses modules and tensors that cannot be imported."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from ingle._errors import Error
from ingle._frontend.compat.tensors import FakeTensor
from ingle._frontend.names import join_path
from ingle._frontend.tensors import explain_unspellable, own_tensors

_MOST_NAMES_LISTED = 8


def check_module(module: torch.nn.Module) -> None:
    if not isinstance(module, torch.nn.Module):
        raise Error(
            f"expected a torch.nn.Module, but got a {type(module).__name__}; "
            "wrap a function in a module whose forward calls it"
        )
    modules = dict(module.named_modules())
    for path, child in modules.items():
        if isinstance(child, torch.jit.ScriptModule):
            raise Error(
                f"submodule '{path}' is a TorchScript module, but its parent is not; compile "
                "torch.jit.script of the whole module, or use the module that it was made from"
            )
    # What ExportedProgram.module() gives has an `eval` that only raises.
    exported = [path for path, child in modules.items() if _is_exported(child)]
    if "" in exported and module.training and not _is_quantized(module):
        raise Error("this module came from an ExportedProgram; compile the program itself")
    # So has what convert_pt2e gives. Its mode is fixed in the arguments of its ops.
    fixed = {
        id(m) for path in exported if _is_quantized(modules[path]) for m in modules[path].modules()
    }
    refuse_training([path for path, m in modules.items() if m.training and id(m) not in fixed])
    tensors = [(path, *item) for path, child in modules.items() for item in own_tensors(child)]
    check_plain((join_path(path, name), tensor) for path, name, tensor in tensors)
    # PyTorch has this rule for parameters and buffers, and export needs it of every tensor.
    if illegal := [join_path(path, name) for path, name, _ in tensors if "." in name or not name]:
        raise Error(
            f"the name of a tensor attribute is empty or has a dot: {list_names(illegal)}; "
            "rename it"
        )


def _is_exported(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.fx.GraphModule) and "eval" in vars(module)


def _is_quantized(module: Any) -> bool:
    spaces = (getattr(node.target, "namespace", "") for node in module.graph.nodes)
    return any(space in ("quantized_decomposed", "torchao") for space in spaces)


def refuse_training(paths: Sequence[str]) -> None:
    """`paths` are those of the modules that are in training mode."""
    if paths:
        subject = "the module is" if "" in paths else "these submodules are"
        names = "" if "" in paths else f": {list_names(paths)}"
        raise Error(
            f"{subject} in training mode{names}; Ingle compiles for inference only, "
            "so call .eval() on the module first"
        )


def check_plain(tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
    """Refuses tensors whose data is not simply in the CPU's memory, unless they have none."""
    names: dict[str, list[str]] = {}
    for name, tensor in tensors:
        if problem := _find_problem(tensor):
            names.setdefault(problem, []).append(name)
    if names:
        lines = (problem.format(list_names(found)) for problem, found in names.items())
        raise Error("\n".join(f"these tensors {line}" for line in lines))


def _find_problem(tensor: torch.Tensor) -> str | None:
    if torch.nn.parameter.is_lazy(tensor):
        return "are not initialized yet: {}; call the module once before compiling it"
    if tensor.is_meta or isinstance(tensor, FakeTensor):
        return None
    if tensor.is_cuda:
        return (
            f"are on the {tensor.device} device: {{}}; compile from the CPU, with .cpu(). With a "
            'target such as "cuda:sm_80", the model then runs on the GPU and takes CUDA tensors'
        )
    if not tensor.is_cpu:
        return f"are on the {tensor.device} device: {{}}; move them with .cpu()"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"are of the subclass {type(tensor).__name__}: {{}}; use ordinary tensors"
    return None


def stand_in(name: str, example: Any) -> torch.Tensor:
    """Only an example's shape and dtype count: not its strides, nor whether it is given twice."""
    if isinstance(example, np.ndarray):
        try:
            dtype = torch.from_numpy(np.empty(0, example.dtype.newbyteorder("="))).dtype
        except TypeError:
            raise Error(f"argument '{name}' has dtype {example.dtype}; pass numbers") from None
        return torch.empty(example.shape, dtype=dtype)
    check_plain([(name, example)])
    if fault := explain_unspellable(example):
        raise Error(f"argument '{name}' is {fault}")
    return torch.empty(example.shape, dtype=example.dtype, device="cpu")


def list_names(names: Sequence[str]) -> str:
    listed = ", ".join(f"'{name}'" for name in names[:_MOST_NAMES_LISTED])
    rest = len(names) - _MOST_NAMES_LISTED
    return f"{listed} and {rest} more" if rest > 0 else listed
