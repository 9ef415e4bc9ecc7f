// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v4+vnni --te-lower-precision=precision=int8 | FileCheck %s

// Filters that a size picks cannot be rounded as a whole ahead of time.
// CHECK-LABEL: @picked_by_a_size
// CHECK-NOT:   arith.muli
// CHECK:       return
func.func @picked_by_a_size(%x: tensor<96x?xf32>, %w: tensor<66x96x3xf32> {ingle.name = "picked"})
    -> tensor<64x200xf32> attributes {ingle.num_inputs = 1} {
  %c1 = arith.constant 1 : index
  %length = tensor.dim %x, %c1 : tensor<96x?xf32>
  %n = te.bounded %length from 202 to 204
  %sized = te.sized %x [%n] : tensor<96x?xf32>
  %y = te.compute (%o, %p) : tensor<64x200xf32> {
    %sum = te.reduce add (%c < 96, %t < 3) : f32 {
      %a = te.load %sized[%c, %p + %t] : tensor<96x?xf32>
      %b = te.load %w[%o + symbol(%n) - 202, %c, %t] : tensor<66x96x3xf32>
      %product = arith.mulf %a, %b : f32
      te.yield %product : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x200xf32>
}
