// RUN: ingle-opt %s --split-input-file --verify-diagnostics

// expected-error@+1 {{unknown torch type 'frob'}}
func.func private @f(!torch.frob)

// -----

// expected-error@+1 {{is not a PyTorch dtype; integers have a sign}}
func.func private @f(!torch.vtensor<[2],i64>)

// -----

// expected-error@+1 {{'f80' is not a PyTorch dtype}}
func.func private @f(!torch.vtensor<[2],f80>)

// -----

// expected-error@+1 {{a size is '?' or from 0}}
func.func private @f(!torch.vtensor<[-1],f32>)

// -----

// expected-error@+1 {{torch types nest at most 64 deep}}
func.func private @f(!torch.list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<list<int>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>>)

// -----

// expected-error@+1 {{is unknown}}
%0 = torch.constant.integer 1

// -----

// expected-error@+1 {{is unknown}}
%0 = torch.frob : !torch.int

// -----

// expected-error@+1 {{cannot have an attribute called "name"}}
%0 = torch.aten.frob {name = "a"} : !torch.int

// -----

func.func @f(%t: !torch.vtensor) {
  // expected-error@+1 {{expected 3 operands, but found 2}}
  torch.aten.linear %t, %t : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  return
}

// -----

func.func @f(%t: !torch.vtensor) {
  // expected-error@+1 {{requires one result}}
  torch.aten.relu %t : !torch.vtensor
  return
}

// -----

func.func @f(%n: !torch.int) {
  // expected-error@+1 {{operand #0 must be a tensor}}
  torch.aten.relu %n : !torch.int -> !torch.vtensor
  return
}

// -----

func.func @f(%t: !torch.vtensor, %n: !torch.int) {
  // expected-error@+1 {{operand #2 must be a tensor or None}}
  torch.aten.linear %t, %t, %n : !torch.vtensor, !torch.vtensor, !torch.int -> !torch.vtensor
  return
}

// -----

func.func @f(%t: !torch.vtensor) {
  // expected-error@+1 {{operand #2 must be}}
  torch.aten.add.Tensor %t, %t, %t : !torch.vtensor, !torch.vtensor, !torch.vtensor -> !torch.vtensor
  return
}

// -----

func.func @f(%t: !torch.vtensor, %l: !torch.list<float>) {
  // expected-error@+1 {{operand #1 must be a list, each element an int}}
  torch.aten.view %t, %l : !torch.vtensor, !torch.list<float> -> !torch.vtensor
  return
}

// -----

func.func @f(%b: !torch.bool) {
  // expected-error@+1 {{element #0 is '!torch.bool', which does not fit '!torch.number'}}
  torch.prim.ListConstruct %b : (!torch.bool) -> !torch.list<number>
  return
}

// -----

func.func @f(%n: !torch.int) {
  // expected-error@+1 {{has 1 elements, but needs 2}}
  torch.prim.TupleConstruct %n : !torch.int -> !torch.tuple<int, int>
  return
}

// -----

func.func @f(%n: !torch.int) {
  // expected-error@+1 {{has 0 values, but needs 1}}
  torch.prim.DictConstruct keys(%n : !torch.int) values() -> !torch.dict<int, int>
  return
}

// -----

func.func @f(%n: !torch.int) {
  // expected-error@+1 {{key #0 is '!torch.int'}}
  torch.prim.DictConstruct keys(%n : !torch.int) values(%n : !torch.int) -> !torch.dict<str, int>
  return
}

// -----

func.func @f(%t: !torch.tuple<int, int>) {
  // expected-error@+1 {{has 1 results for a tuple of 2}}
  torch.prim.TupleUnpack %t : !torch.tuple<int, int> -> !torch.int
  return
}

// -----

// expected-error@+1 {{cannot hold elements of type 'tensor<2xf32>'}}
torch.vtensor.literal(dense<1.0> : tensor<2xf32>) : !torch.vtensor<[?],f32>

// -----

// expected-error@+1 {{cannot hold elements of type 'tensor<2xf32>'}}
torch.tensor.literal(dense<1.0> : tensor<2xf32>) : !torch.tensor<[3],f32>

// -----

// expected-error@+1 {{cannot hold elements of type 'vector<2xf32>'}}
torch.tensor.literal(dense<1.0> : vector<2xf32>) : !torch.tensor

// -----

