// RUN: ingle-opt %s --ingle-to-tasks=target=x86-64-v3 --convert-te-to-loops | FileCheck %s

// The lanes past the last column divide by 1, whatever was loaded for them.
// CHECK-LABEL: func.func private @task(
// CHECK:       %[[DIVISOR:.+]] = arith.select %[[MASK:.+]], %{{.+}}, %{{.+}} : vector<8xi1>, vector<8xi32>
// CHECK-NEXT:  %[[QUOTIENT:.+]] = arith.divsi %{{.+}}, %[[DIVISOR]]
// CHECK:       vector.maskedstore %{{.+}}, %[[MASK]], %[[QUOTIENT]]
func.func @map(%x: tensor<?xi32>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %y = te.compute (%i) [%n] : tensor<?xi32> {
    %c100 = arith.constant 100 : i32
    %v = te.load %x[%i] : tensor<?xi32>
    %q = arith.divsi %c100, %v : i32
    te.yield %q : i32
  }
  return %y : tensor<?xi32>
}

// So do those past the last term.
// CHECK-LABEL: func.func private @task_1(
// CHECK:       %[[DIVISOR:.+]] = arith.select %{{.+}} : vector<8xi1>, vector<8xi32>
// CHECK-NEXT:  arith.remui %{{.+}}, %[[DIVISOR]]
func.func @sum(%x: tensor<?xi32>) -> tensor<i32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %y = te.compute () : tensor<i32> {
    %sum = te.reduce add (%k < %n) : i32 {
      %c100 = arith.constant 100 : i32
      %v = te.load %x[%k] : tensor<?xi32>
      %r = arith.remui %c100, %v : i32
      te.yield %r : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<i32>
}
