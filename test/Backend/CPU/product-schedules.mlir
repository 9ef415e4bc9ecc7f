// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-schedule | FileCheck %s

// Each of 64 items has 256 KiB of the rows, and all the panels.
// CHECK-LABEL: @rows_that_outgrow_the_cache
// CHECK-SAME:  split = [1, 64, 1]
func.func private @rows_that_outgrow_the_cache(%x: tensor<4096x1024xf32>,
    %w: tensor<16x1024x16xf32>) -> tensor<4096x256xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<4096x256xf32> {
    %dot = te.reduce add (%k < 1024) : f32 {
      %u = te.load %x[%i, %k] : tensor<4096x1024xf32>
      %v = te.load %w[%j floordiv 16, %k, %j mod 16] : tensor<16x1024x16xf32>
      %p = arith.mulf %u, %v : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<4096x256xf32>
}

// CHECK-LABEL: @a_tile_within_a_group
// CHECK-SAME:  vectors = 2, rows = 6
func.func private @a_tile_within_a_group(%x: tensor<60x96xf32>, %w: tensor<6x32x16xf32>)
    -> tensor<60x96xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<60x96xf32> {
    %dot = te.reduce add (%k < 32) : f32 {
      %u = te.load %x[%i, %j floordiv 32 * 32 + %k] : tensor<60x96xf32>
      %v = te.load %w[%j floordiv 16, %k, %j mod 16] : tensor<6x32x16xf32>
      %p = arith.mulf %u, %v : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<60x96xf32>
}

// CHECK-LABEL: @one_row_of_an_operand_that_is_not_packed
// CHECK-SAME:  vectors = 8
func.func private @one_row_of_an_operand_that_is_not_packed(%x: tensor<100xf32>,
    %w: tensor<100x512xf32>) -> tensor<512xf32> attributes {ingle.task} {
  %y = te.compute (%j) : tensor<512xf32> {
    %dot = te.reduce add (%k < 100) : f32 {
      %u = te.load %x[%k] : tensor<100xf32>
      %v = te.load %w[%k, %j] : tensor<100x512xf32>
      %p = arith.mulf %u, %v : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<512xf32>
}
