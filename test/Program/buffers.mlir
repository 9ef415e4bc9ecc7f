// RUN: ingle-opt %s --convert-te-to-loops -o %t && FileCheck %s --implicit-check-not=vector < %t
// RUN: ingle-opt %t --convert-te-to-loops | diff %t -

!row = tensor<4xf32>

// CHECK-LABEL: @bools_are_bytes(%arg0: memref<4xi8>, %arg1: memref<4xi8>) {
// CHECK:       scf.for %[[I:.+]] =
// CHECK-NEXT:    memref.load %arg0[%[[I]]]
// CHECK-NEXT:    arith.trunci
// CHECK-NEXT:    %[[BYTE:.+]] = arith.extui
// CHECK-NEXT:    memref.store %[[BYTE]], %arg1[%[[I]]]
func.func @bools_are_bytes(%x: tensor<4xi1>) -> tensor<4xi1> {
  %y = te.compute (%i) : tensor<4xi1> {
    %v = te.load %x[%i] : tensor<4xi1>
    te.yield %v : i1
  }
  return %y : tensor<4xi1>
}

// CHECK-LABEL: @a_guard_never_reads_out_of_bounds
// CHECK:       %[[OK:.+]] = arith.cmpi ult, %arg1, %c4
// CHECK:       %[[AT:.+]] = arith.select %[[OK]], %arg1, %c0
// CHECK:       %[[V:.+]] = memref.load %arg0[%[[AT]]]
// CHECK:       arith.select %[[OK]], %[[V]], %arg2
func.func @a_guard_never_reads_out_of_bounds(%x: !row, %i: index, %pad: f32) -> f32 {
  %v = te.load %x[%i] else %pad : !row
  return %v : f32
}

// CHECK-LABEL: @fill(%arg0: f32, %arg1: memref<4xf32>) {
func.func private @fill(%v: f32) -> !row {
  %y = te.compute (%i) : !row { te.yield %v : f32 }
  return %y : !row
}

// CHECK-LABEL: @results_are_computed_in_place_once
// CHECK-NEXT:  %[[TEMPORARY:.+]] = memref.alloc
// CHECK-NEXT:  call @fill(%arg0, %[[TEMPORARY]])
// CHECK-NEXT:  call @fill(%arg0, %arg2)
// CHECK:       memref.copy %{{.+}}, %arg3
// CHECK-NEXT:  memref.copy %arg1, %arg4
func.func @results_are_computed_in_place_once(%v: f32, %x: !row) -> (!row, !row, !row) {
  %temporary = call @fill(%v) : (f32) -> !row
  %y = call @fill(%v) : (f32) -> !row
  return %y, %y, %x : !row, !row, !row
}

// CHECK-LABEL: @a_sink_gives_the_memory
// CHECK-NEXT:  %[[Y:.+]] = lazy.reserve %arg2[0]
// CHECK-NEXT:  call @fill(%arg0, %[[Y]])
// CHECK-NEXT:  lazy.set %arg2[0], %[[Y]]
// CHECK-NEXT:  %[[COPY:.+]] = lazy.reserve %arg2[1]
// CHECK-NEXT:  memref.copy %arg1, %[[COPY]]
// CHECK-NEXT:  lazy.set %arg2[1], %[[COPY]]
func.func @a_sink_gives_the_memory(%v: f32, %x: !row, %sink: !lazy.sink) {
  %y = call @fill(%v) : (f32) -> !row
  lazy.set %sink[0], %y : !row
  lazy.set %sink[1], %x : !row
  return
}

// CHECK-LABEL: @a_loop_swaps_through_a_third_buffer
// CHECK-NEXT:  memref.copy %arg0, %arg3
// CHECK-NEXT:  memref.copy %arg1, %arg4
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    %[[SAVED:.+]] = memref.alloc
// CHECK-NEXT:    memref.copy %arg3, %[[SAVED]]
// CHECK-NEXT:    memref.copy %arg4, %arg3
// CHECK-NEXT:    memref.copy %[[SAVED]], %arg4
func.func @a_loop_swaps_through_a_third_buffer(%x: !row, %y: !row, %n: index) -> (!row, !row) {
  %r:2 = scf.for %t = %n to %n step %n iter_args(%a = %x, %b = %y) -> (!row, !row) {
    scf.yield %b, %a : !row, !row
  }
  return %r#0, %r#1 : !row, !row
}

// CHECK-LABEL: @a_scan_carries_its_value
// CHECK:       scf.for %[[I:.+]] = {{.*}} iter_args(%[[BEFORE:.+]] = %arg0)
// CHECK-NEXT:    %[[AFTER:.+]] = arith.addf %[[BEFORE]], %arg1
// CHECK-NEXT:    memref.store %[[AFTER]], %arg2[%[[I]]]
// CHECK-NEXT:    scf.yield %[[AFTER]]
func.func @a_scan_carries_its_value(%zero: f32, %v: f32) -> !row {
  %y = te.scan (%i) along 0 from(%zero) : !row { te.yield %v : f32 } combine (%a: f32, %b: f32) {
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  return %y : !row
}
