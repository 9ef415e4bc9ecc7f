// RUN: ingle-opt %s | ingle-opt | FileCheck %s
// RUN: ingle-opt %s --mlir-print-op-generic | ingle-opt | FileCheck %s

// CHECK-LABEL: @window
// CHECK: te.compute (%i0, %i1) {note} : tensor<3x4xf32> {
// CHECK:   te.reduce add (%k0 < 3, %k1 < 2) : f32 {
// CHECK:     te.load %arg0[%i0 * 2 + %k0 - 1, %i1 floordiv 2 + %k1] else %cst : tensor<6x3xf32>
func.func @window(%x: tensor<6x3xf32>) -> tensor<3x4xf32> {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%i, %j) {note} : tensor<3x4xf32> {
    %sum = te.reduce add (%k < 3, %l < 2) : f32 {
      %v = te.load %x[%i * 2 + %k - 1, %j floordiv 2 + %l] else %zero : tensor<6x3xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @argmax
// CHECK: te.compute (%i0) [%arg1] : tensor<?xf32>, tensor<?xi64> {
// CHECK:   te.reduce (%k0 < %arg1) from(%cst, %c0_i64) : f32, i64 {
// CHECK:   } combine (%a0: f32, %a1: i64, %a2: f32, %a3: i64) {
func.func @argmax(%x: tensor<?x?xf32>, %n: index) -> tensor<?xi64> {
  %lowest = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0 : i64
  %y:2 = te.compute (%i) [%n] : tensor<?xf32>, tensor<?xi64> {
    %best:2 = te.reduce (%k < %n) from(%lowest, %zero) : f32, i64 {
      %v = te.load %x[%i, %k] : tensor<?x?xf32>
      %at = arith.index_cast %k : index to i64
      te.yield %v, %at : f32, i64
    } combine (%a: f32, %p: i64, %b: f32, %q: i64) {
      %later = arith.cmpf ogt, %b, %a : f32
      %v = arith.select %later, %b, %a : f32
      %at = arith.select %later, %q, %p : i64
      te.yield %v, %at : f32, i64
    }
    te.yield %best#0, %best#1 : f32, i64
  }
  return %y#1 : tensor<?xi64>
}

// CHECK-LABEL: @in_any_order
// CHECK: te.scan (%i0) along 0 unordered from(%arg0 : f64) : tensor<8xf32> {
// CHECK: te.scatter (%{{.+}} < 8) unordered into
func.func @in_any_order(%wide: f64, %v: f32) -> tensor<8xf32> {
  %x = te.scan (%i) along 0 unordered from(%wide : f64) : tensor<8xf32> {
    te.yield %wide : f64
  } combine (%a: f64, %b: f64) {
    %sum = arith.addf %a, %b : f64
    te.yield %sum : f64
  }
  %y = te.scatter (%i < 8) unordered into %x : tensor<8xf32> { te.put %v at [%i] : f32 }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @selection
// CHECK: te.sort %arg0 at(%arg1 : tensor<?x1xi64>) [%arg2] : tensor<?x9xi32> ->
func.func @selection(%x: tensor<?x9xi32>, %ranks: tensor<?x1xi64>, %n: index) -> tensor<?x1xi32> {
  %y:2 = te.sort %x at(%ranks : tensor<?x1xi64>) [%n] : tensor<?x9xi32> -> tensor<?x1xi32>, tensor<?x1xi64>
  return %y#0 : tensor<?x1xi32>
}

// CHECK-LABEL: @cumsum
// CHECK: te.scan (%i0, %i1) along 1 from(%c0_i64) : tensor<2x8xi64> {
// CHECK: } combine (%a0: i64, %a1: i64) {
func.func @cumsum(%x: tensor<2x8xi64>) -> tensor<2x8xi64> {
  %zero = arith.constant 0 : i64
  %y = te.scan (%i, %j) along 1 from(%zero) : tensor<2x8xi64> {
    %v = te.load %x[%i, %j] : tensor<2x8xi64>
    te.yield %v : i64
  } combine (%a: i64, %b: i64) {
    %sum = arith.addi %a, %b : i64
    te.yield %sum : i64
  }
  return %y : tensor<2x8xi64>
}

// CHECK-LABEL: @checks
// CHECK: %[[V:.+]] = te.load %arg0[] : tensor<i64>
// CHECK: te.check %arg1, "{} is bad"(%[[V]])
// CHECK: te.check %arg1, "bad"{{$}}
func.func @checks(%x: tensor<i64>, %ok: i1) {
  %v = te.load %x[] : tensor<i64>
  te.check %ok, "{} is bad"(%v)
  te.check %ok, "bad"
  return
}
