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

func.func @dynamic(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{cannot compile linalg.exp: its shapes must be static}}
  %y = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @others(%x: tensor<4xf32>, %i: index, %v: f32, %buffer: memref<4xf32>)
    -> (tensor<2xf32>, tensor<6xf32>, tensor<1xf32>, tensor<4xf32>) {
  // expected-error @below {{cannot compile tensor.extract_slice: its offsets and strides must be constants}}
  %slice = tensor.extract_slice %x[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
  // expected-error @below {{cannot compile tensor.pad: it must pad with one value, by constants}}
  %padded = tensor.pad %x low[1] high[1] {
  ^bb0(%j: index):
    %edge = tensor.extract %x[%i] : tensor<4xf32>
    tensor.yield %edge : f32
  } : tensor<4xf32> to tensor<6xf32>
  // expected-error @below {{cannot compile tensor.from_elements: state it with linalg.generic or te.compute}}
  %one = tensor.from_elements %v : tensor<1xf32>
  // expected-error @below {{cannot compile linalg.fill: state it with linalg.generic on tensors}}
  linalg.fill ins(%v : f32) outs(%buffer : memref<4xf32>)
  // expected-error @below {{cannot compile arith.constant: its data was elided}}
  %elided = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return %slice, %padded, %one, %elided : tensor<2xf32>, tensor<6xf32>, tensor<1xf32>, tensor<4xf32>
}

func.func private @hidden() -> tensor<2xi32> {
  // expected-error @below {{a weight must be in a public function; run --inline first}}
  %weight = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %weight : tensor<2xi32>
}

func.func @bodies(%x: tensor<4xf32>, %y: tensor<4x4xf32>, %buffer: memref<f32>)
    -> (tensor<4x4xf32>, tensor<4xf32>) {
  // expected-error @below {{each element of a result must be one point of its parallel loops}}
  %diagonal = linalg.generic {iterator_types = ["parallel"],
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>]}
      ins(%x : tensor<4xf32>) outs(%y : tensor<4x4xf32>) {
  ^bb0(%v: f32, %old: f32):
    linalg.yield %v : f32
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
