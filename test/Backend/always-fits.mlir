// DEFINE: %{schedule} = ingle-opt %s --split-input-file --ingle-set-target=target=x86-64-v4 --te-outline-tasks --te-schedule
// RUN: %{schedule} | FileCheck %s
// RUN: %{schedule} --convert-te-to-loops -o %t
// RUN: %{schedule} --remarks-filter=grouping -o %t 2>&1 | FileCheck %s --check-prefix=WHY

// A patch of the padded rows cuts the only row of the squares, so their columns end there.
// CHECK-LABEL: @stretch_as_long_as_its_axis
// CHECK:       patch = [0, 1, 0], [<column_axes = 2,
func.func @stretch_as_long_as_its_axis(%x: tensor<1x1x16384xf32>) -> tensor<1x2x1xf32> {
  %squares = te.compute (%b, %i, %j) : tensor<1x1x16384xf32> {
    %v = te.load %x[%b, %i, %j] : tensor<1x1x16384xf32>
    %square = arith.mulf %v, %v : f32
    te.yield %square : f32
  }
  %y = te.compute (%b, %i, %j) : tensor<1x2x1xf32> {
    %sum = te.reduce add (%k < 16384) : f32 {
      %zero = arith.constant 0.0 : f32
      %v = te.load %squares[%b, %i, %k] else %zero : tensor<1x1x16384xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<1x2x1xf32>
}

// -----

// A patch that cut the last axis would leave the product no columns for its vectors.
// CHECK-LABEL: @axis_after_the_columns
// CHECK-NOT:   patch = [0, {{[1-9]}}
// CHECK:       column_axes = 2, lanes = 16
func.func @axis_after_the_columns(%x: tensor<4xf32>, %w: tensor<4x16xf32>) -> tensor<16x4096xf32> {
  %product = te.compute (%i, %j) : tensor<16x1xf32> {
    %dot = te.reduce add (%k < 4) : f32 {
      %v = te.load %x[%k] : tensor<4xf32>
      %u = te.load %w[%k, %i] : tensor<4x16xf32>
      %term = arith.mulf %v, %u : f32
      te.yield %term : f32
    }
    te.yield %dot : f32
  }
  %y = te.compute (%i, %j) : tensor<16x4096xf32> {
    %zero = arith.constant 0.0 : f32
    %v = te.load %product[%i, %j] else %zero : tensor<16x1xf32>
    te.yield %v : f32
  }
  return %y : tensor<16x4096xf32>
}

// -----

// A task does not see into a quotient of a quotient. So only the caller knows that the pairs cover all the
// squares, and no task can make both.
// WHY: remark: {{.*}}no schedule fits all 2 computes
// CHECK-LABEL:   @related_sizes
// CHECK-COUNT-2: call
// CHECK-COUNT-2: te.schedule =
func.func @related_sizes(%m: index, %in: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %n = te.size [symbol(%m) floordiv 3]
  %x = te.sized %in [%n] : tensor<?xf32>
  %half = te.size [(symbol(%n) + 1) floordiv 2]
  %squares = te.compute (%i) [%n] : tensor<?xf32> {
    %v = te.load %x[%i] : tensor<?xf32>
    %square = arith.mulf %v, %v : f32
    te.yield %square : f32
  }
  %pairs = te.compute (%i) [%half] : tensor<?xf32> {
    %sum = te.reduce add (%k < 2) : f32 {
      %zero = arith.constant 0.0 : f32
      %v = te.load %squares[%i * 2 + %k] else %zero : tensor<?xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %squares, %pairs : tensor<?xf32>, tensor<?xf32>
}

// -----

// An empty compute has no schedule, so it shares no task with one that needs it.
// CHECK-LABEL:   @empty_reader
// CHECK-COUNT-2: call
// CHECK:         along_reduction = true
func.func @empty_reader(%x: tensor<300x500xf32>) -> (tensor<300xf32>, tensor<300x0xf32>) {
  %peaks = te.compute (%i) : tensor<300xf32> {
    %peak = te.reduce max (%k < 500) : f32 {
      %v = te.load %x[%i, %k] : tensor<300x500xf32>
      te.yield %v : f32
    }
    te.yield %peak : f32
  }
  %none = te.compute (%i, %j) : tensor<300x0xf32> {
    %v = te.load %peaks[%i] : tensor<300xf32>
    te.yield %v : f32
  }
  return %peaks, %none : tensor<300xf32>, tensor<300x0xf32>
}

// -----

// As with @related_sizes, this group is split. That cuts a run of rows, which must not grow back.
// CHECK-LABEL:   @rows_in_a_group_that_is_split
// CHECK-COUNT-3: call
func.func @rows_in_a_group_that_is_split(%m: index, %in: tensor<?x64xf32>)
    -> (tensor<?x64xf32>, tensor<?xf32>) {
  %n = te.size [symbol(%m) floordiv 3]
  %x = te.sized %in [%n] : tensor<?x64xf32>
  %half = te.size [(symbol(%n) + 1) floordiv 2]
  %squares = te.compute (%i, %j) [%n] : tensor<?x64xf32> {
    %v = te.load %x[%i, %j] : tensor<?x64xf32>
    %square = arith.mulf %v, %v : f32
    te.yield %square : f32
  }
  %pairs = te.compute (%i) [%half] : tensor<?xf32> {
    %sum = te.reduce add (%k < 2, %j < 64) : f32 {
      %zero = arith.constant 0.0 : f32
      %v = te.load %squares[%i * 2 + %k, %j] else %zero : tensor<?x64xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  %roots = te.compute (%i) [%half] : tensor<?xf32> {
    %v = te.load %pairs[%i] : tensor<?xf32>
    %root = math.sqrt %v : f32
    te.yield %root : f32
  }
  return %squares, %roots : tensor<?x64xf32>, tensor<?xf32>
}
