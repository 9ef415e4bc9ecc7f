//===- WinogradGuards.h - When a tile's results will not do -----*- C++ -*-===//
//
// Winograd's method rounds relative to all the inputs of a tile, where the
// plain sum rounds relative to one window of 3 by 3. These tests find, at run
// time, the results for which that would show. A filter is the part of a weight
// that makes one output channel.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_WINOGRADGUARDS_H
#define INGLE_LIB_OPTIMIZE_WINOGRADGUARDS_H

#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// Gives a convolution's weight at [output channel, input channel, row,
/// column].
using TapReader = dsl::Body;
/// Gives its padded input at [batch..., row, column, channel].
using PixelReader = dsl::Body;

/// What the weights of each filter are like.
class FilterKinds {
public:
  FilterKinds(dsl::Builder &te, int64_t outputs, int64_t inputs,
              TapReader getTap);

  /// Whether each tap has fractions of both signs among its channels, as learnt
  /// weights do. Then a result depends on all of its window, and the plain sum
  /// too leaves its sign to rounding where it is all but 0.
  dsl::Scalar isOrdinary(const IndexExpr &filter) const;
  /// Whether all weights are integers, so that the plain sum may be exact.
  dsl::Scalar isWhole(const IndexExpr &filter) const;
  /// Whether a weight is NaN, infinite, or so large that its transform may be.
  dsl::Scalar isExtreme(const IndexExpr &filter) const;

private:
  dsl::Tensor traits;
};

/// A factor for each result, at [batch..., tile's row, place in the tile,
/// tile's column], where `grid` counts the tiles. It is 0 where the result's
/// window is blank, NaN where the rest of the tile dwarfs the window, and
/// otherwise 1.
dsl::Tensor rateWindows(dsl::Builder &te, const Sizes &grid, int64_t tile,
                        int64_t outputs, int64_t inputs, TapReader getTap,
                        PixelReader getPixel);

/// The result of a filter that is not ordinary, or NaN if only the plain sum
/// will do. `size` is the sum of the magnitudes of the tile's products, each of
/// which has a term for each of the `inputs`.
dsl::Scalar vetResult(dsl::Scalar result, dsl::Scalar size, dsl::Scalar isWhole,
                      int64_t inputs);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_WINOGRADGUARDS_H
