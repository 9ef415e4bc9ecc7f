// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-verify-library

// The cause is reported, not all that it keeps from being lowered.
func.func @forward() -> tensor<f32> {
  %one = arith.constant 1.0 : f32
  // expected-error @+1 {{cannot compile tensor.from_elements}}
  %y = tensor.from_elements %one : tensor<f32>
  return %y : tensor<f32>
}

// -----

// expected-error @+1 {{the module has no @ingle_library}}
module {
  llvm.func @forward() {
    llvm.return
  }
}
