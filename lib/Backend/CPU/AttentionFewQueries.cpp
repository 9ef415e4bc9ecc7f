//===- AttentionFewQueries.cpp - Attention for a step of decoding ---------===//
//
// With a few rows, the time goes into reading the keys and the values. So they
// are read once, in order and where they lie. Vectors run along the depth for
// the products, along the keys for the softmax, and along the columns for the
// mix.
//
// A *unit* is the rows that are taken together. If there are too few units for
// the threads, each unit's keys are cut into parts. Their peaks, totals and
// mixes are merged afterwards, in order. The number of parts follows from the
// sizes and the bounds alone, so any number of threads gives the same result.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "ingle/Backend/Common/RowStages.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
class FewQueries : AttentionEmitter {
public:
  FewQueries(const AttentionEmitter &shared, int64_t unitRows)
      : AttentionEmitter(shared), unitRows(unitRows),
        unitsInBatch(rows.divide(unitRows).first),
        mixLength(padToVectors(columns)), stateLength(mixLength + 2 * lanes) {}
  void emit();

private:
  static constexpr int64_t kBlockKeys = 64;

  void enterUnit(const IndexExpr &unit) {
    batch = getBatch(unit.floorDiv(unitsInBatch));
    firstRow = unit.mod(unitsInBatch) * unitRows;
  }
  Point locateRow(const IndexExpr &row) {
    return locate(batch, firstRow + row);
  }
  KeyRange getRowRange(const IndexExpr &row);
  /// A row's state is its mix, then its peak in all lanes, then a vector whose
  /// lanes add up to its total.
  IndexExpr getPeakOffset(const IndexExpr &row) const {
    return row * stateLength + mixLength;
  }
  IndexExpr getTotalOffset(const IndexExpr &row) const {
    return getPeakOffset(row) + lanes;
  }

  Size findLongestRange(const Size &units);
  void emitPart(const IndexExpr &part, const Size &parts);
  void multiplyKeys(const Size &first, const Size &count);
  void weighKeys(const IndexExpr &row, const Size &first, const Size &count);
  void mixValues(const Size &first, const Size &count);
  void mergeParts(Value memory, const IndexExpr &firstPart, const Size &parts);
  Value sumEach(Values vectors);
  Value foldLanes(Value vector, function_ref<Value(Value, Value)> combine);

  int64_t unitRows;
  Size unitsInBatch;
  int64_t mixLength, stateLength;

  /// Those of the unit at hand.
  IndexExprs batch;
  IndexExpr firstRow;

  /// Scratch memory. Each product is a vector whose lanes add up to it.
  Value queries, states, products, weights, fades;
  /// For each row, a byte with what `findIfBoundsFail` gave, if it gave any.
  Value failedBounds;
};
} // namespace

KeyRange FewQueries::getRowRange(const IndexExpr &row) {
  Value boundsFail;
  if (failedBounds)
    boundsFail = arith::TruncIOp::create(
        builder, builder.getI1Type(),
        builder.load(failedBounds, row, 1, builder.getI8Type()));
  return getKeyRange(locateRow(row), boundsFail);
}

Size FewQueries::findLongestRange(const Size &units) {
  if (!hasBounds)
    return keys;
  auto measure = [&](const IndexExpr &unit) -> KeyRange {
    enterUnit(unit);
    KeyRange range = uniteRanges(unitRows, [&](const IndexExpr &row) {
      return getKeyRange(locateRow(row));
    });
    return {0, builder.max(range.end - range.first, 0)};
  };
  return uniteRanges(units, measure).end;
}

void FewQueries::emit() {
  constexpr int64_t kEnoughJobs = 32, kLeastKeys = 128;
  int64_t unitLength = unitRows * stateLength;
  int64_t mostJobs = std::min(
      kEnoughJobs, kMaxScratchBytes / (unitLength * getElementBytes(element)));
  Size units = batches * unitsInBatch, parts = 1;
  // Among many units, the first few stand for all.
  Size longest = findLongestRange(builder.min(units, kEnoughJobs));
  if (!keys.isAtMost(2 * kLeastKeys - 1) &&
      !Size(mostJobs + 1).isAtMost(units * 2))
    parts = builder.max(
        builder.min(IndexExpr(mostJobs).floorDiv(builder.max(units, 1)),
                    IndexExpr(longest).floorDiv(kLeastKeys)),
        1);
  Value partial = parts == 1 ? nullptr : allocate(mostJobs * unitLength);

  // Fetching a key takes as long as several rows do.
  constexpr int64_t kRowsToFetch = 8;
  Size instructions =
      builder.divideCeil(longest, parts) *
      (llvm::divideCeil(depth + columns, lanes) * (unitRows + kRowsToFetch));
  shareOut(units * parts, instructions, [&](const IndexExpr &job) {
    enterUnit(pin(job.floorDiv(parts), units));
    emitPart(job.mod(parts), parts);
    builder.branchBelow(parts, 2, {}, [&](bool isWhole) {
      if (isWhole)
        mergeParts(states, 0, 1);
      else
        forEachVector(unitLength, [&](const IndexExpr &offset, Value) {
          store(load(states, offset), partial, job * unitLength + offset);
        });
      return Values();
    });
  });
  builder.branchBelow(parts, 2, {}, [&](bool isWhole) {
    if (!isWhole)
      forEach(units, [&](const IndexExpr &unit) {
        enterUnit(unit);
        mergeParts(partial, unit * parts, parts);
      });
    return Values();
  });
}

