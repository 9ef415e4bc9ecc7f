// RUN: ingle-opt %s --lazy-get-input --te-choose-layouts --te-fuse --lazy-verify-releases \
// RUN:   | FileCheck %s

// The view would be read through, or fused, after its source has been released.
// CHECK:      te.load %w
// CHECK:      lazy.release
// CHECK:      te.compute
// CHECK-NOT:  te.load %w
func.func @f(%w: tensor<4xf32> {ingle.name = "w"}) -> tensor<4xf32> {
  %reversed = te.compute (%i) : tensor<4xf32> {
    %v = te.load %w[3 - %i] : tensor<4xf32>
    te.yield %v : f32
  }
  %y = te.compute (%i) : tensor<4xf32> {
    %v = te.load %reversed[%i] : tensor<4xf32>
    %e = math.exp %v : f32
    te.yield %e : f32
  }
  return %y : tensor<4xf32>
}
