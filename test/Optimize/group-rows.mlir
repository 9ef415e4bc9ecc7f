// RUN: ingle-opt %s --te-group-rows | FileCheck %s

// CHECK-LABEL: @prompt
// CHECK:       te.sort {{.+}} : tensor<20xi32>
// CHECK:       te.compute (%i0) : tensor<17xi64>
// CHECK:       %[[SORTED:.+]] = te.compute (%i0, %i1) : tensor<20x64xf32>
// CHECK:         te.load %arg0[%{{.+}} floordiv 2, %i1]
// CHECK:       scf.for %[[MATRIX:.+]] = %{{.+}} to %c16
// CHECK:         %[[E:.+]] = te.bounded %[[MATRIX]] from 0 to 15
// CHECK:         %[[START:.+]] = te.bounded %{{.+}} from 0 to 20
// CHECK:         te.compute (%i0, %i1) : tensor<1x64xf32>
// CHECK:           te.load %[[SORTED]][symbol(%[[START]]), %k0]
// CHECK-NEXT:      te.load %arg2[symbol(%[[E]]), %k0, %i1]
// CHECK:         te.scatter
// CHECK:         %[[SEVERAL:.+]] = arith.minui %{{.+}}, %c20
// CHECK:         %[[COUNT:.+]] = te.bounded %[[SEVERAL]] from 2 to 20
// CHECK:         te.compute (%i0, %i1) [%[[COUNT]]] : tensor<?x64xf32>
// CHECK:           te.load %[[SORTED]][%i0 + symbol(%[[START]]), %k0]
// CHECK-NEXT:      te.load %arg2[symbol(%[[E]]), %k0, %i1]
// CHECK:         te.scatter
// CHECK:           at [%[[ROW:.+]] floordiv 2, %[[ROW]] mod 2, %i1]
func.func @prompt(%x: tensor<10x64xf32>, %ids: tensor<10x2xi64>,
    %w: tensor<16x64x64xf32>) -> tensor<10x2x64xf32> attributes {ingle.num_inputs = 2} {
  %y = te.compute (%t, %j, %n) : tensor<10x2x64xf32> {
    %id = te.load %ids[%t, %j] : tensor<10x2xi64>
    %e = arith.index_cast %id : i64 to index
    %sum = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%t, %k] : tensor<10x64xf32>
      %b = te.load %w[%e, %k, %n] : tensor<16x64x64xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<10x2x64xf32>
}

// 4 rows seldom share one of 16 matrices.
// CHECK-LABEL: @few_rows
// CHECK-NOT:   scf.for
func.func @few_rows(%x: tensor<2x64xf32>, %ids: tensor<2x2xi64>,
    %w: tensor<16x64x64xf32>) -> tensor<2x2x64xf32> attributes {ingle.num_inputs = 2} {
  %y = te.compute (%t, %j, %n) : tensor<2x2x64xf32> {
    %id = te.load %ids[%t, %j] : tensor<2x2xi64>
    %e = arith.index_cast %id : i64 to index
    %sum = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%t, %k] : tensor<2x64xf32>
      %b = te.load %w[%e, %k, %n] : tensor<16x64x64xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x2x64xf32>
}

// These stay in the cache.
// CHECK-LABEL: @small_matrices
// CHECK-NOT:   scf.for
func.func @small_matrices(%x: tensor<10x64xf32>, %ids: tensor<10x2xi64>,
    %w: tensor<16x64x32xf32>) -> tensor<10x2x32xf32> attributes {ingle.num_inputs = 2} {
  %y = te.compute (%t, %j, %n) : tensor<10x2x32xf32> {
    %id = te.load %ids[%t, %j] : tensor<10x2xi64>
    %e = arith.index_cast %id : i64 to index
    %sum = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%t, %k] : tensor<10x64xf32>
      %b = te.load %w[%e, %k, %n] : tensor<16x64x32xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<10x2x32xf32>
}

// A row may pick no matrix at all.
// CHECK-LABEL: @guarded_choice
// CHECK-NOT:   scf.for
func.func @guarded_choice(%x: tensor<10x64xf32>, %ids: tensor<10x2xi64>,
    %w: tensor<16x64x64xf32>) -> tensor<10x2x64xf32> attributes {ingle.num_inputs = 2} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%t, %j, %n) : tensor<10x2x64xf32> {
    %id = te.load %ids[%t, %j] : tensor<10x2xi64>
    %e = arith.index_cast %id : i64 to index
    %sum = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%t, %k] : tensor<10x64xf32>
      %b = te.load %w[%e, %k, %n] else %zero : tensor<16x64x64xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<10x2x64xf32>
}
