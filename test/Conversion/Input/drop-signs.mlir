// RUN: ingle-opt %s --ingle-drop-signs --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @casts
// CHECK-SAME:  (%[[X:.+]]: tensor<2xi8> {ingle.unsigned}, %[[N:.+]]: i32)
// CHECK-SAME:  -> (tensor<2xi8> {ingle.unsigned}, i32, tensor<2xi32>)
// CHECK-NEXT:  %[[SUM:.+]] = arith.addi %[[X]], %[[X]]
// CHECK-NEXT:  %[[WIDE:.+]] = arith.constant dense<[1, -1]> : tensor<2xi32>
// CHECK-NEXT:  return %[[SUM]], %[[N]], %[[WIDE]]
func.func @casts(%x: tensor<2xui8>, %n: si32) -> (tensor<2xui8>, si32, tensor<2xi32>) {
  %bits = builtin.unrealized_conversion_cast %x : tensor<2xui8> to tensor<2xi8>
  %sum = arith.addi %bits, %bits : tensor<2xi8>
  %y = tensor.bitcast %sum : tensor<2xi8> to tensor<2xui8>
  %wide = arith.constant dense<[1, 4294967295]> : tensor<2xui32>
  %z = tensor.bitcast %wide : tensor<2xui32> to tensor<2xi32>
  return %y, %n, %z : tensor<2xui8>, si32, tensor<2xi32>
}

// CHECK-LABEL: @buffer
// CHECK-SAME:  memref<2xui8>)
func.func @buffer(%x: memref<2xui8>) {
  return
}

// -----

// CHECK: ingle.weight_data = {key = dense<[1, -1]> : tensor<2xi16>}
module attributes {ingle.weight_data = {key = dense<[1, 65535]> : tensor<2xui16>}} {
  // CHECK: @own_weight(%{{.+}}: tensor<2xi16> {ingle.name = "key"})
  func.func @own_weight(%key: tensor<2xui16> {ingle.name = "key"}) attributes {ingle.num_inputs = 0} {
    return
  }
}

// -----

// expected-error @+4 {{cannot compile 'wide': argument 'key' is 'tensor<2xui32>', but uint8 is a library's only unsigned dtype}}
// expected-note @+3 {{pass the same bits as 'tensor<2xi32>'}}
// expected-error @+2 {{cannot compile 'wide': result 0 is 'tensor<2xui64>'}}
// expected-note @+1 {{pass the same bits as 'tensor<2xi64>'}}
func.func @wide(%key: tensor<2xui32> {ingle.name = "key"}) -> tensor<2xui64> {
  %zeros = arith.constant dense<0> : tensor<2xui64>
  return %zeros : tensor<2xui64>
}
