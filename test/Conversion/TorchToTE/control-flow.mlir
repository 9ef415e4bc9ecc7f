// RUN: ingle-opt %s --convert-torch-to-te | FileCheck %s

!T = !torch.vtensor
!row = !torch.vtensor<[1,4],f32>

// CHECK-LABEL: @known_branch
// CHECK-NEXT:    return %arg0
func.func @known_branch(%x: !row) -> !T {
  %int2 = torch.constant.int 2
  %rank = torch.aten.dim %x : !row -> !torch.int
  %is2 = torch.aten.eq.int %rank, %int2 : !torch.int, !torch.int -> !torch.bool
  %0 = torch.prim.If %is2 -> (!T) {
    torch.prim.If.yield %x : !row
  } else {
    %1 = torch.aten.frob %x : !row -> !T
    torch.prim.If.yield %1 : !T
  }
  return %0 : !T
}

// What both sides give, or only one defines, stays a constant.
// CHECK-LABEL: @run_time_branch
// CHECK:         scf.if %{{.+}} -> (tensor<1x4xf32>, i64)
// CHECK:           scf.yield %arg0
// CHECK:           math.tanh
// CHECK:         te.compute {{.*}} : tensor<1x4x1xf32>
func.func @run_time_branch(%x: !row, %c: !torch.bool) -> (!T, !torch.int) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %0:3 = torch.prim.If %c -> (!T, !torch.int, !torch.int) {
    torch.prim.If.yield %x, %int1, %int2 : !row, !torch.int, !torch.int
  } else {
    %1 = torch.aten.tanh %x : !row -> !T
    %unset = torch.prim.Uninitialized : !torch.int
    torch.prim.If.yield %1, %int2, %unset : !T, !torch.int, !torch.int
  }
  %2 = torch.aten.unsqueeze %0#0, %0#2 : !T, !torch.int -> !T
  return %2, %0#1 : !T, !torch.int
}

// CHECK-LABEL: @raises
// CHECK-NOT:     scf.if
// CHECK:         te.check %{{.+}}, "got {} in { }"(%{{.+}})
// CHECK:         te.check %{{.+}}, "full"
func.func @raises(%n: !torch.int, %c: !torch.bool) {
  %none = torch.constant.none
  %pattern = torch.constant.str "got {} in {}"
  %braces = torch.constant.str "{}"
  torch.prim.If %c -> () {
    %text = torch.aten.format(%pattern, %n, %braces) : !torch.str, !torch.int, !torch.str -> !torch.str
    torch.prim.RaiseException %text, %none : !torch.str, !torch.none
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  torch.runtime.assert %c, "full"
  return
}

// CHECK-LABEL: @constant_length_stays_a_loop
// CHECK:         scf.for %[[I:[^ ]+]] = {{.*}} -> (tensor<1x4xf32>) : i64
// CHECK:           arith.sitofp %[[I]]
func.func @constant_length_stays_a_loop(%x: !row) -> !T {
  %true = torch.constant.bool true
  %int9 = torch.constant.int 9
  %0 = torch.prim.Loop %int9, %true, init(%x) {
  ^bb0(%i: !torch.int, %y: !T):
    %1 = torch.aten.mul.Scalar %y, %i : !T, !torch.int -> !T
    torch.prim.Loop.condition %true, iter(%1 : !T)
  } : (!torch.int, !torch.bool, !row) -> !T
  return %0 : !T
}

// CHECK-LABEL: @condition
// CHECK:         scf.while
// CHECK:           arith.cmpi slt
// CHECK:           scf.condition
// CHECK:           arith.mulf
func.func @condition(%n: !torch.int, %go: !torch.bool, %x: !torch.float) -> !torch.float {
  %0 = torch.prim.Loop %n, %go, init(%x) {
  ^bb0(%i: !torch.int, %y: !torch.float):
    %1 = torch.aten.mul.float %y, %y : !torch.float, !torch.float -> !torch.float
    %more = torch.aten.gt.float %1, %y : !torch.float, !torch.float -> !torch.bool
    torch.prim.Loop.condition %more, iter(%1 : !torch.float)
  } : (!torch.int, !torch.bool, !torch.float) -> !torch.float
  return %0 : !torch.float
}

// CHECK-LABEL: @grows
// CHECK-SAME:    -> (tensor<4x4xf32>, tensor<?x4xf32>)
// CHECK-NOT:     scf.for
// CHECK:         : tensor<4x4xf32> {
// CHECK:         scf.for {{.*}} -> (tensor<?x4xf32>)
// CHECK:           tensor.dim
func.func @grows(%x: !row, %n: !torch.int) -> (!T, !T) {
  %true = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %unrolled = torch.prim.Loop %int3, %true, init(%x) {
  ^bb0(%i: !torch.int, %y: !T):
    %parts = torch.prim.ListConstruct %y, %x : (!T, !row) -> !torch.list<vtensor>
    %1 = torch.aten.cat %parts, %int0 : !torch.list<vtensor>, !torch.int -> !T
    torch.prim.Loop.condition %true, iter(%1 : !T)
  } : (!torch.int, !torch.bool, !row) -> !T
  %dynamic = torch.prim.Loop %n, %true, init(%x) {
  ^bb0(%i: !torch.int, %y: !T):
    %parts = torch.prim.ListConstruct %y, %x : (!T, !row) -> !torch.list<vtensor>
    %1 = torch.aten.cat %parts, %int0 : !torch.list<vtensor>, !torch.int -> !T
    torch.prim.Loop.condition %true, iter(%1 : !T)
  } : (!torch.int, !torch.bool, !row) -> !T
  return %unrolled, %dynamic : !T, !T
}

// CHECK-LABEL: @traced_sizes
// CHECK-SAME:    -> tensor<2xf32>
func.func @traced_sizes(%x: !torch.vtensor<[4],f32>) -> !T {
  %int0 = torch.constant.int 0
  %two = torch.vtensor.literal(dense<2> : tensor<si64>) : !torch.vtensor<[],si64>
  %size = torch.aten.size.int %x, %int0 : !torch.vtensor<[4],f32>, !torch.int -> !torch.int
  %0 = torch.prim.NumToTensor.Scalar %size : !torch.int -> !T
  %1 = torch.aten.floor_divide %0, %two : !T, !torch.vtensor<[],si64> -> !T
  %half = torch.aten.Int.Tensor %1 : !T -> !torch.int
  %2 = torch.aten.narrow %x, %int0, %int0, %half : !torch.vtensor<[4],f32>, !torch.int, !torch.int, !torch.int -> !T
  return %2 : !T
}
