//===- ComputeBuilder.h - Computes for upstream ops -------------*- C++ -*-===//
//
// The old ops stay as they are until the whole function is converted. A new
// tensor may have a more static type than the old one, and holds i64 for index.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_CONVERSION_LINALGTOTE_COMPUTEBUILDER_H
#define INGLE_LIB_CONVERSION_LINALGTOTE_COMPUTEBUILDER_H

#include "SizeChecks.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"

namespace ingle::te {

/// Makes the computes that stand for a function's ops, each right before its
/// op.
class ComputeBuilder : public mlir::ImplicitLocOpBuilder {
  /// From the old values to the new.
  mlir::IRMapping mapping;

public:
  using Elements = llvm::SmallVector<mlir::Value>;
  using Body = llvm::function_ref<mlir::Value(const IndexExprs &)>;
  using Combiner = llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)>;
  /// A value, and the element that gets it.
  using Put = std::pair<IndexExprs, mlir::Value>;

  explicit ComputeBuilder(mlir::func::FuncOp function)
      : ImplicitLocOpBuilder(function.getLoc(), function.getContext()),
        sizes(function, mapping) {}

  void begin(mlir::Operation *op);

  void bind(mlir::Value old, mlir::Value value) { mapping.map(old, value); }
  mlir::Value lookup(mlir::Value old) const {
    return mapping.lookupOrDefault(old);
  }
  /// These take old values too.
  Sizes getShape(mlir::Value old) const {
    return sizes.resolve(getSizes(lookup(old)));
  }
  dsl::Scalar getInteger(mlir::OpFoldResult old);

  mlir::Value compute(llvm::ArrayRef<Size> shape, mlir::Type element,
                      Body body);
  /// Checks `shape` against what the type of an old result states.
  Sizes checkShape(mlir::Value old, Sizes shape);
  mlir::Value computeResult(mlir::Value old, const Sizes &shape, Body body);
  mlir::Value fill(llvm::ArrayRef<Size> shape, mlir::Value element);
  /// Inside a body.
  mlir::Value reduce(ReduceKind kind, llvm::ArrayRef<Size> extents, Body body);
  mlir::Value reduce(mlir::Value identity, Combiner combine,
                     llvm::ArrayRef<Size> extents, Body body);
  /// Unless the sizes prove that the puts are in bounds, `isInBounds` says so.
  /// Where it is false nothing is written, even if no check has failed yet.
  mlir::Value scatter(mlir::Value destination, Sizes range,
                      std::optional<dsl::Scalar> isInBounds,
                      llvm::function_ref<Put(const IndexExprs &)> body,
                      Combiner combine = nullptr);

  /// Out of bounds it gives `pad`, or else any value. The load has a guard only
  /// if the sizes do not prove it needless.
  mlir::Value load(mlir::Value tensor, IndexExprs subscripts,
                   mlir::Value pad = nullptr);
  mlir::Value loadInBounds(mlir::Value tensor, const IndexExprs &subscripts);
  /// As `load`, but with no load if the element is known.
  mlir::Value read(mlir::Value tensor, const IndexExprs &subscripts);
  /// The value of each element, if they are all that one. Otherwise null.
  mlir::Value findUniform(mlir::Value tensor);
  /// Turns an index into an i64 or back, where `type` asks for that.
  mlir::Value castTo(mlir::Value scalar, mlir::Type type);
  /// The option at `position`, which is an index.
  mlir::Value pick(mlir::Value position, mlir::ValueRange options);
  mlir::Value createZero(mlir::Type type);

  /// A tensor that is another with one value around it.
  struct Padding {
    mlir::Value source, value;
    IndexExprs low;
  };
  /// The loads of these read the source, with a guard.
  llvm::DenseMap<mlir::Value, Padding> paddings;
  /// The elements, in row-major order, of tensors that were given as a list.
  llvm::DenseMap<mlir::Value, Elements> lists;
  SizeChecks sizes;

private:
  llvm::SmallVector<mlir::OpFoldResult>
  getMixedExtents(llvm::ArrayRef<Size> extents);

  mlir::Operation *current = nullptr;
};

/// The type that a new tensor or its element has for the old `type`.
mlir::Type getConvertedType(mlir::Type type);

/// Starts the error for an op that has no tensor expression.
mlir::InFlightDiagnostic refuseToConvert(mlir::Operation *op);

/// Each of these gives what replaces the op's results, or reports why not. A
/// result that nothing uses may get null.
mlir::FailureOr<ComputeBuilder::Elements>
convertStructuredOp(ComputeBuilder &te, mlir::linalg::LinalgOp op);
mlir::FailureOr<ComputeBuilder::Elements> convertTensorOp(ComputeBuilder &te,
                                                          mlir::Operation *op);
mlir::Value convertSlice(ComputeBuilder &te, mlir::tensor::ExtractSliceOp op);
mlir::Value convertSlice(ComputeBuilder &te, mlir::tensor::InsertSliceOp op);
mlir::Value convertSlice(ComputeBuilder &te, mlir::tensor::InsertOp op);

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_LINALGTOTE_COMPUTEBUILDER_H
