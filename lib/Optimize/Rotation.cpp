//===- Rotation.cpp - Spreading outliers before rounding ------------------===//

#include "Rotation.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Index;
using dsl::Indices;
using dsl::Scalar;

// The signs of the strips are bent functions of their numbers, whose Hadamard
// transforms are flat, and so is their product. So a row that is constant, or
// constant along one strip, does not gather in a few terms.

static bool flipsFirstStrip(uint64_t strip) {
  return std::popcount(strip & (strip >> 1) & 0b0101) % 2;
}

static bool flipsSecondStrip(uint64_t strip) {
  return (std::popcount(strip & (strip >> 2)) + (strip >= 0b1100)) % 2;
}

static bool flipsNoStrip(uint64_t) { return false; }

/// Multiplies by the signs, and then by Sylvester's Hadamard matrix. A sign
/// costs nothing, since it only swaps the results of a butterfly.
static void runButterflies(MutableArrayRef<Scalar> terms,
                           function_ref<bool(uint64_t)> flips) {
  assert(!flips(0) && "all results take the sign of the first term");
  for (size_t half = 1; half < terms.size(); half *= 2)
    for (size_t low : llvm::seq(terms.size())) {
      if (low & half)
        continue;
      Scalar sum = terms[low] + terms[low + half];
      Scalar difference = terms[low] - terms[low + half];
      size_t first = low & -half;
      bool swaps = flips(first) != flips(first + half);
      terms[low] = swaps ? difference : sum;
      terms[low + half] = swaps ? sum : difference;
    }
}

namespace {
/// Reads a strip, at a place in it.
using ReadStrip =
    function_ref<Scalar(const Indices &row, int64_t strip, const Index &place)>;

/// A Hadamard transform across the strips of each row.
struct StripTransform {
  /// The result has axes for the rows, the strips, and the places in a strip.
  dsl::Tensor emit(dsl::Builder &te, Sizes shape, ReadStrip read) const;

  int64_t strips, length;
  function_ref<bool(uint64_t)> flipsInput, flipsResult;
};
} // namespace

dsl::Tensor StripTransform::emit(dsl::Builder &te, Sizes shape,
                                 ReadStrip read) const {
  size_t rowAxes = shape.size();
  shape.append({strips, length / strips});
  return te.compute(shape, [&](const Indices &i) {
    SmallVector<Scalar, 16> terms;
    for (int64_t strip : llvm::seq(strips))
      terms.push_back(read(i.first(rowAxes), strip, i.back()));
    runButterflies(terms, flipsInput);
    for (auto [strip, term] : llvm::enumerate(terms))
      if (flipsResult(strip))
        term = -term;
    return te.choose(i[rowAxes], terms);
  });
}

/// Reads a tensor of strips as if each row were in one piece.
static Scalar readAcrossStrips(dsl::Tensor strips, const Indices &row,
                               const Index &term) {
  int64_t width = strips.size(-1);
  return strips.loadInBounds(row.then({term / width, term % width}));
}

static dsl::Tensor joinStrips(dsl::Builder &te, dsl::Tensor strips) {
  Sizes shape = strips.extents();
  Size width = shape.pop_back_val();
  shape.back() = shape.back() * width;
  return te.compute(shape, [&](const Indices &i) {
    return readAcrossStrips(strips, i.first(i.size() - 1), i.back());
  });
}

Rotation::Rotation(int64_t terms) {
  // An outlier that is spread over a sixteenth of a row is no larger than the
  // largest of as many normal terms would be.
  constexpr int64_t kLeastSpread = 16, kMostSpread = 256;
  int64_t spread = std::clamp<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(terms, kLeastSpread)), kLeastSpread,
      kMostSpread);
  length = llvm::alignTo(terms, spread);
  spread = std::gcd(length, kMostSpread);
  secondStrips = int64_t(1) << (llvm::Log2_64(spread) / 2);
  firstStrips = spread / secondStrips;
}

Index Rotation::skew(const Index &term, int64_t strip,
                     int64_t direction) const {
  // Terms turn within runs of at most 8, so that a vector of 8 or of 16 lanes
  // needs one load. Further strips swap neighbouring runs as well.
  int64_t lanes = std::min<int64_t>(secondStrips, 8);
  Index run = term / lanes;
  if (strip >= lanes)
    run = run / 2 * 2 + (run + 1) % 2;
  return run * lanes + (term + (lanes + direction * (strip % lanes))) % lanes;
}

dsl::Tensor Rotation::apply(dsl::Builder &te, const Sizes &rows,
                            dsl::Body read) const {
  dsl::Tensor mixed =
      StripTransform{firstStrips, length, flipsFirstStrip, flipsNoStrip}.emit(
          te, rows, [&](const Indices &row, int64_t strip, const Index &place) {
            Index term = place + strip * (length / firstStrips);
            return read(row.then({term})).to(DType::Float32) * (1 / getGain());
          });
  return joinStrips(
      te,
      StripTransform{secondStrips, length, flipsSecondStrip, flipsNoStrip}.emit(
          te, rows, [&](const Indices &row, int64_t strip, const Index &place) {
            return readAcrossStrips(mixed, row,
                                    skew(place, strip, 1) +
                                        strip * (length / secondStrips));
          }));
}

dsl::Tensor Rotation::apply(dsl::Builder &te, dsl::Tensor tensor, int64_t axis,
                            std::optional<dsl::Tensor> factors) const {
  Sizes rows = dsl::Axes::only(axis).drop(tensor.extents());
  // Layouts make a copy of this view if its terms are not neighbours.
  if (axis != tensor.rank() - 1) {
    Sizes shape = rows;
    shape.push_back(tensor.extent(axis));
    tensor = te.compute(shape, [&](const Indices &i) {
      return tensor.loadInBounds(
          i.first(rows.size()).inserting(axis, i.back()));
    });
  }
  return apply(te, rows, [&](const Indices &i) {
    Scalar term = tensor.loadOr(i, 0).to(DType::Float32);
    return factors ? term * factors->loadOr(i.last(1), 0) : term;
  });
}

dsl::Tensor Rotation::undo(dsl::Builder &te, const Sizes &rows,
                           dsl::Body read) const {
  dsl::Tensor skewed =
      StripTransform{secondStrips, length, flipsNoStrip, flipsSecondStrip}.emit(
          te, rows, [&](const Indices &row, int64_t strip, const Index &place) {
            Index term = place + strip * (length / secondStrips);
            return read(row.then({term})).to(DType::Float32);
          });
  int64_t parts = firstStrips / secondStrips;
  return joinStrips(
      te,
      StripTransform{firstStrips, length, flipsNoStrip, flipsFirstStrip}.emit(
          te, rows, [&](const Indices &row, int64_t strip, const Index &place) {
            Index term = skew(place, strip / parts, -1) +
                         strip % parts * (length / firstStrips);
            return skewed.loadInBounds(row.then({strip / parts, term}));
          }));
}
