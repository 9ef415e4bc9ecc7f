// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-to-te

torch.class_type @Leaf {
  torch.attr "w" : !torch.tensor
}
torch.class_type @Net {
  torch.attr "fc" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%initial = torch.tensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.tensor
%leaf = torch.nn_module {
  torch.slot "w", %initial : !torch.tensor
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "fc", %leaf : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">) {
  %fc = torch.prim.GetAttr %self["fc"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %w = torch.prim.GetAttr %fc["w"] : !torch.nn.Module<"Leaf"> -> !torch.tensor
  // expected-error@+2 {{the module changes itself: 'fc.w' is assigned to, and state is not supported yet}}
  // expected-note@+1 {{pass the value in as an input}}
  torch.prim.SetAttr %fc["w"] = %w : !torch.nn.Module<"Leaf">, !torch.tensor
  return
}

// -----

torch.class_type @Leaf {
  torch.attr "w" : !torch.tensor
}
torch.class_type @Net {
  torch.attr "fc" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%initial = torch.tensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.tensor
%leaf = torch.nn_module {
  torch.slot "w", %initial : !torch.tensor
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "fc", %leaf : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">, %v: !torch.vtensor, %size: !torch.list<int>) {
  %fc = torch.prim.GetAttr %self["fc"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %w = torch.prim.GetAttr %fc["w"] : !torch.nn.Module<"Leaf"> -> !torch.tensor
  %0 = torch.aten.view %w, %size : !torch.tensor, !torch.list<int> -> !torch.tensor
  // expected-error@+2 {{the module changes itself: 'fc.w' is changed in place}}
  // expected-note@+1 {{pass the value in as an input}}
  torch.overwrite.tensor.contents %v overwrites %0 : !torch.vtensor, !torch.tensor
  return
}

// -----

torch.class_type @Leaf {
  torch.attr "w" : !torch.tensor
}
torch.class_type @Net {
  torch.attr "fc" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%initial = torch.tensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.tensor
%leaf = torch.nn_module {
  torch.slot "w", %initial : !torch.tensor
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "fc", %leaf : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">) {
  %fc = torch.prim.GetAttr %self["fc"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %w = torch.prim.GetAttr %fc["w"] : !torch.nn.Module<"Leaf"> -> !torch.tensor
  // expected-error@+2 {{the module changes itself: 'fc.w' is changed in place}}
  // expected-note@+1 {{pass the value in as an input}}
  torch.aten.frob_.Tensor %w : !torch.tensor
  return
}

// -----

torch.class_type @Leaf {
  torch.attr "w" : !torch.tensor
}
torch.class_type @Net {
  torch.attr "fc" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%initial = torch.tensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.tensor
%leaf = torch.nn_module {
  torch.slot "w", %initial : !torch.tensor
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "fc", %leaf : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">) {
  %fc = torch.prim.GetAttr %self["fc"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %w = torch.prim.GetAttr %fc["w"] : !torch.nn.Module<"Leaf"> -> !torch.tensor
  // expected-error@+2 {{cannot compile aten.frob: it is not supported}}
  // expected-note@+1 {{it may change 'fc.w'}}
  torch.aten.frob %w : !torch.tensor
  return
}

// -----

func.func @f(%v: !torch.vtensor, %t: !torch.tensor) {
  // expected-error@+1 {{changing an input in place is not supported yet}}
  torch.overwrite.tensor.contents %v overwrites %t : !torch.vtensor, !torch.tensor
  %0 = torch.copy.to_tensor %v : !torch.tensor
  // expected-error@+1 {{cannot compile aten.frob_: changing a tensor in place}}
  torch.aten.frob_ %0 : !torch.tensor
  return
}

// -----

torch.class_type @Leaf {
  torch.attr "w" : !torch.list<int>
}
torch.class_type @Net {
  torch.attr "fc" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%initial = torch.prim.ListConstruct : () -> !torch.list<int>
%leaf = torch.nn_module {
  // expected-error@+1 {{cannot treat slot 'fc.w' as a constant}}
  torch.slot "w", %initial : !torch.list<int>
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "fc", %leaf : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">) -> !torch.list<int> {
  %fc = torch.prim.GetAttr %self["fc"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %w = torch.prim.GetAttr %fc["w"] : !torch.nn.Module<"Leaf"> -> !torch.list<int>
  return %w : !torch.list<int>
}

// -----

// expected-error@+1 {{no initializer gives it a value}}
torch.global_slot @n : !torch.int

// -----

func.func @f(%m: !torch.nn.Module<"Net">) {
  // expected-error@+1 {{'torch.prim.GetAttr' is left over: its object graph is missing}}
  %0 = torch.prim.GetAttr %m["w"] : !torch.nn.Module<"Net"> -> !torch.tensor
  return
}

// -----

func.func private @g(!torch.vtensor)
func.func @f(%v: !torch.vtensor) {
  // expected-error@+1 {{cannot compile the call of 'g', which was not inlined}}
  call @g(%v) : (!torch.vtensor) -> ()
  return
}

// -----

func.func @f(%t: !torch.tensor) -> !torch.tensor {
  cf.br ^end
^end:
  // expected-error@+1 {{on a mutable tensor; use !torch.vtensor}}
  return %t : !torch.tensor
}
