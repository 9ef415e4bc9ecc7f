// RUN: ingle-opt %s --split-input-file --te-list-neighbours -o /dev/null \
// RUN:   | sed 's/"name"//; s/"schedule":"#te.schedule<batch_axes = 0,//' \
// RUN:   | FileCheck %s --implicit-check-not=split

// A map has no terms to unroll. Its one batch cannot be split, nor can its two tiles of columns
// be three or four.
// CHECK:      "map", split = [1, 1, 2], [<column_axes = 1, lanes = 8, vectors = 2, rows = 2>]>
// CHECK-NEXT: "map", split = [1, 1, 2], [<column_axes = 1, lanes = 8>]>
// CHECK-NEXT: "map", split = [1, 1, 2], [<column_axes = 1, lanes = 8, vectors = 3>]>
// CHECK-NEXT: "map", split = [1, 1, 2], [<column_axes = 1, lanes = 8, rows = 2>]>
// CHECK-NEXT: "map", split = [1, 2, 2], [<column_axes = 1, lanes = 8, vectors = 2>]>
// CHECK-NEXT: "map", split = [1, 1, 1], [<column_axes = 1, lanes = 8, vectors = 2>]>
// CHECK-NEXT: "map", split = [1, 2, 1], [<column_axes = 1, lanes = 8, vectors = 2>]>
func.func private @map(%v: f32) -> tensor<4x32xf32> attributes {
    ingle.task, ingle.target = "x86-64-v3", te.schedule = #te.schedule<
      batch_axes = 0, split = [1, 1, 2], [<column_axes = 1, lanes = 8, vectors = 2>]>} {
  %y = te.compute (%i, %j) : tensor<4x32xf32> { te.yield %v : f32 }
  return %y : tensor<4x32xf32>
}

// -----

// Only 1, 2 and 4 blocks divide the terms, and what no step names is kept.
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, rows = 2, reduction_blocks = 2, spread = true>]>
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, vectors = 2, reduction_blocks = 2, spread = true>]>
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, unroll = 2, reduction_blocks = 2, spread = true>]>
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, reduction_blocks = 4, spread = true>]>
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, reduction_blocks = 1, spread = true>]>
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, reduction_blocks = 2, prefetch = true, spread = true>]>
// CHECK-NEXT: "sum", split = [1, 1, 1], [<column_axes = 1, lanes = 8, spread = true>]>
func.func private @sum(%v: f32) -> tensor<8xf32> attributes {
    ingle.task, ingle.target = "x86-64-v3", te.schedule = #te.schedule<batch_axes = 0,
      split = [1, 1, 1], [<column_axes = 1, lanes = 8, reduction_blocks = 2, spread = true>]>} {
  %y = te.compute (%j) : tensor<8xf32> {
    %sum = te.reduce add (%k < 64) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  return %y : tensor<8xf32>
}

// -----

// Only the first count splits patches, and an axis that a patch takes whole stays so.
// CHECK-NEXT: "patches", split = [4, 1, 1], patch = [2, 0], [<column_axes = 1, rows = 2>]>
// CHECK-NEXT: "patches", split = [4, 1, 1], patch = [2, 0], [<column_axes = 1, vectors = 2>]>
// CHECK-NEXT: "patches", split = [8, 1, 1], patch = [2, 0], [<column_axes = 1>]>
// CHECK-NEXT: "patches", split = [2, 1, 1], patch = [2, 0], [<column_axes = 1>]>
// CHECK-NEXT: "patches", split = [4, 1, 1], patch = [4, 0], [<column_axes = 1>]>
// CHECK-NEXT: "patches", split = [4, 1, 1], patch = [1, 0], [<column_axes = 1>]>
func.func private @patches(%v: f32) -> tensor<16x8xf32> attributes {
    ingle.task, ingle.target = "x86-64-v3", te.schedule = #te.schedule<
      batch_axes = 0, split = [4, 1, 1], patch = [2, 0], [<column_axes = 1>]>} {
  %y = te.compute (%i, %j) : tensor<16x8xf32> { te.yield %v : f32 }
  return %y : tensor<16x8xf32>
}
