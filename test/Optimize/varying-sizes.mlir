// The passes that tune static shapes, on sizes that vary.
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-widen-sums --te-choose-layouts --te-fuse \
// RUN:   --te-outline-tasks --te-schedule -o %t
// RUN: FileCheck %s < %t
// RUN: ingle-opt %t --convert-te-to-loops | FileCheck %s --check-prefix=LOOPS

// Merging two axes, a product and splitting them again are one task.
// CHECK-LABEL: func.func @linear
// CHECK:      %[[PACKED:.+]] = call @task(%arg3)
// CHECK-NEXT: te.sized
// CHECK-NEXT: call @task_1(%arg0, %arg1, %{{.+}}, %[[PACKED]]) : {{.*}} -> tensor<?x?x32xf32>
// CHECK-NEXT: return
func.func @linear(%b: index, %n: index, %in: tensor<?x?x8xf32>, %w: tensor<32x8xf32>) -> tensor<?x?x32xf32> attributes {ingle.num_inputs = 3} {
  %rows = te.size [symbol(%b) * symbol(%n)]
  %x = te.sized %in [%b, %n] : tensor<?x?x8xf32>
  %flat = te.compute (%i, %k) [%rows] : tensor<?x8xf32> {
    %v = te.load %x[%i floordiv symbol(%n), %i mod symbol(%n), %k] : tensor<?x?x8xf32>
    te.yield %v : f32
  }
  %dot = te.compute (%i, %j) [%rows] : tensor<?x32xf32> {
    %sum = te.reduce add (%k < 8) : f32 {
      %u = te.load %flat[%i, %k] : tensor<?x8xf32>
      %v = te.load %w[%j, %k] : tensor<32x8xf32>
      %p = arith.mulf %u, %v : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  %y = te.compute (%i, %t, %j) [%b, %n] : tensor<?x?x32xf32> {
    %v = te.load %dot[%i * symbol(%n) + %t, %j] : tensor<?x32xf32>
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  return %y : tensor<?x?x32xf32>
}

// A row that may be of any length goes from stage to stage in memory, and is summed in float64.
// CHECK-LABEL: func.func @rows
// CHECK: call @task_2({{.*}} -> (tensor<4x?xf32>, tensor<4xf32>)
func.func @rows(%n: index, %in: tensor<4x?xf32>) -> tensor<4xf32> {
  %x = te.sized %in [%n] : tensor<4x?xf32>
  %peak = te.compute (%i) : tensor<4xf32> {
    %max = te.reduce max (%k < %n) : f32 {
      %v = te.load %x[%i, %k] : tensor<4x?xf32>
      te.yield %v : f32
    }
    te.yield %max : f32
  }
  %shifted = te.compute (%i, %j) [%n] : tensor<4x?xf32> {
    %v = te.load %x[%i, %j] : tensor<4x?xf32>
    %p = te.load %peak[%i] : tensor<4xf32>
    %d = arith.subf %v, %p : f32
    te.yield %d : f32
  }
  %y = te.compute (%i) : tensor<4xf32> {
    %sum = te.reduce add (%k < %n) : f32 {
      %u = te.load %shifted[%i, %k] : tensor<4x?xf32>
      %v = te.load %shifted[%i, 0] : tensor<4x?xf32>
      %d = arith.addf %u, %v : f32
      te.yield %d : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func private @task_1
// CHECK-SAME:  lanes = 8, vectors = 2, rows = 6, {{.*}} item_terms =
// CHECK:       %[[X:.+]] = te.sized %arg2 [%arg0, %arg1]
// CHECK:       te.compute (%[[I:.+]], %[[T:.+]], %{{.+}}) [%arg0, %arg1]
// CHECK:       te.load %[[X]][%[[I]], %[[T]], %{{.+}}] :
// CHECK:       math.exp
// CHECK-LABEL: func.func private @task_2
// CHECK:       te.reduce add (%{{.+}} < %arg{{.}}) : f64

// The caller allocates, and the rows' addresses need no division.
// LOOPS-LABEL: func.func @rows
// LOOPS:       memref.alloc(%arg0) : memref<4x?xf32>
// LOOPS-LABEL: func.func private @task_1
// LOOPS:       scf.parallel
// LOOPS-NOT:   arith.divui %{{.+}}, %arg1
// LOOPS:       math.fma {{.*}} : vector<8xf32>
// LOOPS-LABEL: func.func private @task_2
// LOOPS:       vector.maskedload
// LOOPS:       vector.maskedstore
