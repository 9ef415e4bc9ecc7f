// RUN: ingle-opt %s --torch-functionalize | FileCheck %s --implicit-check-not='!torch.tensor'

!t = !torch.tensor
!i = !torch.int
!b = !torch.bool
!ints = !torch.list<int>
!ts = !torch.list<tensor>

// CHECK-LABEL: @in_place
// CHECK-SAME:    %arg1: !torch.vtensor<[2],f32>
// CHECK-SAME:    -> (!torch.vtensor, !torch.vtensor {ingle.writes_back = 1 : i64})
// CHECK-NEXT:    %[[SUM:.+]] = torch.aten.add.Tensor %arg1, %arg0, %arg2
// CHECK:         %[[NEW:.+]] = torch.aten.copy %arg1, %[[SUM]], %false {torch.in_place = "aten.add_.Tensor"}
// CHECK-NEXT:    return %[[NEW]], %[[NEW]]
func.func @in_place(%x: !t, %y: !t {torch.type_bound = !torch.vtensor<[2],f32>}, %n: !i) -> !t {
  %0 = torch.aten.add_.Tensor %y, %x, %n : !t, !t, !i -> !t
  return %y : !t
}

// CHECK-LABEL: @twins
// CHECK:         torch.aten.fill.Scalar %arg0, %int0
// CHECK:         torch.aten.pow.Tensor_Scalar
// CHECK:         torch.aten.__and__.Tensor
// CHECK:         torch.aten.frob.Tensor
func.func @twins(%x: !t, %n: !i) {
  %0 = torch.aten.zero_ %x : !t -> !t
  %1 = torch.aten.pow_.Scalar %x, %n : !t, !i -> !t
  %2 = torch.aten.__iand__.Tensor %x, %x : !t, !t -> !t
  %3 = torch.aten.frob_.Tensor %x : !t -> !t
  return
}

// The write goes back through each view, and the other view sees it. The copy
// that was taken before does not.

// CHECK-LABEL: @views
// CHECK:         %[[T:.+]] = torch.aten.t %arg0
// CHECK:         %[[SLICE:.+]] = torch.aten.slice.Tensor %[[T]], %arg1, %arg1, %none, %arg1
// CHECK:         %[[ROW:.+]] = torch.aten.select.int %[[SLICE]], %arg1, %arg1
// CHECK:         %[[R0:.+]] = torch.aten.relu %[[ROW]]
// CHECK-NEXT:    %[[R1:.+]] = torch.aten.select_scatter %[[SLICE]], %[[R0]], %arg1, %arg1
// CHECK-NEXT:    %[[R2:.+]] = torch.aten.slice_scatter %[[T]], %[[R1]], %arg1, %arg1, %none, %arg1
// CHECK-NEXT:    %[[NEW:.+]] = torch.aten.t %[[R2]]
// CHECK-NEXT:    %[[OTHER:.+]] = torch.aten.select.int %[[NEW]]
// CHECK-NEXT:    return %[[OTHER]], %arg0, %[[NEW]]
func.func @views(%x: !t, %n: !i) -> (!t, !torch.vtensor) {
  %none = torch.constant.none
  %before = torch.copy.to_vtensor %x : !torch.vtensor
  %other = torch.aten.select.int %x, %n, %n : !t, !i, !i -> !t
  %0 = torch.aten.t %x : !t -> !t
  %1 = torch.aten.slice.Tensor %0, %n, %n, %none, %n : !t, !i, !i, !torch.none, !i -> !t
  %2 = torch.aten.select.int %1, %n, %n : !t, !i, !i -> !t
  %3 = torch.aten.relu_ %2 : !t -> !t
  return %other, %before : !t, !torch.vtensor
}

