// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-outline-work-items \
// RUN:   --ingle-outline-work-items | FileCheck %s

// CHECK-LABEL: @task.fill(
// CHECK-SAME:  %[[X:.+]]: memref<f32>, %[[Y:[^:]+]]: memref<2x4xf32>)
// CHECK:       %[[V:.+]] = memref.load %[[X]]
// CHECK:       scf.parallel (%[[I:[^)]+]]) =
// CHECK-NEXT:    call @task.fill.item(%[[V]], %[[Y]], %[[I]])
// CHECK-LABEL: private @task.fill.item(
// CHECK-SAME:  {ingle.target = "x86-64", ingle.work_item}
// CHECK-NEXT:  memref.alloca() {alignment = 64 : i64}
// CHECK-NEXT:  memref.reinterpret_cast
// CHECK-NOT:   func.func
func.func private @task.fill(%x: memref<f32>, %y: memref<2x4xf32>)
    attributes {ingle.target = "x86-64"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %v = memref.load %x[] : memref<f32>
  %flat = memref.reinterpret_cast %y to offset: [0], sizes: [8], strides: [1]
      : memref<2x4xf32> to memref<8xf32>
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    %scratch = memref.alloca() : memref<f32>
    memref.store %v, %flat[%i] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: module
// -----

// CHECK-NOT: ingle.work_item
// CHECK:     @task.outer
func.func private @task.inner(%y: memref<8xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %i, %y[%i] : memref<8xindex>
  }
  return
}
func.func private @task.outer(%y: memref<8xindex>, %n: index) {
  call @task.inner(%y, %n) : (memref<8xindex>, index) -> ()
  return
}

// -----

func.func private @task.greedy() {
  // expected-error @+1 {{scratch memory of @task.greedy must be scalars that take a fixed 128 KiB or less}}
  %a = memref.alloca() : memref<20000xf32>
  %b = memref.alloca() : memref<20000xf32>
  return
}
