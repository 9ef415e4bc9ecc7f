// RUN: ingle-opt %s --split-input-file --torch-functionalize | FileCheck %s --implicit-check-not=global_slot

// A write behind a constant condition makes no state.

// CHECK-LABEL: func.func @eval_mode() -> !torch.vtensor<[2],f32> {
// CHECK-NEXT:    %[[MEAN:.+]] = torch.vtensor.literal
// CHECK-NEXT:    return %[[MEAN]]
// CHECK-NOT:   func.func
!t = !torch.tensor
!o = !torch.optional<tensor>
torch.global_slot.module_initializer {
  %false = torch.constant.bool false
  %mean = torch.tensor.literal(dense_resource<mean> : tensor<2xf32>) : !t
  torch.initialize.global_slots [
    @training(%false : !torch.bool)
    @mean(%mean : !t)
  ]
}
torch.global_slot "private" @training : !torch.bool
torch.global_slot "private" @mean : !o
func.func @eval_mode() -> !t {
  %none = torch.constant.none
  %training = torch.global_slot.get @training : !torch.bool
  %optional = torch.global_slot.get @mean : !o
  %mean = torch.prim.unchecked_cast %optional : !o -> !t
  %present = torch.aten.__isnot__ %optional, %none : !o, !torch.none -> !torch.bool
  %absent = torch.aten.__not__ %present : !torch.bool -> !torch.bool
  torch.prim.If %training -> () {
    torch.aten.relu_ %mean : !t
    torch.prim.If.yield
  } else {
    torch.prim.If %absent -> () {
      torch.global_slot.set @mean = %none : !torch.none
      torch.prim.If.yield
    } else {
      torch.prim.If.yield
    }
    torch.prim.If.yield
  }
  return %mean : !t
}

// -----

// Once any method sets the condition, it is state, and so is what it guards.

// CHECK-LABEL: func.func @step(%arg0: !torch.int, %arg1: !torch.bool {ingle.name = "on", ingle.state}, %arg2: !torch.int {ingle.name = "n", ingle.state})
// CHECK-SAME:    -> (!torch.int {ingle.name = "n", ingle.state})
// CHECK-NEXT:    %[[N:.+]] = torch.prim.If %arg1 -> (!torch.int) {
// CHECK-NEXT:      yield %arg0
// CHECK-NEXT:    } else {
// CHECK-NEXT:      yield %arg2
// CHECK:         return %[[N]]
// CHECK:       func.func @initialize(%arg0: !torch.bool) -> (!torch.bool {ingle.name = "on", ingle.state}) {
// CHECK:       func.func @initialize_0() -> (!torch.bool {ingle.name = "on", ingle.state}, !torch.int {ingle.name = "n", ingle.state})
// CHECK-SAME:    attributes {ingle.initializer}
// CHECK:         return %false, %int7
torch.global_slot.module_initializer {
  %false = torch.constant.bool false
  %int7 = torch.constant.int 7
  torch.initialize.global_slots [
    @on(%false : !torch.bool)
    @n(%int7 : !torch.int)
  ]
}
torch.global_slot "private" @on : !torch.bool
torch.global_slot "private" @n : !torch.int
func.func @step(%n: !torch.int) {
  %on = torch.global_slot.get @on : !torch.bool
  torch.prim.If %on -> () {
    torch.global_slot.set @n = %n : !torch.int
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  return
}
func.func @initialize(%on: !torch.bool) {
  torch.global_slot.set @on = %on : !torch.bool
  return
}

// -----

// Each element is a state of its own, unless nothing changes it.

// CHECK-LABEL: func.func @containers(%arg0: !torch.vtensor, %arg1: !torch.vtensor<[2],f32> {ingle.name = "pair.0", ingle.state},
// CHECK-SAME:    %arg2: !torch.vtensor<[3],f32> {ingle.name = "last.1", ingle.state})
// CHECK-SAME:    -> (!torch.vtensor {ingle.name = "pair.0", ingle.state},
// CHECK-SAME:    !torch.vtensor<[3],f32> {ingle.name = "last.0", ingle.state}, !torch.vtensor {ingle.name = "last.1", ingle.state})
// CHECK-NEXT:    %[[H:.+]] = torch.aten.neg %arg1
// CHECK-NEXT:    return %[[H]], %arg2, %arg0
!t = !torch.tensor
!ts = !torch.list<tensor>
!pair = !torch.tuple<tensor, int>
torch.global_slot.module_initializer {
  %int7 = torch.constant.int 7
  %h = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  %pair = torch.prim.TupleConstruct %h, %int7 : !t, !torch.int -> !pair
  %x = torch.tensor.literal(dense<0.0> : tensor<3xf32>) : !t
  %last = torch.prim.ListConstruct %x, %x : (!t, !t) -> !ts
  torch.initialize.global_slots [
    @pair(%pair : !pair)
    @last(%last : !ts)
  ]
}
torch.global_slot "private" @pair : !pair
torch.global_slot "private" @last : !ts
func.func @containers(%x: !t) {
  %pair = torch.global_slot.get @pair : !pair
  %h, %n = torch.prim.TupleUnpack %pair : !pair -> !t, !torch.int
  %0 = torch.aten.neg %h : !t -> !t
  %1 = torch.prim.TupleConstruct %0, %n : !t, !torch.int -> !pair
  torch.global_slot.set @pair = %1 : !pair

  // self.last = self.last[1:] + [x]
  %none = torch.constant.none
  %one = torch.constant.int 1
  %last = torch.global_slot.get @last : !ts
  %2 = torch.aten.slice.t %last, %one, %none, %one : !ts, !torch.int, !torch.none, !torch.int -> !ts
  %3 = torch.prim.ListConstruct %x : (!t) -> !ts
  %4 = torch.aten.add.t %2, %3 : !ts, !ts -> !ts
  torch.global_slot.set @last = %4 : !ts
  return
}

// -----

// `self.a += ...` assigns the same tensor, so the two slots stay one. State goes
// before the weights that the function has already.

// CHECK-LABEL: func.func @tied(%arg0: !torch.vtensor<[2],f32> {ingle.name = "a", ingle.state}, %arg1: !torch.vtensor {ingle.name = "w"})
// CHECK-SAME:    -> (!torch.vtensor, !torch.vtensor {ingle.name = "a", ingle.state}) attributes {ingle.num_inputs = 1 : i64}
// CHECK-NEXT:    %[[NEW:.+]] = torch.aten.relu %arg0
// CHECK-NEXT:    return %[[NEW]], %[[NEW]]
!t = !torch.tensor
torch.global_slot.module_initializer {
  %0 = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  torch.initialize.global_slots [
    @a(%0 : !t)
    @b(%0 : !t)
  ]
}
torch.global_slot "private" @a : !t
torch.global_slot "private" @b : !t
func.func @tied(%w: !torch.vtensor {ingle.name = "w"}) -> !t attributes {ingle.num_inputs = 0 : i64} {
  %b = torch.global_slot.get @b : !t
  %0 = torch.aten.relu_ %b : !t -> !t
  torch.global_slot.set @b = %0 : !t
  %a = torch.global_slot.get @a : !t
  return %a : !t
}
