//===- ScalarConverter.h - Scalar ops, with sizes worked out ----*- C++ -*-===//
//
// Frontends spell out sizes and subscripts with arith ops, and guard against
// what cannot happen, such as a negative size. Worked out as IndexExprs, most
// of that vanishes, and a tensor.extract becomes an affine load.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_CONVERSION_LINALGTOTE_SCALARCONVERTER_H
#define INGLE_LIB_CONVERSION_LINALGTOTE_SCALARCONVERTER_H

#include "ComputeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace ingle::te {

/// Copies scalar ops: those of a body at one point, or one outside any body.
class ScalarConverter {
public:
  enum class Place { InBody, Outside };

  ScalarConverter(ComputeBuilder &te, Place place) : te(te), place(place) {}

  void bind(mlir::Value old, mlir::Value value);
  void bind(mlir::Value old, const IndexExpr &expr);
  mlir::Value lookup(mlir::Value old) const;

  /// Binds the op's results. Its bounds and divisors are checked elsewhere.
  void convert(mlir::Operation *op);
  /// Outside any body.
  void convertAssertion(mlir::cf::AssertOp assertion);

private:
  std::optional<IndexExpr> find(mlir::Value value) const;
  mlir::Value materialize(const IndexExpr &expr, mlir::Type type);
  mlir::Value convertDim(mlir::tensor::DimOp dim);
  /// These take a new op.
  mlir::Value simplify(mlir::Operation *op);
  mlir::Value simplifySelect(mlir::arith::SelectOp select);
  std::optional<IndexExpr> evaluate(mlir::Operation *op, const IndexExpr &a,
                                    const IndexExpr &b);
  std::optional<IndexExpr> divide(mlir::Operation *op, const IndexExpr &a,
                                  const IndexExpr &b);

  ComputeBuilder &te;
  Place place;
  mlir::IRMapping mapping;
  /// What new values are known to be.
  llvm::DenseMap<mlir::Value, IndexExpr> known;
};

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_LINALGTOTE_SCALARCONVERTER_H
