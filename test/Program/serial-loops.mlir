// RUN: ingle-opt %s --ingle-to-llvm | FileCheck %s

// A task that a private function calls runs on one thread.
// CHECK-LABEL: llvm.func internal @task.inner(
// CHECK:       llvm.sdiv
// CHECK:       llvm.store
func.func private @inner(%y: memref<4x8xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    scf.for %j = %c0 to %c4 step %c1 {
      scf.for %k = %c0 to %c4 step %c1 {
        %v = arith.floordivsi %k, %c4 : index
        memref.store %v, %y[%i, %j] : memref<4x8xindex>
      }
    }
  }
  return
}

func.func private @outer(%y: memref<4x8xindex>) {
  call @inner(%y) : (memref<4x8xindex>) -> ()
  return
}

func.func @forward(%sink: !lazy.sink) {
  %y = memref.alloc() : memref<4x8xindex>
  call @outer(%y) : (memref<4x8xindex>) -> ()
  return
}
