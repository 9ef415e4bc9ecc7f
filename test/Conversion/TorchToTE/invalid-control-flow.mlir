// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!T = !torch.vtensor
!row = !torch.vtensor<[1,4],f32>
!ints = !torch.list<int>

func.func @always_raises(%x: !row) {
  %text = torch.constant.str "expected 4D input"
  // expected-error @below {{cannot compile @always_raises: every call raises an exception: expected 4D input}}
  // expected-note @below {{example arguments}}
  torch.prim.RaiseException %text, %text : !torch.str, !torch.str
  %0 = torch.aten.frob %x : !row -> !T
  return
}

func.func @branches(%x: !row, %c: !torch.bool, %n: !torch.int) {
  %none = torch.constant.none
  // expected-error @below {{cannot compile a branch: one branch gives float32[1, 4], and the other None}}
  // expected-note @below {{the same type}}
  %0 = torch.prim.If %c -> (!torch.optional<vtensor>) {
    torch.prim.If.yield %x : !row
  } else {
    torch.prim.If.yield %none : !torch.none
  }
  %a = torch.prim.ListConstruct %n : (!torch.int) -> !ints
  %chosen = torch.prim.If %c -> (!ints) {
    // expected-error @below {{it changes a list in a run-time branch}}
    // expected-note @below {{torch.cat}}
    %1 = torch.aten.append.t %a, %n : !ints, !torch.int -> !ints
    torch.prim.If.yield %a : !ints
  } else {
    torch.prim.If.yield %a : !ints
  }
  %b = torch.aten.list.t %a : !ints -> !ints
  %either = torch.prim.If %c -> (!ints) {
    torch.prim.If.yield %a : !ints
  } else {
    torch.prim.If.yield %b : !ints
  }
  // expected-error @below {{it changes a list that is chosen at run time}}
  // expected-note @below {{list(...)}}
  %2 = torch.aten.append.t %b, %n : !ints, !torch.int -> !ints
  return
}

func.func @loops(%x: !row, %c: !torch.bool, %n: !torch.int) {
  %true = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  // expected-error @below {{a variable changes from float32[1, 4] to float32[1, 1, 4] in a loop whose length is not a constant of at most 4096}}
  // expected-note @below {{torch.zeros(0, 4)}}
  %0 = torch.prim.Loop %n, %true, init(%x) {
  ^bb0(%i: !torch.int, %y: !T):
    %1 = torch.aten.unsqueeze %y, %int0 : !T, !torch.int -> !T
    torch.prim.Loop.condition %true, iter(%1 : !T)
  } : (!torch.int, !torch.bool, !row) -> !T
  %list = torch.prim.ListConstruct : () -> !ints
  // expected-error @below {{it changes a list, and its length is not a constant}}
  // expected-note @below {{torch.cat}}
  torch.prim.Loop %int3, %true, init() {
  ^bb0(%i: !torch.int):
    %1 = torch.aten.append.t %list, %i : !ints, !torch.int -> !ints
    torch.prim.Loop.condition %c, iter()
  } : (!torch.int, !torch.bool) -> ()
  return
}

func.func @too_much_unrolling() {
  %true = torch.constant.bool true
  %int2000 = torch.constant.int 2000
  // expected-error @below {{cannot compile its loops: they take more than 2^20 ops to lower}}
  // expected-note @below {{no unrolling}}
  torch.prim.Loop %int2000, %true, init() {
  ^bb0(%i: !torch.int):
    torch.prim.Loop %int2000, %true, init() {
    ^bb0(%j: !torch.int):
      torch.prim.Loop.condition %true, iter()
    } : (!torch.int, !torch.bool) -> ()
    torch.prim.Loop.condition %true, iter()
  } : (!torch.int, !torch.bool) -> ()
  return
}

func.func @run_time_values(%x: !row, %n: !torch.int, %f: !torch.float) {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int9 = torch.constant.int 9
  %many = torch.constant.int 100000
  %half = torch.constant.float 0.5
  // expected-error @below {{cannot compile aten.unsqueeze: argument 2 must be known at compile time}}
  // expected-note @below {{a constant}}
  %0 = torch.aten.unsqueeze %x, %n : !row, !torch.int -> !T
  %part = torch.aten.slice.Tensor %x, %int1, %none, %n, %int1 : !row, !torch.int, !torch.none, !torch.int, !torch.int -> !T
  // expected-error @below {{cannot compile aten.unbind.int: dimension 1 of [1, ?] must be known at compile time}}
  // expected-note @below {{a fixed size}}
  %1 = torch.aten.unbind.int %part, %int1 : !T, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{the number of parts is known only at run time}}
  // expected-note @below {{the size of each part}}
  %parts = torch.aten.split.Tensor %part, %int1, %int1 : !T, !torch.int, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{there is no range with a step of 0}}
  %2 = torch.aten.arange.start_step %f, %n, %int0, %none, %none, %none, %none : !torch.float, !torch.int, !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !T
  // expected-error @below {{its 9 elements do not lie within size 4}}
  %3 = torch.aten.narrow %x, %int1, %n, %int9 : !row, !torch.int, !torch.int, !torch.int -> !T
  // expected-error @below {{`is` works only with None and bools}}
  // expected-note @below {{==}}
  %4 = torch.aten.__is__ %x, %x : !row, !row -> !torch.bool
  %list = torch.prim.ListConstruct %n : (!torch.int) -> !ints
  // expected-error @below {{its result is longer than 65536}}
  // expected-note @below {{a tensor}}
  %5 = torch.aten.mul.left_t %list, %many : !ints, !torch.int -> !ints
  // expected-error @below {{index 9 is out of range for size 1}}
  %6 = torch.aten.__getitem__.t %list, %int9 : !ints, !torch.int -> !torch.int
  // expected-error @below {{it uses the statistics of its batch}}
  // expected-note @below {{.eval()}}
  %8 = torch.aten.batch_norm %x, %none, %none, %none, %none, %true, %half, %half, %true : !row, !torch.none, !torch.none, !torch.none, !torch.none, !torch.bool, !torch.float, !torch.float, !torch.bool -> !T
  // expected-error @below {{the input weight must be float32[12, 4], not float32[1, 4]}}
  %9 = torch.aten.gru_cell %x, %x, %x, %x, %none, %none : !row, !row, !row, !row, !torch.none, !torch.none -> !T
  // expected-error @below {{dimension 1 comes after 0}}
  %10 = torch.aten.flatten.using_ints %x, %int1, %int0 : !row, !torch.int, !torch.int -> !T
  // expected-error @below {{the number of chunks must be positive, not 0}}
  %11 = torch.aten.chunk %x, %int0, %int0 : !row, !torch.int, !torch.int -> !torch.list<vtensor>
  return
}
