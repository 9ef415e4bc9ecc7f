// The forms that later passes recognize. test/python/ops checks the values.
// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s

// CHECK-LABEL: @linear_keeps_its_bias_apart
// CHECK-NEXT: %[[DOT:.+]] = te.compute (%[[I:.+]], %[[J:.+]]) : tensor<2x5xf32>
// CHECK-NEXT: te.reduce add (%[[K:.+]] < 3)
// CHECK-NEXT: te.load %arg0[%[[I]], %[[K]]]
// CHECK-NEXT: te.load %arg1[%[[J]], %[[K]]]
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: te.yield
// CHECK: te.compute
// CHECK-NEXT: te.load %[[DOT]]
// CHECK-NEXT: te.load %arg2
// CHECK-NEXT: arith.addf
// CHECK-NEXT: te.yield
func.func @linear_keeps_its_bias_apart(%x: !torch.vtensor<[2,3],f32>, %w: !torch.vtensor<[5,3],f32>, %b: !torch.vtensor<[5],f32>) -> !torch.vtensor {
  %r0 = torch.aten.linear %x, %w, %b : !torch.vtensor<[2,3],f32>, !torch.vtensor<[5,3],f32>, !torch.vtensor<[5],f32> -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @convolution_has_groups_and_padding_in_its_load
// CHECK: te.compute (%[[N:.+]], %[[C:.+]], %[[X:.+]]) : tensor<1x6x5xf32>
// CHECK-NEXT: te.reduce add (%[[D:.+]] < 2, %[[K:.+]] < 3)
// CHECK-NEXT: %[[ZERO:.+]] = arith.constant 0.0
// CHECK-NEXT: te.load %arg0[0, (%[[C]] floordiv 3) * 2 + %[[D]], %[[X]] * 2 + %[[K]] - 1] else %[[ZERO]]
// CHECK-NEXT: te.load %arg1[%[[C]], %[[D]], %[[K]]]
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: te.yield
func.func @convolution_has_groups_and_padding_in_its_load(%x: !torch.vtensor<[1,4,9],f32>, %w: !torch.vtensor<[6,2,3],f32>) -> !torch.vtensor {
  %none = torch.constant.none
  %int2 = torch.constant.int 2
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %r0 = torch.aten.conv1d %x, %w, %none, %list_2, %list_1, %list_1, %int2 : !torch.vtensor<[1,4,9],f32>, !torch.vtensor<[6,2,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @a_window_that_stays_inside_has_no_guard
// CHECK: te.reduce max (%[[K:.+]] < 3)
// CHECK-NEXT: te.load %arg0[0, %{{.+}} * 3 + %[[K]]] :
func.func @a_window_that_stays_inside_has_no_guard(%x: !torch.vtensor<[1,9],f32>) -> !torch.vtensor {
  %int3 = torch.constant.int 3
  %list_3 = torch.prim.ListConstruct %int3 : (!torch.int) -> !torch.list<int>
  %list = torch.prim.ListConstruct : () -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %r0 = torch.aten.max_pool1d %x, %list_3, %list, %list_0, %list_1, %false : !torch.vtensor<[1,9],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @a_view_divides_only_the_axes_that_it_merges
// CHECK-NEXT: te.compute (%[[A:.+]], %[[B:.+]], %[[C:.+]], %[[D:.+]]) : tensor<2x3x4x15xf32>
// CHECK-NEXT: te.load %arg0[%[[A]], %[[B]] * 4 + %[[C]], %[[D]] floordiv 5, %[[D]] mod 5]
// CHECK-NEXT: te.yield
func.func @a_view_divides_only_the_axes_that_it_merges(%x: !torch.vtensor<[2,12,3,5],f32>) -> !torch.vtensor {
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %int-1 = torch.constant.int -1
  %list_2_3_4_-1 = torch.prim.ListConstruct %int2, %int3, %int4, %int-1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %r0 = torch.aten.view %x, %list_2_3_4_-1 : !torch.vtensor<[2,12,3,5],f32>, !torch.list<int> -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @softmax_is_four_computes
// CHECK: te.compute ({{.+}}) : tensor<2xf32>
// CHECK-NEXT: te.reduce max
// CHECK: te.compute ({{.+}}) : tensor<2x8xf32>
// CHECK: math.exp
// CHECK: te.compute ({{.+}}) : tensor<2xf32>
// CHECK-NEXT: te.reduce add
// CHECK: te.compute ({{.+}}) : tensor<2x8xf32>
// CHECK: arith.divf
// CHECK-NOT: te.compute
func.func @softmax_is_four_computes(%x: !torch.vtensor<[2,8],f32>) -> !torch.vtensor {
  %int-1 = torch.constant.int -1
  %none = torch.constant.none
  %r0 = torch.aten.softmax.int %x, %int-1, %none : !torch.vtensor<[2,8],f32>, !torch.int, !torch.none -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @batch_norm_folds_its_weights_first
// CHECK: %[[SCALE:.+]] = te.compute ({{.+}}) : tensor<3xf32>
// CHECK: %[[SHIFT:.+]] = te.compute ({{.+}}) : tensor<3xf32>
// CHECK-NOT: %arg0
// CHECK: te.compute ({{.+}}) : tensor<1x3x8xf32>
// CHECK-NEXT: te.load %arg0
// CHECK-NEXT: te.load %[[SCALE]]
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: te.load %[[SHIFT]]
// CHECK-NEXT: arith.addf
// CHECK-NOT: te.compute
func.func @batch_norm_folds_its_weights_first(%x: !torch.vtensor<[1,3,8],f32>, %w: !torch.vtensor<[3],f32>) -> !torch.vtensor {
  %float0.1 = torch.constant.float 1.0e-01
  %float1e-05 = torch.constant.float 1.0e-05
  %r0, %r1, %r2 = torch.aten._native_batch_norm_legit_no_training %x, %w, %w, %w, %w, %float0.1, %float1e-05 : !torch.vtensor<[1,3,8],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.float, !torch.float -> !torch.vtensor, !torch.vtensor, !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @a_gather_checks_and_clamps
// CHECK: te.reduce max
// CHECK-NOT: te.reduce
// CHECK: te.check %{{.+}}, "index {} is out of range for size {}"
// CHECK: te.compute ({{.+}}) : tensor<3x4xf32>
// CHECK: arith.maxsi
// CHECK: %[[CLAMPED:.+]] = arith.minsi
// CHECK: %[[ROW:.+]] = arith.index_cast %[[CLAMPED]]
// CHECK: te.load %arg0[%[[ROW]],
func.func @a_gather_checks_and_clamps(%table: !torch.vtensor<[10,4],f32>, %ids: !torch.vtensor<[3],si64>) -> !torch.vtensor {
  %int-1 = torch.constant.int -1
  %false = torch.constant.bool false
  %r0 = torch.aten.embedding %table, %ids, %int-1, %false, %false : !torch.vtensor<[10,4],f32>, !torch.vtensor<[3],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @a_long_sum_is_kept_in_double_precision
// CHECK: te.reduce add (%{{.+}} < 20000000) : f64
// CHECK: arith.truncf
func.func @a_long_sum_is_kept_in_double_precision(%x: !torch.vtensor<[20000000],f32>) -> !torch.vtensor {
  %none = torch.constant.none
  %r0 = torch.aten.sum %x, %none : !torch.vtensor<[20000000],f32>, !torch.none -> !torch.vtensor
  return %r0 : !torch.vtensor
}

// CHECK-LABEL: @an_empty_tensor_reads_nothing
// CHECK-NOT: te.load
// CHECK: return %{{.+}} : tensor<0x4xf32>
func.func @an_empty_tensor_reads_nothing(%x: !torch.vtensor<[0,4],f32>) -> !torch.vtensor {
  %r0 = torch.aten.relu %x : !torch.vtensor<[0,4],f32> -> !torch.vtensor
  return %r0 : !torch.vtensor
}
