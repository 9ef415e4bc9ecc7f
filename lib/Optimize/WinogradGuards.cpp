//===- WinogradGuards.cpp - When a tile's results will not do -------------===//

#include "WinogradGuards.h"

#include <limits>
#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

constexpr double kNeedsPlainSum = std::numeric_limits<double>::quiet_NaN();

//===----------------------------------------------------------------------===//
// Filters
//===----------------------------------------------------------------------===//

// A filter's traits are bits: two for each tap, which say that it has a
// positive and a negative fraction, and then two for the whole filter.
constexpr int64_t kAllFractions = (1 << 18) - 1;
constexpr int64_t kHasNonzero = 1 << 18;
constexpr int64_t kHasExtreme = 1 << 19;
constexpr int64_t kOrdinaryTraits = kAllFractions | kHasNonzero;

FilterKinds::FilterKinds(dsl::Builder &te, int64_t outputs, int64_t inputs,
                         TapReader getTap) {
  traits = te.compute({outputs}, [&](const Indices &filter) {
    Scalar all =
        te.reduce(ReduceKind::Or, {inputs, 3, 3}, [&](const Indices &k) {
          Scalar tap = getTap(filter.then(k)), fraction = tap - trunc(tap);
          auto flag = [&](Scalar holds, int64_t bit) {
            return select(holds, te.constant(bit, DType::Int32), 0);
          };
          Scalar signs = flag(fraction > 0, 1) | flag(fraction < 0, 2);
          return signs << te.position(k[1] * 6 + k[2] * 2).to(DType::Int32) |
                 flag(tap != 0, kHasNonzero) |
                 flag(~(abs(tap) < 0x1p120), kHasExtreme);
        });
    // A filter that has been pruned away gives exact zeros by either method.
    return select(all == 0, kOrdinaryTraits, all);
  });
}

Scalar FilterKinds::isOrdinary(const IndexExpr &filter) const {
  return traits[{filter}] == kOrdinaryTraits;
}

Scalar FilterKinds::isWhole(const IndexExpr &filter) const {
  return (traits[{filter}] & kAllFractions) == 0;
}

Scalar FilterKinds::isExtreme(const IndexExpr &filter) const {
  return (traits.loadOr({filter}, 0) & kHasExtreme) != 0;
}

Scalar te::vetResult(Scalar result, Scalar size, Scalar isWhole,
                     int64_t inputs) {
  // Such a filter may pass over what is largest in its window, so a result's
  // own magnitude is all that vouches for it.
  constexpr double kLeastShare = 0x1p-12;
  // A count that comes out a little short would be truncated to one less. The
  // errors of a sum of equal terms add up.
  double mostError = 0x1p-26 * double(inputs + 64);
  // The inputs may not be whole, so the correction must be slight.
  constexpr double kMostCorrection = 0x1p-16;
  Scalar nearest = roundEven(result), correction = abs(result - nearest);
  Scalar isCount = isWhole & (correction <= size * mostError);
  Scalar isSound = (abs(result) >= size * kLeastShare) &
                   (~isCount | (correction <= abs(result) * kMostCorrection));
  return select(isSound, select(isCount, nearest, result), kNeedsPlainSum);
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

/// The magnitude of each pixel's largest channel, where a channel counts for as
/// much as its weights do.
static dsl::Tensor measurePixels(dsl::Builder &te, const Sizes &shape,
                                 int64_t outputs, int64_t inputs,
                                 TapReader getTap, PixelReader getPixel) {
  dsl::Tensor importance = te.compute({inputs}, [&](const Indices &channel) {
    return te.sum({outputs, 3, 3}, [&](const Indices &k) {
      return abs(getTap(k.inserting(1, channel[0])));
    });
  });
  return te.compute(shape, [&](const Indices &i) {
    // Magnitudes order as their bits do, with NaN last, and integers are
    // quicker.
    auto getBits = [&](const Indices &channel) {
      return reinterpret(abs(getPixel(i.then(channel)) * importance[channel]),
                         DType::Int32);
    };
    return reinterpret(te.reduce(ReduceKind::Max, {inputs}, getBits),
                       DType::Float32);
  });
}

dsl::Tensor te::rateWindows(dsl::Builder &te, const Sizes &grid, int64_t tile,
                            int64_t outputs, int64_t inputs, TapReader getTap,
                            PixelReader getPixel) {
  // A tile has up to 6 times as much as a window does in an even image, and
  // about twice that in the layers of a trained network.
  constexpr double kMostRatio = 32;
  size_t rank = grid.size() - 2;
  // Columns are split, so that vectors can run along a row of tiles.
  Sizes shape = grid;
  shape[rank] = grid[rank] * tile + 2;
  shape.back() = tile;
  shape.push_back(grid.back() + 1);
  dsl::Tensor pixels =
      measurePixels(te, shape, outputs, inputs, getTap, [&](const Indices &i) {
        return getPixel(i.first(rank + 1).then(
            {i[rank + 2] * tile + i[rank + 1], i.back()}));
      });

  shape = grid;
  shape.insert(shape.end() - 1, tile * tile);
  return te.compute(shape, [&](const Indices &i) {
    // The sum of each row of the tile's pixels, and of each three neighbours.
    SmallVector<Scalar> rows, triples;
    for (int64_t row : llvm::seq(tile + 2)) {
      auto line = llvm::map_to_vector(llvm::seq(tile + 2), [&](int64_t column) {
        return pixels.loadInBounds(i.first(rank).then(
            {i[rank] * tile + row, column % tile, i.back() + column / tile}));
      });
      for (int64_t column : llvm::seq(tile))
        triples.push_back(line[column] + line[column + 1] + line[column + 2]);
      rows.push_back(
          std::accumulate(line.begin() + 3, line.end(), triples[row * tile]));
    }
    Scalar least = std::accumulate(rows.begin() + 1, rows.end(), rows[0]) *
                   (1 / kMostRatio);
    Scalar one = te.constant(1, DType::Float32);
    auto factors =
        llvm::map_to_vector(llvm::seq(tile * tile), [&](int64_t place) {
          Scalar window = triples[place] + triples[place + tile] +
                          triples[place + 2 * tile];
          return select(window == 0, 0,
                        select(window >= least, one, kNeedsPlainSum));
        });
    return te.choose(i[rank + 1], factors);
  });
}
