//===- Int4Weight.cpp - A matrix in codes of 4 bits -----------------------===//

#include "Int4Weight.h"

#include "IntegerProducts.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Index;
using dsl::Indices;
using dsl::Scalar;
using dsl::Scalars;

/// What the codes stand for. Lloyd's algorithm gives these for groups of normal
/// numbers, which rotated weights are. One side reaches further, and a
/// multiplier's sign turns that side to the group's largest term.
static constexpr std::array<int8_t, 16> kLevels = {
    -63, -49, -38, -30, -23, -17, -11, -5, 1, 6, 12, 18, 24, 32, 41, 53};

Scalar WeightRows::load(const Index &row, const Index &term) const {
  return tensor[Indices{row}.inserting(termAxis, term)].to(DType::Float32);
}

//===----------------------------------------------------------------------===//
// Evening out rows and terms
//===----------------------------------------------------------------------===//

static Scalar divideUnlessByZero(Scalar x, Scalar divisor) {
  return x / select(divisor == 0, 1, divisor);
}

/// The mean magnitude of each row, which unlike a square cannot overflow.
static dsl::Tensor measureRows(const WeightRows &weight) {
  dsl::Builder &te = *weight.tensor.builder;
  int64_t terms = weight.countTerms();
  return te.compute({weight.countRows()}, [&](const Indices &row) {
    return te.sum({terms}, [&](const Indices &k) {
      return abs(weight.load(row[0], k[0])) * (1.0 / double(terms));
    });
  });
}

dsl::Tensor te::findTermFactors(ArrayRef<WeightRows> weights) {
  dsl::Builder &te = *weights.front().tensor.builder;
  int64_t terms = weights.front().countTerms(), rows = 0;
  SmallVector<dsl::Tensor> squares;
  for (const WeightRows &weight : weights) {
    rows += weight.countRows();
    // Each row has its own scale, so a large one must count for no more.
    dsl::Tensor sizes = measureRows(weight);
    squares.push_back(te.compute({terms}, [&](const Indices &k) {
      return te.sum({weight.countRows()}, [&](const Indices &row) {
        Scalar share = weight.load(row[0], k[0]) / sizes[row];
        return select(isFinite(share), share * share, 0);
      });
    }));
  }
  dsl::Tensor roots = te.compute({terms}, [&](const Indices &k) {
    Scalar total = squares.front()[k];
    for (const dsl::Tensor &more : llvm::drop_begin(squares))
      total = total + more[k];
    // A row that alone has some terms would be all but lost in their error.
    constexpr double kLeast = 0.125;
    return select(total == 0, 0, maximum(sqrt(total / rows), kLeast));
  });
  dsl::Tensor largest = te.compute(dsl::Shape(), [&](const Indices &) {
    return findPeak(te, {terms}, [&](const Indices &k) { return roots[k]; });
  });
  return te.compute({terms}, [&](const Indices &k) {
    return divideUnlessByZero(roots[k], largest[{}]);
  });
}

//===----------------------------------------------------------------------===//
// Choosing multipliers and codes
//===----------------------------------------------------------------------===//

/// What `describe` gives for the code whose level is nearest to `x`.
static Scalar pickNearest(Scalar x, function_ref<Scalar(size_t)> describe) {
  Scalar picked = describe(0);
  for (size_t code : llvm::seq<size_t>(1, kLevels.size())) {
    Scalar isAbove = x > (kLevels[code - 1] + kLevels[code]) / 2.0;
    picked = select(isAbove, describe(code), picked);
  }
  return picked;
}

/// The term at a place in a word of a group.
static Scalar loadInGroup(dsl::Tensor rows, const Indices &rowAndGroup,
                          const Index &place, const Index &word) {
  return rows[{rowAndGroup[0], place * (rows.size(1) / 4) +
                                   rowAndGroup[1] * Int4Weight::kGroupWords +
                                   word}];
}

static dsl::Shape getGroupsShape(dsl::Tensor rows) {
  return {rows.size(0), rows.size(1) / Int4Weight::kGroupTerms};
}

