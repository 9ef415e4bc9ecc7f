// RUN: ingle-opt %s --ingle-to-llvm | sed 's/\\22/"/g' | FileCheck %s
// RUN: ingle-opt %s --ingle-set-target --ingle-describe-functions | FileCheck %s --check-prefix=INFO

// INFO:      name = "swap"
// INFO-SAME: writes_back = 0 : i64
// INFO-SAME: role = "method", state_bytes = 32 : i64
// INFO-SAME: role = "initializer", state_bytes = 40 : i64

// CHECK-LABEL: llvm.func internal @method.swap
// CHECK-SAME:  (%[[INSTANCE:[^:]+]]: !llvm.ptr
// CHECK:       llvm.call
// CHECK:       %[[OFFSET:.+]] = llvm.mlir.constant(32 : i64)
// CHECK-NEXT:  %[[FLAG:.+]] = llvm.getelementptr %[[INSTANCE]][%[[OFFSET]]]
// CHECK-NEXT:  %[[ONE:.+]] = llvm.mlir.constant(1 : i32)
// CHECK-NEXT:  llvm.store %[[ONE]], %[[FLAG]]
// CHECK-NOT:   llvm.call
// CHECK:       llvm.return
func.func @swap(%x: tensor<4xf32>,
                %b: tensor<4xf32> {ingle.name = "b", ingle.state},
                %a: tensor<4xf32> {ingle.name = "a", ingle.state})
    -> (tensor<4xf32> {ingle.writes_back = 0},
        tensor<4xf32> {ingle.name = "a", ingle.state},
        tensor<4xf32> {ingle.name = "b", ingle.state}) {
  return %a, %b, %a : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// CHECK:      "inputs":[{"dtype":"float32","name":"input0","shape":[4]}],
// CHECK-SAME: "outputs":[{"dtype":"float32","name":"output0","shape":[4],"writes_back":0}]
// CHECK-SAME: "outputs":[],"role":"initializer","weights":[{"dtype":"float32","name":"first"
// CHECK-SAME: "state":[{"dtype":"float32","name":"a","shape":[4]},{"dtype":"float32","name":"b","shape":[4]},{"dtype":"int64","name":"n","shape":[]}]
func.func @start(%first: tensor<4xf32> {ingle.name = "first"})
    -> (tensor<4xf32> {ingle.name = "a", ingle.state},
        tensor<4xf32> {ingle.name = "b", ingle.state},
        tensor<i64> {ingle.name = "n", ingle.state})
    attributes {ingle.initializer, ingle.num_inputs = 0} {
  %zero = arith.constant 0 : i64
  %n = te.compute () : tensor<i64> {
    te.yield %zero : i64
  }
  return %first, %first, %n : tensor<4xf32>, tensor<4xf32>, tensor<i64>
}