void FewQueries::emitPart(const IndexExpr &part, const Size &parts) {
  queries = allocate(unitRows * padToVectors(depth));
  states = allocate(unitRows * stateLength);
  products = allocate(unitRows * kBlockKeys * lanes);
  weights = allocate(unitRows * kBlockKeys);
  fades = allocate(unitRows * lanes);
  if (attend.getHint())
    failedBounds = builder.allocateScratch(unitRows, builder.getI8Type());
  forEach(unitRows, [&](const IndexExpr &row) {
    Point point = locateRow(row);
    forEachVector(depth, [&](const IndexExpr &d, Value mask) {
      store(evaluateLanes(attend.getQuery(),
                          withLanes(point, op.getDepthIndex(), d, mask)),
            queries, row * padToVectors(depth) + d);
    });
    if (Value fail =
            findIfBoundsFail(point, queries, row * padToVectors(depth)))
      builder.store(arith::ExtUIOp::create(builder, builder.getI8Type(), fail),
                    failedBounds, row, 1);
    forEachVector(stateLength, [&](const IndexExpr &offset, Value) {
      store(constant(0), states, row * stateLength + offset);
    });
    store(constant(-HUGE_VAL), states, getPeakOffset(row));
  });

  KeyRange range = uniteRanges(
      unitRows, [&](const IndexExpr &row) { return getRowRange(row); });
  if (parts != 1) {
    Size length = builder.divideCeil(builder.max(range.end - range.first, 0),
                                     parts * lanes) *
                  lanes;
    range.first = builder.evaluate(part * length + range.first);
    range.end = builder.min(range.first + length, range.end);
  }
  forEachBlock(range, kBlockKeys, [&](const Size &first, const Size &count) {
    multiplyKeys(first, count);
    forEach(unitRows,
            [&](const IndexExpr &row) { weighKeys(row, first, count); });
    mixValues(first, count);
  });
}

void FewQueries::multiplyKeys(const Size &first, const Size &count) {
  Point shared = locate(batch, 0);
  forEach(count, [&](const IndexExpr &key) {
    Point point = withKey(shared, key + first);
    prefetch(attend.getValue(), shared, key + first, op.getColumnIndex());
    Values sums(unitRows);
    for (int64_t d = 0; d < depth; d += lanes) {
      Value own =
          evaluateLanes(attend.getKey(), withLanes(point, op.getDepthIndex(), d,
                                                   getMaskAt(d, depth)));
      for (auto [row, sum] : llvm::enumerate(sums)) {
        Value query = load(queries, int64_t(row) * padToVectors(depth) + d);
        sum = sum ? multiplyAdd(own, query, sum) : multiply(own, query);
      }
    }
    for (int64_t row : llvm::seq(unitRows))
      store(sums[row], products, (key + row * kBlockKeys) * lanes);
  });
}

/// A vector of the sums of the lanes of each of `vectors`.
Value FewQueries::sumEach(Values vectors) {
  for (int64_t run = 1; run < lanes; run *= 2)
    for (int64_t first = 0; first < lanes; first += 2 * run) {
      auto [evens, odds] = exchange(vectors[first], vectors[first + run], run);
      vectors[first] = add(evens, odds);
    }
  return vectors.front();
}

/// Gives each lane the combination of all.
Value FewQueries::foldLanes(Value vector,
                            function_ref<Value(Value, Value)> combine) {
  for (int64_t run = 1; run < lanes; run *= 2)
    vector = std::apply(combine, exchange(vector, vector, run));
  return vector;
}

