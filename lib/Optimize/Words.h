//===- Words.h - Operands for dot-product instructions ----------*- C++ -*-===//
//
// A dot product takes several terms of a sum in each 32-bit lane. So both
// operands become tensors of words, and the rest of the compiler sees an
// ordinary contraction with a shorter reduction. For 7 terms, 2 to a word:
//
//   terms  0 1 2 3 4 5 6    words  (0 4) (1 5) (2 6) (3 zero)
//
// Terms from the parts of the axis, not neighbours, share a word. The kernel
// that packs them then loads whole vectors, and shuffles nothing.
//
// If a sum covers only a part of the axis, as in a grouped convolution, the
// axis falls into runs of that length, and each run is packed by itself.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_WORDS_H
#define INGLE_LIB_OPTIMIZE_WORDS_H

#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// How the elements along one axis of a tensor lie in words.
struct WordFormat {
  bool operator==(const WordFormat &) const = default;

  int64_t countWordsInRun() const { return llvm::divideCeil(run, terms); }
  dsl::DType getWordDType() const;
  /// The word that has `value` of the source in every place.
  int64_t repeat(int64_t value) const;

  int64_t axis;
  /// The elements that one sum covers, and those in a word.
  int64_t run, terms;
  /// What a word holds, as `te.dot` names it.
  mlir::Type element;
  /// Whether each top bit is flipped. That adds half the range to a signed
  /// integer and makes it unsigned, or the reverse.
  bool isOffset = false;
  /// What the source holds beyond its ends.
  int64_t pad = 0;
};

/// A tensor that has been packed.
struct Words {
  /// Converts the elements of `source`, and packs them.
  static Words pack(dsl::Tensor source, const WordFormat &format);

  /// The bits of the source's element at `i`, as the low bits of a word.
  dsl::Scalar loadElement(const dsl::Indices &i) const;

  dsl::Tensor tensor;
  WordFormat format;
};

/// The axis of the tensor of `load` in which `index`, which is a sum's, goes
/// through one run. The index must move the load in no other way.
std::optional<int64_t> findRunAxis(LoadOp load, mlir::Value index);

/// Has the sum over `index` add `te.dot`s of words, in the place of products of
/// what `product` loads.
DotOp multiplyWords(const Contraction &product, mlir::Value index,
                    const Words &lhs, const Words &rhs);

//===----------------------------------------------------------------------===//
// Words of 32 bits, along a whole axis that they divide
//===----------------------------------------------------------------------===//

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
