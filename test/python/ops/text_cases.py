"""Compares single calls of ATen ops with eager, by writing them as torch-mlir would.

This reaches the very overload that a case names, even one that export would decompose. A case is a
function in which each call of an op of `torch.ops` counts. What else it does only makes inputs.
"""

import struct
import tempfile
from pathlib import Path

import pytest
import torch
from conftest import assert_close, compile_text
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# In the order of PyTorch's numbers for them.
_DTYPES = {
    **{torch.uint8: "ui8", torch.int8: "si8", torch.int16: "si16", torch.int32: "si32"},
    **{torch.int64: "si64", torch.half: "f16", torch.float32: "f32", torch.float64: "f64"},
    **{torch.chalf: "complex<f16>", torch.cfloat: "complex<f32>", torch.cdouble: "complex<f64>"},
    torch.bool: "i1",
}


class _Recorder(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if isinstance(function, torch._ops.OpOverloadPacket):
            function = function.default
        result = function(*args, **kwargs or {})
        if isinstance(function, torch._ops.OpOverload):
            self.calls.append((function, args, kwargs or {}, result))
        return result


class _Function:
    """With `varies`, each size but 1 is known only at run time."""

    def __init__(self, varies):
        self.varies = varies
        self.inputs, self.lines, self.results = {}, [], []

    def type_of(self, value):
        if isinstance(value, torch.Tensor):
            sizes = ",".join("?" if self.varies and n != 1 else str(n) for n in value.shape)
            return f"!torch.vtensor<[{sizes}],{_DTYPES[value.dtype]}>"
        if isinstance(value, list | tuple):
            first = self.type_of(value[0]) if value else "!torch.int"
            if any(isinstance(item, torch.Tensor) for item in value):
                first = "optional<vtensor>" if any(item is None for item in value) else "vtensor"
            return f"!torch.list<{first.removeprefix('!torch.')}>"
        return "!torch.none" if value is None else f"!torch.{type(value).__name__}"

    def define(self, op, types):
        names = [f"%v{len(self.lines)}_{number}" for number in range(len(types))]
        self.lines.append(f"{', '.join(names)} = {op}" if names else op)
        return list(zip(names, types, strict=True))

    def write_value(self, value):
        """Its name and its type."""
        if isinstance(value, torch.dtype):
            value = list(_DTYPES).index(value)
        if isinstance(value, torch.device):
            return self.define(f'torch.constant.device "{value}"', ["!torch.Device"])[0]
        type = self.type_of(value)
        if isinstance(value, torch.Tensor):
            self.inputs[id(value)] = value
            return f"%in{id(value)}", type
        if isinstance(value, list | tuple):
            names, types = _join(map(self.write_value, value))
            op = f"torch.prim.ListConstruct {names} : ({types}) -> {type}"
        elif isinstance(value, float):
            op = f"torch.constant.float 0x{struct.pack('>d', value).hex()}"
        else:
            text = f'"{value}"' if isinstance(value, str) else str(value).lower()
            op = f"torch.constant.{type.removeprefix('!torch.')} {text * (value is not None)}"
        return self.define(op, [type])[0]

    def write_call(self, op, args, kwargs, result):
        parameters = op._schema.arguments[len(args) :]
        values = [*args, *(kwargs.get(p.name, p.default_value) for p in parameters)]
        names, types = _join(map(self.write_value, values))
        results = [result] if len(op._schema.returns) == 1 else list(result or ())
        gives = list(map(self.type_of, results))
        name = str(op).removesuffix(".default")
        arrow = f" -> {', '.join(gives)}" if gives else ""
        made = self.define(f"torch.{name} {names} : {types}{arrow}", gives)
        if len(results) == 1 and isinstance(result, list | tuple):
            gives = list(map(self.type_of, result))
            made = self.define(
                f"torch.prim.ListUnpack {' : '.join(made[0])} -> {', '.join(gives)}", gives
            )
        self.results += made

    def __str__(self):
        parameters = ", ".join(": ".join(self.write_value(x)) for x in list(self.inputs.values()))
        names, types = _join(self.results)
        body = "\n".join(self.lines)
        signature = f"func.func @forward({parameters}) -> ({types})"
        return f"{signature} {{\n{body}\nreturn {names} : {types}\n}}"


def _join(values):
    values = list(values)
    return (", ".join(value[part] for value in values) for part in (0, 1))


def assert_texts_match_eager(run_cases, args, varies=False):
    """Returns the text that was compiled."""
    with _Recorder() as recorder:
        run_cases(*args)
    function = _Function(varies)
    for call in recorder.calls:
        function.write_call(*call)
    with tempfile.TemporaryDirectory() as folder:
        model = compile_text(str(function), Path(folder) / "model")
        results = iter(tree_leaves(model(*function.inputs.values())))
    failures = []
    for op, _, _, result in recorder.calls:
        for expected in () if result is None else tree_leaves(result):
            try:
                assert_close(torch.as_tensor(next(results)), torch.as_tensor(expected), name=op)
            except AssertionError as error:
                failures.append(str(error))
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    return str(function)