void FewQueries::weighKeys(const IndexExpr &row, const Size &first,
                           const Size &count) {
  Point point = locateRow(row);
  KeyRange range = getRowRange(row);
  auto toBlock = [&](const Size &bound) {
    return toLanesOfI32(builder.min(builder.max(bound - first, 0), count));
  };
  Value from = toBlock(range.first), to = toBlock(range.end);

  // The lanes past the last key are hidden, but their products must be numbers.
  Size padded = builder.divideCeil(count, lanes) * lanes;
  forEach(builder.evaluate(padded - count), [&](const IndexExpr &key) {
    store(constant(0), products, (row * kBlockKeys + key + count) * lanes);
  });
  forEachVector(count, [&](const IndexExpr &key, Value mask) {
    Values terms;
    for (int64_t lane : llvm::seq(lanes))
      terms.push_back(load(products, (row * kBlockKeys + key + lane) * lanes));
    Point own = withLanes(point, op.getKeyIndex(), key + first, mask);
    own.values[op.getProduct()] = sumEach(terms);
    Value score = evaluate(attend.getScore(), own);
    if (hasBounds || mask)
      score = hideOutside(score, toLanesOfI32(key + builder.getLane(lanes)),
                          from, to);
    store(score, weights, row * kBlockKeys + key);
  });

  auto accumulate = [&](Value start,
                        function_ref<Value(Value, const IndexExpr &)> step) {
    return builder
        .loop(padded.divide(lanes).first, {start},
              [&](const IndexExpr &vector, const Values &soFar) {
                return Values{
                    step(soFar[0], row * kBlockKeys + vector * lanes)};
              })
        .front();
  };
  Value old = load(states, getPeakOffset(row));
  Value peak = accumulate(old, [&](Value soFar, const IndexExpr &offset) {
    return raise(soFar, load(weights, offset));
  });
  peak = foldLanes(peak, [&](Value a, Value b) { return raise(a, b); });
  Value shift = getShift(peak), fade = getFade(old, shift);
  Value sum =
      accumulate(constant(0), [&](Value soFar, const IndexExpr &offset) {
        Value weight = weighEach(load(weights, offset), shift).front();
        store(weight, weights, offset);
        return add(soFar, weight);
      });
  store(peak, states, getPeakOffset(row));
  store(multiplyAdd(load(states, getTotalOffset(row)), fade, sum), states,
        getTotalOffset(row));
  store(fade, fades, row * lanes);
}

void FewQueries::mixValues(const Size &first, const Size &count) {
  // The registers hold the sums, a part of one value, and a weight.
  int64_t vectors = mixLength / lanes;
  int64_t passes =
      llvm::divideCeil(vectors, (target.vectorRegisters - 1) / (unitRows + 1));
  Point shared = locate(batch, 0);
  for (int64_t pass : llvm::seq(passes)) {
    int64_t begin = vectors * pass / passes;
    int64_t width = vectors * (pass + 1) / passes - begin;
    auto addKey = [&](const IndexExpr &key, Values sums) {
      Point point = withKey(shared, key + first);
      if (pass == 0)
        prefetch(attend.getKey(), shared, key + first + kBlockKeys,
                 op.getDepthIndex());
      Values own;
      for (int64_t vector : llvm::seq(begin, begin + width))
        own.push_back(
            evaluateLanes(attend.getValue(),
                          withLanes(point, op.getColumnIndex(), vector * lanes,
                                    getMaskAt(vector * lanes, columns))));
      for (int64_t row : llvm::seq(unitRows)) {
        Value weight = loadOne(weights, key + row * kBlockKeys);
        for (auto [value, sum] :
             llvm::zip(own, MutableArrayRef(sums).slice(row * width, width)))
          sum = multiplyAdd(weight, value, sum);
      }
      return sums;
    };
    Values sums =
        builder.loop(count, Values(unitRows * width, constant(0)), addKey);
    for (int64_t number : llvm::seq(std::ssize(sums))) {
      int64_t row = number / width;
      int64_t offset = row * stateLength + (begin + number % width) * lanes;
      Value old = load(states, offset);
      store(multiplyAdd(old, load(fades, row * lanes), sums[number]), states,
            offset);
    }
  }
}

/// Stores the unit's results, from the states of its parts in `memory`. It
/// overwrites each part's peak with the part's weight.
void FewQueries::mergeParts(Value memory, const IndexExpr &firstPart,
                            const Size &parts) {
  forEach(unitRows, [&](const IndexExpr &row) {
    auto overParts = [&](Value start,
                         function_ref<Value(Value, const IndexExpr &)> step) {
      return builder
          .loop(parts, {start},
                [&](const IndexExpr &part, const Values &soFar) {
                  return Values{
                      step(soFar[0], (firstPart + part) * unitRows + row)};
                })
          .front();
    };
    Value shift = getShift(
        overParts(constant(-HUGE_VAL), [&](Value peak, const IndexExpr &own) {
          return raise(peak, load(memory, getPeakOffset(own)));
        }));
    Value total = overParts(constant(0), [&](Value sum, const IndexExpr &own) {
      Value weight = getFade(load(memory, getPeakOffset(own)), shift);
      store(weight, memory, getPeakOffset(own));
      return multiplyAdd(weight, load(memory, getTotalOffset(own)), sum);
    });
    Value factor = invertTotal(
        foldLanes(total, [&](Value a, Value b) { return add(a, b); }));
    Point point = locateRow(row);
    forEachVector(columns, [&](const IndexExpr &column, Value mask) {
      Value mix = overParts(constant(0), [&](Value sum, const IndexExpr &own) {
        Value weight = load(memory, getPeakOffset(own));
        return multiplyAdd(weight, load(memory, own * stateLength + column),
                           sum);
      });
      storeResult(multiply(mix, factor), point, column, mask);
    });
  });
}

void te::emitForFewQueries(const AttentionEmitter &shared, int64_t rows) {
  FewQueries(shared, rows).emit();
}
