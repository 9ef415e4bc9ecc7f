// RUN: ingle-opt %s --ingle-set-target=target=x86-64-v3 --ingle-emit-loops -o %t
// RUN: FileCheck %s --check-prefixes=CHECK,CPU --implicit-check-not=te.kernel < %t
// RUN: ingle-opt %t --ingle-emit-loops | diff %t -
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --ingle-emit-loops \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GPU --implicit-check-not=te.kernel

// The load is known to be in bounds, so it needs no guard.
// CHECK-LABEL: @sizes_become_arithmetic(
// CHECK:       %[[TWICE:.+]] = arith.muli %arg2, %c2
// CPU:         scf.for %{{.+}} to %arg2
// GPU:         gpu.launch
// CHECK-NOT:   arith.select
// CHECK:       memref.load %arg0
// CHECK-NEXT:  memref.store %{{.+}}, %arg1
// CHECK:       return %[[TWICE]]
func.func @sizes_become_arithmetic(%x: memref<?xf32>, %y: memref<?xf32>, %size: index, %pad: f32) -> index {
  %n = te.bounded %size from 1 to 512
  %twice = te.size [symbol(%n) * 2]
  te.kernel ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^body(%input: tensor<?xf32>):
    %sized = te.sized %input [%twice] : tensor<?xf32>
    %even = te.compute (%i) [%n] : tensor<?xf32> {
      %v = te.load %sized[%i * 2] else %pad : tensor<?xf32>
      te.yield %v : f32
    }
    te.return %even : tensor<?xf32>
  }
  return %twice : index
}

// CHECK-LABEL: @a_scatter_writes_only_its_range(
// CHECK-NOT:   memref.copy
// CHECK:       scf.if
// GPU:         gpu.launch
// CHECK:       memref.store %arg1, %arg0[%c2]
func.func @a_scatter_writes_only_its_range(%x: memref<4xf32>, %v: f32, %c: i1) {
  scf.if %c {
    te.kernel ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
    ^body(%old: tensor<4xf32>):
      %new = te.scatter () into %old : tensor<4xf32> {
        te.put %v at [2] : f32
      }
      te.return %new : tensor<4xf32>
    }
  }
  return
}

// CHECK-LABEL: @copies(
// CPU:         memref.copy %arg0, %arg1
// GPU-NOT:     memref.copy
// GPU:         gpu.launch
// GPU:         vector.store %{{.+}}, %arg1
// CHECK:       memref.copy %[[ON_STACK:.+]], %[[ON_STACK]]
func.func @copies(%x: memref<4xf32>, %y: memref<4xf32>) {
  memref.copy %x, %y : memref<4xf32> to memref<4xf32>
  %on_stack = memref.alloca() : memref<4xf32>
  memref.copy %on_stack, %on_stack : memref<4xf32> to memref<4xf32>
  return
}

// CHECK-LABEL: @a_schedule_is_used_up(
// CHECK-NOT:   te.schedule
// CHECK:       memref.alloca
// CHECK:       vector.store %{{.+}}, %arg1{{.+}} vector<4xf32>
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
                         [<column_axes = 1, lanes = 4>, <column_axes = 1, lanes = 4>]>
func.func private @a_schedule_is_used_up(%v: f32, %y: memref<4xf32>)
    attributes {ingle.target = "x86-64-v3", ingle.task, te.schedule = #schedule} {
  te.kernel outs(%y : memref<4xf32>) {
    %first = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
    %second = te.compute (%i) : tensor<4xf32> {
      %a = te.load %first[3 - %i] : tensor<4xf32>
      te.yield %a : f32
    }
    te.return %second : tensor<4xf32>
  }
  return
}

// CHECK-LABEL: @still_on_tensors(
// CHECK-NEXT:  te.size
// CHECK-NEXT:  te.compute
func.func @still_on_tensors(%v: f32, %n: index) {
  %twice = te.size [symbol(%n) * 2]
  %y = te.compute (%i) [%twice] : tensor<?xf32> { te.yield %v : f32 }
  return
}