/// The term of each group that is furthest from 0.
static dsl::Tensor findExtremes(dsl::Tensor rows) {
  dsl::Builder &te = *rows.builder;
  return te.compute(getGroupsShape(rows), [&](const Indices &i) {
    Scalar zero = te.constant(0, DType::Float32);
    Scalars ends = te.reduce(
        {zero, zero}, {4, Int4Weight::kGroupWords},
        [&](const Indices &k) {
          return Scalars(2, loadInGroup(rows, i, k[0], k[1]));
        },
        [](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
          return Scalars{minimum(a[0], b[0]), maximum(a[1], b[1])};
        });
    return select(ends[1] > -ends[0], ends[1], ends[0]);
  });
}

/// What each group's levels are to be multiplied by. A trial puts the group's
/// extreme near one end of the table, rounds the terms, and fits a step to
/// those levels by least squares. The trial that leaves the least error wins.
static dsl::Tensor fitSteps(dsl::Tensor rows) {
  static constexpr std::array<int, 2> kEnds = {-63, 56};
  dsl::Builder &te = *rows.builder;
  dsl::Tensor extremes = findExtremes(rows);
  return te.compute(getGroupsShape(rows), [&](const Indices &i) {
    Scalar zero = te.constant(0, DType::Float32), inverse = 1 / extremes[i];
    auto tryEnds = [&](const Indices &k) {
      Scalar x = loadInGroup(rows, i, k[0], k[1]);
      Scalars terms;
      for (int end : kEnds) {
        Scalar level = pickNearest(x * inverse * end, [&](size_t code) {
          return te.constant(kLevels[code], DType::Float32);
        });
        terms.append({level * x, level * level});
      }
      return terms;
    };
    auto add = [](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
      Scalars sums;
      for (auto [first, second] : llvm::zip_equal(a, b))
        sums.push_back(first + second);
      return sums;
    };
    Scalars sums = te.reduce(Scalars(2 * kEnds.size(), zero),
                             {4, Int4Weight::kGroupWords}, tryEnds, add);
    // No level is 0, so neither is a sum of their squares.
    Scalar first = sums[0] / sums[1], second = sums[2] / sums[3];
    return select(first * sums[0] < second * sums[2], second, first);
  });
}

/// [row, group, word], with a code in each byte.
static dsl::Tensor chooseCodes(dsl::Tensor rows, dsl::Tensor multipliers,
                               dsl::Tensor peaks) {
  dsl::Builder &te = *rows.builder;
  dsl::Shape shape = getGroupsShape(rows);
  shape.push_back(Int4Weight::kGroupWords);
  return te.compute(shape, [&](const Indices &i) {
    Scalar multiplier = multipliers[i.first(2)].to(DType::Float32);
    Scalar inverse = INT8_MAX / (multiplier * peaks[i.first(1)]);
    return te.reduce(ReduceKind::Or, {4}, [&](const Indices &place) {
      Scalar x = loadInGroup(rows, i, place[0], i[2]) * inverse;
      Scalar code = pickNearest(
          x, [&](size_t own) { return te.constant(own, DType::Int32); });
      return code << te.position(place[0] * 8).to(DType::Int32);
    });
  });
}

/// Gives [panel, `inner`..., row in panel]. `read` gets a row, which may lie
/// beyond the last, and the inner indices.
static dsl::Tensor putInPanels(dsl::Builder &te, int64_t rows, int64_t width,
                               dsl::Shape inner, dsl::Body read) {
  size_t rank = inner.size();
  inner.insert(inner.begin(), int64_t(llvm::divideCeil(rows, width)));
  inner.push_back(width);
  dsl::Tensor panels = te.compute(inner, [&](const Indices &i) {
    return read(i.slice(1, rank).inserting(0, i.front() * width + i.back()));
  });
  for (StringRef name : {kPackedAttr, kStoredAttr})
    panels.value.getDefiningOp()->setAttr(name,
                                          te.getOpBuilder().getUnitAttr());
  return panels;
}

dsl::Tensor Int4Weight::padToGroups(dsl::Tensor rows) {
  if (rows.size(-1) % kGroupTerms == 0)
    return rows;
  Sizes shape = rows.extents();
  shape.back() = int64_t(llvm::alignTo(rows.size(-1), kGroupTerms));
  return rows.builder->compute(
      shape, [&](const Indices &i) { return rows.loadOr(i, 0); });
}

