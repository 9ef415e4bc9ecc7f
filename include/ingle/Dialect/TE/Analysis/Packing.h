//===- Packing.h - The elements that a contraction loads --------*- C++ -*-===//
//
// To pack a load is to copy what it reads into the order in which a kernel
// reads it. The copy needs an axis for all that moves the load, and for nothing
// else, or it would hold an element several times:
//
//   load                         axes of the copy
//   w[n, k]                      n, k
//   w[expert[b], n, k]           the value of expert[b], n, k
//   scale[n, k / 32]             n, k / 32
//   w[n, k / 32 * 16 + k % 16]   n, k / 32, k % 16
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_PACKING_H
#define INGLE_DIALECT_TE_ANALYSIS_PACKING_H

#include "ingle/Dialect/TE/Analysis/Contraction.h"

namespace ingle::te {

struct Packing {
  /// An index of the contraction, or one digit of it.
  struct IndexAxis {
    /// Where the contraction reads this axis.
    IndexExpr subscript;
    Size extent;
    /// One step along the axis adds `step` to `index`.
    mlir::Value index;
    int64_t step = 1;
  };
  /// The part of a subscript that comes from data.
  struct DataAxis {
    IndexExpr subscript;
    Size extent;
    /// One step along the axis adds `step` to this subscript of the load.
    unsigned sourceAxis;
    int64_t step;
  };

  /// For a load in `contraction`. Nothing if a subscript mixes data and indices
  /// in a way that no axis can stand for, as `position[b] + k` does.
  static std::optional<Packing> find(const Contraction &contraction,
                                     LoadOp load);

  /// Whether `index` has an axis, and does not also move the load through data.
  bool canBeColumn(mlir::Value index) const;
  /// This is exact for static shapes.
  double estimateElements() const;
  /// Whether the copy would hold elements many times, as that of a sliding
  /// window does. Padding counts as elements of the source if `mayPad` is set.
  bool repeatsElements(bool mayPad) const;

  LoadOp load;
  llvm::SmallVector<DataAxis, 0> dataAxes;
  /// Those of the compute's indices, and those of the reduction's.
  llvm::SmallVector<IndexAxis, 2> resultAxes, reductionAxes;
};

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_PACKING_H
