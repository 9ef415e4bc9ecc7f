//===- Int4Linear.h - Linear layers with weights of 4 bits ------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_INT4LINEAR_H
#define INGLE_LIB_OPTIMIZE_INT4LINEAR_H

#include "WeightReaders.h"

namespace ingle::te {

/// Collects the weights that suit 4 bits, and then rewrites their products.
/// Layers that read one input share its rounding, so it needs them all first.
class Int4Layers {
public:
  /// Gets a weight's readers in every method. False if it needs more bits, or
  /// is not simply the matrix of a linear layer.
  bool add(llvm::ArrayRef<WeightReaders> methods, const Target &target);
  void rewrite(dsl::Builder &te);

private:
  struct Layer {
    /// Layers for which this is the same are siblings.
    std::pair<int64_t, llvm::SmallVector<mlir::Value>>
    getTermsAndInputs() const;

    /// Those that have a product.
    llvm::SmallVector<WeightReaders, 2> methods;
    int64_t termAxis, panelWidth;
  };

  static void rewriteSiblings(dsl::Builder &te, llvm::ArrayRef<Layer> siblings);

  llvm::SmallVector<Layer, 0> layers;
};

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_INT4LINEAR_H
