// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --convert-te-to-loops | FileCheck %s

// A vector of keys goes near the heap only if one of them is below its top.
// CHECK-LABEL: @few_of_many
// CHECK-NOT:   memref.alloc
// CHECK:       scf.parallel
// CHECK:         vector.load {{.*}} vector<32xi32>
// CHECK:         math.cttz
// CHECK:         scf.if
// CHECK:           scf.while
func.func @few_of_many(%x: tensor<2x9000xi32>) -> (tensor<2x5xi32>, tensor<2x5xi64>) {
  %y:2 = te.sort %x : tensor<2x9000xi32> -> tensor<2x5xi32>, tensor<2x5xi64>
  return %y#0, %y#1 : tensor<2x5xi32>, tensor<2x5xi64>
}

// Few keys are counted, with no loop over digits.
// CHECK-LABEL: @all_of_few
// CHECK-NOT:   {{math.ctlz|scf.while}}
// CHECK:       arith.cmpi slt, {{.*}} vector<8xi64>
// CHECK-NOT:   {{math.ctlz|scf.while}}
// CHECK:       return
func.func @all_of_few(%x: tensor<2x9xi64>) -> tensor<2x9xi64> {
  %y:2 = te.sort %x : tensor<2x9xi64> -> tensor<2x9xi64>, tensor<2x9xi64>
  return %y#1 : tensor<2x9xi64>
}

// Threads share each pass of a radix sort, in the workspace.
// CHECK-LABEL: @a_long_row
// CHECK:       memref.alloc() : memref<400004xi32>
// CHECK:       math.ctlz
// CHECK:       scf.for
// CHECK:         scf.parallel
// CHECK:         scf.parallel
func.func @a_long_row(%x: tensor<100000xi32>) -> tensor<100000xi64> {
  %y:2 = te.sort %x : tensor<100000xi32> -> tensor<100000xi32>, tensor<100000xi64>
  return %y#1 : tensor<100000xi64>
}

// A selection moves no key, so it needs only counters.
// CHECK-LABEL: @one_rank
// CHECK-NOT:   memref.alloc() : memref<{{......}}xi64>
// CHECK:       scf.parallel
// CHECK-NOT:   memref.alloc
// CHECK:       return
func.func @one_rank(%x: tensor<100000xi64>, %rank: tensor<1xi64>) -> tensor<1xi64> {
  %y:2 = te.sort %x at(%rank : tensor<1xi64>) : tensor<100000xi64> -> tensor<1xi64>, tensor<1xi64>
  return %y#1 : tensor<1xi64>
}

// A task has no workspace, and a heap needs none.
// CHECK-LABEL: @in_a_task
// CHECK-NOT:   memref.alloc() : memref<400004xi32>
// CHECK:       scf.while
func.func private @in_a_task(%x: tensor<100000xi32>) -> tensor<100000xi64> {
  %y:2 = te.sort %x : tensor<100000xi32> -> tensor<100000xi32>, tensor<100000xi64>
  return %y#1 : tensor<100000xi64>
}

// CHECK-LABEL:   @a_router
// CHECK-NOT:     {{memref.alloca|scf.while|scf.if}}
// CHECK-COUNT-2: vector.reduction <minsi>
// CHECK-NOT:     {{memref.alloca|scf.while|scf.if}}
func.func @a_router(%x: tensor<8x32xi32>) -> tensor<8x2xi64> {
  %y:2 = te.sort %x : tensor<8x32xi32> -> tensor<8x2xi32>, tensor<8x2xi64>
  return %y#1 : tensor<8x2xi64>
}
