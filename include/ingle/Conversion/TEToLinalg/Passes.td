//===- Passes.td - From tensor expressions to linalg -------*- tablegen -*-===//

#ifndef INGLE_CONVERSION_TETOLINALG_PASSES_TD
#define INGLE_CONVERSION_TETOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTEToLinalg : Pass<"convert-te-to-linalg", "mlir::ModuleOp"> {
  let summary = "Turn tensor expressions into IR for stock MLIR";
  let description = [{
    Takes the output of `--ingle-to-te`, and leaves only ops of `linalg`,
    `tensor`, `scf`, `arith`, `math`, `cf` and `func`.

    - A compute becomes a `linalg.generic`, after one for each of its
      reductions. A load whose subscripts are linear becomes an operand, by way
      of a pad, a slice or a reshape where it needs one.
    - A scatter into a slice becomes a `tensor.insert_slice`. Other scatters,
      scans and sorts become loops.
    - Attention is expanded first, and long float32 sums are widened.
    - A `te.check` becomes a `cf.assert`.
    - A weight whose data is in the module becomes a constant.

    It refuses `te.external`, and the ops that only later stages make.

    ```mlir
    func.func private @transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %y = te.compute (%i, %j) : tensor<3x2xf32> {
        %v = te.load %x[%j, %i] : tensor<2x3xf32>
        te.yield %v : f32
      }
      return %y : tensor<3x2xf32>
    }
    ```

    becomes

    ```mlir
    func.func private @transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %empty = tensor.empty() : tensor<3x2xf32>
      %y = linalg.generic {
          indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
          iterator_types = ["parallel", "parallel"]}
          ins(%x : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>) {
      ^body(%v: f32, %unused: f32):
        linalg.yield %v : f32
      } -> tensor<3x2xf32>
      return %y : tensor<3x2xf32>
    }
    ```
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
    "mlir::linalg::LinalgDialect", "mlir::math::MathDialect",
    "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect"
  ];
}

#endif // INGLE_CONVERSION_TETOLINALG_PASSES_TD
