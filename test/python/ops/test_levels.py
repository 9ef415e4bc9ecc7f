"""torch-mlir's quantized tensors. Eager has no products of them, so those are written out here."""

import torch
from conftest import assert_close, compile_text
from op_cases import INPUTS, assert_family_matches_eager, find_op_names

TEXT = """
!f = !torch.vtensor<[3,4],f32>
!u8 = !torch.vtensor<[3,4],ui8>
!q = !torch.vtensor<[3,4],!torch.quint8>
!i8 = !torch.vtensor<[4,2],si8>
!w = !torch.vtensor<[4,2],!torch.qint8>
!sums = !torch.vtensor<[3,2],si32>
!scales = !torch.vtensor<[4],f32>
!zeros = !torch.vtensor<[4],si64>
!int = !torch.int
func.func @forward(%x: !f, %w: !i8, %scales: !scales, %zeros: !zeros)
    -> (!u8, !f, !u8, !f, !sums, !sums) {
  %scale = torch.constant.float 0.015625
  %zero = torch.constant.int 100
  %one = torch.constant.int 1
  %dtype = torch.constant.int 13
  %q = torch.aten.quantize_per_tensor %x, %scale, %zero, %dtype
      : !f, !torch.float, !int, !int -> !q
  %0 = torch.aten.int_repr %q : !q -> !u8
  %1 = torch.aten.dequantize.self %q : !q -> !f
  %each = torch.aten.quantize_per_channel %x, %scales, %zeros, %one, %dtype
      : !f, !scales, !zeros, !int, !int -> !q
  %2 = torch.aten.int_repr %each : !q -> !u8
  %again = torch.aten._make_per_channel_quantized_tensor %2, %scales, %zeros, %one
      : !u8, !scales, !zeros, !int -> !q
  %3 = torch.aten.dequantize.tensor %again : !q -> !f
  %weight = torch.aten._make_per_tensor_quantized_tensor %w, %scale, %one
      : !i8, !torch.float, !int -> !w
  %product = torch.aten.mm %q, %weight : !q, !w -> !torch.vtensor<[3,2],!torch.qint32>
  %4 = torch.aten.int_repr %product : !torch.vtensor<[3,2],!torch.qint32> -> !sums
  %5 = torch.aten.matmul %0, %w : !u8, !i8 -> !sums
  return %0, %1, %2, %3, %4, %5 : !u8, !f, !u8, !f, !sums, !sums
}"""


def test_cases(tmp_path):
    x, w = INPUTS["x"], torch.randint(-128, 128, (4, 2), dtype=torch.int8)
    scales, zeros = 2.0 ** -torch.arange(3.0, 7), torch.tensor([0, 9, 128, 255])
    expected = []
    for scale, zero in (1 / 64, 100), (scales, zeros):
        levels = ((x / scale).round() + zero).clamp(0, 255)
        expected += levels.byte(), (levels - zero) * scale
    levels = expected[0].int()
    expected += (levels - 100) @ (w.int() - 1), levels @ w.int()
    assert_close(compile_text(TEXT, tmp_path)(x, w, scales, zeros), expected)
    assert_family_matches_eager("Levels", elsewhere=find_op_names(TEXT))
