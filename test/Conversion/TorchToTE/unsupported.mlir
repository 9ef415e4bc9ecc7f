// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

// Each cause is reported once, and what follows from it is not.
func.func @every_op_in_one_run(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor {
  // expected-error @below {{cannot compile aten.frob: this op is not supported}}
  // expected-note @below {{write it with supported ops}}
  %0 = torch.aten.frob %x : !torch.vtensor<[4],f32> -> !torch.vtensor<[?,1],si64>
  %1 = torch.aten.relu %0 : !torch.vtensor<[?,1],si64> -> !torch.vtensor
  %int0 = torch.constant.int 0
  %size = torch.aten.sym_size.int %0, %int0 : !torch.vtensor<[?,1],si64>, !torch.int -> !torch.int
  torch.aten.frob_size %size : !torch.int
  // expected-error @below {{cannot compile mine.frob: this op is not supported}}
  // expected-note @below {{bind it to a C function, with externals=[ingle.External(}}
  %2 = torch.operator "torch.mine.frob"(%1) : (!torch.vtensor) -> !torch.vtensor<[4],si64>
  // expected-error @below {{cannot compile aten.silu: argument 1 is a tensor of int64}}
  // expected-note @below {{.float()}}
  %3 = torch.aten.silu %2 : !torch.vtensor<[4],si64> -> !torch.vtensor
  // expected-error @below {{it changes a tensor in place}}
  // expected-note @below {{returns a new tensor}}
  %4 = torch.aten.relu_ %x : !torch.vtensor<[4],f32> -> !torch.vtensor
  // expected-error @below {{a tensor of shape [4] is not one number}}
  %5 = torch.aten.item %x : !torch.vtensor<[4],f32> -> !torch.float
  // expected-error @below {{it draws random numbers}}
  // expected-note @below {{as an input}}
  %6 = torch.aten.poisson %x : !torch.vtensor<[4],f32> -> !torch.vtensor
  return %3 : !torch.vtensor
}

func.func @module_path(%x: !torch.vtensor<[4],f32>) {
  // expected-error @unknown {{cannot compile aten.frob}}
  // expected-note @unknown {{in module 'layers.3.router'}}
  // expected-note @unknown {{supported ops}}
  %0 = torch.aten.frob %x : !torch.vtensor<[4],f32> -> !torch.vtensor loc("layers.3.router")
  return
}

func.func private @helper(!torch.vtensor<[4],f32>)

func.func @structure(%x: !torch.vtensor<[4],f32>) {
  %true = torch.constant.bool true
  torch.prim.If %true -> () {
    // expected-error @below {{cannot compile aten.frob}}
    // expected-note @below {{supported ops}}
    %0 = torch.aten.frob %x : !torch.vtensor<[4],f32> -> !torch.vtensor
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  // expected-error @below {{calls must be inlined first}}
  // expected-note @below {{--ingle-to-te}}
  call @helper(%x) : (!torch.vtensor<[4],f32>) -> ()
  // expected-error @below {{cannot compile vtensor.literal: it is a weight}}
  // expected-note @below {{--ingle-to-te}}
  %1 = torch.vtensor.literal(dense<[1.0, 2.0]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %list = torch.prim.ListConstruct %x : (!torch.vtensor<[4],f32>) -> !torch.list<vtensor>
  // expected-error @below {{it gives 1 results, not 2}}
  %a, %b = torch.prim.ListUnpack %list : !torch.list<vtensor> -> !torch.vtensor, !torch.vtensor
  return
}

// No verifier looks at the operands of torch.operator.
func.func @malformed(%x: !torch.vtensor<[4],f32>, %builtin: f32) {
  %none = torch.constant.none
  // expected-error @below {{it has too few arguments}}
  %0 = torch.operator "torch.aten.relu"() : () -> !torch.vtensor
  // expected-error @below {{it has too many arguments}}
  %1 = torch.operator "torch.aten.relu"(%x, %none) : (!torch.vtensor<[4],f32>, !torch.none) -> !torch.vtensor
  // expected-error @below {{expected a tensor in argument 1}}
  %2 = torch.operator "torch.aten.relu"(%none) : (!torch.none) -> !torch.vtensor
  // expected-error @below {{argument 1 is no torch value}}
  %3 = torch.operator "torch.aten.relu"(%builtin) : (f32) -> !torch.vtensor
  // expected-error @below {{its result is declared as 'f32', which is no torch type}}
  %4 = torch.operator "torch.aten.relu"(%x) : (!torch.vtensor<[4],f32>) -> f32
  %int0 = torch.constant.int 0
  // expected-error @below {{its result is not a tensor}}
  %5 = torch.operator "torch.aten.unbind.int"(%x, %int0) : (!torch.vtensor<[4],f32>, !torch.int) -> !torch.vtensor
  return
}

// expected-error @below {{cannot compile 'fc.weight' of @tiny: dtype f8E5M2 is not supported}}
// expected-note @below {{use a float type}}
func.func @tiny(%w: !torch.vtensor<[4],f8E5M2> {ingle.name = "fc.weight"}, %b: !torch.vtensor<[4],f8E5M2>) -> !torch.vtensor {
  %0 = torch.aten.mul.Tensor %w, %b : !torch.vtensor<[4],f8E5M2>, !torch.vtensor<[4],f8E5M2> -> !torch.vtensor
  return %0 : !torch.vtensor
}

// expected-error @below {{cannot compile argument 1 of @dynamic: its rank and dtype must be known}}
// expected-note @below {{? for a size that varies}}
func.func @dynamic(%x: !torch.vtensor) {
  return
}

// expected-error @below {{it is sparse}}
// expected-note @below {{.to_dense()}}
func.func @sparse(%x: !torch.vtensor<[4],f32,"sparse">) {
  return
}

// expected-error @below {{a tensor has 33 dimensions, and the limit is 32}}
// expected-note @below {{reshape}}
func.func @rank(%x: !torch.vtensor<[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],f32>) {
  return
}

// expected-error @below {{it is '!torch.str', not a tensor or a number}}
// expected-note @below {{separate tensors}}
func.func @takes_a_string(%n: !torch.str) {
  return
}

func.func @gives_a_string() -> !torch.str {
  %str = torch.constant.str "a"
  // expected-error @below {{cannot compile @gives_a_string: result 1 is not a tensor or a number}}
  // expected-note @below {{return tensors and numbers}}
  return %str : !torch.str
}

// expected-error @below {{its body must be one block}}
func.func @branches(%x: !torch.vtensor<[4],f32>) {
  cf.br ^exit
^exit:
  return
}

func.func @never_returns(%x: !torch.vtensor<[4],f32>) {
  // expected-error @below {{its body must end with func.return}}
  llvm.unreachable
}

func.func @symbol_of_no_argument() -> !torch.int {
  // expected-error @below {{no argument's shape gives it a value}}
  // expected-note @below {{aten.size}}
  %n = torch.symbolic_int "n" {min_val = 1, max_val = 8} : !torch.int
  return %n : !torch.int
}
