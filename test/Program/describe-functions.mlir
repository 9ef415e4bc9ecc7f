// RUN: ingle-opt %s --split-input-file --ingle-set-target=target=x86-64 --ingle-describe-functions | FileCheck %s

// CHECK:      ingle.function_info = [{input_bytes = 7 : i64, inputs = [
// CHECK-SAME:   {dtype = "bool", name = "mask", shape = array<i64: 2, 3>},
// CHECK-SAME:   {dtype = "uint8", name = "input1", shape = array<i64>}],
// CHECK-SAME: metadata = "any \22text\22", name = "forward",
// CHECK-SAME: output_bytes = 0 : i64, outputs = [
// CHECK-SAME:   {dtype = "bfloat16", name = "empty", shape = array<i64: 5, 0>}],
// CHECK-SAME: role = "method", state_bytes = 0 : i64, target = "x86-64",
// CHECK-SAME: weight_bytes = 32 : i64, weights = [
// CHECK-SAME:   {dtype = "float64", name = "fc.weight", shape = array<i64: 4>},
// CHECK-SAME:   {dtype = "bfloat16", name = "", shape = array<i64: 5, 0>}],
// CHECK-SAME: workspace_bytes = 0 : i64}]}
func.func @forward(%mask: tensor<2x3xi1> {ingle.name = "mask"},
                   %byte: tensor<i8> {ingle.unsigned},
                   %w: tensor<4xf64> {ingle.name = "fc.weight"},
                   %e: tensor<5x0xbf16> {ingle.name = ""})
    -> (tensor<5x0xbf16> {ingle.name = "empty"})
    attributes {ingle.num_inputs = 2, ingle.metadata = "any \"text\""} {
  return %e : tensor<5x0xbf16>
}
func.func private @not_described(%x: f32) {
  return
}

// -----

// CHECK:      ingle.function_info = [{input_bytes = 4 : i64,
// CHECK-SAME: outputs = [{dtype = "int16", name = "output0", shape = array<i64: 3>}]
// CHECK-SAME: weights = [{dtype = "int16", name = "table", shape = array<i64: 3>}],
// CHECK-SAME: workspace_bytes = 128 : i64
func.func @already_lazy(%x: memref<f32>, %source: !lazy.source, %sink: !lazy.sink,
                        %workspace: memref<128xi8> {ingle.workspace}) {
  %table = lazy.get %source[0] "table" : memref<3xi16>
  lazy.set %sink[0], %table : memref<3xi16>
  lazy.release %source[0], %table : memref<3xi16>
  return
}

// -----

// CHECK: ingle.function_info = [{inputs = [], name = "kept",
module attributes {ingle.function_info = [{
    name = "kept", role = "method", target = "x86-64", workspace_bytes = 0,
    inputs = [], weights = [], outputs = []}]} {
}

// -----

// CHECK-NOT: ingle.function_info
// CHECK:     @still_torch
func.func @still_torch(%x: !torch.vtensor<[4],f32>) {
  return
}
