// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-plan-workspace | FileCheck %s

// CHECK-LABEL: @chain_reuses_memory
// CHECK-SAME:  memref<128xi8> {ingle.workspace}
// CHECK:       arith.constant 0 :
// CHECK:       arith.constant 64 :
// CHECK:       arith.constant 0 :
// CHECK-NOT:   memref.dealloc
func.func @chain_reuses_memory(%x: memref<4xf32>) {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %c = memref.alloc() : memref<4xf32>
  memref.copy %x, %a : memref<4xf32> to memref<4xf32>
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  memref.copy %b, %c : memref<4xf32> to memref<4xf32>
  memref.dealloc %a : memref<4xf32>
  return
}

// CHECK-LABEL: @aliases_extend_life
// CHECK-SAME:  memref<192xi8> {ingle.workspace}
func.func @aliases_extend_life(%x: memref<4xf32>, %flag: i1) {
  %a = memref.alloc() : memref<2x2xf32>
  %flat = memref.reinterpret_cast %a to offset: [0], sizes: [4], strides: [1]
      : memref<2x2xf32> to memref<4xf32>
  memref.copy %x, %flat : memref<4xf32> to memref<4xf32>
  %chosen = arith.select %flag, %flat, %x : memref<4xf32>
  %escaped = scf.if %flag -> memref<4xf32> {
    %b = memref.alloc() : memref<4xf32>
    memref.copy %x, %b : memref<4xf32> to memref<4xf32>
    scf.yield %b : memref<4xf32>
  } else {
    scf.yield %x : memref<4xf32>
  }
  %c = memref.alloc() : memref<4xf32>
  memref.copy %x, %c : memref<4xf32> to memref<4xf32>
  memref.copy %chosen, %escaped : memref<4xf32> to memref<4xf32>
  return
}

// %a is read again by the next iteration, while %b and %c may share.
// CHECK-LABEL: @loop_extends_life
// CHECK-SAME:  memref<128xi8> {ingle.workspace}
func.func @loop_extends_life(%x: memref<4xf32>, %n: index) {
  %a = memref.alloc() : memref<4xf32>
  scf.for %i = %n to %n step %n {
    memref.copy %a, %x : memref<4xf32> to memref<4xf32>
    %b = memref.alloc() : memref<4xf32>
    memref.copy %x, %b : memref<4xf32> to memref<4xf32>
    %c = memref.alloc() : memref<4xf32>
    memref.copy %x, %c : memref<4xf32> to memref<4xf32>
  }
  return
}

// CHECK-LABEL: @empty_and_unused
// CHECK-SAME:  memref<0xi8> {ingle.workspace}
func.func @empty_and_unused(%x: memref<4x0xf32>) {
  %empty = memref.alloc() : memref<4x0xf32>
  %unused = memref.alloc() : memref<4xf32>
  memref.copy %x, %empty : memref<4x0xf32> to memref<4x0xf32>
  return
}

// -----

// CHECK: workspace_bytes = 64 : i64
module attributes {ingle.function_info = [{
    name = "forward", role = "method", target = "x86-64", inputs = [], weights = [],
    outputs = [], workspace_bytes = 0}]} {
  func.func @forward(%x: f32) {
    %a = memref.alloc() : memref<f32>
    memref.store %x, %a[] : memref<f32>
    return
  }
}

// -----

func.func @refused(%x: memref<4xf32>, %n: index) {
  // expected-error @+1 {{cannot plan memory for 'memref<4xf32, strided<[2]>>': it is not a dense buffer}}
  %strided = memref.alloc() : memref<4xf32, strided<[2]>>
  // This one is left to the runtime.
  %dynamic = memref.alloc(%n) : memref<?xf32>
  // expected-error @+1 {{it is larger than 128 TiB}}
  %huge = memref.alloc() : memref<4294967296x4294967296xf32>
  scf.parallel (%i) = (%n) to (%n) step (%n) {
    // expected-error @+1 {{threads would share it; use memref.alloca}}
    %shared = memref.alloc() : memref<4xf32>
  }
  %last = scf.for %i = %n to %n step %n iter_args(%previous = %x) -> memref<4xf32> {
    // expected-error @+1 {{the loop's next iteration would overwrite it}}
    %next = memref.alloc() : memref<4xf32>
    memref.copy %previous, %next : memref<4xf32> to memref<4xf32>
    scf.yield %next : memref<4xf32>
  }
  return
}

// -----

func.func @too_large_together() {
  %a = memref.alloc() : memref<140737488355328xi8>
  // expected-error @+1 {{the workspace would be larger than 128 TiB}}
  %b = memref.alloc() : memref<140737488355328xi8>
  memref.copy %a, %b : memref<140737488355328xi8> to memref<140737488355328xi8>
  return
}

// -----

func.func @unstructured() {
  // expected-error @+1 {{its function branches by cf ops}}
  %a = memref.alloc() : memref<f32>
  cf.br ^end
^end:
  return
}

// -----

// CHECK-LABEL: @a_function_that_is_called()
// CHECK-NEXT:  memref.alloc
func.func @a_function_that_is_called() {
  %buffer = memref.alloc() : memref<4xf32>
  call @a_function_that_is_called() : () -> ()
  return
}
