// RUN: ingle-opt %s --ingle-set-target --ingle-describe-functions --ingle-outline-work-items --ingle-lower-to-abi | FileCheck %s

// Its bounds follow from the item, and come to 1,024 by 1,024 trips.
// CHECK-LABEL: func.func private @task.short.item(
// CHECK-NOT:   llvm.call
// CHECK:       return
func.func private @short(%y: memref<1024xi64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %c4 = arith.constant 4 : index
  %c1024 = arith.constant 1024 : index
  scf.parallel (%item) = (%c0) to (%c4) step (%c1) {
    %begin = arith.muli %item, %c1024 : index
    %end = arith.addi %begin, %c1024 : index
    scf.for %i = %begin to %end step %c1 {
      scf.for %j = %begin to %end step %c1 {
        memref.store %one, %y[%item] : memref<1024xi64>
      }
    }
  }
  return
}

// The outer loop polls, and counts the trips of the inner one.
// CHECK-LABEL: func.func private @task.varying.item(
// CHECK-SAME:  %[[INSTANCE:[^ ]+]]: !llvm.ptr, %{{[^ ]+}}: index)
// CHECK:       scf.for
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      memref.store
// CHECK-NEXT:    }
// CHECK:         llvm.mul
// CHECK:         scf.if
// CHECK:           llvm.call %{{.+}}(%[[INSTANCE]],
func.func private @varying(%y: memref<1024xi64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %c4 = arith.constant 4 : index
  scf.parallel (%item) = (%c0) to (%c4) step (%c1) {
    scf.for %i = %c0 to %n step %c1 {
      scf.for %j = %c0 to %n step %c1 {
        memref.store %one, %y[%item] : memref<1024xi64>
      }
    }
  }
  return
}

// A method's own loop may have any number of trips.
// CHECK-LABEL: llvm.func internal @method.forward(
// CHECK:       llvm.intr.expect
// CHECK-NOT:   llvm.intr.expect
func.func @forward(%y: memref<1024xi64>, %sink: !lazy.sink)
    attributes {ingle.num_inputs = 1 : i64} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %count = memref.load %y[%c0] : memref<1024xi64>
  %n = arith.index_cast %count : i64 to index
  scf.for %i = %c0 to %n step %c1 {
    memref.store %one, %y[%c0] : memref<1024xi64>
  }
  call @short(%y) : (memref<1024xi64>) -> ()
  call @varying(%y, %n) : (memref<1024xi64>, index) -> ()
  return
}
