// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --convert-te-to-loops | FileCheck %s
// RUN: ingle-opt %s --ingle-bufferize --ingle-emit-loops=scalar | FileCheck %s --check-prefix=SCALAR

// SCALAR-LABEL: @a_scan_across_columns
// SCALAR-NOT:   vector<
// SCALAR-LABEL: @bags

!m = tensor<512x512xf32>

// CHECK-LABEL: @a_scan_across_columns
// CHECK:       scf.parallel
// CHECK:         arith.addf {{.*}} : vector<8xf64>
// CHECK:         arith.truncf {{.*}} to vector<8xf32>
func.func @a_scan_across_columns(%x: !m, %zero: f64) -> !m {
  %y = te.scan (%i, %j) along 0 from(%zero : f64) : !m {
    %v = te.load %x[%i, %j] : !m
    %wide = arith.extf %v : f32 to f64
    te.yield %wide : f64
  } combine (%a: f64, %b: f64) {
    %sum = arith.addf %a, %b : f64
    te.yield %sum : f64
  }
  return %y : !m
}

// CHECK-LABEL:   @rows_in_order
// CHECK:         scf.parallel
// CHECK-COUNT-4:   arith.mulf {{.*}} : f32
func.func @rows_in_order(%x: !m, %one: f32) -> !m {
  %y = te.scan (%i, %j) along 1 from(%one) : !m {
    %v = te.load %x[%i, %j] : !m
    te.yield %v : f32
  } combine (%a: f32, %b: f32) {
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %y : !m
}

// The first loop adds up each chunk, and the second scans it.
// CHECK-LABEL:   @a_long_unordered_row
// CHECK:         scf.parallel
// CHECK-NOT:       vector.shuffle
// CHECK:         scf.parallel
// CHECK-COUNT-3:   vector.shuffle
func.func @a_long_unordered_row(%x: tensor<999999xi32>, %zero: i32) -> tensor<999999xi32> {
  %y = te.scan (%i) along 0 unordered from(%zero) : tensor<999999xi32> {
    %v = te.load %x[%i] : tensor<999999xi32>
    te.yield %v : i32
  } combine (%a: i32, %b: i32) {
    %sum = arith.addi %a, %b : i32
    te.yield %sum : i32
  }
  return %y : tensor<999999xi32>
}

// Threads share the rows, and in each the places are loaded before any write.
// CHECK-LABEL:   @a_scatter_within_rows
// CHECK:         scf.parallel
// CHECK:           vector.load {{.*}} vector<8xi8>
// CHECK-COUNT-8:   memref.store
func.func @a_scatter_within_rows(%x: !m, %places: tensor<512x512xi8>, %v: f32) -> !m {
  %y = te.scatter (%i < 512, %j < 512) into %x : !m {
    %place = te.load %places[%i, %j] : tensor<512x512xi8>
    %at = arith.index_castui %place : i8 to index
    te.put %v at [%i, %at] : f32
  }
  return %y : !m
}

// Only the copy of its destination uses threads.
// CHECK-LABEL: @a_scatter_that_may_collide
// CHECK:       scf.parallel
// CHECK-NOT:   memref.store
// CHECK:       scf.reduce
// CHECK-NOT:   scf.parallel
// CHECK:       return
func.func @a_scatter_that_may_collide(%x: !m, %places: tensor<512x512xi8>, %v: f32) -> !m {
  %y = te.scatter (%i < 512, %j < 512) into %x : !m {
    %place = te.load %places[%i, %j] : tensor<512x512xi8>
    %at = arith.index_castui %place : i8 to index
    te.put %v at [0, %at] : f32
  }
  return %y : !m
}

// CHECK-LABEL:   @bags
// CHECK:         scf.parallel
// CHECK-COUNT-2:   memref.prefetch
// CHECK:           arith.maximumf {{.*}} : vector<32xf32>
func.func @bags(%table: tensor<65536x32xf32>, %ids: tensor<512x256xi16>, %counts: tensor<512xi8>)
    -> tensor<512x32xf32> {
  %y = te.compute (%i, %j) : tensor<512x32xf32> {
    %count = te.load %counts[%i] : tensor<512xi8>
    %n = arith.index_castui %count : i8 to index
    %peak = te.reduce max (%k < %n) : f32 {
      %id = te.load %ids[%i, %k] : tensor<512x256xi16>
      %row = arith.index_castui %id : i16 to index
      %v = te.load %table[%row, %j] : tensor<65536x32xf32>
      te.yield %v : f32
    }
    te.yield %peak : f32
  }
  return %y : tensor<512x32xf32>
}
