// RUN: ingle-opt %s --split-input-file --verify-diagnostics

// Unknown names

// expected-error @+2 {{unknown attribute ingle.stat on result 0 of @f}}
// expected-note @+1 {{did you mean ingle.state?}}
func.func private @f() -> (tensor<4xf32> {ingle.name = "h", ingle.stat})

// -----

// expected-error @+2 {{unknown attribute ingle.Name on argument 1 of @f}}
// expected-note @+1 {{did you mean ingle.name?}}
func.func private @f(i32, i32 {ingle.Name = "x"})

// -----

// expected-error @+2 {{unknown attribute ingle.numInputs on @f}}
// expected-note @+1 {{did you mean ingle.num_inputs?}}
func.func private @f() attributes {ingle.numInputs = 0}

// -----

// expected-error @+2 {{unknown attribute ingle.colour on the module}}
// expected-note @+1 {{the module may have ingle.checkpoint_names, ingle.external_modules,}}
module attributes {ingle.colour} {}

// -----

// expected-error @+2 {{unknown attribute ingle.colour on torch.constant.none}}
// expected-note @+1 {{no attribute of the ingle dialect belongs on torch.constant.none}}
%none = torch.constant.none {ingle.colour}

// -----

// expected-error @+2 {{unknown attribute ingle.workspce on argument 0 of @f}}
// expected-note @+1 {{did you mean ingle.workspace?}}
llvm.func @f(!llvm.ptr {ingle.workspce})

// -----

// expected-error @+3 {{unknown attribute ingle.shared_byte on @kernel}}
// expected-note @+2 {{did you mean ingle.shared_bytes?}}
gpu.module @kernels {
  gpu.func @kernel() kernel attributes {ingle.shared_byte = 0} {
    gpu.return
  }
}

// -----

// expected-error @+2 {{unknown attribute te.shedule on @f}}
// expected-note @+1 {{did you mean te.schedule?}}
func.func private @f() attributes {te.shedule}

// -----

// expected-error @+2 {{unknown attribute lazy.index on argument 0 of @f}}
// expected-note @+1 {{no attribute of the lazy dialect belongs on an argument}}
func.func private @f(i32 {lazy.index = 0})

// -----

// Wrong places

// expected-error @+1 {{ingle.state is on @f, but belongs on an argument or a result}}
func.func private @f() attributes {ingle.state}

// -----

// expected-error @+1 {{ingle.writes_back is on argument 0 of @f, but belongs on a result}}
func.func private @f(tensor<f32> {ingle.writes_back = 0})

// -----

// expected-error @+1 {{ingle.num_inputs is on the module, but belongs on a function}}
module attributes {ingle.num_inputs = 1} {}

// -----

// expected-error @+1 {{ingle.external_modules is on @f, but belongs on the module}}
func.func private @f() attributes {ingle.external_modules = []}

// -----

// expected-error @+2 {{ingle.slot is on memref.alloca, but belongs on memref.alloc}}
func.func @f() {
  %0 = memref.alloca() {ingle.slot = 0} : memref<f32>
  return
}

// -----

// expected-error @+2 {{ingle.target of the module has no effect before the module is a library}}
// expected-note @+1 {{put it on each function}}
module attributes {ingle.target = "aarch64"} {}

// -----

// expected-error @+1 {{te.keeps_shapes is on @f, but belongs on scf.for}}
func.func private @f() attributes {te.keeps_shapes}

// -----

// expected-error @+1 {{te.packed is on arith.constant, but belongs on te.compute}}
%0 = arith.constant {te.packed} dense<0> : tensor<4xi8>

// -----

// Wrong values

// expected-error @+1 {{ingle.num_inputs of @negative is -1 : i64, but must be an integer from 0}}
func.func private @negative(i32) attributes {ingle.num_inputs = -1}

// -----