// Subtyping. Each derefine but the last is valid.
func.func @f(%a: !torch.union<int, none>, %b: !torch.optional<int>, %c: !torch.tuple<float, vtensor<[2],f32>>, %d: !torch.list<int>) {
  torch.derefine %a : !torch.union<int, none> to !torch.optional<number>
  torch.derefine %b : !torch.optional<int> to !torch.union<str, none, int>
  torch.derefine %c : !torch.tuple<float, vtensor<[2],f32>> to !torch.tuple<number, vtensor<[?],unk>>
  torch.derefine %d : !torch.list<int> to !torch.any
  // expected-error@+1 {{does not fit}}
  torch.derefine %d : !torch.list<int> to !torch.list<number>
  return
}

// -----

func.func @f(%t: !torch.vtensor<[?],f32>) {
  // expected-error@+1 {{does not fit}}
  torch.derefine %t : !torch.vtensor<[?],f32> to !torch.vtensor<[2],f32>
  return
}

// -----

func.func @f(%t: !torch.vtensor) {
  // expected-error@+1 {{does not fit}}
  torch.derefine %t : !torch.vtensor to !torch.optional<tensor>
  return
}

// -----

func.func @f(%n: !torch.optional<int>) {
  // expected-error@+1 {{does not fit}}
  torch.derefine %n : !torch.optional<int> to !torch.int
  return
}

// -----

func.func @f(%t: !torch.vtensor) {
  // expected-error@+1 {{cannot change whether a tensor is mutable}}
  torch.tensor_static_info_cast %t : !torch.vtensor to !torch.tensor
  return
}

// -----

func.func @f(%t: !torch.vtensor<[2],f32>) {
  // expected-error@+1 {{their sizes or dtypes disagree}}
  torch.tensor_static_info_cast %t : !torch.vtensor<[2],f32> to !torch.vtensor<[2,?],f32>
  return
}

// -----

func.func @f(%v: !torch.vtensor<[2],f32>, %t: !torch.tensor) {
  // expected-error@+1 {{needs two tensors of the same sizes and dtype}}
  torch.overwrite.tensor.contents %v overwrites %t : !torch.vtensor<[2],f32>, !torch.tensor
  return
}

// -----

func.func @f(%t: !torch.vtensor) {
  // expected-error@+1 {{needs a map with no dimension and 0 symbols}}
  torch.bind_symbolic_shape %t, [], affine_map<()[s0] -> (s0)> : !torch.vtensor
  return
}

// -----

func.func @f(%t: !torch.vtensor, %n: !torch.int) {
  // expected-error@+1 {{takes only results of torch.symbolic_int}}
  torch.bind_symbolic_shape %t, [%n], affine_map<()[s0] -> (s0)> : !torch.vtensor
  return
}

// -----

func.func @f(%n: !torch.int, %go: !torch.bool) {
  torch.prim.If %go -> (!torch.int) {
    torch.prim.If.yield %n : !torch.int
  } else {
    // expected-error@+1 {{has 0 values, but needs 1}}
    torch.prim.If.yield
  }
  return
}

// -----

func.func @f(%n: !torch.int, %go: !torch.bool) {
  // expected-error@+1 {{regions must end with torch.prim.If.yield}}
  torch.prim.If %go -> () {
    llvm.unreachable
  } else {
    torch.prim.If.yield
  }
  return
}

// -----

func.func @f(%n: !torch.int, %go: !torch.bool) {
  // expected-error@+1 {{must end with torch.prim.Loop.condition}}
  %0 = torch.prim.Loop %n, %go, init(%n) {
  ^bb0(%i: !torch.int, %x: !torch.int):
    llvm.unreachable
  } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  return
}

// -----

func.func @f(%n: !torch.int, %go: !torch.bool) {
  // expected-error@+1 {{body must take a !torch.int first}}
  %0 = torch.prim.Loop %n, %go, init(%n) {
  ^bb0(%i: !torch.bool, %x: !torch.int):
    torch.prim.Loop.condition %go, iter(%x : !torch.int)
  } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  return
}

// -----

func.func @f(%n: !torch.int, %go: !torch.bool) {
  // expected-error@+1 {{initial value #0 is '!torch.int'}}
  %0 = torch.prim.Loop %n, %go, init(%n) {
  ^bb0(%i: !torch.int, %x: !torch.bool):
    torch.prim.Loop.condition %go, iter(%x : !torch.bool)
  } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  return
}

// -----

func.func @f(%n: !torch.int, %go: !torch.bool) {
  %0 = torch.prim.Loop %n, %go, init(%n) {
  ^bb0(%i: !torch.int, %x: !torch.int):
    // expected-error@+1 {{value #0 is '!torch.bool'}}
    torch.prim.Loop.condition %go, iter(%go : !torch.bool)
  } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  return
}

