// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s

!T = !torch.vtensor
!open = !torch.vtensor<[?],f32>

// Either size may be 1, so each tensor is read with a step of 0 or 1. The sum
// is then known to be as long as what is added to it later.
// CHECK-LABEL: @either_may_be_one
// CHECK-COUNT-2: te.check {{.*}} "size {} does not broadcast to size {}"
// CHECK:         arith.addf
// CHECK:         te.check {{.*}} "size {} does not broadcast to size {}"
// CHECK-NOT:     te.check
func.func @either_may_be_one(%a: !open, %b: !open) -> !T {
  %one = torch.constant.int 1
  %sum = torch.aten.add.Tensor %a, %b, %one : !open, !open, !torch.int -> !T
  %product = torch.aten.mul.Tensor %sum, %b : !T, !open -> !T
  return %product : !T
}

// CHECK-LABEL: @equal_sizes_cost_nothing
// CHECK-NOT:   does not broadcast
// CHECK:       te.compute
// CHECK-NOT:   {{te.compute|does not broadcast}}
// CHECK:       return
func.func @equal_sizes_cost_nothing(%a: !open) -> !T {
  %square = torch.aten.mul.Tensor %a, %a : !open, !open -> !T
  return %square : !T
}

// CHECK-LABEL: @stated_shape_is_settled
// CHECK:       te.check {{.*}} "sizes {} and {} must be equal
// CHECK:       te.compute
// CHECK-NOT:   te.compute
func.func @stated_shape_is_settled(%a: !open, %b: !open) -> !open {
  %product = torch.aten.mul.Tensor %a, %b : !open, !open -> !open
  return %product : !open
}
