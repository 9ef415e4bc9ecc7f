// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-globalize-object-graph | FileCheck %s

// Slots: walk order, visibility, use by class, and a submodule with two paths.

// CHECK-LABEL: torch.global_slot.module_initializer {
// CHECK-NEXT:    %int1 = torch.constant.int 1
// CHECK-NEXT:    %int2 = torch.constant.int 2
// CHECK-NEXT:    torch.constant.str "unused"
// CHECK-NEXT:    torch.initialize.global_slots [
// CHECK-NEXT:      @b.n(%int2 : !torch.int)
// CHECK-NEXT:      @count(%int1 : !torch.int)
// CHECK-NEXT:      @a.n(%int1 : !torch.int)
// CHECK-NEXT:    ]
// CHECK-NEXT:  }
// CHECK-NEXT:  torch.global_slot "private" @b.n : !torch.int
// CHECK-NEXT:  torch.global_slot @count : !torch.number
// CHECK-NEXT:  torch.global_slot "private" @a.n : !torch.int
// CHECK-NEXT:  func.func @run(%arg0: !torch.int {test.tag}) attributes {ingle.num_inputs = 1 : i64} {
// CHECK-NEXT:    %[[N:.+]] = torch.global_slot.get @b.n : !torch.int
// CHECK-NEXT:    torch.global_slot.set @count = %[[N]] : !torch.int
// CHECK-NEXT:    return
// CHECK-NEXT:  }
// CHECK-NEXT:  }
torch.class_type @Leaf {
  torch.attr private "n" : !torch.int
  torch.attr "unused" : !torch.int
}
torch.class_type @Net {
  torch.attr "b" : !torch.nn.Module<"Leaf">
  torch.attr "count" : !torch.number
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "alias" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
func.func private @run(%self: !torch.nn.Module<"Net">, %x: !torch.int {test.tag}) attributes {ingle.num_inputs = 2} {
  %leaf = torch.prim.GetAttr %self["alias"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %n = torch.prim.GetAttr %leaf["n"] : !torch.nn.Module<"Leaf"> -> !torch.int
  torch.prim.SetAttr %self["count"] = %n : !torch.nn.Module<"Net">, !torch.int
  return
}
%int1 = torch.constant.int 1
%int2 = torch.constant.int 2
%str = torch.constant.str "unused"
%a = torch.nn_module {
  torch.slot "n", %int1 : !torch.int
  torch.slot "unused", %int1 : !torch.int
} : !torch.nn.Module<"Leaf">
%b = torch.nn_module {
  torch.slot "n", %int2 : !torch.int
  torch.slot "unused", %int1 : !torch.int
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "b", %b : !torch.nn.Module<"Leaf">
  torch.slot "count", %int1 : !torch.int
  torch.slot "a", %a : !torch.nn.Module<"Leaf">
  torch.slot "alias", %b : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">

// -----

// Copies: their order, names and visibility. @uncalled is dropped.

// CHECK-LABEL: torch.global_slot @b.n
// CHECK-NEXT:  func.func @free$0() {
// CHECK-NEXT:    return
// CHECK-NEXT:  }
// CHECK-NEXT:  func.func @run(%arg0: !torch.int) {
// CHECK-NEXT:    call @a.step()
// CHECK-NEXT:    call @b.step()
// CHECK-NEXT:    call @a.step()
// CHECK-NEXT:    call @free$0()
// CHECK:       func.func private @a.step() {
// CHECK-NEXT:    %[[N:.+]] = torch.global_slot.get @a.n
// CHECK-NEXT:    call @put$2(%[[N]]) : (!torch.int) -> ()
// CHECK:       func.func private @b.step() {
// CHECK-NEXT:    torch.global_slot.get @b.n
// CHECK-NEXT:    call @put$1(
// CHECK:       func.func private @put$1(%arg0: !torch.int) {
// CHECK-NEXT:    torch.global_slot.set @b.n = %arg0
// CHECK:       func.func private @put$2(%arg0: !torch.int) {
// CHECK-NEXT:    torch.global_slot.set @a.n = %arg0
// CHECK-NOT:   func.func
torch.class_type @Leaf {
  torch.attr "n" : !torch.int
  torch.method private "step", @step
  torch.method "uncalled", @uncalled
}
torch.class_type @Net {
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "b" : !torch.nn.Module<"Leaf">
  torch.method "run", @run
}
func.func @free() {
  return
}
func.func private @uncalled(%self: !torch.nn.Module<"Leaf">) {
  return
}
func.func private @put(%n: !torch.int, %leaf: !torch.nn.Module<"Leaf">) {
  torch.prim.SetAttr %leaf["n"] = %n : !torch.nn.Module<"Leaf">, !torch.int
  return
}
func.func private @step(%self: !torch.nn.Module<"Leaf">) {
  %n = torch.prim.GetAttr %self["n"] : !torch.nn.Module<"Leaf"> -> !torch.int
  call @put(%n, %self) : (!torch.int, !torch.nn.Module<"Leaf">) -> ()
  return
}
func.func private @run(%self: !torch.nn.Module<"Net">, %x: !torch.int) {
  %a = torch.prim.GetAttr %self["a"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %b = torch.prim.GetAttr %self["b"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  call @step(%a) : (!torch.nn.Module<"Leaf">) -> ()
  call @step(%b) : (!torch.nn.Module<"Leaf">) -> ()
  call @step(%a) : (!torch.nn.Module<"Leaf">) -> ()
  call @free() : () -> ()
  return
}
%int1 = torch.constant.int 1
%a = torch.nn_module {
  torch.slot "n", %int1 : !torch.int
} : !torch.nn.Module<"Leaf">
%b = torch.nn_module {
  torch.slot "n", %int1 : !torch.int
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "a", %a : !torch.nn.Module<"Leaf">
  torch.slot "b", %b : !torch.nn.Module<"Leaf">
} : !torch.nn.Module<"Net">

// -----

// Names that are empty, repeated, quoted, illegal or not ASCII.

// CHECK-LABEL: torch.global_slot @_1 {ingle.name = ""}
// CHECK-NEXT:  torch.global_slot @"ethos-u"
// CHECK-NEXT:  torch.global_slot @"\C3\A9\22\\\00"
// CHECK-NEXT:  torch.global_slot @a.n_1 {ingle.name = "a.n"}
// CHECK-NEXT:  torch.global_slot @a.m :
// CHECK-NEXT:  torch.global_slot @a.m_1 {ingle.name = "a.m"}
// CHECK-NEXT:  func.func @a.n() {
// CHECK-NEXT:    get @_1 :
// CHECK-NEXT:    get @"ethos-u" :
// CHECK-NEXT:    get @"\C3\A9\22\\\00" :
// CHECK-NEXT:    get @a.m_1 :
// CHECK-NEXT:    get @a.n_1 :
// CHECK-NEXT:    get @a.m :
// CHECK:       func.func @"same\0Afunction"() {
torch.class_type @Leaf {
  torch.attr "n" : !torch.int
  torch.attr "m" : !torch.int
}
torch.class_type @Net {
  torch.attr "" : !torch.int
  torch.attr "ethos-u" : !torch.int
  torch.attr "é\"\\\00" : !torch.int
  torch.attr "a" : !torch.nn.Module<"Leaf">
  torch.attr "a.m" : !torch.int
  torch.method "a.n", @run
  torch.method "same\nfunction", @run
}
func.func private @run(%self: !torch.nn.Module<"Net">) {
  %0 = torch.prim.GetAttr %self[""] : !torch.nn.Module<"Net"> -> !torch.int
  %1 = torch.prim.GetAttr %self["ethos-u"] : !torch.nn.Module<"Net"> -> !torch.int
  %2 = torch.prim.GetAttr %self["é\"\\\00"] : !torch.nn.Module<"Net"> -> !torch.int
  %3 = torch.prim.GetAttr %self["a.m"] : !torch.nn.Module<"Net"> -> !torch.int
  %a = torch.prim.GetAttr %self["a"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Leaf">
  %n = torch.prim.GetAttr %a["n"] : !torch.nn.Module<"Leaf"> -> !torch.int
  %m = torch.prim.GetAttr %a["m"] : !torch.nn.Module<"Leaf"> -> !torch.int
  return
}
%int1 = torch.constant.int 1
%a = torch.nn_module {
  torch.slot "n", %int1 : !torch.int
  torch.slot "m", %int1 : !torch.int
} : !torch.nn.Module<"Leaf">
%net = torch.nn_module {
  torch.slot "", %int1 : !torch.int
  torch.slot "ethos-u", %int1 : !torch.int
  torch.slot "é\"\\\00", %int1 : !torch.int
  torch.slot "a", %a : !torch.nn.Module<"Leaf">
  torch.slot "a.m", %int1 : !torch.int
} : !torch.nn.Module<"Net">
