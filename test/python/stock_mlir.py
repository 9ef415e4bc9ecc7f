"""Runs IR by way of linalg and stock MLIR, as an oracle that shares no kernel with Ingle."""

import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch
from conftest import run_llvm_tool, run_tool
from cpu_targets import Answer

# docs/to-linalg.md explains these.
TO_LLVM = [
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--math-expand-ops=ops=rsqrt",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
DTYPES = {"i1": torch.bool, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32}
DTYPES |= {"i64": torch.int64, "bf16": torch.bfloat16}
DTYPES |= {"f16": torch.float16, "f32": torch.float32, "f64": torch.float64}


class Place(NamedTuple):
    """An argument or a result of a function."""

    element: str
    rank: int
    attributes: str

    @property
    def name(self):
        return re.search(r'ingle\.name = "(.*?)"', self.attributes)[1]

    @property
    def dtype(self):
        return torch.uint8 if "ingle.unsigned" in self.attributes else DTYPES[self.element]

    @property
    def is_complex(self):
        return "ingle.complex" in self.attributes

    @property
    def is_state(self):
        return "ingle.state" in self.attributes


class CheckFailed(Exception):
    pass


def _read_places(text):
    items = re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>( \{.*?\})?", text)
    return [Place(element, shape.count("x"), attributes) for shape, element, attributes in items]


def _pack(place, value, replaced):
    """`replaced` names the state that the call returns, which alone it may overwrite."""
    tensor = value.detach() if torch.is_tensor(value) else torch.tensor(value, dtype=place.dtype)
    tensor = torch.view_as_real(tensor) if place.is_complex else tensor
    assert (tensor.dtype, tensor.dim()) == (place.dtype, place.rank), place
    row = tensor.new_empty(tensor.numel()).copy_(tensor.flatten())
    is_writable = place.is_state and place.name in replaced
    return tuple(tensor.shape), row.view(torch.uint8).numpy().tobytes(), is_writable


def _unpack(place, shape, data):
    if not data:
        return torch.empty(shape, dtype=place.dtype)
    return torch.frombuffer(bytearray(data), dtype=place.dtype).view(shape)


def _make_answer(inputs, places, results):
    answer = Answer(inputs=list(inputs))
    for place, result in zip(places, results, strict=True):
        tensor = _unpack(place, *result)
        tensor = torch.view_as_complex(tensor) if place.is_complex else tensor
        if place.is_state:
            answer.state[place.name] = tensor
        elif written := re.search(r"ingle\.writes_back = (\d+)", place.attributes):
            answer.inputs[int(written[1])] = tensor
        else:
            answer.outputs.append(tensor)
    return answer


class StockLibrary:
    """What stock tools make of IR that `--ingle-to-te` takes. A number is a tensor here."""

    def __init__(self, text, folder):
        self.linalg = run_tool("ingle-opt", "--ingle-to-te", "--convert-te-to-linalg", text=text)
        self._signatures = {
            name: (_read_places(arguments), _read_places(results))
            for name, arguments, results in re.findall(
                r"func\.func @(\w+)\((.*?)\)(?: -> (.*?))?(?: attributes .*)? \{\n", self.linalg
            )
        }
        lowered = run_llvm_tool("mlir-opt", "--llvm-request-c-wrappers", *TO_LLVM, text=self.linalg)
        code = run_llvm_tool("mlir-translate", "--mlir-to-llvmir", text=lowered)
        folder.mkdir(exist_ok=True)
        self._path, compiled = folder / "stock.so", folder / "stock.o"
        flags = ["-O0", "-relocation-model=pic", "-filetype=obj"]
        run_llvm_tool("llc", *flags, f"-o={compiled}", text=code)
        libraries = run_llvm_tool("llvm-config", "--libdir").strip()
        link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lmlir_c_runner_utils"]
        link += ["-lmlir_float16_utils", "-lm", "-fuse-ld=lld"]
        subprocess.run(["clang-22", "-shared", compiled, "-o", self._path, *link], check=True)

    def run(self, calls, named=None):
        """An Answer for each method's name and inputs. `named` has the weights and the state."""
        calls, requests = [(method, list(inputs)) for method, inputs in calls], []
        for method, inputs in calls:
            arguments, results = self._signatures[method]
            values = inputs + [named[place.name] for place in arguments[len(inputs) :]]
            replaced = {place.name for place in results if place.is_state}
            packed = [_pack(*pair, replaced) for pair in zip(arguments, values, strict=True)]
            shapes = [(place.rank, place.dtype.itemsize) for place in results]
            requests.append((method, packed, shapes))

        # A check that fails aborts its process.
        answers = self._path.with_name("answers.pickle")
        caller = Path(__file__).with_name("call_stock_library.py")
        command = [sys.executable, "-S", "-u", caller, self._path, answers]
        process = subprocess.run(command, input=pickle.dumps(requests), capture_output=True)
        if process.returncode != 0 and process.stdout:
            raise CheckFailed(process.stdout.decode())
        assert process.returncode == 0, process.stderr.decode()
        return [
            _make_answer(inputs, self._signatures[method][1], results)
            for (method, inputs), results in zip(
                calls, pickle.loads(answers.read_bytes()), strict=True
            )
        ]
