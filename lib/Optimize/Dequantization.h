//===- Dequantization.h - Values that stand for bytes -----------*- C++ -*-===//
//
// Finds the values that have the form
//
//   (level - zero) * scale * scale ...
//
// where the level is a load of a byte. The steps may be spread over several
// computes, with views and conversions between them, as they are when each
// comes from an op of its own. The zero point and the scales may be any small
// formulas. The analysis changes no IR.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_DEQUANTIZATION_H
#define INGLE_LIB_OPTIMIZE_DEQUANTIZATION_H

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// A scalar in the body of a compute, with `at` in the place of `indices`.
struct BodyValue {
  /// The same, with `to` in the place of `from` as well.
  BodyValue substitute(mlir::ValueRange from,
                       llvm::ArrayRef<IndexExpr> to) const;
  bool uses(mlir::Value index) const;
  /// Makes the ops that work it out.
  dsl::Scalar emit(dsl::Builder &te) const;

  mlir::Value value;
  llvm::SmallVector<mlir::Value, 4> indices = {};
  IndexExprs at = {};
};

/// The whole numbers from `least` to `most`.
struct WholeRange {
  int64_t getMagnitude() const { return std::max(-least, most); }

  int64_t least, most;
};

struct Dequantized {
  struct Scale {
    BodyValue factor;
    bool divides;
  };

  Dequantized substitute(mlir::ValueRange from,
                         llvm::ArrayRef<IndexExpr> to) const;
  LoadOp getLoad() const { return levels.value.getDefiningOp<LoadOp>(); }
  WholeRange getLevelRange() const {
    return isUnsigned ? WholeRange{0, 255} : WholeRange{-128, 127};
  }
  /// Nothing unless the zero point is known to be a small whole number.
  std::optional<WholeRange> getZeroRange() const;
  /// Whether a scale changes with one of `indices`, or the zero point does.
  bool scalesUse(mlir::ValueRange indices) const;
  bool zeroUses(mlir::ValueRange indices) const;
  /// The level, as an Int8 or a UInt8.
  dsl::Scalar emitLevel(dsl::Builder &te) const;

  BodyValue levels;
  bool isUnsigned = false;
  std::optional<BodyValue> zero = std::nullopt;
  llvm::SmallVector<Scale, 1> scales = {};
  /// Whether a step is rounded to 16 bits, which the formula does not show.
  bool isRounded = false;
};

class DequantizationAnalysis {
public:
  /// Comes for each compute in order.
  void visit(ComputeOp compute);
  /// For a scalar in a body, or for a tensor's element in terms of the indices
  /// of its compute. Null if it has another form.
  const Dequantized *find(mlir::Value value) const {
    auto known = found.find(value);
    return known == found.end() ? nullptr : &known->second;
  }

private:
  std::optional<Dequantized> describe(mlir::Operation *op) const;
  std::optional<Dequantized> describeLoad(LoadOp load) const;
  std::optional<Dequantized> describeDifference(mlir::Operation *op) const;
  std::optional<Dequantized> describeScaling(mlir::Operation *op) const;

  llvm::DenseMap<mlir::Value, Dequantized> found;
};

/// Whether `op` makes a wider integer or a float of a byte.
bool widensByte(mlir::Operation *op);

/// Whether a subscript of `load` is worked out inside its compute.
bool isGather(LoadOp load);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_DEQUANTIZATION_H
