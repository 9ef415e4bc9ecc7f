//===- ComputeBuilder.h - Computes for upstream ops -------------*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_LINALGTOTE_COMPUTEBUILDER_H
#define INGLE_LIB_CONVERSION_LINALGTOTE_COMPUTEBUILDER_H

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"

namespace ingle::te {

/// Makes the computes that stand for one op, right before it.
class ComputeBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Elements = llvm::SmallVector<mlir::Value>;

  explicit ComputeBuilder(mlir::Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// Each of these gives what replaces the op's results, or reports why not.
  /// A result that nothing uses may get null.
  mlir::FailureOr<Elements> convertStructured(mlir::Operation *op);
  mlir::FailureOr<Elements> convertTensorOp(mlir::Operation *op);

  Elements compute(mlir::TypeRange types,
                   llvm::function_ref<Elements(const IndexExprs &)> body);
  mlir::Value compute(mlir::Type type,
                      llvm::function_ref<mlir::Value(const IndexExprs &)> body);
  mlir::Value fill(mlir::Type type, mlir::TypedAttr element);

  /// Reads through a tensor.pad by a constant, which is then only a guard.
  mlir::Value load(mlir::Value tensor, IndexExprs subscripts,
                   mlir::Value pad = nullptr);
  /// For subscripts that come from data. Out of bounds it gives 0.
  mlir::Value gather(mlir::Value tensor, mlir::ValueRange subscripts);
  using Test = llvm::function_ref<mlir::Value(mlir::Value)>;
  /// Makes that an error. `holdsEverywhere` applies a test to each value that a
  /// subscript takes.
  void checkBounds(
      mlir::tensor::ExtractOp extract,
      llvm::function_ref<mlir::Value(mlir::Value, Test)> holdsEverywhere);

  static IndexExprs getVariables(mlir::ValueRange indices,
                                 llvm::ArrayRef<int64_t> extents);
};

/// Whether it pads with one value, and by constants before each axis.
bool hasConstantPadding(mlir::tensor::PadOp padded);

/// Starts the error for an op that has no tensor expression.
mlir::InFlightDiagnostic refuseToConvert(mlir::Operation *op);

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_LINALGTOTE_COMPUTEBUILDER_H
