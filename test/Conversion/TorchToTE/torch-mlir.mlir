// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s

// torch-mlir declares float32 for a Python float.
// CHECK-LABEL: @number_as_tensor() -> tensor<f32>
// CHECK:         arith.constant 5.000000e-01 : f32
func.func @number_as_tensor() -> !torch.vtensor<[],f32> {
  %c = torch.constant.float 0.5
  %y = torch.prim.NumToTensor.Scalar %c : !torch.float -> !torch.vtensor<[],f32>
  return %y : !torch.vtensor<[],f32>
}

// Its fmod of ints is Python's `%`.
// CHECK-LABEL: @modulo() -> tensor<i64>
// CHECK:         arith.constant 2 : i64
func.func @modulo() -> !torch.int {
  %a = torch.constant.int -7
  %b = torch.constant.int 3
  %y = torch.operator "torch.aten.fmod.int"(%a, %b) : (!torch.int, !torch.int) -> !torch.int
  return %y : !torch.int
}

// CHECK-LABEL: @assertions
// CHECK:         te.check {{.+}} "{} must be from {} to {}"
// CHECK:         te.check {{.+}} "it is false"
func.func @assertions(%n: !torch.int, %ok: !torch.vtensor<[],i1>) {
  %none = torch.constant.none
  torch.aten.sym_constrain_range_for_size %n, %none, %none : !torch.int, !torch.none, !torch.none
  %text = torch.constant.str "it is false"
  torch.aten._assert_async.msg %ok, %text : !torch.vtensor<[],i1>, !torch.str
  return
}
