// RUN: ingle-opt %s --ingle-bufferize -o %t && FileCheck %s --implicit-check-not=scf.parallel < %t
// RUN: ingle-opt %t --ingle-bufferize | diff %t -

// The target makes no difference.
// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --ingle-bufferize \
// RUN:   | FileCheck %s --implicit-check-not=gpu.

// CHECK-LABEL: @a_kernel_for_each_op(
// CHECK-SAME:  %[[X:.+]]: memref<4xi32>, %[[Y:.+]]: memref<4xi8>)
// CHECK-NEXT:  %[[SORTED:.+]] = memref.alloc() : memref<4xi32>
// CHECK-NEXT:  %[[POSITIONS:.+]] = memref.alloc() : memref<4xi64>
// CHECK-NEXT:  te.kernel ins(%[[X]] : memref<4xi32>) outs(%[[SORTED]], %[[POSITIONS]] :
// CHECK:         te.sort
// CHECK:       te.kernel ins(%[[SORTED]] : memref<4xi32>) outs(%[[Y]] : memref<4xi8>)
// CHECK:         te.compute
// CHECK:         te.return %{{.+}} : tensor<4xi1>
func.func @a_kernel_for_each_op(%x: tensor<4xi32>) -> tensor<4xi1> {
  %sorted, %positions = te.sort %x : tensor<4xi32> -> tensor<4xi32>, tensor<4xi64>
  %y = te.compute (%i) : tensor<4xi1> {
    %v = te.load %sorted[%i] : tensor<4xi32>
    %odd = arith.trunci %v : i32 to i1
    te.yield %odd : i1
  }
  return %y : tensor<4xi1>
}

