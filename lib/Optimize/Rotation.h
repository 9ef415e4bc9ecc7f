//===- Rotation.h - Spreading outliers before rounding ----------*- C++ -*-===//
//
// A few terms of a row are often far larger than the rest, and one scale for
// the row would round the rest away. An orthogonal map of both factors leaves
// their product as it is, and gives all terms about the same size.
//
// The map is two Hadamard transforms with fixed signs. Each cuts the row into
// strips, and mixes one term of every strip, so its butterflies add whole
// vectors. The second takes its terms along diagonals, which costs one shuffle
// for each vector. With 4 strips, one outlier reaches 16 terms:
//
//   strip 0   . . . .  . . . .       . x . .  . . . .       x x x x  . . . .
//   strip 1   . . . .  . . . .  -->  . x . .  . . . .  -->  x x x x  . . . .
//   strip 2   . X . .  . . . .       . x . .  . . . .       x x x x  . . . .
//   strip 3   . . . .  . . . .       . x . .  . . . .       x x x x  . . . .
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_ROTATION_H
#define INGLE_LIB_OPTIMIZE_ROTATION_H

#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// An orthogonal map of rows of one length, times a constant. It depends on
/// that length alone.
class Rotation {
public:
  explicit Rotation(int64_t terms);

  /// The length of a rotated row: `terms`, padded to a multiple of the gain.
  int64_t getLength() const { return length; }
  /// The dot product of two rows is this times that of the rotated rows. It is
  /// also the number of terms that each term is spread over.
  double getGain() const { return double(firstStrips * secondStrips); }

  /// Gives a float32 tensor of the shape `rows` and `getLength()`. `read` gets
  /// the indices of a row and then that of a term, which may be beyond `terms`
  /// if the length is padded, and must give 0 there. No term grows, so none
  /// overflows. `read` is emitted up to 16 times, so it should be a load.
  dsl::Tensor apply(dsl::Builder &te, const Sizes &rows, dsl::Body read) const;
  /// Rotates a tensor along `axis`, which becomes the last. Any `factors`, one
  /// for each term, multiply the terms first.
  dsl::Tensor apply(dsl::Builder &te, dsl::Tensor tensor, int64_t axis,
                    std::optional<dsl::Tensor> factors = std::nullopt) const;
  /// The reverse, which gives the shape `rows` and `getLength()` too.
  dsl::Tensor undo(dsl::Builder &te, const Sizes &rows, dsl::Body read) const;

private:
  /// Where the diagonal that starts at `term` meets `strip`. A `direction` of
  /// -1 gives the inverse.
  dsl::Index skew(const dsl::Index &term, int64_t strip,
                  int64_t direction) const;

  int64_t length, firstStrips, secondStrips;
};

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_ROTATION_H