// expected-error @+1 {{ingle.num_inputs of @too_large is 2 : i64, but must be an integer from 0 to its 1 arguments}}
func.func private @too_large(i32) attributes {ingle.num_inputs = 2}

// -----

// expected-error @+1 {{ingle.num_inputs of @no_number is "one", but must be an integer}}
func.func private @no_number(i32) attributes {ingle.num_inputs = "one"}

// -----

// expected-error @+1 {{ingle.name of argument 0 of @f is 7 : i64, but must be a string}}
func.func private @f(i32 {ingle.name = 7})

// -----

// expected-error @+1 {{ingle.target of @f has no value, but must be a string}}
func.func private @f() attributes {ingle.target}

// -----

// expected-error @+1 {{ingle.initializer of @f is false, but must be a flag with no value}}
func.func private @f() attributes {ingle.initializer = false}

// -----

// expected-error @+1 {{ingle.shared_bytes of @f is 1 : i128, but must be an i64 from 0}}
llvm.func @f() attributes {ingle.shared_bytes = 1 : i128}

// -----

// A value that may be huge is not shown.
// expected-error @+1 {{ingle.weight_data of the module must be a dictionary of tensors}}
module attributes {ingle.weight_data = [dense<0> : tensor<4xi8>]} {}

// -----

// expected-error @+1 {{ingle.function_info of the module is 3 : i64, but must be a list of dictionaries}}
module attributes {ingle.function_info = 3} {}

// -----

// expected-error @+2 {{ingle.function_info has a missing or malformed 'role'}}
// expected-note @+1 {{remove it, and --ingle-describe-functions writes it}}
module attributes {ingle.function_info = [{name = "forward"}]} {}

// -----

// expected-error @+2 {{ingle.function_info describes no function}}
// expected-note @+1 {{remove it}}
module attributes {ingle.function_info = []} {}

// -----

// expected-error @+1 {{te.schedule of @f is "fast", but must be a #te.schedule or one of}}
func.func private @f() attributes {te.schedule = "fast"}

// -----

// False claims

// expected-error @+1 {{ingle.state of argument 0 of @f needs an ingle.name beside it}}
func.func private @f(tensor<f32> {ingle.state})

// -----

// expected-error @+1 {{ingle.writes_back of result 0 of @f is 1 : i64, but must be the index of one of the function's 1 arguments}}
func.func private @f(tensor<f32>) -> (tensor<f32> {ingle.writes_back = 1})

// -----

// expected-error @+1 {{ingle.writes_back of result 0 of @f cannot go with ingle.state}}
func.func private @f(tensor<f32>)
    -> (tensor<f32> {ingle.name = "h", ingle.state, ingle.writes_back = 0})

// -----

// expected-error @+1 {{ingle.unsigned of argument 0 of @f is for integers, but the type is 'tensor<4xf32>'}}
func.func private @f(tensor<4xf32> {ingle.unsigned})

// -----

// expected-error @+1 {{ingle.complex of argument 0 of @f is for f32 or f64 with a last size of 2, but the type is 'tensor<4xf32>'}}
func.func private @f(tensor<4xf32> {ingle.complex})

// -----

// expected-error @+1 {{ingle.bool of argument 0 of @f is for a memref of i8, but the type is 'memref<4xf32>'}}
func.func private @f(memref<4xf32> {ingle.bool})

// -----

// expected-error @+1 {{ingle.workspace of argument 0 of @f is for a memref of static shape}}
func.func private @f(tensor<4xi8> {ingle.workspace})

// -----

// expected-error @+2 {{te.stored of te.compute is for a static shape, but the result is 'tensor<?xi8>'}}
func.func @f(%n: index, %v: i8) {
  %0 = te.compute (%i) [%n] {te.stored} : tensor<?xi8> {
    te.yield %v : i8
  }
  return
}

// -----

// Attributes are verified before their op is.
// expected-error @+1 {{requires attribute}}
"func.func"() ({}) {ingle.num_inputs = 1} : () -> ()