// CHECK-LABEL: @a_schedule_places_what_is_not_returned(
// CHECK-SAME:  %[[Y:[^:]+]]: memref<4xf32>, %[[AGAIN:.+]]: memref<4xf32>)
// CHECK-SAME:  te.schedule
// CHECK-NEXT:  te.kernel outs(%{{.+}} : memref<4xf32>) {
// CHECK-NEXT:    te.compute
// CHECK:         %[[LAST:.+]] = te.compute
// CHECK:         te.return %[[LAST]] :
// CHECK-NEXT:  }
// CHECK-NEXT:  memref.copy
#schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<lanes = 4>, <lanes = 4>]>
func.func private @a_schedule_places_what_is_not_returned(%v: f32) -> (tensor<4xf32>, tensor<4xf32>)
    attributes {ingle.task, te.schedule = #schedule} {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %a = te.load %x[3 - %i] : tensor<4xf32>
    te.yield %a : f32
  }
  return %y, %y : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @a_scatter_loads_the_old_value(
// CHECK-SAME:  %[[X:.+]]: memref<4xf32>, %[[Y:.+]]: memref<4xf32>)
// CHECK-NEXT:  memref.copy %[[X]], %[[Y]]
// CHECK-NEXT:  te.kernel ins(%[[Y]], %[[X]] : {{.+}}) outs(%[[Y]] :
// CHECK-NEXT:  ^bb0(%[[DESTINATION:.+]]: tensor<4xf32>, %[[OLD:.+]]: tensor<4xf32>):
// CHECK-NEXT:    te.scatter {{.+}} into %[[DESTINATION]] :
// CHECK-NEXT:      te.load %[[OLD]][
func.func @a_scatter_loads_the_old_value(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.scatter (%i < 3) into %x : tensor<4xf32> {
    %v = te.load %x[%i] : tensor<4xf32>
    te.put %v at [%i + 1] : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @kernels_know_how_sizes_are_related(
// CHECK-SAME:  %[[X:.+]]: memref<?xf32>, %{{.+}}: !lazy.sink)
// CHECK:       %[[N:.+]] = memref.dim %[[X]]
// CHECK:       %[[TWICE:.+]] = te.size [symbol(%[[N]]) * 2]
// CHECK:       %[[PADDED:.+]] = memref.alloc(%[[TWICE]])
// CHECK:       te.kernel ins(%[[X]] : memref<?xf32>) outs(%[[PADDED]] :
// CHECK:         te.sized %{{.+}} [%[[N]]]
// CHECK:       %[[Y:.+]] = lazy.reserve %{{.+}}[0] (%[[TWICE]])
// CHECK:       te.kernel ins(%[[PADDED]] : memref<?xf32>) outs(%[[Y]] :
// CHECK:         te.sized %{{.+}} [%[[TWICE]]]
// CHECK:         te.compute (%{{.+}}) [%[[TWICE]]]
func.func @kernels_know_how_sizes_are_related(%x: tensor<?xf32>, %sink: !lazy.sink) {
  %axis = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %axis : tensor<?xf32>
  %twice = te.size [symbol(%n) * 2]
  %padded = te.compute (%i) [%twice] : tensor<?xf32> {
    %v = te.load %x[%i] else %zero : tensor<?xf32>
    te.yield %v : f32
  }
  %length = tensor.dim %padded, %axis : tensor<?xf32>
  %y = te.compute (%i) [%length] : tensor<?xf32> {
    %v = te.load %padded[%i] : tensor<?xf32>
    te.yield %v : f32
  }
  lazy.set %sink[0], %y : tensor<?xf32>
  return
}

// CHECK-LABEL: @an_axis_that_varies(
// CHECK-NEXT:  %[[N:.+]] = memref.dim %arg0, %arg1
// CHECK-NEXT:  return %[[N]]
func.func @an_axis_that_varies(%x: tensor<?x3xf32>, %axis: index) -> index {
  %n = tensor.dim %x, %axis : tensor<?x3xf32>
  return %n : index
}

// CHECK-LABEL: @an_input_is_copied_to_the_sink(
// CHECK:       %[[Y:.+]] = lazy.reserve %arg1[0] (%{{.+}}) : memref<?xf32>
// CHECK-NEXT:  memref.copy %arg0, %[[Y]]
// CHECK-NEXT:  lazy.set %arg1[0], %[[Y]]
func.func @an_input_is_copied_to_the_sink(%x: tensor<?xf32>, %sink: !lazy.sink) {
  lazy.set %sink[0], %x : tensor<?xf32>
  return
}

// CHECK-LABEL: @a_lone_load(
// CHECK-NOT:   te.kernel
// CHECK:       %[[V:.+]] = memref.load
// CHECK-NEXT:  return %[[V]]
func.func @a_lone_load(%x: tensor<2x4xi64>) -> i64 {
  %v = te.load %x[1, 2] : tensor<2x4xi64>
  return %v : i64
}

// The first tensor is known to keep its extent, and the second is not.
// CHECK-LABEL: @kept_shapes_are_checked(
// CHECK:       scf.for
// CHECK-NOT:     te.check
// CHECK:         te.check %{{.+}}, "a loop marked te.keeps_shapes changes an extent from {} to {}"
// CHECK-NOT:     te.check
// CHECK:         memref.copy
// CHECK:         memref.copy
func.func @kept_shapes_are_checked(%v: f32, %n: index, %m: index) {
  %first = te.compute (%i) [%n] : tensor<?xf32> { te.yield %v : f32 }
  %last:2 = scf.for %t = %n to %m step %n iter_args(%a = %first, %b = %first)
      -> (tensor<?xf32>, tensor<?xf32>) {
    %same = te.compute (%i) [%n] : tensor<?xf32> { te.yield %v : f32 }
    %other = te.compute (%i) [%m] : tensor<?xf32> { te.yield %v : f32 }
    scf.yield %same, %other : tensor<?xf32>, tensor<?xf32>
  } {te.keeps_shapes}
  return
}

// CHECK-LABEL: @not_lowered_yet(
// CHECK-SAME:  !torch.int, %{{.+}}: tensor<4xf32>)
func.func @not_lowered_yet(%n: !torch.int, %x: tensor<4xf32>) {
  return
}

// CHECK-LABEL: @scatters_build_a_result_in_its_own_memory(
// CHECK-NEXT:  %[[Y:.+]] = lazy.reserve %{{.+}}[0]
// CHECK-NEXT:  te.kernel outs(%[[Y]] :
// CHECK-NOT:   memref.{{alloc|copy}}
// CHECK:       lazy.set %{{.+}}[0], %[[Y]]
func.func @scatters_build_a_result_in_its_own_memory(%v: f32, %w: f32, %sink: !lazy.sink) {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.scatter (%i < 2) into %x : tensor<4xf32> { te.put %w at [%i * 2] : f32 }
  %z = te.scatter (%i < 1) into %y : tensor<4xf32> { te.put %w at [%i + 1] : f32 }
  lazy.set %sink[0], %z : tensor<4xf32>
  return
}

// CHECK-LABEL: @what_is_read_after_a_scatter_stays_apart(
// CHECK-NEXT:  %[[X:.+]] = memref.alloc()
// CHECK:       %[[Y:.+]] = lazy.reserve %{{.+}}[0]
// CHECK-NEXT:  memref.copy %[[X]], %[[Y]]
func.func @what_is_read_after_a_scatter_stays_apart(%v: f32, %w: f32, %sink: !lazy.sink) -> f32 {
  %x = te.compute (%i) : tensor<4xf32> { te.yield %v : f32 }
  %y = te.scatter (%i < 2) into %x : tensor<4xf32> { te.put %w at [%i * 2] : f32 }
  lazy.set %sink[0], %y : tensor<4xf32>
  %old = te.load %x[0] : tensor<4xf32>
  return %old : f32
}
