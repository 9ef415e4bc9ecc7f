// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-lower-precision=precision=int4 | FileCheck %s
// RUN: not ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-lower-precision=precision=int4 2>&1 | FileCheck %s --check-prefix=GPU

// GPU: error: only a CPU has the precision int4; use bf16 or int8

// CHECK-LABEL: @few_rows_read_the_codes
// CHECK:       %[[CODES:.+]] = te.compute {{.*}}te.stored{{.*}} : tensor<4x2x8x16xi32>
// CHECK:       %[[MULTIPLIERS:.+]] = te.compute {{.*}}te.stored{{.*}} : tensor<4x2x16xi8>
// CHECK:       te.compute (%i0, %i1) : tensor<32x64xf32>
// CHECK-NEXT:    te.reduce add (%[[GROUP:.+]] < 2) : f32
// CHECK-NEXT:      te.reduce add (%[[PAIR:.+]] < 8, %{{.+}} < 2) : i32
// CHECK:             te.load %[[CODES]][%i1 floordiv 16, %[[GROUP]], %[[PAIR]], %i1 mod 16]
// CHECK:             %[[ENTRIES:.+]] = te.lookup
// CHECK-NEXT:        te.dot %{{.+}}, %[[ENTRIES]] : i8, ui7 -> i32
// CHECK:           te.load %[[MULTIPLIERS]][%i1 floordiv 16, %[[GROUP]], %i1 mod 16]
func.func @few_rows_read_the_codes(%x: tensor<32x128xf32>, %w: tensor<64x128xf32> {ingle.name = "w"})
    -> tensor<32x64xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<32x64xf32> {
    %sum = te.reduce add (%k < 128) : f32 {
      %a = te.load %x[%m, %k] : tensor<32x128xf32>
      %b = te.load %w[%n, %k] : tensor<64x128xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<32x64xf32>
}

// CHECK-LABEL:    @many_rows_unpack_them
// CHECK:          %[[UNPACKED:.+]] = te.compute (%i0, %i1, %i2, %i3) : tensor<4x2x16x16xi32>
// CHECK-COUNT-16:   te.lookup
// CHECK:          te.compute (%i0, %i1) : tensor<33x64xf32>
// CHECK-NEXT:       te.reduce add (%k0 < 2, %k1 < 16) : i32
// CHECK:              %[[WORD:.+]] = te.load %[[UNPACKED]][%i1 floordiv 16, %k0, %k1, %i1 mod 16]
// CHECK-NEXT:         te.dot %{{.+}}, %[[WORD]] : i8, ui7 -> i32
func.func @many_rows_unpack_them(%x: tensor<33x128xf32>, %w: tensor<64x128xf32> {ingle.name = "w"})
    -> tensor<33x64xf32> attributes {ingle.num_inputs = 1} {
  %y = te.compute (%m, %n) : tensor<33x64xf32> {
    %sum = te.reduce add (%k < 128) : f32 {
      %a = te.load %x[%m, %k] : tensor<33x128xf32>
      %b = te.load %w[%n, %k] : tensor<64x128xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<33x64xf32>
}

// CHECK-LABEL: @a_last_layer_that_widens_has_more_bits
// CHECK:       te.lookup
// CHECK-NOT:   te.lookup
// CHECK:       te.compute (%i0) : tensor<200xf32>
// CHECK-NEXT:    te.reduce add
// CHECK-NOT:       te.lookup
// CHECK:           te.load {{.*}} : tensor<200x64xi8>
func.func @a_last_layer_that_widens_has_more_bits(%x: tensor<64xf32>,
    %inner: tensor<64x64xf32> {ingle.name = "inner"}, %head: tensor<200x64xf32> {ingle.name = "head"})
    -> tensor<200xf32> attributes {ingle.num_inputs = 1} {
  %hidden = te.compute (%n) : tensor<64xf32> {
    %sum = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%k] : tensor<64xf32>
      %b = te.load %inner[%n, %k] : tensor<64x64xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  %y = te.compute (%n) : tensor<200xf32> {
    %sum = te.reduce add (%k < 64) : f32 {
      %a = te.load %hidden[%k] : tensor<64xf32>
      %b = te.load %head[%n, %k] : tensor<200x64xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<200xf32>
}
