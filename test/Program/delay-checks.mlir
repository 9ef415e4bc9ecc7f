// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --ingle-delay-checks | FileCheck %s
// RUN: ingle-opt %s --ingle-set-target --ingle-delay-checks | FileCheck %s --check-prefix=CPU

func.func private @work(tensor<4xf32>) -> tensor<4xf32>
func.func private @scale(tensor<4xf32>, i1) -> tensor<4xf32>

// CHECK-LABEL: @before_a_write
// CHECK-NEXT:  te.check %arg2, "a size"
// CHECK-NEXT:  call @work
// CHECK-NEXT:  te.load
// CHECK-NEXT:  arith.andi
// CHECK-NEXT:  te.check {{.*}} "an index"
// CHECK-NEXT:  te.scatter
// CPU:         te.check {{.*}} "an index"
// CPU-NEXT:    te.check %arg2
func.func @before_a_write(%ok: tensor<i1>, %x: tensor<4xf32>, %fits: i1, %v: f32) -> tensor<4xf32> {
  %loaded = te.load %ok[] : tensor<i1>
  %both = arith.andi %loaded, %fits : i1
  te.check %both, "an index"
  te.check %fits, "a size"
  %y = call @work(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %z = te.scatter (%i < 1) into %y : tensor<4xf32> {
    te.put %v at [%i] : f32
  }
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @before_a_use
// CHECK-NEXT:  call @work
// CHECK-NEXT:  te.load
// CHECK-NEXT:  te.check
// CHECK-NEXT:  call @scale
func.func @before_a_use(%ok: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %loaded = te.load %ok[] : tensor<i1>
  te.check %loaded, "an index"
  %y = call @work(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %z = call @scale(%y, %loaded) : (tensor<4xf32>, i1) -> tensor<4xf32>
  return %z : tensor<4xf32>
}
