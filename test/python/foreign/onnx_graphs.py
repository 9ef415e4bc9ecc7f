"""Builds ONNX files for the tests, and runs them in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Op:
    """An input is another op, the name of one of the graph's inputs, a constant or None."""

    def __init__(self, kind, *inputs, output=0, outputs=1, **attributes):
        self.kind, self.inputs, self.attributes = kind, inputs, attributes
        self.output, self.outputs = output, outputs


def make_model(inputs, outputs, opset=21):
    """`inputs` gives a dtype and a shape for each name, and `outputs` an Op."""
    nodes, initializers, names = [], [], {}

    def add(value):
        if value is None or isinstance(value, str):
            return value or ""
        if not isinstance(value, Op):
            array = np.asarray(value)
            if array.dtype == np.float64 and not isinstance(value, np.ndarray):
                array = array.astype(np.float32)
            initializers.append(numpy_helper.from_array(array, f"w{len(initializers)}"))
            return initializers[-1].name
        if value not in names:
            operands = list(map(add, value.inputs))
            name = f"node{len(nodes)}"
            results = [f"{name}.{index}" for index in range(value.outputs)]
            nodes.append(helper.make_node(value.kind, operands, results, name, **value.attributes))
            names[value] = results[value.output]
        return names[value]

    for name, op in outputs.items():
        nodes.append(helper.make_node("Identity", [add(op)], [name]))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in inputs.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "graph", declared, results, initializers)
    domains = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=domains, ir_version=10)


def save(path, inputs, outputs, opset=21, **options):
    onnx.save(make_model(inputs, outputs, opset), path, **options)
    return path


def open_session(path):
    """Its optimizer is off, since fused kernels need not round as the ops do."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda **feeds: dict(zip(names, session.run(None, feeds), strict=True))


def assert_same(actual, expected, name=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, err_msg=name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)
