// RUN: ingle-opt %s --ingle-mark-steps -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %t --ingle-mark-steps | diff - %t

func.func private @task.fc(%x: tensor<2x8xf32>, %w: tensor<8x4xbf16>, %b: tensor<4xf32>)
    -> tensor<2x4xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) : tensor<2x4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %v = te.load %x[%i, %k] : tensor<2x8xf32>
      %narrow = te.load %w[%k, %j] : tensor<8x4xbf16>
      %u = arith.extf %narrow : bf16 to f32
      %p = arith.mulf %v, %u : f32
      te.yield %p : f32
    }
    %bias = te.load %b[%j] : tensor<4xf32>
    %sum = arith.addf %dot, %bias : f32
    te.yield %sum : f32
  }
  return %y : tensor<2x4xf32>
}

// 2 * 2 * 4 * 8 + 8 FLOPs, and 64 + 64 + 16 + 32 bytes.
// CHECK-LABEL: @each_call_is_a_step
// CHECK:      %[[FLOPS:.+]] = arith.constant 136 : index
// CHECK-NEXT: %[[BYTES:.+]] = arith.constant 176 : index
// CHECK-NEXT: lazy.begin_step "contraction" "2x4 over 8" in "task.fc" flops %[[FLOPS]] bytes %[[BYTES]]
// CHECK-NEXT: call @task.fc
// CHECK-NEXT: lazy.end_step
// CHECK:      lazy.begin_step "contraction"
// CHECK-NEXT: call @task.fc
// CHECK-NEXT: lazy.end_step
func.func @each_call_is_a_step(%x: tensor<2x8xf32>, %w: tensor<8x4xbf16>, %b: tensor<4xf32>) {
  %0 = call @task.fc(%x, %w, %b) : (tensor<2x8xf32>, tensor<8x4xbf16>, tensor<4xf32>) -> tensor<2x4xf32>
  %1 = call @task.fc(%x, %w, %b) : (tensor<2x8xf32>, tensor<8x4xbf16>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

// CHECK-LABEL: @prepare
// CHECK-NOT:  lazy.begin_step
func.func @prepare(%x: tensor<2x8xf32>, %w: tensor<8x4xbf16>, %b: tensor<4xf32>)
    attributes {ingle.prepare} {
  %0 = call @task.fc(%x, %w, %b) : (tensor<2x8xf32>, tensor<8x4xbf16>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

// CHECK-LABEL: @task.stages
func.func private @task.stages(%x: tensor<?xf32>, %size: index) -> tensor<?xf32>
    attributes {ingle.task} {
  %n = te.bounded %size from 1 to 512
  %sized = te.sized %x [%n] : tensor<?xf32>
  %total = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < %n) : f32 {
      %v = te.load %sized[%k] : tensor<?xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  %y = te.compute (%i) [%n] : tensor<?xf32> {
    %v = te.load %sized[%i] : tensor<?xf32>
    %t = te.load %total[] : tensor<f32>
    %q = arith.divf %v, %t : f32
    te.yield %q : f32
  }
  return %y : tensor<?xf32>
}

// The input counts once, and the total not at all.
// CHECK-LABEL: @sizes_are_the_callers
// CHECK-DAG: %[[FLOPS:.+]] = te.size [symbol(%{{.+}}) * 2]
// CHECK-DAG: %[[BYTES:.+]] = te.size [symbol(%{{.+}}) * 8]
// CHECK:     lazy.begin_step "reduction" "1 over ?" in "task.stages" flops %[[FLOPS]] bytes %[[BYTES]]
func.func @sizes_are_the_callers(%x: tensor<?xf32>, %length: index) {
  %0 = call @task.stages(%x, %length) : (tensor<?xf32>, index) -> tensor<?xf32>
  return
}

// 3 indices, and 3 rows both read and written.
// CHECK-LABEL: @lookup_reads_its_rows
// CHECK:      arith.constant 0 : index
// CHECK-NEXT: arith.constant 120 : index
// CHECK-NEXT: lazy.begin_step "map" "3x4" flops
func.func @lookup_reads_its_rows(%ids: tensor<3xi64>, %table: tensor<1000x4xf32>) {
  %y = te.compute (%i, %j) : tensor<3x4xf32> {
    %id = te.load %ids[%i] : tensor<3xi64>
    %row = arith.index_cast %id : i64 to index
    %v = te.load %table[%row, %j] : tensor<1000x4xf32>
    te.yield %v : f32
  }
  return
}

// Windows of 3 at 8 places cover 10 elements.
// CHECK-LABEL: @windows_overlap
// CHECK:      arith.constant 24 : index
// CHECK-NEXT: arith.constant 72 : index
func.func @windows_overlap(%x: tensor<100xf32>) {
  %y = te.compute (%i) : tensor<8xf32> {
    %peak = te.reduce max (%k < 3) : f32 {
      %v = te.load %x[%i + %k] : tensor<100xf32>
      te.yield %v : f32
    }
    te.yield %peak : f32
  }
  return
}

// CHECK-LABEL: @scatter_writes_a_part
// CHECK:      arith.constant 12 : index
// CHECK-NEXT: lazy.begin_step "scatter" "3" flops
func.func @scatter_writes_a_part(%x: tensor<1000xf32>, %v: f32) {
  %y = te.scatter (%i < 3) into %x : tensor<1000xf32> {
    te.put %v at [%i + 5] : f32
  }
  return
}

// CHECK-LABEL: @sort_reads_every_key
// CHECK:      arith.constant 436 : index
// CHECK-NEXT: lazy.begin_step "sort" "3" flops
func.func @sort_reads_every_key(%x: tensor<100xi32>) {
  %sorted, %positions = te.sort %x : tensor<100xi32> -> tensor<3xi32>, tensor<3xi64>
  return
}

// CHECK-LABEL: @ragged_work_is_unknown
// CHECK:      %[[UNKNOWN:.+]] = arith.constant -1 : index
// CHECK:      lazy.begin_step "reduction" "8 over ?" flops %[[UNKNOWN]]
func.func @ragged_work_is_unknown(%x: tensor<8xf32>) {
  %y = te.compute (%i) : tensor<8xf32> {
    %sum = te.reduce add (%k < %i) : f32 {
      %v = te.load %x[%k] : tensor<8xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return
}
