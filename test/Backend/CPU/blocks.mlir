// RUN: ingle-opt %s --convert-te-to-loops | FileCheck %s

#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1, lanes = 4>]>

// Both elements of a block come from one pair of loads.
// CHECK-LABEL:   @options_are_stored
// CHECK:         scf.for
// CHECK-COUNT-2:   vector.load
// CHECK-NOT:       {{vector.load|arith.select|scf.for}}
// CHECK-COUNT-2:   vector.store
// CHECK-NEXT:    }
func.func @options_are_stored(%x: tensor<6x4xf32>) -> tensor<3x2x4xf32>
    attributes {te.schedule = #schedule} {
  %y = te.compute (%i, %p, %j) : tensor<3x2x4xf32> {
    %a = te.load %x[%i * 2, %j] : tensor<6x4xf32>
    %b = te.load %x[%i * 2 + 1, %j] : tensor<6x4xf32>
    %sum = arith.addf %a, %b : f32
    %v = te.choose %p of %sum, %b : f32
    te.yield %v : f32
  }
  return %y : tensor<3x2x4xf32>
}

// The last block is short, and what follows the choice is one loop.
// CHECK-LABEL:   @options_go_on
// CHECK:         scf.for
// CHECK:           math.exp
// CHECK-COUNT-2:   vector.store {{.*}} : memref<8xf32>
// CHECK:           %[[COUNT:.+]] = arith.minsi
// CHECK:           scf.for {{.*}} to %[[COUNT]]
// CHECK:             %[[ALL:.+]] = vector.reduction <and>
// CHECK:             %[[LIKELY:.+]] = llvm.intr.expect %[[ALL]]
// CHECK:             scf.if %[[LIKELY]]
// CHECK:             } else {
// CHECK:               math.log
func.func @options_go_on(%x: tensor<3x4xf32>) -> tensor<5x4xf32>
    attributes {te.schedule = #schedule} {
  %y = te.compute (%i, %j) : tensor<5x4xf32> {
    %a = te.load %x[%i floordiv 2, %j] : tensor<3x4xf32>
    %e = math.exp %a : f32
    %two = arith.constant 2 : index
    %p = arith.remui %i, %two : index
    %quick = te.choose %p of %a, %e : f32
    %ok = math.isfinite %quick : f32
    %v = te.fallback %ok, %quick : f32 {
      %careful = math.log %a : f32
      te.yield %careful : f32
    }
    te.yield %v : f32
  }
  return %y : tensor<5x4xf32>
}

// With no schedule, each element selects its own.
// CHECK-LABEL: @plain
// CHECK:       %[[IS_FIRST:.+]] = arith.cmpi eq
// CHECK:       arith.select %[[IS_FIRST]], %arg0, %arg1
func.func @plain(%a: f32, %b: f32) -> tensor<3xf32> {
  %y = te.compute (%i) : tensor<3xf32> {
    %v = te.choose %i of %a, %b : f32
    te.yield %v : f32
  }
  return %y : tensor<3xf32>
}
