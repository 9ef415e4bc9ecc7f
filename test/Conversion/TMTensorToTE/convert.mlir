// RUN: ingle-opt %s --convert-tm-tensor-to-te | FileCheck %s --implicit-check-not=tm_tensor

!x = tensor<2x5xf32>

// CHECK-LABEL: @scan
// CHECK:       te.scan (%{{.+}}) along 1
func.func @scan(%x: !x, %zeros: tensor<2xf32>) -> !x {
  %y:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : !x) outs(%x, %zeros : !x, tensor<2xf32>) {
  ^body(%a: f32, %b: f32):
    %sum = arith.addf %b, %a : f32
    tm_tensor.yield %sum : f32
  } -> !x, tensor<2xf32>
  return %y#0 : !x
}

// The scatter is straight into the destination, so that it can be done in place.
// CHECK-LABEL: @scatter
// CHECK-SAME:  (%[[X:[^:]*]]:
// CHECK:       te.check %{{.+}}, "index {} is out of range for size {}"
// CHECK:       %[[Y:.+]] = te.scatter {{.+}} into %[[X]]
// CHECK:       combine (%[[OLD:.+]]: f32, %[[NEW:.+]]: f32)
// CHECK-NEXT:    arith.subf %[[OLD]], %[[NEW]]
// CHECK:       return %[[Y]]
func.func @scatter(%x: !x, %rows: tensor<3x5xf32>, %at: tensor<3x1xi32>) -> !x {
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%rows, %at : tensor<3x5xf32>, tensor<3x1xi32>) outs(%x : !x) {
  ^body(%new: f32, %old: f32):
    %rest = arith.subf %old, %new : f32
    tm_tensor.yield %rest : f32
  } -> !x
  return %y : !x
}

// CHECK-LABEL: @sort
// CHECK:       te.sort %{{.+}} : tensor<5x2xi32>
func.func @sort(%x: !x) -> !x {
  %y = tm_tensor.sort dimension(0) outs(%x : !x) {
  ^body(%a: f32, %b: f32):
    %stays = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %stays : i1
  } -> !x
  return %y : !x
}

// CHECK-LABEL: @attention
// CHECK-NOT:   te.compute
// CHECK:       te.attention
func.func @attention(%x: !x, %mask: tensor<2x2xi1>) -> !x {
  %y = tm_tensor.attention ins(%x, %x, %x, %mask : !x, !x, !x, tensor<2x2xi1>) outs(%x : !x) -> !x
  return %y : !x
}
