// RUN: ingle-opt %s --ingle-plan-workspace | FileCheck %s

func.func private @use(memref<?xf32>, memref<?xf32>)

// CHECK-LABEL: @buffers_whose_lives_are_apart_share_a_slot
// CHECK:      memref.alloc(%arg0) {ingle.slot = 0
// CHECK-NEXT: memref.alloc(%arg0) {ingle.slot = 1
// CHECK:      memref.alloc(%arg0) {ingle.slot = 0
func.func @buffers_whose_lives_are_apart_share_a_slot(%n: index) {
  %a = memref.alloc(%n) : memref<?xf32>
  %b = memref.alloc(%n) : memref<?xf32>
  call @use(%a, %b) : (memref<?xf32>, memref<?xf32>) -> ()
  %c = memref.alloc(%n) : memref<?xf32>
  call @use(%b, %c) : (memref<?xf32>, memref<?xf32>) -> ()
  return
}

// CHECK-LABEL: @what_a_loop_carries_has_its_slot_to_itself
// CHECK:      memref.alloc(%arg0) {ingle.slot = 0
// CHECK:      memref.alloc(%{{.+}}) {ingle.slot = 1
// CHECK:      memref.alloc(%arg0) {ingle.slot = 0
func.func @what_a_loop_carries_has_its_slot_to_itself(%n: index) {
  %one = arith.constant 1 : index
  %first = memref.alloc(%n) : memref<?xf32>
  scf.for %i = %one to %n step %one iter_args(%old = %first) -> memref<?xf32> {
    %new = memref.alloc(%i) : memref<?xf32>
    scf.yield %new : memref<?xf32>
  }
  %later = memref.alloc(%n) : memref<?xf32>
  call @use(%later, %later) : (memref<?xf32>, memref<?xf32>) -> ()
  return
}
