"""What torch-mlir's converter is trusted with.

Its code for each op here was compared with ONNX's definition. It passes over attributes that it
does not know, so any that is not listed must have its default. An op that also has a correction
reaches the converter only in the forms which that lets through.
"""

# The newest opset that was compared. Every op is stated in its terms.
OPSET = 29

_WITHOUT_ATTRIBUTES = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil
    Clip Cos Cosh Div Equal Erf Exp Floor Greater GreaterOrEqual HardSwish IsNaN Less LessOrEqual
    Log MatMul Max Min Mish Mul Neg NonZero Not Or Reciprocal Relu Round Sigmoid Sin Sinh Sqrt
    Sub Tan Tanh Where Xor
"""

_ATTRIBUTES = {
    "ArgMax": "axis keepdims",
    "ArgMin": "axis keepdims",
    "BatchNormalization": "epsilon momentum training_mode",
    "BitShift": "direction",
    "Cast": "to",
    "Celu": "alpha",
    "Concat": "axis",
    "ConvTranspose": "dilations group kernel_shape output_padding pads strides",
    "CumSum": "reverse",
    "Einsum": "equation",
    "Elu": "alpha",
    "Gather": "axis",
    "GatherElements": "axis",
    "GatherND": "batch_dims",
    "Gelu": "approximate",
    "GroupNormalization": "epsilon num_groups",
    "HardSigmoid": "alpha beta",
    "InstanceNormalization": "epsilon",
    "IsInf": "detect_negative detect_positive",
    "LeakyRelu": "alpha",
    "MaxPool": "ceil_mode dilations kernel_shape pads strides",
    "Mod": "fmod",
    "ScatterElements": "axis reduction",
    "ScatterND": "reduction",
    "Selu": "alpha gamma",
    "Softmax": "axis",
    "TopK": "axis largest sorted",
    "Transpose": "perm",
    "Trilu": "upper",
}

CONVERTED = {op: frozenset[str]() for op in _WITHOUT_ATTRIBUTES.split()} | {
    op: frozenset(names.split()) for op, names in _ATTRIBUTES.items()
}
