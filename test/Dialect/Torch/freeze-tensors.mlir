// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-freeze-tensors | FileCheck %s

// CHECK-LABEL: @nothing_changes
// CHECK-SAME:    -> !torch.list<vtensor>
// CHECK-NEXT:    %[[W:.+]] = torch.vtensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.vtensor<[2],f32>
// CHECK-NEXT:    torch.tensor_static_info_cast %[[W]] : !torch.vtensor<[2],f32> to !torch.vtensor
// CHECK-NOT:     !torch.tensor
// CHECK:         torch.prim.Loop %arg1, %arg0, init(%arg2)
// CHECK-NOT:     !torch.tensor
// CHECK:         return
func.func @nothing_changes(%c: !torch.bool, %n: !torch.int, %v: !torch.vtensor) -> !torch.list<tensor> {
  %w = torch.tensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.tensor
  %w.picked = torch.prim.If %c -> (!torch.tensor) {
    torch.prim.If.yield %w : !torch.tensor
  } else {
    torch.prim.If.yield %w : !torch.tensor
  }
  %t = torch.copy.to_tensor %v : !torch.tensor
  %0 = torch.prim.Loop %n, %c, init(%t) {
  ^bb0(%i: !torch.int, %x: !torch.tensor):
    torch.prim.Loop.condition %c, iter(%w.picked : !torch.tensor)
  } : (!torch.int, !torch.bool, !torch.tensor) -> !torch.tensor
  %1 = torch.prim.ListConstruct %0 : (!torch.tensor) -> !torch.list<tensor>
  return %1 : !torch.list<tensor>
}

// -----

// A write reaches %a through a branch, a list and a loop, but not through relu.

// CHECK-LABEL: @aliases
// CHECK-NEXT:    torch.tensor.literal(dense_resource<a>
// CHECK-NEXT:    torch.vtensor.literal(dense_resource<b>
// CHECK:         torch.aten.relu %{{.+}} : !torch.vtensor -> !torch.tensor
func.func @aliases(%c: !torch.bool, %n: !torch.int, %v: !torch.vtensor) {
  %a = torch.tensor.literal(dense_resource<a> : tensor<2xf32>) : !torch.tensor
  %b = torch.tensor.literal(dense_resource<b> : tensor<2xf32>) : !torch.tensor
  %a.picked = torch.prim.If %c -> (!torch.tensor) {
    torch.prim.If.yield %a : !torch.tensor
  } else {
    torch.prim.If.yield %a : !torch.tensor
  }
  %0 = torch.prim.ListConstruct %a.picked : (!torch.tensor) -> !torch.list<tensor>
  %1 = torch.prim.ListUnpack %0 : !torch.list<tensor> -> !torch.tensor
  %2 = torch.aten.relu %b : !torch.tensor -> !torch.tensor
  %3 = torch.prim.Loop %n, %c, init(%2) {
  ^bb0(%i: !torch.int, %x: !torch.tensor):
    torch.overwrite.tensor.contents %v overwrites %x : !torch.vtensor, !torch.tensor
    torch.prim.Loop.condition %c, iter(%1 : !torch.tensor)
  } : (!torch.int, !torch.bool, !torch.tensor) -> !torch.tensor
  return
}

// -----

// CHECK-LABEL: torch.global_slot @open : !torch.tensor
// CHECK-NEXT:  torch.global_slot "private" @written : !torch.tensor
// CHECK-NEXT:  torch.global_slot "private" @assigned : !torch.vtensor
// CHECK-NEXT:  func.func @one_tensor_twice(%arg0: !torch.tensor, %arg1: !torch.tensor)
// CHECK:       func.func @f(%arg0: !torch.vtensor)
// CHECK:       func.func private @called(%arg0: !torch.tensor)
torch.global_slot.module_initializer {
  %open = torch.tensor.literal(dense_resource<open> : tensor<2xf32>) : !torch.tensor
  %written = torch.tensor.literal(dense_resource<written> : tensor<2xf32>) : !torch.tensor
  %assigned = torch.tensor.literal(dense_resource<assigned> : tensor<2xf32>) : !torch.tensor
  torch.initialize.global_slots [
    @open(%open : !torch.tensor)
    @written(%written : !torch.tensor)
    @assigned(%assigned : !torch.tensor)
  ]
}
torch.global_slot @open : !torch.tensor
torch.global_slot "private" @written : !torch.tensor
torch.global_slot "private" @assigned : !torch.tensor
func.func @one_tensor_twice(%a: !torch.tensor, %b: !torch.tensor) {
  torch.aten.frob %a : !torch.tensor
  return
}
func.func @f(%t: !torch.tensor) {
  torch.global_slot.set @assigned = %t : !torch.tensor
  %written = torch.global_slot.get @written : !torch.tensor
  call @called(%written) : (!torch.tensor) -> ()
  return
}
func.func private @called(%t: !torch.tensor) {
  return
}
