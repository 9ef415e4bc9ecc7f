// A tuning record finds its task by this hash, of the generic form of its types and body. Each
// hash below is the one that the first release gives. If one changes, the records that users have
// stop applying: make TaskHash.cpp print the changed op or attribute as it used to be printed.

// RUN: ingle-opt %s --te-extract-tasks -o /dev/null 2>&1 | FileCheck %s

!m = tensor<4x8xf32>

// CHECK: "hash":"4a54bbf26d32a7a8","name":"packed"
func.func private @packed(%x: !m, %v: f32) -> tensor<8x5xf32> attributes {ingle.task} {
  %y = te.compute (%i, %j) {te.packed} : tensor<8x5xf32> {
    %a = te.load %x[%j, %i] else %v : !m
    te.yield %a : f32
  }
  return %y : tensor<8x5xf32>
}

// CHECK: "hash":"49433e59b2055ba0","name":"pairs"
func.func private @pairs(%x: tensor<4x2xi32>, %w: tensor<2x8xi32>) -> !m attributes {ingle.task} {
  %y = te.compute (%i, %j) : !m {
    %sum = te.reduce add (%k < 2) : f32 {
      %a = te.load %x[%i, %k] : tensor<4x2xi32>
      %b = te.load %w[%k, %j] : tensor<2x8xi32>
      %r = te.dot %a, %b : bf16, bf16 -> f32
      te.yield %r : f32
    }
    te.yield %sum : f32
  }
  return %y : !m
}

// CHECK: "hash":"b4b65377916eaa99","name":"guarded"
func.func private @guarded(%v: f32, %w: f32) -> tensor<2xf32> attributes {ingle.task} {
  %y = te.compute (%i) : tensor<2xf32> {
    %quick = te.choose %i of %v, %w : f32
    %ok = math.isfinite %quick : f32
    %r = te.fallback %ok, %quick : f32 { te.yield %v : f32 }
    te.yield %r : f32
  }
  return %y : tensor<2xf32>
}
