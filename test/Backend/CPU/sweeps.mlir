// RUN: ingle-opt %s --ingle-to-tasks=target=x86-64-v3 --convert-te-to-loops \
// RUN:   | FileCheck %s --implicit-check-not=masked --implicit-check-not=memref.load

// No load here is masked, or goes lane by lane.

// Tiles are transposed into scratch memory, and the addition reads that.
// CHECK-LABEL: func.func private @task(
// CHECK:         %[[BLOCK:.+]] = memref.alloca() {{.*}} memref<4096xf32>
// CHECK-COUNT-8: vector.load
// CHECK-COUNT-24: vector.shuffle
// CHECK-COUNT-8: vector.store %{{.+}}, %[[BLOCK]]
// CHECK:         vector.load %[[BLOCK]]
// CHECK:         arith.addf {{.*}} vector<8xf32>
func.func @transpose(%x: tensor<100x203xf32>, %z: tensor<203x100xf32>) -> tensor<203x100xf32> {
  %y = te.compute (%i, %j) : tensor<203x100xf32> {
    %a = te.load %x[%j, %i] : tensor<100x203xf32>
    %b = te.load %z[%i, %j] : tensor<203x100xf32>
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  return %y : tensor<203x100xf32>
}

// A reflection is a reversed piece and a plain one.
// CHECK-LABEL: func.func private @task_1(
// CHECK:       vector.load {{.*}} vector<3xf32>
// CHECK-NEXT:  vector.shuffle %{{.+}} [2, 1, 0]
// CHECK-NOT:   vector.shuffle
// CHECK:       vector.store {{.*}} vector<8xf32>
func.func @reflect(%x: tensor<5x100xf32>) -> tensor<5x103xf32> {
  %y = te.compute (%i, %j) : tensor<5x103xf32> {
    %c3 = arith.constant 3 : index
    %after = arith.subi %j, %c3 : index
    %before = arith.subi %c3, %j : index
    %at = arith.maxsi %after, %before : index
    %v = te.load %x[%i, %at] : tensor<5x100xf32>
    te.yield %v : f32
  }
  return %y : tensor<5x103xf32>
}

// The second load ends with the last element that a lane reads.
// CHECK-LABEL: func.func private @task_2(
// CHECK:       vector.shuffle %{{.+}} [0, 2, 4, 6, 0, 0, 0, 0]
// CHECK:       vector.shuffle %{{.+}} [0, 0, 0, 0, 1, 3, 5, 7]
func.func @strided(%x: tensor<127xf32>) -> tensor<64xf32> {
  %y = te.compute (%i) : tensor<64xf32> {
    %v = te.load %x[%i * 2] : tensor<127xf32>
    te.yield %v : f32
  }
  return %y : tensor<64xf32>
}

// Each row goes to the piece of its own tensor, where it needs no select.
// CHECK-LABEL: func.func private @task_3(
// CHECK:       scf.if
// CHECK-NOT:   {{arith.select|arith.negf}}
// CHECK:       } else {
// CHECK-NOT:   arith.select
// CHECK:       arith.negf
func.func @join(%a: tensor<3x64xf32>, %b: tensor<4x64xf32>) -> tensor<7x64xf32> {
  %negated = te.compute (%i, %j) : tensor<4x64xf32> {
    %v = te.load %b[%i, %j] : tensor<4x64xf32>
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  %y = te.compute (%i, %j) : tensor<7x64xf32> {
    %zero = arith.constant 0.0 : f32
    %first = te.load %a[%i, %j] else %zero : tensor<3x64xf32>
    %both = te.load %negated[%i - 3, %j] else %first : tensor<4x64xf32>
    te.yield %both : f32
  }
  return %y : tensor<7x64xf32>
}

// Rows of three share vectors.
// CHECK-LABEL: func.func private @task_4(
// CHECK-COUNT-3: vector.store {{.*}} vector<8xf32>
// CHECK-NOT:   vector.store
func.func @interleave(%x: tensor<3x64xf32>) -> tensor<64x3xf32> {
  %y = te.compute (%i, %j) : tensor<64x3xf32> {
    %v = te.load %x[%j, %i] : tensor<3x64xf32>
    te.yield %v : f32
  }
  return %y : tensor<64x3xf32>
}

// Positions that fit in 32 bits are compared and converted as such.
// CHECK-LABEL: func.func private @task_5(
// CHECK:       arith.sitofp %{{.+}} : vector<8xi32> to vector<8xf32>
func.func @range() -> tensor<64xf32> {
  %y = te.compute (%i) : tensor<64xf32> {
    %number = arith.index_cast %i : index to i64
    %v = arith.sitofp %number : i64 to f32
    te.yield %v : f32
  }
  return %y : tensor<64xf32>
}

// One result of an op that has two cannot be staged, so its operands are.
// CHECK-LABEL: func.func private @task_6(
// CHECK-COUNT-2: memref.alloca
// CHECK:       arith.mulsi_extended {{.*}} vector<8xi32>
func.func @two_results(%x: tensor<64x64xi32>, %z: tensor<64x64xi32>) -> tensor<64x64xi32> {
  %y = te.compute (%i, %j) : tensor<64x64xi32> {
    %a = te.load %x[%j, %i] : tensor<64x64xi32>
    %b = te.load %z[%j, %i] : tensor<64x64xi32>
    %low, %high = arith.mulsi_extended %a, %b : i32
    te.yield %high : i32
  }
  return %y : tensor<64x64xi32>
}
