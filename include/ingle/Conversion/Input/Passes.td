//===- Passes.td - Programs as upstream writes them --------*- tablegen -*-===//

#ifndef INGLE_CONVERSION_INPUT_PASSES_TD
#define INGLE_CONVERSION_INPUT_PASSES_TD

include "mlir/Pass/PassBase.td"

def InlineUpstreamCalls : Pass<"ingle-inline-calls", "mlir::ModuleOp"> {
  let summary = "Inline the functions of a program in upstream dialects";
  let description = [{
    Only a public function has weights and state, and fusion stops at a call. So
    in a module that has ops of `linalg`, `tosa`, `tm_tensor` or `ml_program`, or
    other upstream ops on tensors, this inlines each function of one block. It
    leaves a function that has `te` ops or attributes, whose author has chosen
    the calls. Recursion is an error.

    ```mlir
    func.func private @table() -> tensor<2xi32> {
      %table = arith.constant dense<[3, 5]> : tensor<2xi32>
      return %table : tensor<2xi32>
    }
    func.func @main() -> tensor<2xi32> {
      %table = call @table() : () -> tensor<2xi32>
      return %table : tensor<2xi32>
    }
    ```

    becomes

    ```mlir
    func.func @main() -> tensor<2xi32> {
      %table = arith.constant dense<[3, 5]> : tensor<2xi32>
      return %table : tensor<2xi32>
    }
    ```
  }];
}

def LowerTosa : Pass<"ingle-lower-tosa", "mlir::ModuleOp"> {
  let summary = "Lower TOSA to linalg, by upstream's patterns";
  let description = [{
    Turns `tosa` ops into ops of `linalg`, `tensor`, `arith` and `scf`, and
    variables into globals of `ml_program`. It leaves a function that has no
    `tosa` op as it is. It does not hold the program to a profile or a level,
    but it refuses arithmetic on unsigned types and on bools, which TOSA does not
    define. Where upstream's passes depart from TOSA's definitions, as in the
    maximum of infinities, it keeps to the definitions.

    ```mlir
    func.func @flatten(%x: tensor<2x3xf32>) -> tensor<6xf32> {
      %shape = tosa.const_shape {values = dense<6> : tensor<1xindex>} : () -> !tosa.shape<1>
      %y = tosa.reshape %x, %shape : (tensor<2x3xf32>, !tosa.shape<1>) -> tensor<6xf32>
      return %y : tensor<6xf32>
    }
    ```

    becomes

    ```mlir
    func.func @flatten(%x: tensor<2x3xf32>) -> tensor<6xf32> {
      %y = tensor.collapse_shape %x [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      return %y : tensor<6xf32>
    }
    ```
  }];
}

def GlobalsToArguments : Pass<"ingle-globals-to-arguments", "mlir::ModuleOp"> {
  let summary = "Turn the globals of ml_program into weights and state";
  let description = [{
    An immutable global becomes a weight, and a mutable one becomes state. Each
    keeps its name. Data goes into `ingle.weight_data`, and a global that is
    `#ml_program.extern` is looked up in a checkpoint. The function marked
    `ingle.initializer` returns the first value of each state, which is zero if
    the global has none. A global that nothing uses is dropped.

    A global must be a number, or a tensor of static shape. A function that uses
    one must be public, have one block and not be called. A store may be inside
    `scf.if`, `scf.for` and `scf.while`.

    ```mlir
    ml_program.global private mutable @last(#ml_program.extern<tensor<4xf32>>) : tensor<4xf32>
    func.func @delay(%x: tensor<4xf32>) -> tensor<4xf32> {
      %last = ml_program.global_load @last : tensor<4xf32>
      ml_program.global_store @last = %x : tensor<4xf32>
      return %last : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @delay(%x: tensor<4xf32>, %last: tensor<4xf32> {ingle.name = "last", ingle.state})
        -> (tensor<4xf32>, tensor<4xf32> {ingle.name = "last", ingle.state})
        attributes {ingle.num_inputs = 2} {
      return %last, %x : tensor<4xf32>, tensor<4xf32>
    }
    func.func @initialize(%last: tensor<4xf32> {ingle.name = "last"})
        -> (tensor<4xf32> {ingle.name = "last", ingle.state})
        attributes {ingle.initializer, ingle.num_inputs = 0} {
      return %last : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::func::FuncDialect"];
}

def DropSigns : Pass<"ingle-drop-signs", "mlir::ModuleOp"> {
  let summary = "Make signed and unsigned integers signless";
  let description = [{
    The ops of `arith` say for themselves how they read a sign, so a type's sign
    matters only to the caller. Each `ui8` argument or result of a public function
    gets `ingle.unsigned`. A wider unsigned one is an error, unless it is a weight
    whose data came with the IR. Casts that only changed a sign go.

    ```mlir
    func.func @reread(%x: tensor<4xui8>) -> tensor<4xsi8> {
      %y = tensor.bitcast %x : tensor<4xui8> to tensor<4xsi8>
      return %y : tensor<4xsi8>
    }
    ```

    becomes

    ```mlir
    func.func @reread(%x: tensor<4xi8> {ingle.unsigned}) -> tensor<4xi8> {
      return %x : tensor<4xi8>
    }
    ```
  }];
}

def WrapScalars : Pass<"ingle-wrap-scalars", "mlir::ModuleOp"> {
  let summary = "Pass a method's numbers as tensors of rank 0";
  let description = [{
    A library takes and gives only tensors. This changes each public function
    that is not called, and that has only numbers and tensors in its signature.
    An `index` travels as an `i64`.

    ```mlir
    func.func @negate(%x: f32) -> f32 {
      %y = arith.negf %x : f32
      return %y : f32
    }
    ```

    becomes

    ```mlir
    func.func @negate(%x: tensor<f32>) -> tensor<f32> {
      %number = tensor.extract %x[] : tensor<f32>
      %y = arith.negf %number : f32
      %wrapped = tensor.splat %y : tensor<f32>
      return %wrapped : tensor<f32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::tensor::TensorDialect"];
}

#endif // INGLE_CONVERSION_INPUT_PASSES_TD
