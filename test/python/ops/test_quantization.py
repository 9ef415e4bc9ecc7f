import torch
import torch.ao.quantization.fx._decomposed
from conftest import assert_matches_eager, refusal
from op_cases import assert_family_matches_eager

ops = torch.ops.quantized_decomposed
INT8, UINT8 = (-128, 127, torch.int8), (0, 255, torch.uint8)
SCALES, ZEROS = torch.tensor([0.1, 0.03, 0.7]), torch.tensor([0, 3, -5])
fake_tensor = torch.fake_quantize_per_tensor_affine
fake_channel = torch.fake_quantize_per_channel_affine


def per_tensor(x, scale, zero, levels, overload="default", **options):
    level = getattr(ops.quantize_per_tensor, overload)(x, scale, zero, *levels)
    return level, getattr(ops.dequantize_per_tensor, overload)(
        level, scale, zero, *levels, **options
    )


def per_channel(x, scales, zeros, axis, **options):
    level = ops.quantize_per_channel(x, scales, zeros, axis, *INT8)
    return level, ops.dequantize_per_channel(level, scales, zeros, axis, *INT8, **options)


def per_token(x, scales, zeros):
    level = ops.quantize_per_token(x, scales, zeros, *INT8)
    return scales, zeros, level, ops.dequantize_per_token(level, scales, zeros, *INT8, x.dtype)


def per_group(x, scales, zeros, size):
    level = ops.quantize_per_channel_group(x, scales, zeros, *INT8, size)
    return level, ops.dequantize_per_channel_group(level, scales, zeros, *INT8, size, x.dtype)


def chosen(choose, x, levels):
    scale, zero = choose.tensor(x, *levels[:2], 1e-5, levels[2])
    return scale, zero, per_tensor(x, scale, zero, levels, "tensor")


CASES = [
    lambda s: (per_tensor(s, 0.5, 3, INT8), per_tensor(s, 0.01, 7, (1, 100, torch.uint8))),
    lambda s: per_tensor(s, 1e-9, -3, (-(2**31), 2**31 - 1, torch.int32)),
    lambda x, empty: (
        per_tensor(x, 1e-4, 9, (-(2**15), 2**15 - 1, torch.int16)),
        per_tensor(empty, 1.0, 0, INT8),
    ),
    lambda x: per_tensor(x.half(), 0.03, 100, UINT8, out_dtype=torch.bfloat16),
    lambda x, real, whole: per_tensor(x, real, whole, (whole * 3, -whole, torch.int8), "tensor2"),
    lambda s, x: (per_channel(s, SCALES, ZEROS, 0), per_channel(x.T, SCALES.double(), ZEROS, -1)),
    lambda x: per_channel(x, SCALES[:1], ZEROS[1:2].int(), 1, out_dtype=torch.float16),
    # The difference of two bytes wraps.
    lambda i8, row: ops.dequantize_per_channel(i8, row, i8.flip(0), 0, *INT8),
    lambda i32, row: ops.dequantize_per_channel(i32, row, None, 0, -9, 9, torch.int32),
    lambda cube: per_token(cube, *ops.choose_qparams_per_token(cube, torch.int8)),
    lambda cube: per_token(cube, *ops.choose_qparams_per_token_asymmetric(cube, torch.int8)),
    lambda x: ops.choose_qparams_per_token_asymmetric(x.bfloat16() * (x > 2), torch.int8),
    lambda x, y, m: per_group(x, y[:, :2] / 9, m[:, :2].int(), 2),
    lambda x, column: per_group(x, column / 9, column.round(), 128),
    lambda x: (chosen(ops.choose_qparams, x, UINT8), chosen(ops.choose_qparams, x * 0, INT8)),
    lambda x: chosen(ops.choose_qparams_symmetric, x.half(), UINT8),
    lambda s: ops.choose_qparams.tensor(s, -128, 127, 1e-5, torch.int8),
    lambda x: ops.convert_element_type.no_fuse(x, torch.float16),
    lambda s, double: (fake_tensor(s, 0.1, 3, -100, 100), fake_tensor(double, 1e-3, 3, 0, 999)),
    lambda x, real, whole: fake_tensor(x.bfloat16(), real.float(), -whole.int(), 0, 255),
    lambda s: fake_channel(s, SCALES, ZEROS.int(), 0, -100, 100),
    lambda double: fake_channel(double, SCALES, ZEROS + 0.3, 0, -128, 127),
    lambda i8, u8: (
        torch._int_mm(i8.expand(3, 4), i8.view(4, 1)),
        torch._int_mm(i8.view(2, 2), u8.view(2, 2).to(torch.int8)),
    ),
    lambda q, k: torch._weight_int8pack_mm(
        q.view(6, 32), (k * 40).to(torch.int8).view(8, 32), q[0, 0, 0]
    ),
    """
    scale, zero = torch.ops.quantized_decomposed.choose_qparams(x, -128, 127, 1e-5, torch.int8)
    level = torch.ops.quantized_decomposed.quantize_per_tensor(y, half, seven, 0, 255, torch.uint8)
    scale, zero, level, torch.fake_quantize_per_tensor_affine(x, half, 1, -4, 4)
    """,
]


def test_cases():
    assert_family_matches_eager("Quantization", CASES)


def test_values_half_way_between_two_levels_go_the_way_that_they_do_in_eager():
    def run(x):
        column = SCALES[:, None], ZEROS[:, None]
        return (
            fake_tensor(x, 0.1, 3, -128, 127),
            fake_channel(x, SCALES, ZEROS.int(), 0, -128, 127),
            per_tensor(x, 0.03, 3, INT8),
            per_channel(x, SCALES, ZEROS, 0),
            per_token(x, *column)[2:],
            per_group(x, *column, 560),
        )

    ties = (torch.arange(-140, 140) + 0.5) * SCALES[:, None]
    assert_matches_eager(run, torch.cat([ties, ties * 0.9], 1), tolerance=0)


def test_calls_fail_where_eager_raises():
    def run(x, zeros):
        fake = fake_channel(x, SCALES, zeros, 0, -10, 10)
        return fake, per_group(x, SCALES[:, None], zeros[:, None], 2)

    x, zeros = torch.randn(3, 2), ZEROS.int()
    model = assert_matches_eager(run, x, zeros)
    assert "a zero point lies outside the range of the levels" in refusal(model, x, zeros * 3)
    assert "quantized in groups has a NaN" in refusal(model, x * torch.nan, zeros)
