// RUN: not ingle-opt %s 2>&1 | FileCheck %s
// RUN: not ingle-compile %s -o %t 2>&1 | FileCheck %s
// RUN: not ingle-opt --split-input-file %s 2>&1 | FileCheck %s

// -----

// MLIR's verifier reads the shape at this axis without a check.
func.func @f(%a: tensor<2xf32>) -> tensor<4xf32> {
  // CHECK: error: cannot read '{{.*}}': the tensor.concat at {{.*}}:[[@LINE+1]] is malformed
  %0 = tensor.concat dim(-1000000000000) %a, %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
