// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --ingle-insert-transfers \
// RUN:   --verify-diagnostics -o %t && FileCheck %s < %t
// RUN: ingle-opt %t --ingle-insert-transfers --verify-diagnostics | diff %t -

// A CPU needs none.
// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 -o %t
// RUN: ingle-opt %t --ingle-insert-transfers | diff %t -

!row = memref<4xf32>

// CHECK-LABEL: @loads_share_a_place_on_the_stack(
// CHECK-NEXT:  %[[STACK:.+]] = memref.alloca() : memref<1xf32>
// CHECK:       %[[FIRST:.+]] = memref.reinterpret_cast %arg0 to offset: [%arg2], sizes: [1]
// CHECK-NEXT:  gpu.memcpy %[[STACK]], %[[FIRST]]
// CHECK-NEXT:  memref.load %[[STACK]]
// CHECK:       scf.if
// CHECK:       %[[ROW:.+]] = arith.muli %arg2, %c5
// CHECK-NEXT:  %[[AT:.+]] = arith.addi %[[ROW]], %arg3
// CHECK-NEXT:  %[[SECOND:.+]] = memref.reinterpret_cast %arg1 to offset: [%[[AT]]], sizes: [1]
// CHECK-NEXT:  gpu.memcpy %[[STACK]], %[[SECOND]]
// CHECK-NEXT:  memref.load %[[STACK]]
func.func @loads_share_a_place_on_the_stack(%x: !row, %y: memref<3x5xf32>, %i: index, %j: index, %c: i1) {
  %a = memref.load %x[%i] : !row
  scf.if %c {
    %b = memref.load %y[%i, %j] : memref<3x5xf32>
  }
  return
}

// CHECK-LABEL: @what_runs_on_the_device(
// CHECK-NOT:   gpu.memcpy
// CHECK:       return
func.func @what_runs_on_the_device(%x: !row, %i: index) {
  gpu.launch blocks(%a, %b, %c) in (%d = %i, %e = %i, %f = %i)
             threads(%g, %h, %j) in (%k = %i, %l = %i, %m = %i) {
    %v = memref.load %x[%i] : !row
    gpu.terminator
  }
  call @what_runs_on_the_device(%x, %i) : (!row, index) -> ()
  return
}

// CHECK-LABEL: @a_task_on_the_host(
// CHECK-SAME:  %[[READ:.+]]: memref<?xf32>, %[[WRITTEN:.+]]: memref<4xf32>, %[[UPDATED:.+]]: memref<4xf32>, %
// CHECK:       %[[N:.+]] = memref.dim %[[READ]]
// CHECK-NEXT:  %[[A:.+]] = memref.alloc(%[[N]]) {ingle.host_slot = 0
// CHECK-NEXT:  gpu.memcpy %[[A]], %[[READ]]
// CHECK-NEXT:  %[[B:.+]] = memref.alloc() {ingle.host_slot = 1
// CHECK-NEXT:  %[[C:.+]] = memref.alloc() {ingle.host_slot = 2
// CHECK-NEXT:  gpu.memcpy %[[C]], %[[UPDATED]]
// CHECK-NEXT:  call @on_host(%[[A]], %[[B]], %[[C]], %
// CHECK-NEXT:  gpu.memcpy %[[WRITTEN]], %[[B]]
// CHECK-NEXT:  gpu.memcpy %[[UPDATED]], %[[C]]
// CHECK-NEXT:  return
func.func @a_task_on_the_host(%read: memref<?xf32>, %written: !row, %updated: !row, %i: index) {
  call @on_host(%read, %written, %updated, %i) : (memref<?xf32>, !row, !row, index) -> ()
  return
}

// CHECK-LABEL: private @on_host(
// CHECK-NOT:   gpu.memcpy
// CHECK:       return
func.func private @on_host(%read: memref<?xf32>, %written: !row, %updated: !row, %i: index)
    attributes {ingle.target = "x86-64"} {
  %v = memref.load %read[%i] : memref<?xf32>
  te.kernel outs(%written : !row) {
    %y = te.compute (%j) : tensor<4xf32> { te.yield %v : f32 }
    te.return %y : tensor<4xf32>
  }
  call @sets_one(%updated, %v, %i) : (!row, f32, index) -> ()
  return
}

func.func private @sets_one(%x: !row, %v: f32, %i: index) attributes {ingle.target = "x86-64"} {
  %view = memref.cast %x : !row to memref<?xf32>
  memref.store %v, %view[%i] : memref<?xf32>
  return
}

// CHECK-LABEL: @a_c_function(
// CHECK-NEXT:  %[[IN:.+]] = memref.alloc() {ingle.host_slot = 0
// CHECK-NEXT:  gpu.memcpy %[[IN]], %arg0
// CHECK-NEXT:  %[[OUT:.+]] = memref.alloc() {ingle.host_slot = 1
// CHECK-NEXT:  te.invoke "f" [9, 9] ins(%[[IN]] : memref<4xf32>) outs(%[[OUT]] :
// CHECK-NEXT:  arith.cmpi
// CHECK-NEXT:  te.check
// CHECK-NEXT:  gpu.memcpy %arg1, %[[OUT]]
func.func @a_c_function(%x: !row, %y: !row, %zero: i32) {
  // expected-remark @below {{this runs on the CPU, since f is a C function}}
  // expected-note @below {{each call copies its operands there}}
  %status = te.invoke "f" [9, 9] ins(%x : !row) outs(%y : !row)
  %ok = arith.cmpi eq, %status, %zero : i32
  te.check %ok, "failed"
  return
}

// CHECK-LABEL: @still_on_tensors(
// CHECK-NEXT:  memref.load %arg1
func.func @still_on_tensors(%t: tensor<4xf32>, %x: !row, %i: index) {
  %v = memref.load %x[%i] : !row
  return
}
