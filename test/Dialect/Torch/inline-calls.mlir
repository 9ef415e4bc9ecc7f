// RUN: ingle-opt %s --split-input-file --verify-diagnostics --torch-inline-calls | FileCheck %s

// CHECK-LABEL: func.func private @external
// CHECK-NEXT:  func.func @main(
// CHECK-NEXT:    torch.prim.If
// CHECK-NEXT:      %[[A:.+]] = torch.aten.relu %arg1
// CHECK-NEXT:      %[[B:.+]] = torch.aten.relu %[[A]]
// CHECK-NEXT:      func.call @external(%[[B]])
// CHECK:         return %arg1
// CHECK-NOT:   func.func
func.func private @external(!torch.vtensor)
func.func @main(%c: !torch.bool, %x: !torch.vtensor) -> !torch.vtensor {
  torch.prim.If %c -> () {
    %0 = func.call @twice(%x) : (!torch.vtensor) -> !torch.vtensor
    func.call @external(%0) : (!torch.vtensor) -> ()
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %1 = call @same(%x) : (!torch.vtensor) -> !torch.vtensor
  return %1 : !torch.vtensor
}
func.func private @twice(%x: !torch.vtensor) -> !torch.vtensor {
  %0 = call @once(%x) : (!torch.vtensor) -> !torch.vtensor
  %1 = call @once(%0) : (!torch.vtensor) -> !torch.vtensor
  return %1 : !torch.vtensor
}
func.func private @once(%x: !torch.vtensor) -> !torch.vtensor {
  %0 = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
  return %0 : !torch.vtensor
}
func.func private @same(%x: !torch.vtensor) -> !torch.vtensor {
  return %x : !torch.vtensor
}

// -----

func.func @f(%n: !torch.int) {
  call @a() : () -> ()
  return
}
func.func private @a() {
  call @b() : () -> ()
  return
}
func.func private @b() {
  // expected-error@+1 {{'a' calls itself here}}
  call @a() : () -> ()
  return
}

// -----

func.func @f(%n: !torch.int) {
  // expected-error@+1 {{cannot inline 'g', which is not one block}}
  call @g() : () -> ()
  return
}
func.func private @g() {
  cf.br ^end
^end:
  return
}
