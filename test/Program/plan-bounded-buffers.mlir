// RUN: ingle-opt %s --ingle-plan-workspace | FileCheck %s

// CHECK-LABEL: @static_inputs
// CHECK-SAME:  memref<640xi8>
// CHECK:       %[[ROWS:.+]] = arith.minui
// CHECK:       memref.view %{{.+}}[%{{.+}}][%[[ROWS]]] : memref<640xi8> to memref<?x16xf32>
// CHECK:       memref.alloc(%arg1) {ingle.slot
func.func @static_inputs(%x: memref<4xf32>, %count: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c10 = arith.constant 10 : index
  %rows = arith.minui %count, %c10 : index
  %bounded = memref.alloc(%rows) : memref<?x16xf32>
  %unbounded = memref.alloc(%count) : memref<?xf32>
  memref.store %v, %bounded[%c0, %c0] : memref<?x16xf32>
  memref.store %v, %unbounded[%c0] : memref<?xf32>
  return
}

// Memory follows the sizes that calls use.
// CHECK-LABEL: @varying_input
// CHECK:       memref.alloc(%{{.+}}) {ingle.slot
func.func @varying_input(%x: memref<?xf32>, %count: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c10 = arith.constant 10 : index
  %rows = arith.minui %count, %c10 : index
  %bounded = memref.alloc(%rows) : memref<?x16xf32>
  memref.store %v, %bounded[%c0, %c0] : memref<?x16xf32>
  return
}
