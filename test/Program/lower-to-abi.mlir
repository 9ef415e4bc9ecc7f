// RUN: ingle-opt %s --split-input-file --ingle-set-target=target=x86-64 --ingle-describe-functions \
// RUN:   --ingle-plan-workspace --ingle-outline-work-items --ingle-lower-to-abi | FileCheck %s

// CHECK-LABEL: func.func private @task.distinct(
// CHECK-SAME:  !llvm.ptr {llvm.noalias}, %{{.+}}: !llvm.ptr {llvm.noalias})
func.func private @distinct(%a: memref<4xf32>, %b: memref<4xf32>) {
  return
}

// CHECK-LABEL: func.func private @task.in_place(
// CHECK-SAME:  !llvm.ptr, %{{.+}}: !llvm.ptr, %{{.+}}: !llvm.ptr {llvm.noalias})
func.func private @"in place"(%a: memref<4xf32>, %b: memref<2x2xf32>, %c: memref<4xf32>) {
  return
}

// CHECK-LABEL: func.func private @task.chosen(
// CHECK-NOT:   llvm.noalias
func.func private @task.chosen(%a: memref<4xf32>, %b: memref<4xf32>) {
  return
}

// CHECK-LABEL: llvm.func internal @method.forward(
// CHECK-SAME:  -> i32
// CHECK:       call @task.distinct
// CHECK:       call @task.in_place
// CHECK:       llvm.cond_br %{{.+}}, ^[[GO_ON:.+]], ^[[REPORT:.+]]
// CHECK:       ^[[GO_ON]]:
// CHECK-NEXT:  llvm.mlir.constant(0 : i32)
// CHECK:       ^[[REPORT]]:
// CHECK:       llvm.call
// CHECK:       llvm.mlir.constant(1 : i32)
// CHECK-DAG:   "never\00"
// CHECK-DAG:   llvm.mlir.global external constant @ingle_library()
// CHECK-DAG:   \22workspace_bytes\22:128
func.func @forward(%x: memref<4xf32>) {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  call @distinct(%a, %b) : (memref<4xf32>, memref<4xf32>) -> ()
  %square = memref.reinterpret_cast %a to offset: [0], sizes: [2, 2], strides: [2, 1]
      : memref<4xf32> to memref<2x2xf32>
  call @"in place"(%a, %square, %x) : (memref<4xf32>, memref<2x2xf32>, memref<4xf32>) -> ()
  %flag = arith.constant true
  %either = arith.select %flag, %a, %b : memref<4xf32>
  call @task.chosen(%either, %b) : (memref<4xf32>, memref<4xf32>) -> ()
  te.check %flag, "never"
  return
}

// -----

// The library needs the highest target of its functions.
// CHECK: \22target\22:\22x86-64-v3\22
func.func @low() {
  return
}
func.func @high() attributes {ingle.target = "x86-64-v3"} {
  return
}
