// RUN: ingle-opt %s --split-input-file --convert-te-to-loops | FileCheck %s

// Each run of 32 terms starts from zero, and so does each run of 32 such runs.
// CHECK-LABEL: @long_sum
// CHECK:       %[[ZERO:.+]] = arith.constant 0.0{{.*}} : f32
// CHECK:       scf.for
// CHECK:         scf.for {{.*}} iter_args(%{{.+}} = %[[ZERO]])
// CHECK:           %[[PART:.+]] = scf.for {{.*}} iter_args(%{{.+}} = %[[ZERO]])
// CHECK:             memref.load
// CHECK:           arith.addf %{{.+}}, %[[PART]]
func.func @long_sum(%x: tensor<2000xf32>) -> tensor<f32> {
  %y = te.compute () : tensor<f32> {
    %sum = te.reduce add (%k < 2000) : f32 {
      %v = te.load %x[%k] : tensor<2000xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: @exact_sum
// CHECK:       scf.for
// CHECK-NOT:   scf.for
func.func @exact_sum(%x: tensor<2000xi32>) -> tensor<i32> {
  %y = te.compute () : tensor<i32> {
    %sum = te.reduce add (%k < 2000) : i32 {
      %v = te.load %x[%k] : tensor<2000xi32>
      te.yield %v : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<i32>
}