// CHECK-LABEL: @whole_slice
// CHECK-NOT:     slice
// CHECK:         return
func.func @whole_slice(%x: !t, %n: !i) {
  %none = torch.constant.none
  %one = torch.constant.int 1
  %0 = torch.aten.slice.Tensor %x, %n, %none, %none, %one : !t, !i, !torch.none, !torch.none, !i -> !t
  %1 = torch.aten.relu_ %0 : !t -> !t
  return
}

// CHECK-LABEL: @reshape_and_permute
// CHECK:         %[[NEW:.+]] = torch.aten.relu
// CHECK:         %[[SIZE:.+]] = {{.*}}torch.aten.size{{.*}}%[[PERMUTED:[0-9]+]]
// CHECK-NEXT:    %[[BACK:.+]] = torch.aten.view %[[NEW]], %[[SIZE]]
// CHECK-NEXT:    %[[I0:.+]] = torch.constant.int 0
// CHECK-NEXT:    %[[I1:.+]] = torch.constant.int 1
// CHECK-NEXT:    %[[I2:.+]] = torch.constant.int 2
// CHECK-NEXT:    %[[DIMS:.+]] = torch.prim.ListConstruct %[[I1]], %[[I2]], %[[I0]]
// CHECK-NEXT:    torch.aten.permute %[[BACK]], %[[DIMS]]
func.func @reshape_and_permute(%x: !t, %n: !i) {
  %last = torch.constant.int -1
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %dims = torch.prim.ListConstruct %last, %zero, %one : (!i, !i, !i) -> !ints
  %0 = torch.aten.permute %x, %dims : !t, !ints -> !t
  %1 = torch.aten.unsqueeze %0, %n : !t, !i -> !t
  %2 = torch.aten.relu_ %1 : !t -> !t
  return
}

// CHECK-LABEL: @pieces
// CHECK:         %[[NEW:.+]] = torch.aten.relu
// CHECK:         %[[OLD:.+]]:2 = torch.prim.ListUnpack
// CHECK-NEXT:    %[[LIST:.+]] = torch.prim.ListConstruct %[[OLD]]#0, %[[NEW]]
// CHECK-NEXT:    torch.aten.cat %[[LIST]], %arg2
func.func @pieces(%x: !t, %size: !i, %dim: !i) {
  %0 = torch.aten.split.Tensor %x, %size, %dim : !t, !i, !i -> !ts
  %1:2 = torch.prim.ListUnpack %0 : !ts -> !t, !t
  %2 = torch.aten.relu_ %1#1 : !t -> !t
  return
}

// Whether reshape copies is of no account, since only the shape of %0 is needed
// after the write.

// CHECK-LABEL: @unknown_alias_is_dead
// CHECK-SAME:    -> (!torch.vtensor, !torch.list<int>) {
// CHECK:         %[[NEW:.+]] = torch.aten.relu
// CHECK:         return %[[NEW]]
func.func @unknown_alias_is_dead(%x: !t, %size: !ints) -> (!t, !ints) {
  %0 = torch.aten.neg %x : !t -> !t
  %1 = torch.aten.reshape %0, %size : !t, !ints -> !t
  %2 = torch.aten.relu_ %1 : !t -> !t
  %3 = torch.aten.size %0 : !t -> !ints
  return %1, %3 : !t, !ints
}

// An unknown op is left for the lowering to report.

// CHECK-LABEL: @unknown_op
// CHECK:         %[[FROB:.+]] = torch.aten.frob %arg0
// CHECK-NEXT:    torch.aten.relu %[[FROB]]
func.func @unknown_op(%x: !t) {
  %0 = torch.aten.frob %x : !t -> !t
  torch.aten.relu_ %0 : !t
  return
}

