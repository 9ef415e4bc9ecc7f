// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!floats = !torch.vtensor<[3,4],f32>
!bytes = !torch.vtensor<[3,4],si8>
!scales = !torch.vtensor<[3],f32>
!zeros = !torch.vtensor<[3],si32>
!empty = !torch.vtensor<[0],f32>

func.func @arguments(%x: !floats, %q: !bytes, %s: !scales, %z: !zeros, %e: !empty) {
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %3 = torch.constant.int 3
  %6 = torch.constant.int 6
  %200 = torch.constant.int 200
  %half = torch.constant.float 0.5
  // expected-error @below {{the number of scales must be 4, not 3}}
  %r0 = torch.quantized_decomposed.quantize_per_channel %x, %s, %z, %1, %0, %6, %1 : !floats, !scales, !zeros, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{the scales must be floats, not int32}}
  %r1 = torch.quantized_decomposed.quantize_per_channel %x, %z, %z, %0, %0, %6, %1 : !floats, !zeros, !zeros, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{the levels from 0 to 200 are no range of int8}}
  %r2 = torch.quantized_decomposed.quantize_per_tensor %x, %half, %0, %0, %200, %1 : !floats, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{levels of float32 are not supported}}
  // expected-note @below {{quantize to int8, uint8, int16 or int32}}
  %r3 = torch.quantized_decomposed.quantize_per_tensor %x, %half, %0, %0, %200, %6 : !floats, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{rows of 4 elements do not divide into groups of 3}}
  %r4 = torch.quantized_decomposed.quantize_per_channel_group %x, %s, %z, %0, %6, %1, %3 : !floats, !scales, !zeros, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{it takes a matrix}}
  %r5 = torch.quantized_decomposed.quantize_per_channel_group %s, %s, %z, %0, %6, %1, %3 : !scales, !scales, !zeros, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{an empty tensor has no range}}
  %r6:2 = torch.quantized_decomposed.choose_qparams.tensor %e, %0, %6, %half, %1 : !empty, !torch.int, !torch.int, !torch.float, !torch.int -> !torch.vtensor, !torch.vtensor
  // expected-error @below {{a zero point lies outside the range of the levels}}
  %r7 = torch.aten.fake_quantize_per_tensor_affine %x, %half, %200, %0, %6 : !floats, !torch.float, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{it takes a matrix of int8 or uint8, and one of int8}}
  %r8 = torch.aten._int_mm %x, %q : !floats, !bytes -> !torch.vtensor
  // expected-error @below {{it takes two matrices}}
  %r9 = torch.aten._weight_int8pack_mm %s, %q, %s : !scales, !bytes, !scales -> !torch.vtensor
  return
}
