// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-simplify-values | FileCheck %s

// CHECK-LABEL: @tuples
// CHECK-SAME:    -> (!torch.float, !torch.int, !torch.any)
// CHECK-NEXT:    torch.constant.int 2
// CHECK-NEXT:    torch.prim.TupleConstruct
// CHECK-NEXT:    %[[OUT_OF_RANGE:.+]] = torch.prim.TupleIndex
// CHECK-NEXT:    return %arg1, %arg0, %[[OUT_OF_RANGE]]
func.func @tuples(%n: !torch.int, %x: !torch.float) -> (!torch.float, !torch.number, !torch.any) {
  %int-1 = torch.constant.int -1
  %int2 = torch.constant.int 2
  %t = torch.prim.TupleConstruct %n, %x : !torch.int, !torch.float -> !torch.tuple<number, float>
  %0:2 = torch.prim.TupleUnpack %t : !torch.tuple<number, float> -> !torch.number, !torch.float
  %1 = torch.prim.TupleIndex %t, %int-1 : !torch.tuple<number, float>, !torch.int -> !torch.float
  %2 = torch.prim.TupleIndex %t, %int2 : !torch.tuple<number, float>, !torch.int -> !torch.any
  return %1, %0#0, %2 : !torch.float, !torch.number, !torch.any
}

// CHECK-LABEL: @nested_results
// CHECK-SAME:    -> (!torch.int {ingle.name = "out.0"}, !torch.float {ingle.name = "out.1.1"}) {
// CHECK-NEXT:    %[[OUTER:.+]]:2 = torch.prim.TupleUnpack %arg0
// CHECK-NEXT:    %[[INNER:.+]]:2 = torch.prim.TupleUnpack %[[OUTER]]#1
// CHECK-NEXT:    return %[[OUTER]]#0, %[[INNER]]#1
func.func @nested_results(%t: !torch.tuple<int, tuple<none, float>>) -> (!torch.tuple<int, tuple<none, float>> {ingle.name = "out"}) {
  return %t : !torch.tuple<int, tuple<none, float>>
}

// CHECK-LABEL: @no_results() {
// CHECK-NEXT:    return{{$}}
func.func @no_results() -> (!torch.none {ingle.name = "out"}) {
  %none = torch.constant.none
  return %none : !torch.none
}

// A cast that adds knowledge stays, and so does an op that may raise.
// CHECK-LABEL: @casts(%arg0: !torch.vtensor<[2],f32> {test.tag}, %arg1: !torch.vtensor)
// CHECK-NEXT:    %[[KNOWN:.+]] = torch.tensor_static_info_cast %arg1
// CHECK-NEXT:    torch.aten.linear %arg0, %[[KNOWN]], %arg0
// CHECK-NEXT:    return
func.func @casts(%x: !torch.vtensor {test.tag, torch.type_bound = !torch.vtensor<[2],f32>}, %y: !torch.vtensor) {
  %0 = torch.tensor_static_info_cast %y : !torch.vtensor to !torch.vtensor<[2],f32>
  %1 = torch.derefine %x : !torch.vtensor to !torch.optional<vtensor>
  %2 = torch.prim.unchecked_cast %1 : !torch.optional<vtensor> -> !torch.vtensor
  %3 = torch.aten.linear %2, %0, %1 : !torch.vtensor, !torch.vtensor<[2],f32>, !torch.optional<vtensor> -> !torch.vtensor
  return
}

// -----

// CHECK-LABEL: @called(%arg0: !torch.none) -> !torch.none
func.func private @called(%none: !torch.none) -> !torch.none {
  return %none : !torch.none
}
func.func @f(%none: !torch.none) {
  call @called(%none) : (!torch.none) -> !torch.none
  return
}

// -----

// expected-error@+1 {{torch.type_bound is !torch.vtensor<[3],f32>, which does not fit}}
func.func @f(%x: !torch.vtensor<[2],f32> {torch.type_bound = !torch.vtensor<[3],f32>}) {
  return
}

// -----

// CHECK-LABEL: @returned_lists
// CHECK-SAME:    -> (!torch.int, !torch.int, !torch.list<int>)
func.func @returned_lists(%n: !torch.int) -> (!torch.list<int>, !torch.list<int>) {
  %0 = torch.prim.ListConstruct %n, %n : (!torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.prim.ListConstruct : () -> !torch.list<int>
  %2 = torch.aten.append.t %1, %n : !torch.list<int>, !torch.int -> !torch.list<int>
  return %0, %1 : !torch.list<int>, !torch.list<int>
}

// -----

!v = !torch.vtensor

// CHECK-LABEL: @unused_positions
// CHECK-NEXT:    %[[DIMS:.+]] = torch.prim.ListConstruct %arg1
// CHECK-NEXT:    %[[PEAK:.+]] = torch.aten.amax %arg0, %[[DIMS]], %arg2
// CHECK-NEXT:    torch.aten.min.dim
// CHECK-NEXT:    return %[[PEAK]],
func.func @unused_positions(%x: !v, %dim: !torch.int, %keep: !torch.bool) -> (!v, !v) {
  %0:2 = torch.aten.max.dim %x, %dim, %keep : !v, !torch.int, !torch.bool -> !v, !v
  %1:2 = torch.aten.min.dim %x, %dim, %keep : !v, !torch.int, !torch.bool -> !v, !v
  return %0#0, %1#1 : !v, !v
}
