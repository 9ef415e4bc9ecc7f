"""The other engines' int8. Each gives a function of a model's inputs."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

from cache import cached
from models import Inputs
from peers import (
    Runner,
    Workload,
    convert_for_openvino,
    export_onnx,
    import_openvino,
    load_in_onnxruntime,
    load_in_openvino,
)


def _digest(samples: list[Inputs]) -> str:
    return hashlib.sha256(b"".join(x.numpy().tobytes() for s in samples for x in s)).hexdigest()


def calibrate_openvino(work: Workload, samples: list[Inputs]) -> Runner:
    openvino, source = import_openvino(), convert_for_openvino(work)
    # NNCF's mode for transformers adds SmoothQuant.
    is_transformer = any("Attention" in type(layer).__name__ for layer in work.module.modules())

    def quantize(path: Path) -> None:
        import nncf

        model = nncf.quantize(
            openvino.Core().read_model(source),
            nncf.Dataset([[x.numpy() for x in inputs] for inputs in samples]),
            subset_size=len(samples),
            model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
        )
        openvino.save_model(model, path, compress_to_fp16=False)

    key = (source.parent.name, _digest(samples), version("nncf"))
    return load_in_openvino(cached(f"{work.name}-int8.xml", key, quantize), work, in_float32=False)


def quantize_onnxruntime(work: Workload) -> Runner:
    """Its dynamic int8, which needs no calibration and is meant for matrix products."""
    source = export_onnx(work)
    # Without VNNI its products saturate, unless the weights have 7 bits.
    reduce_range = (
        platform.machine() == "x86_64" and "vnni" not in Path("/proc/cpuinfo").read_text()
    )

    def quantize(path: Path) -> None:
        import onnx
        from onnxruntime.quantization import quantize_dynamic

        model = onnx.load(source)
        # The quantiser transposes weights, and then trips over their recorded shapes.
        del model.graph.value_info[:]
        quantize_dynamic(
            model,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=reduce_range,
        )

    key = (source.parent.name, reduce_range, version("onnxruntime"))
    return load_in_onnxruntime(cached(f"{work.name}-int8.onnx", key, quantize), work.threads)
