// RUN: ingle-opt %s --split-input-file --convert-torch-to-te --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @step
// CHECK-SAME:    tensor<f64>, %arg1: tensor<i64> {ingle.name = "count", ingle.state}
// CHECK-SAME:    tensor<2xf32> {ingle.name = "h", ingle.state}
// CHECK-SAME:    -> (tensor<f64>, tensor<i1>, tensor<2xf32> {ingle.name = "h", ingle.state})
// CHECK:         %[[SCALE:.+]] = te.load %arg0[]
// CHECK:         te.yield %[[SCALE]] : f64
// CHECK:         arith.constant true
func.func @step(%scale: !torch.float, %count: !torch.int {ingle.name = "count", ingle.state},
                %h: !torch.vtensor<[2],f32> {ingle.name = "h", ingle.state})
    -> (!torch.float, !torch.bool, !torch.vtensor {ingle.name = "h", ingle.state}) {
  %true = torch.constant.bool true
  %0 = torch.aten.tanh %h : !torch.vtensor<[2],f32> -> !torch.vtensor
  return %scale, %true, %0 : !torch.float, !torch.bool, !torch.vtensor
}

// CHECK-LABEL: @first
// CHECK-SAME:    -> (tensor<i64> {ingle.name = "count", ingle.state}, tensor<2xf32>
// CHECK-SAME:    ingle.initializer
func.func @first() -> (!torch.int {ingle.name = "count", ingle.state},
                       !torch.vtensor<[2],f32> {ingle.name = "h", ingle.state}) attributes {ingle.initializer} {
  %int7 = torch.constant.int 7
  %0 = torch.vtensor.literal(dense<0.0> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  return %int7, %0 : !torch.int, !torch.vtensor<[2],f32>
}

// CHECK-LABEL: @writes_back
// CHECK-SAME:    -> (tensor<2xf32> {ingle.writes_back = 0 : i64})
func.func @writes_back(%x: !torch.vtensor<[2],f32>) -> (!torch.vtensor {ingle.writes_back = 0}) {
  %0 = torch.aten.relu %x : !torch.vtensor<[2],f32> -> !torch.vtensor
  return %0 : !torch.vtensor
}

// -----

func.func @grow(%x: !torch.vtensor<[3],f32>) -> (!torch.vtensor<[3],f32> {ingle.name = "h", ingle.state}) {
  // expected-error @below {{cannot compile @grow: it changes the state 'h' from float32[2] to float32[3]}}
  // expected-note @below {{in __init__}}
  return %x : !torch.vtensor<[3],f32>
}

func.func @first(%w: !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32> {ingle.name = "h", ingle.state})
    attributes {ingle.initializer, ingle.num_inputs = 0} {
  return %w : !torch.vtensor<[2],f32>
}

func.func @retypes(%x: !torch.vtensor<[2],si8>) -> (!torch.vtensor {ingle.writes_back = 0}) {
  %0 = torch.aten.exp %x : !torch.vtensor<[2],si8> -> !torch.vtensor
  // expected-error @below {{it changes input 1 from int8[2] to float32[2]}}
  // expected-note @below {{return the new tensor}}
  return %0 : !torch.vtensor
}

func.func @nowhere(%n: !torch.int) -> (!torch.int {ingle.writes_back = 0}) {
  // expected-error @below {{result 1 writes back to no tensor argument}}
  return %n : !torch.int
}
