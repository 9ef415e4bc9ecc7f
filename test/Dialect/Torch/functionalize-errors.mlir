// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-functionalize

!t = !torch.tensor
!i = !torch.int
!b = !torch.bool
!ints = !torch.list<int>
!ts = !torch.list<tensor>

func.func @may_copy(%x: !t, %size: !ints) {
  %0 = torch.aten.reshape %x, %size : !t, !ints -> !t
  // expected-error@+2 {{cannot tell whether aten.relu_ changes another tensor too}}
  // expected-note@+1 {{change a copy (.clone())}}
  torch.aten.relu_ %0 : !t
  // expected-note@+1 {{it is needed here afterwards}}
  return
}

func.func @one_of_two(%x: !t, %y: !t, %c: !b) {
  %0 = torch.prim.If %c -> (!t) {
    torch.prim.If.yield %x : !t
  } else {
    torch.prim.If.yield %y : !t
  }
  // expected-error@+2 {{cannot tell whether aten.relu_ changes another tensor too}}
  // expected-note@+1 {{change a copy}}
  torch.aten.relu_ %x : !t
  // expected-note@+1 {{it is needed here afterwards}}
  torch.aten.neg %0 : !t -> !t
  return
}

// The write changes what the iteration before has put into the list.
func.func @in_a_list(%x: !t, %n: !i, %c: !b) {
  %list = torch.prim.ListConstruct : () -> !ts
  torch.prim.Loop %n, %c, init() {
  ^bb0(%k: !i):
    // expected-error@+2 {{cannot tell whether aten.relu_ changes a container too}}
    // expected-note@+1 {{change a copy}}
    torch.aten.relu_ %x : !t
    // expected-note@+1 {{it is needed here afterwards}}
    %0 = torch.aten.append.t %list, %x : !ts, !t -> !ts
    torch.prim.Loop.condition %c, iter()
  } : (!i, !b) -> ()
  return
}

// The two are one from the second iteration on.
func.func @carried_twice(%x: !t, %n: !i, %c: !b) {
  %a = torch.aten.neg %x : !t -> !t
  %b = torch.aten.neg %x : !t -> !t
  %0:2 = torch.prim.Loop %n, %c, init(%a, %b) {
  ^bb0(%k: !i, %p: !t, %q: !t):
    // expected-error@+2 {{cannot tell whether aten.relu_ changes another tensor too}}
    // expected-note@+1 {{change a copy}}
    torch.aten.relu_ %p : !t
    // expected-note@+1 {{it is needed here afterwards}}
    %1 = torch.aten.neg %q : !t -> !t
    torch.prim.Loop.condition %c, iter(%1, %1 : !t, !t)
  } : (!i, !b, !t, !t) -> (!t, !t)
  return
}

func.func @no_inverse(%x: !t, %size: !ints) {
  // expected-note@+1 {{the view is made here}}
  %0 = torch.aten.expand_as %x, %x : !t, !t -> !t
  // expected-error@+2 {{cannot write through a view that aten.expand_as made}}
  // expected-note@+1 {{write to the original tensor}}
  torch.aten.relu_ %0 : !t
  // expected-error@+2 {{cannot compile aten.t_: it changes a tensor's shape or storage in place}}
  // expected-note@+1 {{make a new tensor}}
  torch.aten.t_ %x : !t
  return
}

func.func @container_inputs(%sizes: !ints, %pair: !torch.tuple<tensor>, %n: !i) {
  // expected-error@+2 {{cannot change a container that is an input}}
  // expected-note@+1 {{return a new one}}
  %0 = torch.aten.append.t %sizes, %n : !ints, !i -> !ints
  %1 = torch.prim.TupleUnpack %pair : !torch.tuple<tensor> -> !t
  // expected-error@+2 {{cannot change a tensor that came in a container or an optional}}
  // expected-note@+1 {{pass it as an input of its own}}
  torch.aten.relu_ %1 : !t
  return
}

// -----

