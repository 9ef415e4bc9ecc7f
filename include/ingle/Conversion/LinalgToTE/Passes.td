//===- Passes.td - From linalg to tensor expressions -------*- tablegen -*-===//

#ifndef INGLE_CONVERSION_LINALGTOTE_PASSES_TD
#define INGLE_CONVERSION_LINALGTOTE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToTE : Pass<"convert-linalg-to-te", "mlir::ModuleOp"> {
  let summary = "Turn linalg on tensors into tensor expressions";
  let description = [{
    Takes every op of `linalg` that has indexing maps and a body, which leaves
    out `softmax` and `pack`, and the ops of `tensor` that view, pad, join or
    read tensors. All shapes must be static, and integers signless.

    - A result that a sum, a product, a maximum, a minimum, `and` or `or` updates
      becomes a `te.reduce`, whose terms may come in any order. Any other
      reduction becomes a loop over its terms, in order, which is much slower.
    - A `tensor.pad` by a constant becomes the guard of the loads that read it.
    - A `cf.assert` becomes a `te.check`, also from inside a body. So do the
      bounds of a `tensor.extract`, and an integer divisor that may be 0.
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
    "mlir::cf::ControlFlowDialect", "mlir::scf::SCFDialect"
  ];
}

#endif // INGLE_CONVERSION_LINALGTOTE_PASSES_TD
