// RUN: ingle-opt %s --split-input-file --verify-diagnostics

// MLIR shows these attributes to no dialect, so --ingle-verify-input looks for them.

// expected-error @+2 {{unknown attribute ingel.state on result 0 of @f}}
// expected-note @+1 {{did you mean ingle.state?}}
func.func private @f() -> (tensor<4xf32> {ingle.name = "h", ingel.state})

// -----

// expected-error @+2 {{unknown attribute Ingle.unsigned on argument 1 of @f}}
// expected-note @+1 {{did you mean ingle.unsigned?}}
func.func private @f(i8, i8 {Ingle.unsigned})

// -----

// expected-error @+2 {{unknown attribute ingle_num_inputs on @f}}
// expected-note @+1 {{did you mean ingle.num_inputs?}}
func.func private @f() attributes {ingle_num_inputs = 0}

// -----

// expected-error @+2 {{unknown attribute inlge.weight_data on the module}}
// expected-note @+1 {{did you mean ingle.weight_data?}}
module attributes {inlge.weight_data = {}} {}

// -----

// Other projects' attributes are none of Ingle's business.
func.func private @f(i8 {onnx.name = "x", tf.packed}) attributes {tf.schedule, target = "a"}

// -----

func.func @f(%x: i8) -> i8 {
  // expected-error @+2 {{ingle.unsigned is on an argument of func.call, where it has no effect}}
  // expected-note @+1 {{only a function's own arguments and results have such attributes}}
  %y = call @f(%x) {arg_attrs = [{ingle.unsigned}]} : (i8) -> i8
  return %y : i8
}

// -----

func.func @f(%x: i8) -> i8 {
  // expected-error @+2 {{te.pack is on a result of func.call}}
  // expected-note @+1 {{only a function's own}}
  %y = call @f(%x) {arg_attrs = [{llvm.signext}], res_attrs = [{te.pack}]} : (i8) -> i8
  return %y : i8
}
