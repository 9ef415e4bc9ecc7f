"""The engines that Ingle is timed against, each with its best ordinary settings."""

import copy
import hashlib
import inspect
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cache import FOLDER, cached
from models import Inputs
from numpy.typing import ArrayLike
from timing import Call, describe_machine

import ingle

AVX2 = "x86-64-v3"
# Inductor follows ATen. PyTorch and OpenVINO each have a copy of oneDNN.
AVX2_VARIABLES = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OV_CPU_MAX_ISA": "AVX2",
}
IREE_STACK_BYTES = 2**20

# A model, as a function of its inputs.
Runner = Callable[..., ArrayLike]


def find_source(module: torch.nn.Module) -> list[str]:
    """The formula of a module that only calls a function, which its `repr` does not show."""
    function = getattr(module, "function", None)
    return [inspect.getsource(function)] if inspect.isfunction(function) else []


@dataclass
class Workload:
    name: str
    module: torch.nn.Module
    inputs: Inputs
    threads: int
    avx2: bool = False
    # A single op is given its input's layout. A model's user is free to choose it.
    keeps_layout: bool = False

    @cached_property
    def key(self) -> object:
        """What an exported model depends on. Fitted batch norms follow from the parameters, and
        are left out because their last bits change with the thread count."""
        digest = hashlib.sha256()
        for parameter in self.module.parameters():
            digest.update(parameter.detach().contiguous().numpy())
        return (
            repr(self.module),
            *find_source(self.module),
            digest.hexdigest(),
            [(x.shape, x.dtype) for x in self.inputs],
            [version(name) for name in ("torch", "timm", "torchvision", "transformers")],
        )


def prepare_eager(work: Workload) -> list[Call]:
    calls: list[Call] = [lambda: work.module(*work.inputs)]
    if work.inputs[0].dim() == 4 and not work.keeps_layout:
        other = copy.deepcopy(work.module).to(memory_format=torch.channels_last)
        image = work.inputs[0].contiguous(memory_format=torch.channels_last)
        calls.append(lambda: other(image))
    return [torch.inference_mode()(call) for call in calls]


def _call_on_arrays(run: Runner, work: Workload) -> list[Call]:
    return [partial(run, *(x.numpy() for x in work.inputs))]


def export_onnx(work: Workload) -> Path:
    return cached(
        f"{work.name}.onnx",
        (work.key, version("onnx"), version("onnxscript")),
        lambda path: torch.onnx.export(work.module, work.inputs, path, verbose=False),
    )


def load_in_onnxruntime(path: Path, threads: int) -> Runner:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [info.name for info in session.get_inputs()]
    return lambda *inputs: session.run(
        None, dict(zip(names, map(np.asarray, inputs), strict=True))
    )[0]


def prepare_onnxruntime(work: Workload) -> list[Call]:
    return _call_on_arrays(load_in_onnxruntime(export_onnx(work), work.threads), work)


def prepare_from_onnx(work: Workload) -> list[Call]:
    """Ingle itself, on the file that ONNX Runtime gets."""
    target = AVX2 if work.avx2 else "host"
    model = ingle.from_onnx(export_onnx(work), threads=work.threads, target=target)
    return _call_on_arrays(lambda *inputs: model(*inputs)[0], work)


def export_with_torch_mlir(work: Workload, output_type: str) -> Path:
    def export(path: Path) -> None:
        from torch_mlir import fx

        # torch-mlir imports only the buffers of a state_dict.
        module = copy.deepcopy(work.module)
        for layer in module.modules():
            layer._non_persistent_buffers_set.clear()
        exported = fx.export_and_import(module, *work.inputs, output_type=output_type)
        with path.open("wb") as file:
            exported.operation.print(file=file, binary=True)

    return cached(f"{work.name}.mlir", (work.key, output_type, version("torch-mlir")), export)


def prepare_from_mlir(output_type: str, work: Workload) -> list[Call]:
    target = AVX2 if work.avx2 else "host"
    path = export_with_torch_mlir(work, output_type)
    model = ingle.from_mlir(path, threads=work.threads, target=target)
    return [lambda: model(*work.inputs)]


def import_openvino() -> Any:
    # Otherwise importing OpenVINO or NNCF reports its use over the network.
    sys.modules["openvino_telemetry"] = None
    import openvino

    return openvino


def convert_for_openvino(work: Workload) -> Path:
    openvino = import_openvino()

    def convert(path: Path) -> None:
        shapes = [list(x.shape) for x in work.inputs]
        model = openvino.convert_model(work.module, example_input=work.inputs, input=shapes)
        openvino.save_model(model, path, compress_to_fp16=False)

    return cached(f"{work.name}.xml", (work.key, version("openvino")), convert)


