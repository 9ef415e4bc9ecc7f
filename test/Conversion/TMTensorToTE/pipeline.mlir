// RUN: ingle-opt %s --ingle-to-te | FileCheck %s --implicit-check-not=te.check --implicit-check-not=else

!x = tensor<?xf32>

// The readers of a result know its size, so they need no check and no guard.
// CHECK-LABEL: @sizes_pass_through
// CHECK:       te.scan
// CHECK:       arith.mulf
func.func @sizes_pass_through(%x: !x, %zero: tensor<f32>) -> !x {
  %sums:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : !x) outs(%x, %zero : !x, tensor<f32>) {
  ^body(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tm_tensor.yield %sum : f32
  } -> !x, tensor<f32>
  %y = linalg.mul ins(%x, %sums#0 : !x, !x) outs(%x : !x) -> !x
  return %y : !x
}
