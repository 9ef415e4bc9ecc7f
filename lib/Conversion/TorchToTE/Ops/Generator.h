//===- Generator.h - Random bits, as a function of an index -----*- C++ -*-===//
//
// The generator is counter-based. Its state is a seed and a count of the draws
// so far, and each op that draws adds 1 to the count:
//
//   key        = threefry(seed, count)
//   element[i] = formula(threefry(key, row-major position of i))
//
// So a random tensor is an ordinary compute of the state. Passes may fuse it,
// repeat it or run it in any order without changing an element. Two draws read
// different states, so they are never merged, and none is lifted to `prepare`.
//
// The cipher is Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel
// Random Numbers: As Easy as 1, 2, 3". Unlike Philox it needs no wide products,
// so it fills the 32-bit lanes of every target, and a block is one element.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_GENERATOR_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_GENERATOR_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// The bits of a float's significand, with the hidden one.
int64_t countDigits(DType dtype);

/// One draw for each element of a shape. Its functions are for a body, and all
/// start from the same bits, so use only one of them for an element.
class Draw {
public:
  /// Advances the generator. It must be made outside any body.
  Draw(Lowering &te, Sizes shape);

  /// Any int64.
  Scalar bits(const Indices &i) const;
  /// From 0 up to but not including 1, and exact in `dtype`.
  Scalar uniform(const Indices &i, DType dtype) const;
  /// A float64 that is neither 0 nor 1, for a formula that has a pole there.
  Scalar fraction(const Indices &i) const;
  /// With a mean of 0 and a variance of 1.
  Scalar normal(const Indices &i, DType dtype) const;

private:
  Scalar locate(const Indices &i) const;

  Lowering &te;
  Sizes shape;
  Tensor key;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_GENERATOR_H
