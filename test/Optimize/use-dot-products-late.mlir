// A task, and a function that has its buffers, keep the computes that they have.

// RUN: ingle-opt %s --te-use-dot-products | FileCheck %s --check-prefix=EARLY
// RUN: ingle-opt %s --ingle-bufferize --te-use-dot-products | FileCheck %s
// RUN: ingle-opt %s --te-outline-tasks --te-use-dot-products | FileCheck %s
// RUN: sed 's/attributes {/&ingle.task, /' %s | ingle-opt --te-use-dot-products | FileCheck %s

// EARLY:     te.dot
// CHECK:     te.reduce add (%{{.*}} < 16)
// CHECK-NOT: te.dot
func.func @f(%x: tensor<8x16xi16>, %w: tensor<32x16xi16>) -> tensor<8x32xi32>
    attributes {ingle.target = "x86-64"} {
  %y = te.compute (%m, %n) : tensor<8x32xi32> {
    %sum = te.reduce add (%k < 16) : i32 {
      %a = te.load %x[%m, %k] : tensor<8x16xi16>
      %b = te.load %w[%n, %k] : tensor<32x16xi16>
      %left = arith.extsi %a : i16 to i32
      %right = arith.extsi %b : i16 to i32
      %term = arith.muli %left, %right : i32
      te.yield %term : i32
    }
    te.yield %sum : i32
  }
  return %y : tensor<8x32xi32>
}
