"""TOSA ops give what TOSA defines, where MLIR 22's own passes give something else."""

from dataclasses import dataclass

import numpy as np
import pytest
from conftest import compile_text, refusal
from numpy import float32 as f32
from numpy import inf, int8, int32, nan

ELEMENTS = {"float32": "f32", "int32": "i32", "int8": "i8", "bool": "i1"}


@dataclass
class Constant:
    array: np.ndarray


@dataclass
class Dynamic:
    """An argument whose first size is not known."""

    array: np.ndarray


def write_type(array, is_dynamic=False):
    sizes = ["?", *array.shape[1:]] if is_dynamic else array.shape
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{ELEMENTS[array.dtype.name]}>"


def write_function(name, op, operands, expected, attributes=""):
    """A list among the operands is a shape."""
    arguments, lines, types = [], [], []
    for number, operand in enumerate(operands):
        if isinstance(operand, list):
            types.append(f"!tosa.shape<{len(operand)}>")
            maker, data = "tosa.const_shape", f"dense<{operand}> : tensor<{len(operand)}xindex>"
        elif isinstance(operand, Constant):
            types.append(write_type(operand.array))
            maker = '"tosa.const"()'
            data = f"dense<{str(operand.array.tolist()).lower()}> : {types[-1]}"
        else:
            types.append(write_type(unwrap(operand), isinstance(operand, Dynamic)))
            arguments.append(f"%v{number}: {types[-1]}")
            continue
        lines.append(f"%v{number} = {maker} {{values = {data}}} : () -> {types[-1]}")
    is_dynamic = any(isinstance(operand, Dynamic) for operand in operands)
    results = ", ".join(write_type(array, is_dynamic) for array in expected)
    names = ", ".join(f"%r{number}" for number in range(len(expected)))
    values = ", ".join(f"%v{number}" for number in range(len(operands)))
    lines.append(f"{names} = tosa.{op} {values} {{{attributes}}} : ({', '.join(types)})")
    lines.append(f"-> ({results}) return {names} : {results}")
    return f"func.func @{name}({', '.join(arguments)}) -> ({results}) {{ {' '.join(lines)} }}\n"


def unwrap(operand):
    return operand.array if isinstance(operand, Dynamic) else operand


ROWS = f32([[-inf, -inf, -inf], [inf, inf, inf], [nan, nan, nan], [nan, -inf, nan], [1, nan, 3]])
IMAGE, WAVES = ROWS.reshape(1, 5, 3, 1), f32([[[1, 2, 4, 8], [3, 0, -1, 5]]])
SPECTRUM = np.fft.rfft2(WAVES).astype(np.complex64)
AXIS, IGNORE = "axis = 1 : i32", ", nan_mode = IGNORE"
POOL = "kernel = array<i64: 1, 5>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 1>"
ZERO = Constant(int8([0]))

# The op, its operands, its results and its attributes.
CASES = {
    "max": ("reduce_max", [ROWS], [ROWS.max(1, keepdims=True)], AXIS),
    "min": ("reduce_min", [Dynamic(ROWS)], [ROWS.min(1, keepdims=True)], AXIS),
    "max_of_numbers": ("reduce_max", [ROWS], [np.fmax.reduce(ROWS, 1)[:, None]], AXIS + IGNORE),
    "argmax": ("argmax", [f32([[-inf, np.finfo(f32).min]])], [int32([1])], AXIS),
    "argmax_of_numbers": ("argmax", [Dynamic(ROWS)], [int32([0, 0, 0, 1, 2])], AXIS + IGNORE),
    "pool": ("max_pool2d", [IMAGE], [IMAGE.max(2, keepdims=True)], POOL),
    "pool_of_numbers": (
        "max_pool2d",
        [IMAGE],
        [np.fmax.reduce(IMAGE, 2, keepdims=True)],
        POOL + IGNORE,
    ),
    "constant_to_bool": ("cast", [Constant(f32([2, 2]))], [np.ones(2, bool)]),
    "constant_from_bool": ("cast", [Constant(np.ones(2, bool))], [f32([1, 1])]),
    "times_zero": ("mul", [f32([nan, inf, 1]), Constant(f32([0])), ZERO], [f32([nan, nan, 0])]),
    "wide_product": (
        "mul",
        [Constant(int8([100])), Constant(int8([-100])), ZERO],
        [int32([-10000])],
    ),
    "zeros_broadcast": ("add", [Dynamic(f32([2])), Constant(f32([0, 0]))], [f32([2, 2])]),
    # Twice the width, with half-pixel centres. The result is not divided by the scale, 4.
    "resize_integers": (
        "resize",
        [int8([[[[10], [50]]]]), [1, 1, 4, 2], [0, -1], [0, 1]],
        [int32([[[[40], [80], [160], [200]]]])],
        "mode = BILINEAR",
    ),
    "padded_depthwise": (
        "depthwise_conv2d",
        [int8([[[[5]]]]), int8([[[[3]]]]), int32([1]), Constant(int8([-2])), ZERO],
        [int32([[[[1], [22]]]])],
        "pad = array<i64: 0, 0, 1, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, "
        "acc_type = i32",
    ),
    "fourier": ("rfft2d", [WAVES], [SPECTRUM.real, SPECTRUM.imag]),
}

OTHERS = """
!m = tensor<?x?xf32>
func.func @join(%a: !m, %b: !m) -> !m {
  %y = tosa.concat %a, %b {axis = 0 : i32} : (!m, !m) -> !m
  return %y : !m
}

// Its conditions have rank 1.
!f = tensor<1xf32>
func.func @grow(%x: !f, %end: !f, %rounds: tensor<1xi1>) -> !f {
  %y = tosa.while_loop (%v = %x) : (!f) -> !f {
    %goes_on = tosa.greater %end, %v : (!f, !f) -> tensor<1xi1>
    tosa.yield %goes_on : tensor<1xi1>
  } do {
  ^body(%v: !f):
    %next = tosa.add %v, %v : (!f, !f) -> !f
    tosa.yield %next : !f
  }
  %z = tosa.cond_if %rounds : tensor<1xi1> -> !f {
    %half = tosa.cast %y : (!f) -> tensor<1xf16>
    %brain = tosa.cast %half : (tensor<1xf16>) -> tensor<1xbf16>
    %rounded = tosa.cast %brain : (tensor<1xbf16>) -> !f
    tosa.yield %rounded : !f
  } else {
    tosa.yield %y : !f
  }
  return %z : !f
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    text = "".join(write_function(name, *case) for name, case in CASES.items())
    return compile_text(text + OTHERS, tmp_path_factory.mktemp("tosa"))


@pytest.mark.parametrize("name", CASES)
def test_values(model, name):
    _, operands, expected, *_ = CASES[name]
    arguments = [unwrap(each) for each in operands if not isinstance(each, list | Constant)]
    results = getattr(model, name)(*arguments)
    for found, wanted in zip(results if len(expected) > 1 else [results], expected, strict=True):
        np.testing.assert_allclose(np.asarray(found), wanted, atol=1e-5, strict=True)


def test_the_parts_of_a_concat_must_agree(model):
    assert model.join(f32([[1, 2]]), f32([[3, 4]])).tolist() == [[1, 2], [3, 4]]
    assert "sizes 2 and 1 must be equal" in refusal(model.join, f32([[1, 2]]), f32([[3]]))


def test_conditions_of_rank_1(model):
    x, end = f32([257]), f32([1000])
    assert [model.grow(x, end, np.array([rounds]))[0] for rounds in (False, True)] == [1028, 1024]
