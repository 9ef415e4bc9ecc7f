//===- Passes.td - From linalg to tensor expressions -------*- tablegen -*-===//

#ifndef INGLE_CONVERSION_LINALGTOTE_PASSES_TD
#define INGLE_CONVERSION_LINALGTOTE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToTE : Pass<"convert-linalg-to-te", "mlir::ModuleOp"> {
  let summary = "Turn linalg on tensors into tensor expressions";
  let description = [{
    Takes the ops of `linalg` and `tensor`, `arith` and `math` on tensors, and
    the index arithmetic of `affine`, with static or dynamic shapes. Integers
    must be signless. `scf` ops on tensors stay as they are.

    - A result that an associative op updates becomes a `te.reduce`, whose terms
      may come in any order. Most other reductions become a loop over their
      terms, in order, which is much slower.
    - Arithmetic on sizes becomes `te.size`, and arithmetic on indices becomes
      the subscripts of loads.
    - A `tensor.pad` by one value becomes the guard of the loads that read it.
    - An insertion becomes a `te.scatter`.
    - A `cf.assert` becomes a `te.check`, also from inside a body. So do sizes
      that must agree, the bounds of subscripts and slices, and an integer
      divisor that may be 0, unless the sizes prove them right.
    - A constant tensor that is no splat becomes a weight, with the name of its
      resource if it has one, and its data in `ingle.weight_data`.

    ```mlir
    func.func @transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %empty = tensor.empty() : tensor<3x2xf32>
      %y = linalg.transpose ins(%x : tensor<2x3xf32>)
          outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
      return %y : tensor<3x2xf32>
    }
    ```

    becomes

    ```mlir
    func.func @transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %y = te.compute (%i, %j) : tensor<3x2xf32> {
        %v = te.load %x[%j, %i] : tensor<2x3xf32>
        te.yield %v : f32
      }
      return %y : tensor<3x2xf32>
    }
    ```
  }];
  let dependentDialects = [
    "ingle::te::TEDialect", "mlir::arith::ArithDialect",
    "mlir::cf::ControlFlowDialect", "mlir::linalg::LinalgDialect",
    "mlir::scf::SCFDialect"
  ];
}

#endif // INGLE_CONVERSION_LINALGTOTE_PASSES_TD