def load_in_openvino(path: Path, work: Workload, in_float32: bool = True) -> Runner:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": work.threads}
    if in_float32:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    model = import_openvino().Core().compile_model(path, "CPU", settings)
    kernels = [
        op.rt_info["primitiveType"].astype(str) for op in model.get_runtime_model().get_ops()
    ]
    if work.avx2 and any("avx512" in kernel for kernel in kernels):
        raise RuntimeError("it chose AVX-512 kernels")
    infer = partial(model.create_infer_request().infer, share_inputs=True, share_outputs=True)
    return lambda *inputs: infer(list(map(np.asarray, inputs)))[0]


def prepare_openvino(work: Workload) -> list[Call]:
    return _call_on_arrays(load_in_openvino(convert_for_openvino(work), work), work)


def prepare_inductor(work: Workload) -> list[Call]:
    # Inductor keys this cache itself.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(FOLDER / "inductor")
    from torch._inductor import config, cpu_vec_isa

    # If its trial compilation fails, Inductor writes scalar code without a word.
    found, wanted = cpu_vec_isa.pick_vec_isa(), torch.backends.cpu.get_cpu_capability()
    if not found or found.bit_width() < {"AVX512": 512, "AVX2": 256}.get(wanted, 0):
        raise RuntimeError(f"Inductor found the vector ISA '{found}', and PyTorch uses {wanted}")
    config.freezing = True
    config.cpp_wrapper = True
    if work.avx2:
        config.cpp.march = AVX2
    torch.compiler.reset()
    compiled = torch.compile(work.module, fullgraph=True, dynamic=False)
    return [torch.no_grad()(lambda: compiled(*work.inputs))]


@cache
def _open_iree(threads: int) -> Any:
    import iree.runtime

    iree.runtime.flags.parse_flags(
        f"--task_topology_group_count={threads}", f"--task_worker_stack_size={IREE_STACK_BYTES}"
    )
    return iree.runtime.Config("local-task")


def prepare_iree(work: Workload) -> list[Call]:
    import iree.compiler
    import iree.runtime

    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={AVX2 if work.avx2 else 'host'}",
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
        "--iree-global-opt-use-im2col-for-convs",
        # The layer norms of transformers pass the default limit.
        f"--iree-llvmcpu-stack-allocation-limit={IREE_STACK_BYTES // 4}",
    ]
    onnx = export_onnx(work)

    def build(path: Path) -> None:
        source = path.with_suffix(".mlir")
        importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx"]
        subprocess.run([*importer, onnx, "-o", source], check=True)
        iree.compiler.compile_file(str(source), output_file=str(path), extra_args=flags)
        source.unlink()

    key = (onnx.parent.name, flags, describe_machine(), version("iree-base-compiler"))
    path = cached(f"{work.name}.vmfb", key, build)
    config = _open_iree(work.threads)
    module = iree.runtime.VmModule.mmap(config.vm_instance, str(path))
    function = iree.runtime.load_vm_module(module, config).main_graph
    arrays = [iree.runtime.asdevicearray(config.device, x.numpy()) for x in work.inputs]
    return [lambda: function(*arrays).to_host()]


@dataclass
class Peer:
    title: str
    package: str
    prepare: Callable[[Workload], list[Call]]
    # What no setting holds to AVX2.
    not_held: str = ""


PEERS = {
    "eager": Peer("Eager", "torch", prepare_eager),
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", prepare_onnxruntime, "ONNX Runtime"),
    "openvino": Peer(
        "OpenVINO", "openvino", prepare_openvino, "the products that OpenVINO leaves to MLAS"
    ),
    "inductor": Peer("torch.compile", "torch", prepare_inductor),
    "iree": Peer("IREE", "iree-base-compiler", prepare_iree),
}
# Ingle by other ways than `ingle.compile`. Each is timed as a peer is, but only if it is named.
ROUTES = {
    "from-onnx": Peer("Ingle from ONNX", "torch-mlir", prepare_from_onnx),
    "from-raw": Peer("Ingle from raw", "torch-mlir", partial(prepare_from_mlir, "raw")),
    "from-torch": Peer("Ingle from torch", "torch-mlir", partial(prepare_from_mlir, "torch")),
    "from-linalg": Peer(
        "Ingle from linalg", "torch-mlir", partial(prepare_from_mlir, "linalg-on-tensors")
    ),
}
