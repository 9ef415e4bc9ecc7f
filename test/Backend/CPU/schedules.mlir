// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --convert-te-to-loops -o %t
// RUN: FileCheck %s --implicit-check-not=te.schedule < %t
// RUN: ingle-opt %t --convert-te-to-loops | diff %t -
// RUN: ingle-opt %s --ingle-set-target=target=x86-64 --convert-te-to-loops | not grep math.fma

// CHECK-LABEL: @the_last_columns_take_a_narrower_vector
// CHECK:       scf.parallel
// CHECK:         vector.store {{.*}} vector<8xf32>
// CHECK:         vector.store {{.*}} vector<3xf32>
func.func private @the_last_columns_take_a_narrower_vector(%x: tensor<35xf32>) -> tensor<35xf32>
    attributes {te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 2],
                                           [<column_axes = 1, lanes = 8>]>} {
  %y = te.compute (%i) : tensor<35xf32> {
    %v = te.load %x[%i] : tensor<35xf32>
    te.yield %v : f32
  }
  return %y : tensor<35xf32>
}

// CHECK-LABEL: @each_kind_of_load
// CHECK:         vector.load %arg0{{.*}} vector<3xf32>
// CHECK:         arith.select
// CHECK-COUNT-2: vector.load %arg0{{.*}} vector<4xf32>
// CHECK:         vector.shuffle
// CHECK:         vector.load %arg1
// CHECK-COUNT-4: memref.load %arg0
// CHECK:         vector.from_elements
func.func private @each_kind_of_load(%x: tensor<8xf32>, %at: tensor<4xi64>, %pad: f32)
    -> tensor<4xf32> attributes {te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
                                                            [<column_axes = 1, lanes = 4>]>} {
  %y = te.compute (%i) : tensor<4xf32> {
    %guarded = te.load %x[%i - 1] else %pad : tensor<8xf32>
    %strided = te.load %x[%i * 2] : tensor<8xf32>
    %number = te.load %at[%i] : tensor<4xi64>
    %index = arith.index_cast %number : i64 to index
    %gathered = te.load %x[%index] : tensor<8xf32>
    %r = arith.addf %guarded, %strided : f32
    %s = arith.addf %r, %gathered : f32
    te.yield %s : f32
  }
  return %y : tensor<4xf32>
}

// Three rows by two vectors share two loads of the panel.
// CHECK-LABEL: @a_tile_stays_in_registers
// CHECK:         :6 = scf.for
// CHECK-COUNT-2:   vector.load
// CHECK-NOT:       vector.load
// CHECK-COUNT-5:   math.fma {{.*}} : vector<8xf32>
// CHECK-NOT:       vector.load
// CHECK:           scf.yield
// CHECK-COUNT-6: vector.store
func.func private @a_tile_stays_in_registers(%x: tensor<3x10xf32>, %w: tensor<10x16xf32>)
    -> tensor<3x16xf32> attributes {te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
      [<column_axes = 1, lanes = 8, vectors = 2, rows = 3>]>} {
  %y = te.compute (%i, %j) : tensor<3x16xf32> {
    %dot = te.reduce add (%k < 10) : f32 {
      %a = te.load %x[%i, %k] : tensor<3x10xf32>
      %b = te.load %w[%k, %j] : tensor<10x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<3x16xf32>
}

// CHECK-LABEL: @blocks_keep_their_sums_on_the_stack
// CHECK:       %[[SUMS:.+]] = memref.alloca
// CHECK:       memref.prefetch
// CHECK:       math.fma
// CHECK:       %[[EARLIER:.+]] = vector.load %[[SUMS]]
// CHECK:       arith.addf %[[EARLIER]]
// CHECK:       vector.store %{{.+}}, %[[SUMS]]
// CHECK:       scf.if
// CHECK:         vector.load %[[SUMS]]
// CHECK:         math.exp
func.func private @blocks_keep_their_sums_on_the_stack(%x: tensor<4x12xf32>, %w: tensor<12x8xf32>)
    -> tensor<4x8xf32> attributes {te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
      [<column_axes = 1, lanes = 8, rows = 2, reduction_blocks = 3, prefetch = true>]>} {
  %y = te.compute (%i, %j) : tensor<4x8xf32> {
    %dot = te.reduce add (%k < 12) : f32 {
      %a = te.load %x[%i, %k] : tensor<4x12xf32>
      %b = te.load %w[%k, %j] : tensor<12x8xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    %e = math.exp %dot : f32
    te.yield %e : f32
  }
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @stages_pass_on_one_row
// CHECK-NOT:   memref.alloc(
// CHECK:       %[[PEAK:.+]] = memref.alloca() {{.*}} : memref<1xf32>
// CHECK:       arith.maximumf {{.*}} : vector<4xf32>
// CHECK:       arith.maximumf {{.*}} : vector<2xf32>
// CHECK:       arith.maximumf {{.*}} : f32
// CHECK:       memref.store %{{.+}}, %[[PEAK]]
// CHECK:       memref.load %[[PEAK]]
func.func private @stages_pass_on_one_row(%x: tensor<9x64xf32>) -> tensor<9x64xf32>
    attributes {te.schedule = #te.schedule<batch_axes = 1, split = [1, 1, 1],
      [<lanes = 4, along_reduction = true>, <column_axes = 1, lanes = 4>]>} {
  %peaks = te.compute (%i) : tensor<9xf32> {
    %max = te.reduce max (%k < 64) : f32 {
      %v = te.load %x[%i, %k] : tensor<9x64xf32>
      te.yield %v : f32
    }
    te.yield %max : f32
  }
  %y = te.compute (%i, %j) : tensor<9x64xf32> {
    %v = te.load %peaks[%i] : tensor<9xf32>
    te.yield %v : f32
  }
  return %y : tensor<9x64xf32>
}

// Rows that vary and have no bytes all fit in the cache.
// CHECK-LABEL: @rows_of_padding
// CHECK-NOT:   arith.constant {{-?([0-9]{10})}}
// CHECK:       scf.parallel
func.func private @rows_of_padding(%n: index, %x: tensor<?x0xf32>, %w: tensor<4x8xf32>)
    -> tensor<?x8xf32> attributes {te.schedule = #te.schedule<batch_axes = 0, split = [1, 4, 1],
      [<column_axes = 1, lanes = 8, rows = 2, prefetch = true>], item_terms = 8>} {
  %rows = te.sized %x [%n] : tensor<?x0xf32>
  %y = te.compute (%i, %j) [%n] : tensor<?x8xf32> {
    %zero = arith.constant 0.0 : f32
    %dot = te.reduce add (%k < 4) : f32 {
      %a = te.load %rows[%i, %k] else %zero : tensor<?x0xf32>
      %b = te.load %w[%k, %j] : tensor<4x8xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<?x8xf32>
}
