// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-to-te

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
