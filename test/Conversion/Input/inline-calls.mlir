// RUN: ingle-opt %s --ingle-inline-calls --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-NOT:   @table
// CHECK-NOT:   @twice
func.func private @table() -> tensor<2xf32> {
  %table = arith.constant dense<[3.0, 5.0]> : tensor<2xf32>
  return %table : tensor<2xf32>
}

func.func private @twice(%v: f32) -> f32 {
  %sum = arith.addf %v, %v : f32
  return %sum : f32
}

// CHECK-LABEL: func.func private @written_for_te
func.func private @written_for_te(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %sized = te.sized %x [%n] : tensor<?xf32>
  return %sized : tensor<?xf32>
}

// CHECK-LABEL: @main
// CHECK:       arith.constant dense<[3.0
// CHECK:       linalg.map
// CHECK-NOT:   call
// CHECK:       arith.addf
// CHECK:       call @written_for_te
func.func @main(%x: tensor<?xf32>, %n: index) -> (tensor<2xf32>, tensor<?xf32>) {
  %table = call @table() : () -> tensor<2xf32>
  %y = linalg.map ins(%table : tensor<2xf32>) outs(%table : tensor<2xf32>) (%v: f32, %old: f32) {
    %sum = func.call @twice(%v) : (f32) -> f32
    linalg.yield %sum : f32
  }
  %z = call @written_for_te(%x, %n) : (tensor<?xf32>, index) -> tensor<?xf32>
  return %y, %z : tensor<2xf32>, tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func private @no_upstream_ops
func.func private @no_upstream_ops(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}

// CHECK: call @no_upstream_ops
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = call @no_upstream_ops(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @forever(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = math.exp %x : tensor<2xf32>
  // expected-error @below {{'forever' calls itself here}}
  %z = call @forever(%y) : (tensor<2xf32>) -> tensor<2xf32>
  return %z : tensor<2xf32>
}
