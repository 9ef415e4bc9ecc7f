// RUN: ingle-opt %s --emit-bytecode | ingle-opt | ingle-opt | FileCheck %s

!x = tensor<2x5xf32>

func.func @syntax(%x: !x, %row: tensor<2xf32>, %at: tensor<2x2xi64>, %places: tensor<2x5xi32>) {
  // CHECK: tm_tensor.scan dimension(1) inclusive(true) ins(%{{.+}} : tensor<2x5xf32>) outs(%{{.+}} : tensor<2x5xf32>, tensor<2xf32>) {
  // CHECK:   tm_tensor.yield %{{.+}} : f32
  // CHECK: } -> tensor<2x5xf32>, tensor<2xf32>
  %0:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : !x) outs(%x, %row : !x, tensor<2xf32>) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> !x, tensor<2xf32>
  // CHECK: tm_tensor.scatter {dimension_map = array<i64: 0, 1>} unique_indices(false) ins(
  %1 = tm_tensor.scatter {dimension_map = array<i64: 0, 1>} unique_indices(false)
      ins(%row, %at : tensor<2xf32>, tensor<2x2xi64>) outs(%x : !x) {
  ^body(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> !x
  // CHECK: tm_tensor.sort dimension(1) outs(
  %2 = tm_tensor.sort dimension(1) outs(%x : !x) {
  ^body(%a: f32, %b: f32):
    %stays = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %stays : i1
  } -> !x
  // CHECK: tm_tensor.topk dimension(1) ins(%{{.+}} : tensor<2x5xf32>) outs(
  %3:2 = tm_tensor.topk dimension(1) ins(%x : !x) outs(%x, %places : !x, tensor<2x5xi32>) {
  ^body(%a: f32, %b: f32):
    %wins = arith.cmpf olt, %a, %b : f32
    tm_tensor.yield %wins : i1
  } -> !x, tensor<2x5xi32>
  // CHECK: tm_tensor.attention {scale = 5.000000e-01 : f64} ins(%{{.+}}) outs(%{{.+}}) -> tensor<2x5xf32>
  %4 = tm_tensor.attention {scale = 0.5} ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) -> !x
  return
}
