//===- Words.h - Operands for dot-product instructions ----------*- C++ -*-===//
//
// A dot product takes several terms of a sum in each 32-bit lane. So both
// operands become tensors of words, and the rest of the compiler sees an
// ordinary contraction with a shorter reduction. For 8 terms, 2 to a word:
//
//   terms  0 1 2 3 4 5 6 7    words  (0 4) (1 5) (2 6) (3 7)
//
// Terms from the parts of the axis, not neighbours, share a word. The kernel
// that packs them then loads whole vectors, and shuffles nothing.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_WORDS_H
#define INGLE_LIB_OPTIMIZE_WORDS_H

#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// An axis of the tensor that each of `products` has as its `rhs`, along which
/// they can all take words of `instruction`.
std::optional<int64_t> findWordAxis(llvm::ArrayRef<Contraction> products,
                                    const MatrixInstruction &instruction);

/// Converts a tensor's elements to `element`, and packs them along `axis`.
dsl::Tensor packIntoWords(dsl::Builder &te, mlir::Value tensor, int64_t axis,
                          Element element);

/// Packs the `lhs` of `product`, and has its sum add `te.dot`s of words.
/// `rhsWords` is its `rhs`, packed along `axis`.
void multiplyWords(dsl::Builder &te, const Contraction &product,
                   dsl::Tensor rhsWords, int64_t axis,
                   const MatrixInstruction &instruction);

/// A tensor as the builder's, with signed integers.
dsl::Tensor wrapTensor(dsl::Builder &te, mlir::Value tensor);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_WORDS_H