// -----

// expected-error@+1 {{needs a name that is not empty}}
torch.class_type @"" {}

// -----

torch.class_type @Net {
  // expected-error@+1 {{cannot be in a torch.class_type}}
  torch.constant.none
}

// -----

torch.class_type @Net {
  // expected-note@+1 {{first declared here}}
  torch.attr "a" : !torch.int
  // expected-error@+1 {{repeats the name "a"}}
  torch.method "a", @f
}

// -----

torch.class_type @Net {
  // expected-error@+1 {{which is not a function}}
  torch.method "a", @f
}

// -----

torch.class_type @Net {
  // expected-error@+1 {{which must be private and have a body}}
  torch.method "a", @f
}
func.func @f(%self: !torch.nn.Module<"Net">) {
  return
}

// -----

torch.class_type @Net {
  // expected-error@+1 {{which must take '!torch.nn.Module<"Net">' first}}
  torch.method "a", @f
}
func.func private @f() {
  return
}

// -----

torch.nn_module {
  // expected-error@+1 {{cannot be in a torch.nn_module}}
  torch.constant.none
} : !torch.nn.Module<"Net">

// -----

// expected-error@+1 {{which no torch.class_type declares}}
torch.nn_module {} : !torch.nn.Module<"Net">

// -----

// expected-note@+1 {{the class is declared here}}
torch.class_type @Net {
  torch.attr "a" : !torch.int
}
// expected-error@+1 {{has 0 slots, but its class has 1 attributes}}
torch.nn_module {} : !torch.nn.Module<"Net">

// -----

torch.class_type @Net {
  // expected-note@+1 {{the attribute is declared here}}
  torch.attr "b" : !torch.int
}
%0 = torch.constant.int 1
torch.nn_module {
  // expected-error@+1 {{op must be}}
  torch.slot "a", %0 : !torch.int
} : !torch.nn.Module<"Net">

// -----

torch.class_type @Net {
  // expected-note@+1 {{the attribute is declared here}}
  torch.attr "a" : !torch.bool
}
%0 = torch.constant.int 1
torch.nn_module {
  // expected-error@+1 {{op must be}}
  torch.slot "a", %0 : !torch.int
} : !torch.nn.Module<"Net">

// -----

func.func @f() {
  // expected-error@+1 {{names @f, which is not a torch.global_slot}}
  torch.global_slot.get @f : !torch.int
  return
}

// -----

func.func @f(%n: !torch.int) {
  // expected-error@+1 {{names @a, which is not a torch.global_slot}}
  torch.global_slot.set @a = %n : !torch.int
  return
}

// -----

// expected-note@+1 {{the first is here}}
torch.global_slot.module_initializer {
  torch.initialize.global_slots []
}
// expected-error@+1 {{is the module's second}}
torch.global_slot.module_initializer {
  torch.initialize.global_slots []
}

// -----

// expected-error@+1 {{must end with torch.initialize.global_slots}}
torch.global_slot.module_initializer {
  llvm.unreachable
}

// -----

torch.global_slot.module_initializer {
  // expected-error@+1 {{cannot be in a module initializer}}
  torch.constant.device "cpu"
  torch.initialize.global_slots []
}

// -----

torch.global_slot.module_initializer {
  %0 = torch.constant.int 1
  // expected-error@+1 {{needs one value for each slot}}
  "torch.initialize.global_slots"(%0) {slotSymNames = []} : (!torch.int) -> ()
}

// -----

torch.global_slot.module_initializer {
  %0 = torch.constant.int 1
  // expected-error@+1 {{names @a, which is not a torch.global_slot}}
  torch.initialize.global_slots [@a(%0 : !torch.int)]
}

// -----

torch.global_slot.module_initializer {
  %0 = torch.constant.int 1
  // expected-error@+1 {{lists @a twice}}
  torch.initialize.global_slots [@a(%0 : !torch.int) @a(%0 : !torch.int)]
}
torch.global_slot @a : !torch.int

// -----

torch.global_slot.module_initializer {
  %0 = torch.constant.int 1
  // expected-error@+1 {{gives @a a '!torch.int', which does not fit}}
  torch.initialize.global_slots [@a(%0 : !torch.int)]
}
torch.global_slot @a : !torch.bool

// -----

torch.global_slot.module_initializer {
  // expected-error@+1 {{does not list @a}}
  torch.initialize.global_slots []
}
torch.global_slot @a : !torch.int
