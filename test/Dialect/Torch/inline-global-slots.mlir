// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-inline-global-slots --torch-erase-module-initializer | FileCheck %s

// Which slots stay.

// CHECK-LABEL: torch.initialize.global_slots [
// CHECK-NEXT:    @open(
// CHECK-NEXT:    @assigned(
// CHECK-NEXT:    @mutated(
// CHECK-NEXT:    @viewed(
// CHECK-NEXT:    @passed(
// CHECK-NEXT:    @yielded(
// CHECK-NEXT:    @returned(
// CHECK-NEXT:    @shared(
// CHECK-NEXT:    @holder(
// CHECK-NEXT:  ]
// CHECK-NOT:   @read
// CHECK-NOT:   @sibling
// CHECK:       func.func @f(
// CHECK:         %[[READ:.+]] = torch.tensor.literal(dense_resource<read>
// CHECK-NEXT:    torch.aten.view %[[READ]]
// CHECK:         torch.tensor.literal(dense_resource<sibling>
torch.global_slot.module_initializer {
  %open = torch.tensor.literal(dense_resource<open> : tensor<2xf32>) : !torch.tensor
  %assigned = torch.tensor.literal(dense_resource<assigned> : tensor<2xf32>) : !torch.tensor
  %mutated = torch.tensor.literal(dense_resource<mutated> : tensor<2xf32>) : !torch.tensor
  %viewed = torch.tensor.literal(dense_resource<viewed> : tensor<2xf32>) : !torch.tensor
  %passed = torch.tensor.literal(dense_resource<passed> : tensor<2xf32>) : !torch.tensor
  %yielded = torch.tensor.literal(dense_resource<yielded> : tensor<2xf32>) : !torch.tensor
  %returned = torch.tensor.literal(dense_resource<returned> : tensor<2xf32>) : !torch.tensor
  %read = torch.tensor.literal(dense_resource<read> : tensor<2xf32>) : !torch.tensor
  %sibling = torch.tensor.literal(dense_resource<sibling> : tensor<2xf32>) : !torch.tensor
  %holder = torch.prim.ListConstruct %mutated, %sibling : (!torch.tensor, !torch.tensor) -> !torch.list<tensor>
  torch.initialize.global_slots [
    @open(%open : !torch.tensor)
    @assigned(%assigned : !torch.tensor)
    @mutated(%mutated : !torch.tensor)
    @viewed(%viewed : !torch.tensor)
    @passed(%passed : !torch.tensor)
    @yielded(%yielded : !torch.tensor)
    @returned(%returned : !torch.tensor)
    @read(%read : !torch.tensor)
    @sibling(%sibling : !torch.tensor)
    @shared(%mutated : !torch.tensor)
    @holder(%holder : !torch.list<tensor>)
  ]
}
torch.global_slot @open : !torch.tensor
torch.global_slot "private" @assigned : !torch.tensor
torch.global_slot "private" @mutated : !torch.tensor
torch.global_slot "private" @viewed : !torch.tensor
torch.global_slot "private" @passed : !torch.tensor
torch.global_slot "private" @yielded : !torch.tensor
torch.global_slot "private" @returned : !torch.tensor
torch.global_slot "private" @read : !torch.tensor
torch.global_slot "private" @sibling : !torch.tensor
torch.global_slot "private" @shared : !torch.tensor
torch.global_slot "private" @holder : !torch.list<tensor>
func.func private @callee(!torch.tensor)
func.func @f(%c: !torch.bool, %t: !torch.tensor, %v: !torch.vtensor, %size: !torch.list<int>) -> !torch.tensor {
  torch.global_slot.set @assigned = %t : !torch.tensor
  %mutated = torch.global_slot.get @mutated : !torch.tensor
  torch.overwrite.tensor.contents %v overwrites %mutated : !torch.vtensor, !torch.tensor
  %viewed = torch.global_slot.get @viewed : !torch.tensor
  %0 = torch.aten.view %viewed, %size : !torch.tensor, !torch.list<int> -> !torch.tensor
  torch.aten.frob %0 : !torch.tensor
  %passed = torch.global_slot.get @passed : !torch.tensor
  call @callee(%passed) : (!torch.tensor) -> ()
  %yielded = torch.global_slot.get @yielded : !torch.tensor
  %yielded.picked = torch.prim.If %c -> (!torch.tensor) {
    torch.prim.If.yield %yielded : !torch.tensor
  } else {
    torch.prim.If.yield %yielded : !torch.tensor
  }
  %read = torch.global_slot.get @read : !torch.tensor
  %1 = torch.aten.view %read, %size : !torch.tensor, !torch.list<int> -> !torch.tensor
  %2 = torch.aten.relu %1 : !torch.tensor -> !torch.tensor
  torch.aten.frob %2 : !torch.tensor
  %sibling = torch.global_slot.get @sibling : !torch.tensor
  %returned = torch.global_slot.get @returned : !torch.tensor
  return %returned : !torch.tensor
}