// CHECK-LABEL: @branch
// CHECK:         %[[IF:.+]]:2 = torch.prim.If %arg2 -> (!torch.int, !torch.vtensor) {
// CHECK-NEXT:      %[[NEW:.+]] = torch.aten.relu %arg0
// CHECK-NEXT:      torch.prim.If.yield %arg1, %[[NEW]]
// CHECK-NEXT:    } else {
// CHECK-NEXT:      torch.prim.If.yield %int1, %arg0
// CHECK:         return %[[IF]]#1, %[[IF]]#0, %[[IF]]#1
!pair = !torch.tuple<tensor, int>
func.func @branch(%x: !t, %n: !i, %c: !b) -> (!t, !i) {
  %one = torch.constant.int 1
  %0 = torch.prim.If %c -> (!pair) {
    %1 = torch.aten.relu_ %x : !t -> !t
    %2 = torch.prim.TupleConstruct %1, %n : !t, !i -> !pair
    torch.prim.If.yield %2 : !pair
  } else {
    %1 = torch.prim.TupleConstruct %x, %one : !t, !i -> !pair
    torch.prim.If.yield %1 : !pair
  }
  %1:2 = torch.prim.TupleUnpack %0 : !pair -> !t, !i
  return %1#0, %1#1 : !t, !i
}

// The carried tensor is always %x, so the loop carries its contents instead.

// CHECK-LABEL: @loop
// CHECK-NEXT:    %[[LAST:.+]] = torch.prim.Loop %arg1, %arg2, init(%arg0) {
// CHECK-NEXT:    ^bb0(%{{.+}}: !torch.int, %[[OLD:.+]]: !torch.vtensor):
// CHECK-NEXT:      %[[NEW:.+]] = torch.aten.relu %[[OLD]]
// CHECK-NEXT:      torch.prim.Loop.condition %arg2, iter(%[[NEW]] :
// CHECK:         return %[[LAST]], %[[LAST]]
func.func @loop(%x: !t, %n: !i, %c: !b) -> !t {
  %0 = torch.prim.Loop %n, %c, init(%x) {
  ^bb0(%k: !i, %y: !t):
    %1 = torch.aten.relu_ %y : !t -> !t
    torch.prim.Loop.condition %c, iter(%1 : !t)
  } : (!i, !b, !t) -> !t
  return %0 : !t
}

// Each iteration writes to a new tensor, and not to those in the list.

// CHECK-LABEL: @growing_list
// CHECK-NEXT:    %[[LIST:.+]] = torch.prim.ListConstruct : () -> !torch.list<vtensor>
// CHECK-NEXT:    torch.prim.Loop %arg1, %arg2, init() {
// CHECK:           %[[NEW:.+]] = torch.aten.relu
// CHECK-NEXT:      torch.aten.append.t{{.*}}%[[LIST]], %[[NEW]]
// CHECK:         torch.aten.stack %[[LIST]]
func.func @growing_list(%x: !t, %n: !i, %c: !b) -> !t {
  %list = torch.prim.ListConstruct : () -> !ts
  torch.prim.Loop %n, %c, init() {
  ^bb0(%k: !i):
    %0 = torch.aten.neg %x : !t -> !t
    %1 = torch.aten.relu_ %0 : !t -> !t
    %2 = torch.aten.append.t %list, %1 : !ts, !t -> !ts
    torch.prim.Loop.condition %c, iter()
  } : (!i, !b) -> ()
  %0 = torch.aten.stack %list, %n : !ts, !i -> !t
  return %0 : !t
}

// CHECK-LABEL: @write_after_append
// CHECK:         %[[NEW:.+]] = torch.aten.relu %arg0
// CHECK-NEXT:    %[[LIST:.+]] = torch.prim.ListConstruct %[[NEW]]
// CHECK-NEXT:    torch.aten.stack %[[LIST]]
func.func @write_after_append(%x: !t, %n: !i) -> !t {
  %list = torch.prim.ListConstruct : () -> !ts
  %0 = torch.aten.append.t %list, %x : !ts, !t -> !ts
  %1 = torch.aten.relu_ %x : !t -> !t
  %2 = torch.aten.stack %list, %n : !ts, !i -> !t
  return %2 : !t
}