Int4Weight Int4Weight::quantize(const WeightRows &weight, dsl::Tensor factors,
                                int64_t width) {
  dsl::Builder &te = *factors.builder;
  int64_t count = weight.countRows();
  dsl::Tensor sizes = measureRows(weight);
  dsl::Tensor even =
      te.compute({count, weight.countTerms()}, [&](const Indices &i) {
        Scalar share =
            divideUnlessByZero(weight.load(i[0], i[1]), sizes[i.first(1)]);
        return divideUnlessByZero(share, factors[i.last(1)]);
      });
  Rotation rotation(weight.countTerms());
  dsl::Tensor rows = padToGroups(rotation.apply(te, even, 1));
  QuantizedRows steps = quantizeRows(te, fitSteps(rows), INT8_MAX);
  dsl::Tensor words = chooseCodes(rows, steps.steps, steps.peaks);

  int64_t groups = words.size(1);
  Int4Weight stored;
  stored.codes = putInPanels(
      te, count, width, {groups, kGroupWords / 2}, [&](const Indices &i) {
        Scalar low = words.loadOr(i.with(2, i[2] * 2), 0);
        return low | words.loadOr(i.with(2, i[2] * 2 + 1), 0) << 4;
      });
  stored.multipliers =
      putInPanels(te, count, width, {groups},
                  [&](const Indices &i) { return steps.steps.loadOr(i, 0); });
  stored.scales = te.compute({count}, [&](const Indices &row) {
    Scalar step = steps.peaks[row] * (rotation.getGain() / INT8_MAX / INT8_MAX);
    return step * sizes[row];
  });
  return stored;
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

/// Loads from a tensor of panels.
static Scalar loadFromPanel(dsl::Tensor panels, const Index &row,
                            const Indices &inner) {
  int64_t width = panels.size(-1);
  return panels.loadInBounds(
      inner.inserting(0, row / width).then({row % width}));
}

static Scalar lookUpHalf(Scalar codes, const Index &half) {
  dsl::Builder &te = *codes.builder;
  std::array<int8_t, kLevels.size()> table;
  llvm::transform(kLevels, table.begin(), [](int8_t level) {
    return int8_t(level + Int4Weight::kZero);
  });
  codes = codes >> te.position(half * 4).to(DType::Int32);
  return te.emit<LookupOp>(DType::Int32, codes.value.getType(), codes.value,
                           ArrayRef(table));
}

Scalar Int4Weight::loadMultiplier(const Index &row, const Index &group) const {
  return loadFromPanel(multipliers, row, {group});
}

Scalar Int4Weight::loadEntries(const Index &row, const Index &group,
                               const Index &pair, const Index &half) const {
  return lookUpHalf(loadFromPanel(codes, row, {group, pair}), half);
}

dsl::Tensor Int4Weight::unpack() const {
  dsl::Builder &te = *codes.builder;
  dsl::Shape shape = codes.shape();
  shape[2] = kGroupWords;
  return te.compute(shape, [&](const Indices &i) {
    // Every other byte of a word has 16 bits for its product. The addend takes
    // the zero out, puts it back unscaled, and rounds, and the result is the
    // high byte. It is never negative, so no part borrows from the other.
    constexpr int64_t kLowBytes = 0x00ff00ff;
    Scalar factor =
        multipliers[i.drop(2)].to(DType::Int32) * (256 / kUnpackedStep);
    Scalar addend = ((256 - factor) * kZero + 128) * 0x10001;
    SmallVector<Scalar, kGroupWords> words;
    for (int64_t pair : llvm::seq(kGroupWords / 2)) {
      Scalar both = codes[i.with(2, pair)];
      for (int64_t half : {0, 1}) {
        Scalar entries = lookUpHalf(both, half);
        Scalar even = (entries & kLowBytes) * factor + addend;
        Scalar odd = (entries >> 8 & kLowBytes) * factor + addend;
        words.push_back((even >> 8 & kLowBytes) | (odd & ~kLowBytes));
      }
    }
    return te.choose(i[2], words);
  });
}
