// Only the structure of a schedule is checked. test_schedules.py checks its results.
// RUN: ingle-opt %s --ingle-set-target=target=x86-64 --te-schedule \
// RUN:   | FileCheck %s -D#LANES=4
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-schedule \
// RUN:   | FileCheck %s -D#LANES=8
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v4 --te-schedule -o %t
// RUN: FileCheck %s -D#LANES=16 < %t
// RUN: ingle-opt %t --te-schedule | diff %t -

// CHECK-LABEL: @contiguous_axes_are_one_axis_of_columns
// CHECK-SAME:  batch_axes = 0, split = [1, 1, 1], [<column_axes = 2, lanes = [[#LANES]]
func.func private @contiguous_axes_are_one_axis_of_columns(%x: tensor<5x7xf32>) -> tensor<5x7xf32>
    attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<5x7xf32> {
    %v = te.load %x[%i, %j] : tensor<5x7xf32>
    te.yield %v : f32
  }
  return %y : tensor<5x7xf32>
}

// CHECK-LABEL: @a_large_broadcast_of_doubles
// CHECK-SAME:  split = [1, {{[2-9]|[0-9][0-9]+}}, 1], [<column_axes = 1, lanes = [[#div(LANES,2)]]
func.func private @a_large_broadcast_of_doubles(%x: tensor<512xf64>) -> tensor<4096x512xf64>
    attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<4096x512xf64> {
    %v = te.load %x[%j] : tensor<512xf64>
    te.yield %v : f64
  }
  return %y : tensor<4096x512xf64>
}

// CHECK-LABEL: @a_contraction_has_a_register_tile
// CHECK-SAME:  batch_axes = 1,
// CHECK-SAME:  [<column_axes = 1, lanes = [[#LANES]], vectors = {{[2-4]}}, rows = {{[4-8]}}
func.func private @a_contraction_has_a_register_tile(%x: tensor<3x50x32xf32>,
    %w: tensor<3x32x128xf32>) -> tensor<3x50x128xf32> attributes {ingle.task} {
  %y = te.compute (%b, %i, %j) : tensor<3x50x128xf32> {
    %dot = te.reduce add (%k < 32) : f32 {
      %u = te.load %x[%b, %i, %k] : tensor<3x50x32xf32>
      %v = te.load %w[%b, %k, %j] : tensor<3x32x128xf32>
      %p = arith.mulf %u, %v : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<3x50x128xf32>
}

// CHECK-LABEL: @a_column_reduction_runs_along_columns
// CHECK-SAME:  [<column_axes = 1, lanes = [[#LANES]]
func.func private @a_column_reduction_runs_along_columns(%x: tensor<9x64xf32>) -> tensor<64xf32>
    attributes {ingle.task} {
  %y = te.compute (%j) : tensor<64xf32> {
    %max = te.reduce max (%k < 9) : f32 {
      %v = te.load %x[%k, %j] : tensor<9x64xf32>
      te.yield %v : f32
    }
    te.yield %max : f32
  }
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @stages_run_row_by_row
// CHECK-SAME:  batch_axes = 1,
// CHECK-SAME:  [<lanes = [[#LANES]], {{.*}}along_reduction = true>, <column_axes = 1, lanes = [[#LANES]]
func.func private @stages_run_row_by_row(%x: tensor<9x64xf32>) -> tensor<9x64xf32>
    attributes {ingle.task} {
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

// CHECK-LABEL: @a_given_schedule_stays
// CHECK-SAME:  [<lanes = 3>]
func.func private @a_given_schedule_stays(%v: f32) -> tensor<9xf32> attributes {ingle.task,
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 3>]>} {
  %y = te.compute (%i) : tensor<9xf32> { te.yield %v : f32 }
  return %y : tensor<9xf32>
}

// CHECK-NOT: te.schedule
func.func @not_a_task(%v: f32) -> tensor<9xf32> {
  %y = te.compute (%i) : tensor<9xf32> { te.yield %v : f32 }
  return %y : tensor<9xf32>
}

func.func private @empty(%v: f32) -> tensor<0xf32> attributes {ingle.task} {
  %y = te.compute (%i) : tensor<0xf32> { te.yield %v : f32 }
  return %y : tensor<0xf32>
}

func.func private @scan(%v: f32) -> tensor<9xf32> attributes {ingle.task} {
  %y = te.scan (%i) along 0 from(%v) : tensor<9xf32> { te.yield %v : f32 }
    combine (%a: f32, %b: f32) { te.yield %b : f32 }
  return %y : tensor<9xf32>
}