// -----

// Each read gets its own copy, and a cast where it needs one.

// CHECK-LABEL: module {
// CHECK-NEXT:  func.func @copies(
// CHECK-NEXT:    %[[A:.+]] = torch.constant.int 1
// CHECK-NEXT:    torch.prim.ListConstruct %[[A]], %[[A]]
// CHECK-NEXT:    %[[B:.+]] = torch.constant.int 1
// CHECK-NEXT:    torch.prim.ListConstruct %[[B]], %[[B]]
// CHECK-NEXT:    %[[C:.+]] = torch.constant.int 1
// CHECK-NEXT:    torch.derefine %[[C]] : !torch.int to !torch.optional<int>
// CHECK-NEXT:    torch.tensor.literal
// CHECK-NEXT:    torch.tensor_static_info_cast %{{.+}} : !torch.tensor to !torch.tensor<[2],f32>
// CHECK-NEXT:    torch.constant.int 1
// CHECK-NEXT:    torch.prim.TupleConstruct
// CHECK-NEXT:    torch.prim.unchecked_cast %{{.+}} : !torch.tuple<number> -> !torch.tuple<int>
// CHECK-NEXT:    torch.constant.int 1
// CHECK-NEXT:    %[[D:.+]] = torch.constant.int 1
// CHECK-NEXT:    return %[[D]]
torch.global_slot.module_initializer {
  %n = torch.constant.int 1
  %list = torch.prim.ListConstruct %n, %n : (!torch.int, !torch.int) -> !torch.list<int>
  %tuple = torch.prim.TupleConstruct %n : !torch.int -> !torch.tuple<number>
  %w = torch.tensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.tensor
  torch.initialize.global_slots [
    @n(%n : !torch.int)
    @list(%list : !torch.list<int>)
    @tuple(%tuple : !torch.tuple<number>)
    @w(%w : !torch.tensor)
  ]
}
torch.global_slot "private" @n : !torch.optional<int>
torch.global_slot "private" @list : !torch.list<int>
torch.global_slot "private" @tuple : !torch.tuple<number>
torch.global_slot "private" @w : !torch.tensor
func.func @copies() -> !torch.int {
  %0 = torch.global_slot.get @list : !torch.list<int>
  %1 = torch.global_slot.get @list : !torch.list<int>
  %2 = torch.global_slot.get @n : !torch.optional<int>
  %w = torch.global_slot.get @w : !torch.tensor<[2],f32>
  %tuple = torch.global_slot.get @tuple : !torch.tuple<int>
  %unused = torch.global_slot.get @n : !torch.bool
  %n = torch.global_slot.get @n : !torch.int
  return %n : !torch.int
}

// -----

// Without an initializer, nothing is known.

// CHECK-LABEL: @no_initializer
// CHECK-NEXT:    torch.global_slot.get @n
torch.global_slot "private" @n : !torch.int
func.func @no_initializer() {
  %n = torch.global_slot.get @n : !torch.int
  return
}

// -----

torch.global_slot.module_initializer {
  %n = torch.constant.int 1
  torch.initialize.global_slots [
    @n(%n : !torch.int)
  ]
}
torch.global_slot "private" @n : !torch.int
func.func @f() -> !torch.bool {
  // expected-error@+1 {{slot 'n' holds a '!torch.int', but is read as a '!torch.bool'}}
  %n = torch.global_slot.get @n : !torch.bool
  return %n : !torch.bool
}
