//===- Passes.td - From tm_tensor to tensor expressions ----*- tablegen -*-===//

#ifndef INGLE_CONVERSION_TMTENSORTOTE_PASSES_TD
#define INGLE_CONVERSION_TMTENSORTOTE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTMTensorToTE : Pass<"convert-tm-tensor-to-te", "mlir::ModuleOp"> {
  let summary = "Turn torch-mlir's scans, scatters, sorts and attention into te";
  let description = [{
    Each op gets the lowering of the ATen op that it stands for. The pass runs
    after `--convert-linalg-to-te`, when the operands' sizes are known.

    - A scan must be inclusive, and its body one sum, product, maximum or minimum.
      Its second result must be unused.
    - The body of a sort or a `topk` must be one comparison of a pair of its
      arguments. Equal values keep their order, and NaN is the greatest. A `topk`
      takes no positions among its `ins`.
    - The body of a scatter may be any scalar ops that cannot fail. An index out
      of range fails the call.
  }];
  let dependentDialects = [
    "ingle::te::TEDialect", "mlir::arith::ArithDialect",
    "mlir::math::MathDialect", "mlir::scf::SCFDialect",
    "mlir::tensor::TensorDialect"
  ];
}

#endif // INGLE_CONVERSION_TMTENSORTOTE_PASSES_TD
