//===- TEDialect.td - Tensor expressions -------------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEDIALECT_TD
#define INGLE_DIALECT_TE_IR_TEDIALECT_TD

include "mlir/IR/DialectBase.td"

def TE_Dialect : Dialect {
  let name = "te";
  let cppNamespace = "::ingle::te";
  let summary = "Tensors stated as functions of their indices";
  let description = [{
    A tensor expression says what each element of a tensor is, and nothing on
    how to compute it. Its body holds scalar `arith` and `math` ops, loads and
    reductions, and uses outer values freely.

    An index is any expression and a load may be guarded, so views, padding and
    gathers need no op of their own, and fusion is substitution. That is the
    reason not to use `linalg.generic`, whose operands and maps are fixed
    outside its body.

    Elements are signless integers and floats. A tensor is dense and row-major:
    another layout is another tensor.
  }];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = [
    "::ingle::IngleDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

#endif // INGLE_DIALECT_TE_IR_TEDIALECT_TD
