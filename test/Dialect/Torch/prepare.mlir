// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-prepare-for-globalize-object-graph | FileCheck %s

// CHECK-LABEL: func.func private @run(
// CHECK-NEXT:    %[[ARG:.+]] = torch.derefine %arg2 : !torch.int to !torch.number
// CHECK-NEXT:    %[[N:.+]] = call @run(%arg0, %[[ARG]], %arg2)
// CHECK-NEXT:    torch.derefine %[[N]] : !torch.int to !torch.any
// CHECK-NEXT:    %[[R:.+]] = call @free(%arg2)
// CHECK-NEXT:    return %[[R]]
torch.class_type @Net {
  torch.method "run", @run
}
func.func private @run(%self: !torch.nn.Module<"Net">, %a: !torch.number, %n: !torch.int) -> !torch.int {
  %0 = torch.prim.CallMethod %self["run"] (%n, %n) : !torch.nn.Module<"Net">, (!torch.int, !torch.int) -> !torch.any
  %f = constant @free : (!torch.int) -> !torch.int
  %1 = call_indirect %f(%n) : (!torch.int) -> !torch.int
  return %1 : !torch.int
}
func.func private @free(!torch.int) -> !torch.int

// -----

func.func @f(%m: !torch.nn.Module<"Net">) {
  // expected-error@+1 {{class 'Net' has no method 'run'}}
  %0 = torch.prim.CallMethod %m["run"] () : !torch.nn.Module<"Net">, () -> !torch.int
  return
}

// -----

torch.class_type @Net {
  torch.method "run", @run
}
// expected-note@+1 {{the method is defined here}}
func.func private @run(%self: !torch.nn.Module<"Net">, %n: !torch.int) -> !torch.int {
  %true = torch.constant.bool true
  // expected-error@+1 {{this call of method 'run' does not fit its type}}
  %0 = torch.prim.CallMethod %self["run"] () : !torch.nn.Module<"Net">, () -> !torch.int
  return %n : !torch.int
}

// -----

torch.class_type @Net {
  torch.method "run", @run
}
// expected-note@+1 {{the method is defined here}}
func.func private @run(%self: !torch.nn.Module<"Net">, %n: !torch.int) -> !torch.int {
  %true = torch.constant.bool true
  // expected-error@+1 {{this call of method 'run' does not fit its type}}
  %0 = torch.prim.CallMethod %self["run"] (%true) : !torch.nn.Module<"Net">, (!torch.bool) -> !torch.int
  return %n : !torch.int
}

// -----

torch.class_type @Net {
  torch.method "run", @run
}
// expected-note@+1 {{the method is defined here}}
func.func private @run(%self: !torch.nn.Module<"Net">, %n: !torch.int) -> !torch.int {
  %true = torch.constant.bool true
  // expected-error@+1 {{this call of method 'run' does not fit its type}}
  %0 = torch.prim.CallMethod %self["run"] (%n) : !torch.nn.Module<"Net">, (!torch.int) -> !torch.bool
  return %n : !torch.int
}

// -----

func.func @f(%f: () -> (), %n: !torch.int) {
  // expected-error@+1 {{the function that is called here is chosen at run time}}
  call_indirect %f() : () -> ()
  return
}

// -----

func.func private @g()
func.func @f(%n: !torch.int) -> (() -> ()) {
  %g = constant @g : () -> ()
  // expected-error@+1 {{function 'g' is used as a value}}
  return %g : () -> ()
}
