// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-fold-gathers \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-fold-gathers \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GPU

// The matrix and its scales are picked by one value, which precedes the sum.
// CHECK-LABEL: @through_decoding_and_a_transpose
// CHECK:       te.compute
// CHECK:       %[[E:.+]] = arith.index_cast
// CHECK-NEXT:  te.reduce add
// CHECK-DAG:     te.load %arg2[%[[E]], %i1, %k0] : tensor<9x4x8xi8>
// CHECK-DAG:     te.load %arg3[%[[E]], %i1] : tensor<9x4xf32>
// CHECK-NOT:   te.compute
// CHECK:       return
func.func @through_decoding_and_a_transpose(%x: tensor<2x8xf32>, %ids: tensor<2xi64>,
    %codes: tensor<9x4x8xi8>, %scales: tensor<9x4xf32>) -> tensor<2x4xf32>
    attributes {ingle.num_inputs = 2} {
  %own_codes = te.compute (%r, %n, %k) : tensor<2x4x8xi8> {
    %id = te.load %ids[%r] : tensor<2xi64>
    %e = arith.index_cast %id : i64 to index
    %v = te.load %codes[%e, %n, %k] : tensor<9x4x8xi8>
    te.yield %v : i8
  }
  %own_scales = te.compute (%r, %n) : tensor<2x4xf32> {
    %id = te.load %ids[%r] : tensor<2xi64>
    %e = arith.index_cast %id : i64 to index
    %v = te.load %scales[%e, %n] : tensor<9x4xf32>
    te.yield %v : f32
  }
  %w = te.compute (%r, %k, %n) : tensor<2x8x4xf32> {
    %code = te.load %own_codes[%r, %n, %k] : tensor<2x4x8xi8>
    %wide = arith.sitofp %code : i8 to f32
    %scale = te.load %own_scales[%r, %n] : tensor<2x4xf32>
    %v = arith.mulf %wide, %scale : f32
    te.yield %v : f32
  }
  %y = te.compute (%r, %n) : tensor<2x4xf32> {
    %sum = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%r, %k] : tensor<2x8xf32>
      %b = te.load %w[%r, %k, %n] : tensor<2x8x4xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x4xf32>
}

// A GPU's tiles take no subscript from data, so there the copy stays.
// CHECK-LABEL: @many_rows_for_each_matrix
// CHECK:       te.reduce add
// CPU:           tensor<9x32x8xf32>
// GPU:           tensor<2x32x8xf32>
func.func @many_rows_for_each_matrix(%x: tensor<2x16x8xf32>, %ids: tensor<2xi64>,
    %w: tensor<9x32x8xf32>) -> tensor<2x16x32xf32> attributes {ingle.num_inputs = 2} {
  %chosen = te.compute (%r, %n, %k) : tensor<2x32x8xf32> {
    %id = te.load %ids[%r] : tensor<2xi64>
    %e = arith.index_cast %id : i64 to index
    %v = te.load %w[%e, %n, %k] : tensor<9x32x8xf32>
    te.yield %v : f32
  }
  %y = te.compute (%r, %m, %n) : tensor<2x16x32xf32> {
    %sum = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%r, %m, %k] : tensor<2x16x8xf32>
      %b = te.load %chosen[%r, %n, %k] : tensor<2x32x8xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x16x32xf32>
}

// CHECK-LABEL: @gathered_rows_meet_a_weight
// CHECK:       te.reduce add
// CHECK-NEXT:    tensor<2x3x8xf32>
func.func @gathered_rows_meet_a_weight(%ids: tensor<2xi64>, %table: tensor<9x3x8xf32>,
    %w: tensor<4x8xf32>) -> tensor<2x3x4xf32> attributes {ingle.num_inputs = 1} {
  %x = te.compute (%r, %m, %k) : tensor<2x3x8xf32> {
    %id = te.load %ids[%r] : tensor<2xi64>
    %e = arith.index_cast %id : i64 to index
    %v = te.load %table[%e, %m, %k] : tensor<9x3x8xf32>
    te.yield %v : f32
  }
  %y = te.compute (%r, %m, %n) : tensor<2x3x4xf32> {
    %sum = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%r, %m, %k] : tensor<2x3x8xf32>
      %b = te.load %w[%n, %k] : tensor<4x8xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x3x4xf32>
}

// With the negation inside, the sum would no longer be a contraction.
// CHECK-LABEL: @arithmetic_on_floats
// CHECK:       arith.negf
// CHECK:       te.reduce add
// CHECK-NOT:     arith.negf
// CHECK:       return
func.func @arithmetic_on_floats(%x: tensor<2x8xf32>, %ids: tensor<2xi64>,
    %w: tensor<9x4x8xf32>) -> tensor<2x4xf32> attributes {ingle.num_inputs = 2} {
  %chosen = te.compute (%r, %n, %k) : tensor<2x4x8xf32> {
    %id = te.load %ids[%r] : tensor<2xi64>
    %e = arith.index_cast %id : i64 to index
    %v = te.load %w[%e, %n, %k] : tensor<9x4x8xf32>
    %negated = arith.negf %v : f32
    te.yield %negated : f32
  }
  %y = te.compute (%r, %n) : tensor<2x4xf32> {
    %sum = te.reduce add (%k < 8) : f32 {
      %a = te.load %x[%r, %k] : tensor<2x8xf32>
      %b = te.load %chosen[%r, %n, %k] : tensor<2x4x8xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x4xf32>
}
