// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-outline-tasks --te-schedule | FileCheck %s

// Unrolled taps would share their broadcasts, for which there are no registers.
// CHECK: func.func private {{.*}}vectors = 2, rows = 6, reduction_blocks
func.func @overlapping(%x: tensor<3x400xf32>, %w: tensor<3x5x16xf32>) -> tensor<60x16xf32> {
  %y = te.compute (%i, %j) : tensor<60x16xf32> {
    %sum = te.reduce add (%c < 3, %k < 5) : f32 {
      %a = te.load %x[%c, %i * 2 + %k] : tensor<3x400xf32>
      %b = te.load %w[%c, %k, %j] : tensor<3x5x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<60x16xf32>
}

// CHECK: func.func private {{.*}}vectors = 2, rows = 6, unroll = 5,
func.func @apart(%x: tensor<3x400xf32>, %w: tensor<3x5x16xf32>) -> tensor<60x16xf32> {
  %y = te.compute (%i, %j) : tensor<60x16xf32> {
    %sum = te.reduce add (%c < 3, %k < 5) : f32 {
      %a = te.load %x[%c, %i * 5 + %k] : tensor<3x400xf32>
      %b = te.load %w[%c, %k, %j] : tensor<3x5x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<60x16xf32>
}
