// RUN: ingle-opt %s --convert-linalg-to-te --split-input-file --verify-diagnostics | FileCheck %s

// CHECK:       module attributes {ingle.weight_data = {constant.0 = dense<[1.000000e+00, 2.000000e+00, 3.000000e+00]>
// CHECK-LABEL: @padded_convolution(
// CHECK-SAME:  %[[X:[^:]+]]: tensor<8xf32>, %[[W:[^:]+]]: tensor<3xf32> {ingle.name = "constant.0"})
// CHECK-SAME:  {ingle.num_inputs = 1 : i64}
// CHECK:       te.reduce add (%k0 < 3)
// CHECK:         te.load %[[X]][%i0 + %k0 - 1] else
// CHECK-NEXT:    te.load %[[W]][%k0]
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    te.yield
// CHECK-NOT:   tensor.
func.func @padded_convolution(%x: tensor<8xf32>) -> tensor<8xf32> {
  %zero = arith.constant 0.0 : f32
  %taps = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %bias = arith.constant dense<0.5> : tensor<8xf32>
  %padded = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<8xf32> to tensor<10xf32>
  %y = linalg.conv_1d ins(%padded, %taps : tensor<10xf32>, tensor<3xf32>)
      outs(%bias : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// CHECK-LABEL: @in_order
// CHECK:       scf.for %[[K:.+]] = %c0 to %c5
// CHECK:         te.load %arg0[%i0, %[[K]]]
// CHECK:         arith.subf
func.func @in_order(%x: tensor<2x5xf32>, %first: tensor<2xf32>) -> tensor<2xf32> {
  %y = linalg.reduce { arith.subf } ins(%x : tensor<2x5xf32>) outs(%first : tensor<2xf32>)
      dimensions = [1]
  return %y : tensor<2xf32>
}

// -----

// The places come from reductions, as the peaks do.
// CHECK-LABEL: @argmax
// CHECK-NOT:   scf.for
// CHECK:       te.reduce min
// CHECK:       te.reduce max
// CHECK:       te.reduce min
// CHECK-NOT:   scf.for
func.func @argmax(%x: tensor<9xf32>, %low: tensor<f32>, %none: tensor<i64>) -> tensor<i64> {
  %y:2 = linalg.generic {iterator_types = ["reduction"],
      indexing_maps = [affine_map<(j) -> (j)>, affine_map<(j) -> ()>, affine_map<(j) -> ()>]}
      ins(%x : tensor<9xf32>) outs(%low, %none : tensor<f32>, tensor<i64>) {
  ^bb0(%v: f32, %best: f32, %place: i64):
    %j = linalg.index 0 : index
    %here = arith.index_cast %j : index to i64
    %peak = arith.maximumf %v, %best : f32
    %isBetter = arith.cmpf ogt, %v, %best : f32
    %next = arith.select %isBetter, %here, %place : i64
    linalg.yield %peak, %next : f32, i64
  } -> (tensor<f32>, tensor<i64>)
  return %y#1 : tensor<i64>
}

// -----

// No call gets past the checks, but the result has its stated type.
// CHECK-LABEL: @contradiction
// CHECK:       te.check %false, "linalg.add: sizes {} and {} must be equal"
func.func @contradiction(%x: tensor<4xf32>, %first: tensor<5xf32>) -> tensor<5xf32> {
  %open = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %y = linalg.add ins(%open, %open : tensor<?xf32>, tensor<?xf32>) outs(%first : tensor<5xf32>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// -----

// An argument may be found in a checkpoint under its name.
// CHECK-LABEL: @name_is_taken
// CHECK-SAME:  {ingle.name = "constant.0"}, %{{.+}}: tensor<2xi32> {ingle.name = "constant.1"}
func.func @name_is_taken(%w: tensor<2xi32> {ingle.name = "constant.0"}) -> tensor<2xi32>
    attributes {ingle.num_inputs = 0 : i64} {
  %own = arith.constant dense<[1, 2]> : tensor<2xi32>
  %y = arith.addi %w, %own : tensor<2xi32>
  return %y : tensor<2xi32>
}

// -----

func.func @others(%x: tensor<4xf32>, %v: f32, %buffer: memref<4xf32>, %any: tensor<*xf32>)
    -> (tensor<4xi32>, tensor<4xf32>, tensor<4xf32>) {
  // expected-error @below {{cannot compile tensor.bitcast: state it with linalg.generic or te.compute}}
  %bits = tensor.bitcast %x : tensor<4xf32> to tensor<4xi32>
  // expected-error @below {{the number of axes must be known when compiling}}
  %ranked = tensor.cast %any : tensor<*xf32> to tensor<4xf32>
  // expected-error @below {{cannot compile linalg.fill: state it with linalg.generic on tensors}}
  linalg.fill ins(%v : f32) outs(%buffer : memref<4xf32>)
  // expected-error @below {{cannot compile arith.constant: its data was elided}}
  %elided = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return %bits, %ranked, %elided : tensor<4xi32>, tensor<4xf32>, tensor<4xf32>
}

func.func @softmax_of_integers(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @below {{its input, its output and its one result must have floats of one type}}
  %y = linalg.softmax dimension(0) ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

func.func private @hidden() -> tensor<2xi32> {
  // expected-error @below {{a weight must be in a public function; run --inline first}}
  %weight = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %weight : tensor<2xi32>
}

func.func @bodies(%x: tensor<4xf32>, %y: tensor<4x4xf32>, %buffer: memref<f32>)
    -> (tensor<4x4xf32>, tensor<4xf32>) {
  // expected-error @below {{where its body reads partial results, each element of a result must be one point}}
  %diagonal = linalg.generic {iterator_types = ["parallel"],
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>]}
      ins(%x : tensor<4xf32>) outs(%y : tensor<4x4xf32>) {
  ^bb0(%v: f32, %old: f32):
    %e = math.exp %old : f32
    linalg.yield %e : f32
  } -> tensor<4x4xf32>
  // expected-error @below {{cannot compile linalg.generic: its body has memref.store}}
  %stored = linalg.generic {iterator_types = ["parallel"], indexing_maps = [affine_map<(i) -> (i)>]}
      outs(%x : tensor<4xf32>) {
  ^bb0(%v: f32):
    memref.store %v, %buffer[] : memref<f32>
    linalg.yield %v : f32
  } -> tensor<4xf32>
  return %diagonal, %stored : tensor<4x4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: @widened_by_each_reader
// CHECK-NOT:   arith.extf
// CHECK:       te.reduce add
// CHECK-NEXT:    te.load %arg0
// CHECK-NEXT:    arith.extf
// CHECK:       te.load %arg0
// CHECK-NEXT:  arith.extf
// CHECK-NEXT:  math.exp
func.func @widened_by_each_reader(%x: tensor<8xf32>) -> (tensor<f64>, tensor<8xf64>) {
  %zero = arith.constant dense<0.0> : tensor<f64>
  %wide = arith.extf %x : tensor<8xf32> to tensor<8xf64>
  %sum = linalg.reduce { arith.addf } ins(%wide : tensor<8xf64>) outs(%zero : tensor<f64>) dimensions = [0]
  %powers = math.exp %wide : tensor<8xf64>
  return %sum, %powers : tensor<f64>, tensor<8xf64>
}

// CHECK-LABEL: @widened_once_for_a_product
// CHECK:       arith.extf
// CHECK-NOT:   arith.extf
func.func @widened_once_for_a_product(%x: tensor<8x8xf32>) -> tensor<8x8xf64> {
  %wide = arith.extf %x : tensor<8x8xf32> to tensor<8x8xf64>
  %y = linalg.matmul ins(%wide, %wide : tensor<8x8xf64>, tensor<8x8xf64>)
      outs(%wide : tensor<8x8xf64>) -> tensor<8x8xf64>
  return %y : tensor<8x8xf64>
}
