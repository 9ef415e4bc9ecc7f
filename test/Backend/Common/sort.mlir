// RUN: ingle-opt %s --convert-te-to-loops | FileCheck %s

// A key sinks into the heap only if it is below the top.
// CHECK-LABEL: @few_of_many
// CHECK-NOT:   memref.alloc
// CHECK:       scf.parallel
// CHECK:         scf.while
// CHECK:         scf.if
// CHECK:           scf.while
// CHECK:         scf.while
func.func @few_of_many(%x: tensor<2x9000xi32>) -> (tensor<2x5xi32>, tensor<2x5xi64>) {
  %y:2 = te.sort %x : tensor<2x9000xi32> -> tensor<2x5xi32>, tensor<2x5xi64>
  return %y#0, %y#1 : tensor<2x5xi32>, tensor<2x5xi64>
}

// CHECK-LABEL: @all_of_few
// CHECK-NOT:   {{scf.parallel|scf.if}}
// CHECK:       return
func.func @all_of_few(%x: tensor<2x9xi64>) -> tensor<2x9xi64> {
  %y:2 = te.sort %x : tensor<2x9xi64> -> tensor<2x9xi64>, tensor<2x9xi64>
  return %y#1 : tensor<2x9xi64>
}
