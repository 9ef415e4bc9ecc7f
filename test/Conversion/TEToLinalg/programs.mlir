// RUN: ingle-opt %s --convert-te-to-linalg | mlir-opt \
// RUN:   | FileCheck %s --implicit-check-not=ingle.weight_data --implicit-check-not=te.keeps_shapes

module attributes {ingle.weight_data = {table = dense<[1, 255]> : tensor<2xui8>}} {

// CHECK-LABEL: @weights(
// CHECK-SAME:    %arg0: tensor<2xi8> {bufferization.writable = false, ingle.name = "other"})
// CHECK:       %[[TABLE:.+]] = arith.constant dense<[1, -1]> : tensor<2xi8>
// CHECK:       return %[[TABLE]], %arg0
func.func @weights(%table: tensor<2xi8> {ingle.name = "table"},
                   %other: tensor<2xi8> {ingle.name = "other"})
    -> (tensor<2xi8>, tensor<2xi8>) attributes {ingle.num_inputs = 0} {
  return %table, %other : tensor<2xi8>, tensor<2xi8>
}

// Only state may be updated in place.
// CHECK-LABEL: @append(
// CHECK-SAME:    %arg0: tensor<1x4xf32> {bufferization.writable = false}
// CHECK-SAME:    %arg2: tensor<99x4xf32> {ingle.name = "cache", ingle.state})
// CHECK:       cf.assert %{{.+}}, "row ? is not below 99
// CHECK:       tensor.insert_slice %arg0 into %arg2[%{{.+}}, 0] [1, 4] [1, 1]
func.func @append(%x: tensor<1x4xf32>, %at: i64,
                  %cache: tensor<99x4xf32> {ingle.name = "cache", ingle.state})
    -> (tensor<99x4xf32> {ingle.name = "cache", ingle.state}) {
  %size = arith.constant 99 : i64
  %ok = arith.cmpi ult, %at, %size : i64
  te.check %ok, "row {} is not below {}"(%at, %size)
  %new = te.scatter (%i < 1, %j < 4) into %cache : tensor<99x4xf32> {
    %row = arith.index_cast %at : i64 to index
    %v = te.load %x[%i, %j] : tensor<1x4xf32>
    te.put %v at [%row, %j] : f32
  }
  return %new : tensor<99x4xf32>
}

// State that is only read must outlive the call.
// CHECK-LABEL: @peek(
// CHECK-SAME:    {bufferization.writable = false, ingle.name = "read", ingle.state}
// CHECK-SAME:    {ingle.name = "written", ingle.state}) ->
func.func @peek(%read: tensor<4xf32> {ingle.name = "read", ingle.state},
                %written: tensor<4xf32> {ingle.name = "written", ingle.state})
    -> (tensor<4xf32> {ingle.name = "read"}, tensor<4xf32> {ingle.name = "written", ingle.state}) {
  return %written, %read : tensor<4xf32>, tensor<4xf32>
}

// These are valid if %n is 0, but upstream's verifier refuses them as slices.
// CHECK-LABEL: @out_of_bounds
// CHECK-NOT:     _slice
// CHECK:         tensor.extract %arg0
// CHECK-COUNT-2: tensor.insert %
// CHECK-NOT:     _slice
// CHECK:         return
func.func @out_of_bounds(%x: tensor<4xf32>, %n: index, %v: f32)
    -> (tensor<?xf32>, tensor<4xf32>, tensor<4xf32>) {
  %tail = te.compute (%i) [%n] : tensor<?xf32> {
    %element = te.load %x[%i + 4] : tensor<4xf32>
    te.yield %element : f32
  }
  %after = te.scatter (%i < %n) into %x : tensor<4xf32> {
    te.put %v at [%i + 4] : f32
  }
  %before = te.scatter (%i < %n) into %x : tensor<4xf32> {
    te.put %v at [%i - 1] : f32
  }
  return %tail, %after, %before : tensor<?xf32>, tensor<4xf32>, tensor<4xf32>
}

// The last point wins, which a slice cannot say.
// CHECK-LABEL: @overwrite
// CHECK:       scf.for
// CHECK:         tensor.insert %
func.func @overwrite(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.scatter (%i < 4) into %x : tensor<4xf32> {
    %v = te.load %x[%i] : tensor<4xf32>
    te.put %v at [0] : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @loop
// CHECK:       scf.for
// CHECK:         scf.for {{.+}} -> (f64, tensor<?xf32>)
// CHECK:           arith.addf
// CHECK-NEXT:      arith.truncf
// CHECK-NEXT:      tensor.insert
func.func @loop(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %y = scf.for %step = %c0 to %n step %c1 iter_args(%now = %x) -> tensor<?xf32> {
    %sums = te.scan (%i) [%n] along 0 from(%zero : f64) : tensor<?xf32> {
      %v = te.load %now[%i] : tensor<?xf32>
      %wide = arith.extf %v : f32 to f64
      te.yield %wide : f64
    } combine (%a: f64, %b: f64) {
      %sum = arith.addf %a, %b : f64
      te.yield %sum : f64
    }
    scf.yield %sums : tensor<?xf32>
  } {te.keeps_shapes}
  return %y : tensor<?xf32>
}

}
