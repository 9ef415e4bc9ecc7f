//===- WeightReaders.h - Storing a weight in another form -------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_WEIGHTREADERS_H
#define INGLE_LIB_OPTIMIZE_WEIGHTREADERS_H

#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// The loads of one weight in one function. A pass that changes the weight's
/// form rewrites them all, so that the original need not be kept.
struct WeightReaders {
  /// Makes the readers of the weight's views load the weight itself. A product
  /// of `constants` is worked out once, and does not count.
  WeightReaders(mlir::BlockArgument weight,
                const llvm::DenseSet<mlir::Value> &constants);

  mlir::BlockArgument weight;
  /// Each has the weight as its `rhs`.
  llvm::SmallVector<Contraction, 1> products;
  llvm::SmallVector<LoadOp> others;
};

dsl::Indices getLoadIndices(LoadOp load);

/// Puts what `read` gives for its subscripts in the place of a load.
void replaceLoad(dsl::Builder &te, LoadOp load, dsl::Body read);

/// Lets `te` build what is made from a weight, ahead of all its readers.
void startAt(dsl::Builder &te, mlir::BlockArgument weight);

/// Null if the target has none.
const MatrixInstruction *findBF16DotProduct(const Target &target,
                                            mlir::MLIRContext *context);

/// Stores the weight as pairs of bfloat16, and rounds the other factors to such
/// pairs too. Returns false, and changes nothing, if the target has no dot
/// product for them, or no axis suits one.
bool useBF16DotProducts(dsl::Builder &te, WeightReaders &readers,
                        const Target &target);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_WEIGHTREADERS_H
