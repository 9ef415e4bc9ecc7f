// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-globalize-object-graph

// expected-error@+1 {{there is no root module}}
torch.class_type @Net {}

// -----

torch.class_type @Net {}
// expected-note@+1 {{the other root is here}}
%a = torch.nn_module {} : !torch.nn.Module<"Net">
// expected-error@+1 {{there is more than one root module}}
%b = torch.nn_module {} : !torch.nn.Module<"Net">

// -----

torch.class_type @Net {
  torch.attr "me" : !torch.nn.Module<"Net">
}
// expected-note@+1 {{it leads back to this one}}
%net = torch.nn_module {
  // expected-error@+1 {{slot 'me' closes a cycle of modules}}
  torch.slot "me", %net : !torch.nn.Module<"Net">
} : !torch.nn.Module<"Net">

// -----

torch.class_type @Net {
  torch.attr "a" : !torch.nn.Module<"Leaf">
}
torch.class_type @Leaf {
  torch.attr "next" : !torch.nn.Module<"Leaf">
}
%net = torch.nn_module {
  torch.slot "a", %a : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
// expected-note@+1 {{it leads back to this one}}
%a = torch.nn_module {
  torch.slot "next", %b : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Leaf">
%b = torch.nn_module {
  // expected-error@+1 {{slot 'a.next.next' closes a cycle}}
  torch.slot "next", %a : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Leaf">

// -----

// A cycle that the root does not reach.
torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
torch.class_type @Leaf {
  torch.attr "next" : !torch.nn.Module<"Leaf">
}
// expected-note@+1 {{it leads back to this one}}
%a = torch.nn_module {
  // expected-error@+1 {{closes a cycle}}
  torch.slot "next", %a : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Leaf">

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
// expected-error@+1 {{a module can be held only by a slot of another}}
%0 = torch.prim.ListConstruct %net : (!torch.nn.Module<"Net">) -> !torch.list<nn.Module<"Net">>

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
// expected-error@+1 {{'torch.operator' cannot stand beside an object graph}}
%0 = torch.aten.frob : !torch.int

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
// expected-error@+1 {{is built from one that is not defined before it}}
%0 = torch.prim.ListConstruct %0 : (!torch.list<any>) -> !torch.list<any>

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
func.func @f(%m: !torch.nn.Module<"Net">) {
  // expected-error@+1 {{needs --torch-prepare-for-globalize-object-graph first}}
  torch.prim.CallMethod %m["run"] () : !torch.nn.Module<"Net">, () -> !torch.int
  return
}

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
func.func @f(%m: !torch.nn.Module<"Net">, %l: !torch.nn.Module<"Leaf">) {
  // expected-error@+1 {{class 'Net' has no attribute 'n'}}
  %0 = torch.prim.GetAttr %m["n"] : !torch.nn.Module<"Net"> -> !torch.int
  // expected-error@+1 {{class 'Leaf' has no attribute 'n'}}
  %1 = torch.prim.GetAttr %l["n"] : !torch.nn.Module<"Leaf"> -> !torch.int
  return
}

// -----

torch.class_type @Leaf {
}
torch.class_type @Net {
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "b" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%first = torch.nn_module {} : !torch.nn.Module<"Leaf">
%second = torch.nn_module {} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "a", %first : !torch.nn.Module<"Leaf">
  torch.slot "b", %second : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">, %c: !torch.bool) -> !torch.nn.Module<"Leaf"> {
  %a = torch.prim.GetAttr %self["a"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  // expected-error@+2 {{cannot tell at compile time which module this is}}
  // expected-note@+1 {{a module may be passed to a function}}
  torch.prim.SetAttr %self["b"] = %a : !torch.nn.Module<"Net">, !torch.nn.Module<"Leaf">
  // expected-error@+2 {{cannot tell at compile time which module this is}}
  // expected-note@+1 {{a module may be passed to a function}}
  torch.prim.ListConstruct %a : (!torch.nn.Module<"Leaf">) -> !torch.list<any>
  %0 = torch.prim.If %c -> (!torch.nn.Module<"Leaf">) {
    // expected-error@+2 {{cannot tell at compile time which module this is}}
    // expected-note@+1 {{a module may be passed to a function}}
    torch.prim.If.yield %a : !torch.nn.Module<"Leaf">
  } else {
    // expected-error@+2 {{cannot tell at compile time which module this is}}
    // expected-note@+1 {{a module may be passed to a function}}
    torch.prim.If.yield %a : !torch.nn.Module<"Leaf">
  }
  // expected-error@+2 {{cannot tell at compile time which module this is}}
  // expected-note@+1 {{a module may be passed to a function}}
  return %0 : !torch.nn.Module<"Leaf">
}

// -----

torch.class_type @Leaf {
}
torch.class_type @Net {
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "b" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%first = torch.nn_module {} : !torch.nn.Module<"Leaf">
%second = torch.nn_module {} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "a", %first : !torch.nn.Module<"Leaf">
  torch.slot "b", %second : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">) {
  // expected-error@+2 {{cannot tell at compile time which module this is}}
  // expected-note@+1 {{a module may be passed to a function}}
  %a = torch.prim.GetAttr %self["a"] : !torch.nn.Module<"Net"> -> !torch.optional<nn.Module<"Leaf">>
  return
}

// -----

torch.class_type @Net {
  torch.attr "n" : !torch.int
}
%int1 = torch.constant.int 1
%net = torch.nn_module {
  torch.slot "n", %int1 : !torch.int
} : !torch.nn.Module<"Net">
func.func @f() {
  %m = torch.aten.frob : !torch.nn.Module<"Net">
  // expected-error@+2 {{cannot tell at compile time which module this is}}
  // expected-note@+1 {{a module may be passed to a function}}
  %0 = torch.prim.GetAttr %m["n"] : !torch.nn.Module<"Net"> -> !torch.int
  return
}

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
func.func private @g(%m: !torch.nn.Module<"Net">) {
  return
}
func.func @f() {
  %m = torch.aten.frob : !torch.nn.Module<"Net">
  // expected-error@+2 {{cannot tell at compile time which module this is}}
  // expected-note@+1 {{a module may be passed to a function}}
  call @g(%m) : (!torch.nn.Module<"Net">) -> ()
  return
}

// -----

torch.class_type @Leaf {
}
torch.class_type @Net {
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "b" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%first = torch.nn_module {} : !torch.nn.Module<"Leaf">
%second = torch.nn_module {} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "a", %first : !torch.nn.Module<"Leaf">
  torch.slot "b", %second : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @run(%self: !torch.nn.Module<"Net">, %none: !torch.none) {
  // expected-error@+1 {{cannot assign to 'a', which holds a submodule}}
  torch.prim.SetAttr %self["a"] = %none : !torch.nn.Module<"Net">, !torch.none
  return
}

// -----

torch.class_type @Net {}
%net = torch.nn_module {} : !torch.nn.Module<"Net">
// expected-error@+1 {{'g' takes a module, so it needs a body}}
func.func private @g(!torch.nn.Module<"Net">)

// -----

torch.class_type @Leaf {
  // expected-error@+1 {{public method 'step' is called with 2 different sets of modules}}
  torch.method "step", @step
}
torch.class_type @Net {
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "b" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
%first = torch.nn_module {} : !torch.nn.Module<"Leaf">
%second = torch.nn_module {} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "a", %first : !torch.nn.Module<"Leaf">
  torch.slot "b", %second : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">
func.func private @step(%self: !torch.nn.Module<"Leaf">) {
  return
}
func.func private @run(%self: !torch.nn.Module<"Net">) {
  %a = torch.prim.GetAttr %self["a"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %b = torch.prim.GetAttr %self["b"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  call @step(%a) : (!torch.nn.Module<"Leaf">) -> ()
  call @step(%b) : (!torch.nn.Module<"Leaf">) -> ()
  return
}