!t = !torch.tensor
torch.global_slot.module_initializer {
  %a = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  %b = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  %c = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  %d = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  %tied = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  torch.initialize.global_slots [
    @a(%a : !t) @b(%b : !t) @c(%c : !t) @d(%d : !t) @e(%tied : !t) @f(%tied : !t)
  ]
}
torch.global_slot "private" @a : !t
torch.global_slot "private" @b : !t
torch.global_slot "private" @c : !t
torch.global_slot "private" @d : !t
torch.global_slot "private" @e : !t
torch.global_slot "private" @f : !t
func.func @share(%x: !t) {
  %a = torch.global_slot.get @a : !t
  torch.global_slot.set @b = %a : !t
  torch.global_slot.set @c = %x : !t
  %0 = torch.aten.neg %x : !t -> !t
  torch.global_slot.set @e = %0 : !t
  return
}
func.func @hand_on() {
  %c = torch.global_slot.get @c : !t
  torch.global_slot.set @d = %c : !t
  %0 = torch.aten.neg %c : !t -> !t
  torch.global_slot.set @c = %0 : !t
  return
}
func.func @write() {
  %a = torch.global_slot.get @a : !t
  // expected-error@+2 {{cannot change 'a' in place: an earlier call may have left it sharing memory with 'b'}}
  // expected-note@+1 {{assign a copy}}
  torch.aten.relu_ %a : !t
  %d = torch.global_slot.get @d : !t
  // expected-error@+2 {{cannot change 'd' in place: an earlier call may have left it sharing memory with an input}}
  // expected-note@+1 {{assign a copy}}
  torch.aten.relu_ %d : !t
  %f = torch.global_slot.get @f : !t
  // expected-error@+2 {{cannot change 'f' in place: an earlier call may have left it sharing memory with 'e'}}
  // expected-note@+1 {{assign a copy}}
  torch.aten.relu_ %f : !t
  return
}

// -----

!t = !torch.tensor
!i = !torch.int
!ints = !torch.list<int>
!dict = !torch.dict<int, int>
torch.global_slot.module_initializer {
  %none = torch.constant.none
  %n = torch.constant.int 1
  %t = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !t
  %log = torch.prim.ListConstruct : () -> !ints
  %counts = torch.prim.ListConstruct %n : (!i) -> !ints
  %dict = torch.prim.DictConstruct keys() values() -> !dict
  torch.initialize.global_slots [
    @unset(%none : !torch.none) @set(%t : !t) @log(%log : !ints) @counts(%counts : !ints) @dict(%dict : !dict)
  ]
}
torch.global_slot "private" @unset : !torch.optional<tensor>
torch.global_slot "private" @set : !torch.optional<tensor>
torch.global_slot "private" @log : !ints
torch.global_slot "private" @counts : !ints
torch.global_slot "private" @dict : !dict
func.func @types(%x: !t, %n: !i) {
  // expected-error@+2 {{cannot keep 'unset' as state: it starts as None, and may get a value}}
  // expected-note@+1 {{start with a value of the final shape}}
  torch.global_slot.set @unset = %x : !t
  %none = torch.constant.none
  // expected-error@+2 {{cannot keep 'set' as state: it may get a value of another type, or None}}
  // expected-note@+1 {{keep a value of one type}}
  torch.global_slot.set @set = %none : !torch.none
  %log = torch.global_slot.get @log : !ints
  // expected-error@+2 {{cannot keep 'log' as state: its length may change}}
  // expected-note@+1 {{keep a tensor of a fixed size}}
  %0 = torch.aten.append.t %log, %n : !ints, !i -> !ints
  %counts = torch.global_slot.get @counts : !ints
  // expected-error@+2 {{cannot keep the list 'counts' as state: it can only be changed by append, and at constant indices}}
  // expected-note@+1 {{keep a tensor of a fixed size}}
  %1 = torch.aten._set_item.t %counts, %n, %n : !ints, !i, !i -> !ints
  %dict = torch.global_slot.get @dict : !dict
  // expected-error@+2 {{cannot keep 'dict' as state: it is a !torch.dict<int, int>}}
  // expected-note@+1 {{keep tensors, ints, floats and bools}}
  torch.aten._set_item.int %dict, %n, %n : !dict, !i, !i
  return
}
func.func @grows_in_a_branch(%c: !torch.bool, %n: !i) {
  %log = torch.global_slot.get @log : !ints
  // expected-error@+2 {{cannot keep the list 'log' as state: its length changes in a branch or a loop}}
  // expected-note@+1 {{keep a tensor of a fixed size}}
  torch.prim.If %c -> () {
    %0 = torch.aten.append.t %log, %n : !ints, !i -> !ints
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  return
}
func.func @malformed() {
  // expected-error@+2 {{slot 'log' holds a !torch.list<int>, but is read as a !torch.int}}
  // expected-note@+1 {{read it as the type that it is declared with}}
  %0 = torch.global_slot.get @log : !i
  // expected-error@+2 {{cannot follow slots into frob}}
  // expected-note@+1 {{branch with torch.prim.If}}
  torch.operator "torch.frob"() : () -> () {
    %1 = torch.global_slot.get @log : !ints
    torch.operator_terminator
  }
  return
}
