// RUN: ingle-opt %s --ingle-wrap-scalars | FileCheck %s

// CHECK-LABEL: @method
// CHECK-SAME:  (%{{.+}}: tensor<2xf32>, %[[N:.+]]: tensor<i64> {ingle.name = "n"}) -> tensor<i64>
// CHECK-NEXT:  %[[READ:.+]] = tensor.extract %[[N]][]
// CHECK-NEXT:  %[[INDEX:.+]] = arith.index_cast %[[READ]] : i64 to index
// CHECK-NEXT:  %[[WIDE:.+]] = arith.index_cast %[[INDEX]] : index to i64
// CHECK-NEXT:  %[[WRAPPED:.+]] = tensor.splat %[[WIDE]] : tensor<i64>
// CHECK-NEXT:  return %[[WRAPPED]]
func.func @method(%x: tensor<2xf32>, %n: index {ingle.name = "n"}) -> index {
  return %n : index
}

// CHECK: @hidden(%{{.+}}: f32)
func.func private @hidden(%v: f32) {
  call @called(%v) : (f32) -> ()
  return
}

// CHECK: @called(%{{.+}}: f32)
func.func @called(%v: f32) {
  return
}

// CHECK: @task(%{{.+}}: f32)
func.func @task(%v: f32) attributes {ingle.task} {
  return
}

// CHECK: @bufferized(%{{.+}}: f32, %{{.+}}: memref<2xf32>)
func.func @bufferized(%v: f32, %y: memref<2xf32>) {
  return
}
