//===- AttentionManyQueries.cpp - Attention with vectors along the rows ---===//
//
// Each lane has a row of its own, so all that the kernel keeps is transposed:
//
//   scores[key, row]  = sum over d   of keys[key, d]        * queries[d, row]
//   mixes[column, row] += sum over key of values[key, column] * weights[key,
//   row]
//
// Both are register tiles that broadcast an element of the keys or the values.
// So those are never transposed, and a softmax never combines lanes. Only the
// queries, the results, and a mask that differs by row go through shuffles.
//
// A job takes some *tiles* of rows, each as wide as the register tile. It
// copies a block of keys and values to scratch memory, widened and dense, and
// then each tile goes through the part of the block that its rows may see.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "RegisterTile.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
class ManyQueries : AttentionEmitter {
public:
  explicit ManyQueries(const AttentionEmitter &shared);
  void emit();

private:
  /// A tile's part of a block of keys.
  struct Visit {
    /// The first of the job's vectors of rows that it has, and their number.
    IndexExpr firstVector;
    int64_t vectors;
    /// The block's first key, and where in the block the part lies.
    Size block, first, count;
    /// For each vector, its rows' bounds within the block.
    Values firsts = {}, ends = {};
    /// Positive if they hide some of the part from some row.
    Size hidden = 0;
  };

  void allocateScratch();
  void emitJob(const Size &count);
  KeyRange startRows(const IndexExpr &vector);
  void finishRows(const IndexExpr &vector, const Size &count);
  void copyBlock(const Size &first, const Size &count);
  void narrowToBounds(Visit &visit);
  void emitVisit(Visit visit);
  void multiplyKeys(const Visit &visit);
  void transposeTerms(const Visit &visit);
  Values findScores(const Visit &visit, bool hides);
  Values weighScores(const Visit &visit, ValueRange shifts);
  void mixValues(const Visit &visit);

  /// Rows past the last repeat it.
  Point locateRow(const IndexExpr &row) {
    return locate(batch, rows.divideExactly(lanes)
                             ? row + firstRow
                             : builder.min(row + firstRow, rows - 1));
  }
  /// Where a vector of rows starts, in memory with `length` vectors for each.
  IndexExpr getTileOffset(const IndexExpr &vector, int64_t length) const {
    return vector.floorDiv(tileVectors) * (length * tileWidth) +
           vector.mod(tileVectors) * lanes;
  }
  int64_t getTileHeight(int64_t vectors) const {
    return getRegisterTile(vectors * lanes, lanes, target).rows;
  }
  void copyRun(Value value, const Point &point, Value index,
               const IndexExpr &first, const Size &count, Value memory,
               const IndexExpr &offset);
  Values transpose(Values vectors);
  void transposeStaged(const Size &count, Value memory,
                       const IndexExpr &offset);
  Values addOuterProduct(Values sums, int64_t height,
                         function_ref<Value(int64_t)> getFactor, Value memory,
                         const IndexExpr &offset);

  int64_t tileVectors, tileWidth, mostTiles, blockKeys;
  int64_t keyStride, valueStride, stagedStride;

  /// Those of the job at hand.
  IndexExprs batch;
  IndexExpr firstRow;

  /// Scratch memory, for all of a job's rows.
  Value queries, mixes, peaks, totals, firsts, ends;
  /// For one block, one visit, and one vector of rows that is not transposed.
  Value keyBlock, valueBlock, scores, fades, staged;
  SmallVector<std::pair<Value, Value>> termsByRow;
};
} // namespace

ManyQueries::ManyQueries(const AttentionEmitter &shared)
    : AttentionEmitter(shared) {
  tileVectors = getRegisterTile(rows, lanes, target).vectors;
  tileWidth = tileVectors * lanes;

  // A tile reads a column of the values. With an odd number of cache lines to
  // a key, that spreads over all sets of the cache.
  constexpr int64_t kLineBytes = 64;
  int64_t bytes = getElementBytes(element), line = kLineBytes / bytes;
  keyStride = padToVectors(depth);
  valueStride = (llvm::divideCeil(columns, line) | 1) * line;

  // The job's rows and the block stay in L2, and a visit's scores in L1.
  constexpr int64_t kMostRows = 256, kMostKeys = 192, kKeysOfWholeTiles = 48;
  int64_t fitInL2 = target.l2Bytes / 4 / ((keyStride + valueStride) * bytes);
  int64_t fitInL1 = target.l1Bytes / (tileWidth * bytes + kLineBytes);
  mostTiles = llvm::divideCeil(std::min(kMostRows, fitInL2), tileWidth);
  blockKeys =
      std::max<int64_t>(llvm::alignDown(std::min({kMostKeys, fitInL1, fitInL2}),
                                        kKeysOfWholeTiles),
                        kKeysOfWholeTiles);
  // A few keys more are not worth a block of their own.
  if (keys.isAtMost(blockKeys * 3 / 2))
    blockKeys = padToVectors(std::max<int64_t>(keys.getBounds().max, 1));
  stagedStride = padToVectors(std::max({depth, columns, blockKeys}));
}

void ManyQueries::allocateScratch() {
  int64_t mostRows = mostTiles * tileWidth;
  queries = allocate(mostRows * padToVectors(depth));
  mixes = allocate(mostRows * padToVectors(columns));
  peaks = allocate(mostRows);
  totals = allocate(mostRows);
  firsts = builder.allocateScratch(mostRows, builder.getI64Type());
  ends = builder.allocateScratch(mostRows, builder.getI64Type());

  // The last register tile of keys may reach past the block.
  int64_t paddedKeys = blockKeys + getTileHeight(1);
  keyBlock = allocate(paddedKeys * keyStride);
  valueBlock = allocate(blockKeys * valueStride);
  scores = allocate(paddedKeys * tileWidth);
  fades = allocate(tileWidth);
  staged = allocate(lanes * stagedStride);
  for (Value term : findScoreTerms(op))
    if (dependsOnRow(term))
      termsByRow.emplace_back(term, allocate(blockKeys * tileWidth));
}

void ManyQueries::emit() {
  // Smaller jobs keep more threads busy, but each copies all its keys.
  constexpr int64_t kEnoughJobs = 12, kLeastRows = 64;
  Size tiles = builder.divideCeil(rows, tileWidth);
  Size cuts = builder.max(
      builder.divideCeil(tiles, mostTiles),
      builder.min(builder.divideCeil(kEnoughJobs, builder.max(batches, 1)),
                  IndexExpr(rows).floorDiv(kLeastRows)));
  Size jobRows = builder.divideCeil(tiles, builder.max(cuts, 1)) * tileWidth;
  cuts = builder.divideCeil(rows, jobRows);
  Size instructions = builder.divideCeil(builder.min(jobRows, rows), lanes) *
                      keys * (depth + columns);
  shareOut(batches * cuts, instructions, [&](const IndexExpr &job) {
    allocateScratch();
    batch = getBatch(job.floorDiv(cuts));
    // Later queries tend to see more keys, and the long jobs should come first.
    firstRow = pin(IndexExpr(cuts - 1) - job.mod(cuts), cuts) * jobRows;
    emitJob(rows.divideExactly(jobRows) && jobRows.isStatic()
                ? jobRows
                : builder.min(IndexExpr(rows) - firstRow, jobRows));
  });
}

void ManyQueries::emitJob(const Size &count) {
  Size vectors = builder.divideCeil(count, lanes);
  KeyRange range = uniteRanges(
      vectors, [&](const IndexExpr &vector) { return startRows(vector); });

  // The last rows take one narrower tile, or else tiles of one vector.
  int64_t lastVectors =
      rows.isStatic() ? llvm::divideCeil(rows.getStatic(), lanes) % tileVectors
                      : tileVectors > 1;
  Size tiles = builder.evaluate(IndexExpr(vectors).floorDiv(tileVectors));
  forEachBlock(range, blockKeys, [&](const Size &first, const Size &count) {
    copyBlock(first, count);
    forEach(tiles, [&](const IndexExpr &tile) {
      emitVisit({tile * tileVectors, tileVectors, first, 0, count});
    });
    if (lastVectors == 0)
      return;
    Size rest = builder.evaluate(vectors - tiles * tileVectors);
    forEach(builder.divideCeil(rest, lastVectors), [&](const IndexExpr &tile) {
      IndexExpr within = lastVectors == 1 ? pin(tile, tileVectors - 1) : 0;
      emitVisit({within + tiles * tileVectors, lastVectors, first, 0, count});
    });
  });
  forEach(vectors, [&](const IndexExpr &vector) {
    finishRows(vector, builder.min(vector * -lanes + count, lanes));
  });
}

//===----------------------------------------------------------------------===//
// Into scratch memory, and out of it
//===----------------------------------------------------------------------===//

/// Stores `value` for `count` values of `index`, and fills the last vector.
void ManyQueries::copyRun(Value value, const Point &point, Value index,
                          const IndexExpr &first, const Size &count,
                          Value memory, const IndexExpr &offset) {
  forEachVector(
      count,
      [&](const IndexExpr &at, Value mask) {
        store(evaluateLanes(value, withLanes(point, index, first + at, mask)),
              memory, offset + at);
      },
      /*unrolls=*/true);
}

Values ManyQueries::transpose(Values vectors) {
  for (int64_t run = 1; run < lanes; run *= 2)
    for (int64_t first : llvm::seq(lanes))
      if (!(first & run))
        std::tie(vectors[first], vectors[first + run]) =
            exchange(vectors[first], vectors[first + run], run);
  return vectors;
}

/// Makes a vector in a tile of each of the first `count` staged columns.
void ManyQueries::transposeStaged(const Size &count, Value memory,
                                  const IndexExpr &offset) {
  forEach(builder.divideCeil(count, lanes), [&](const IndexExpr &square) {
    Values vectors;
    for (int64_t lane : llvm::seq(lanes))
      vectors.push_back(load(staged, square * lanes + lane * stagedStride));
    vectors = transpose(vectors);
    for (int64_t lane : llvm::seq(lanes))
      store(vectors[lane], memory,
            offset + (square * lanes + lane) * tileWidth);
  });
}

KeyRange ManyQueries::startRows(const IndexExpr &vector) {
  KeyRange range = uniteRanges(lanes, [&](const IndexExpr &lane) {
    IndexExpr row = vector * lanes + lane;
    prefetch(attend.getQuery(), locateRow(row + lanes), 0, op.getDepthIndex());
    Point point = locateRow(row);
    copyRun(attend.getQuery(), point, op.getDepthIndex(), 0, depth, staged,
            lane * stagedStride);
    KeyRange own = getKeyRange(
        point, findIfBoundsFail(point, staged, lane * stagedStride));
    if (hasBounds)
      for (const auto &[bound, memory] :
           {std::pair(own.first, firsts), std::pair(own.end, ends)})
        builder.store(arith::IndexCastOp::create(builder, builder.getI64Type(),
                                                 builder.materialize(bound)),
                      memory, row, 1);
    return own;
  });
  transposeStaged(depth, queries, getTileOffset(vector, padToVectors(depth)));

  store(constant(-HUGE_VAL), peaks, vector * lanes);
  store(constant(0), totals, vector * lanes);
  IndexExpr offset = getTileOffset(vector, padToVectors(columns));
  forEach(padToVectors(columns), [&](const IndexExpr &column) {
    store(constant(0), mixes, offset + column * tileWidth);
  });
  return range;
}

void ManyQueries::finishRows(const IndexExpr &vector, const Size &count) {
  Value factor = invertTotal(load(totals, vector * lanes));
  IndexExpr offset = getTileOffset(vector, padToVectors(columns));
  forEach(llvm::divideCeil(columns, lanes), [&](const IndexExpr &square) {
    Values vectors;
    for (int64_t lane : llvm::seq(lanes))
      vectors.push_back(multiply(
          load(mixes, offset + (square * lanes + lane) * tileWidth), factor));
    vectors = transpose(vectors);
    for (int64_t lane : llvm::seq(lanes))
      store(vectors[lane], staged, square * lanes + lane * stagedStride);
  });
  forEach(count, [&](const IndexExpr &lane) {
    Point point = locate(batch, firstRow + vector * lanes + lane);
    forEachVector(
        columns,
        [&](const IndexExpr &column, Value mask) {
          storeResult(load(staged, lane * stagedStride + column), point, column,
                      mask);
        },
        /*unrolls=*/true);
  });
}

void ManyQueries::copyBlock(const Size &first, const Size &count) {
  Point row = locate(batch, 0);
  forEach(count, [&](const IndexExpr &key) {
    // The keys of a head may be a page apart, where the CPU fetches none ahead.
    constexpr int64_t kAhead = 8;
    prefetch(attend.getKey(), row, key + first + kAhead, op.getDepthIndex());
    prefetch(attend.getValue(), row, key + first + kAhead, op.getColumnIndex());
    Point point = withKey(row, key + first);
    copyRun(attend.getKey(), point, op.getDepthIndex(), 0, depth, keyBlock,
            key * keyStride);
    copyRun(attend.getValue(), point, op.getColumnIndex(), 0, columns,
            valueBlock, key * valueStride);
  });
  // Nothing reads the products of these, but denormal numbers would be slow.
  forEach(getTileHeight(1) * keyStride / lanes, [&](const IndexExpr &vector) {
    store(constant(0), keyBlock, vector * lanes + count * keyStride);
  });
}

//===----------------------------------------------------------------------===//
// One tile of rows and one block of keys
//===----------------------------------------------------------------------===//

void ManyQueries::narrowToBounds(Visit &visit) {
  auto toWideLanes = [&](const Size &size) {
    return builder.broadcast(
        arith::IndexCastOp::create(builder, builder.getI64Type(),
                                   builder.materialize(size)),
        lanes);
  };
  auto loadBounds = [&](Value memory) {
    Values bounds;
    for (int64_t vector : llvm::seq(visit.vectors)) {
      Value bound = load(memory, (visit.firstVector + vector) * lanes);
      bound = arith::SubIOp::create(builder, bound, toWideLanes(visit.block));
      bound = arith::MaxSIOp::create(builder, bound, toWideLanes(0));
      bound = arith::MinSIOp::create(builder, bound, toWideLanes(visit.count));
      bounds.push_back(arith::TruncIOp::create(
          builder, VectorType::get(lanes, builder.getI32Type()), bound));
    }
    return bounds;
  };
  using enum vector::CombiningKind;
  auto find = [&](vector::CombiningKind kind, ValueRange bounds) {
    Value all = bounds.front();
    for (Value bound : bounds.drop_front())
      all = vector::makeArithReduction(builder, builder.getLoc(), kind, all,
                                       bound);
    all = vector::ReductionOp::create(builder, kind, all);
    return Size::of(
        arith::IndexCastOp::create(builder, builder.getIndexType(), all));
  };
  visit.firsts = loadBounds(firsts);
  visit.ends = loadBounds(ends);
  Size end = find(MAXSI, visit.ends);
  visit.hidden = end - find(MINSI, visit.ends);
  if (attend.getFirst()) {
    visit.first = find(MINSI, visit.firsts);
    visit.hidden = visit.hidden + find(MAXSI, visit.firsts) - visit.first;
  }
  visit.hidden = builder.evaluate(visit.hidden);
  visit.count = builder.max(end - visit.first, 0);
}

/// Adds to each of `height` rows of sums its factor times the same vectors.
Values ManyQueries::addOuterProduct(Values sums, int64_t height,
                                    function_ref<Value(int64_t)> getFactor,
                                    Value memory, const IndexExpr &offset) {
  Values vectors;
  for (int64_t vector : llvm::seq(std::ssize(sums) / height))
    vectors.push_back(load(memory, offset + vector * lanes));
  Value *sum = sums.begin();
  for (int64_t row : llvm::seq(height)) {
    Value factor = getFactor(row);
    for (Value vector : vectors) {
      *sum = multiplyAdd(factor, vector, *sum);
      ++sum;
    }
  }
  return sums;
}

void ManyQueries::multiplyKeys(const Visit &visit) {
  int64_t height = getTileHeight(visit.vectors);
  int64_t unroll = depth % 2 == 0 ? 2 : 1;
  IndexExpr offset = getTileOffset(visit.firstVector, padToVectors(depth));
  forEach(builder.divideCeil(visit.count, height), [&](const IndexExpr &tile) {
    IndexExpr first = tile * height;
    auto addTerms = [&](const IndexExpr &step, Values sums) {
      for (int64_t term : llvm::seq(unroll)) {
        IndexExpr d = step * unroll + term;
        auto loadKey = [&](int64_t key) {
          return loadOne(keyBlock, (first + visit.first + key) * keyStride + d);
        };
        sums = addOuterProduct(sums, height, loadKey, queries,
                               offset + d * tileWidth);
      }
      return sums;
    };
    Values sums = builder.loop(
        depth / unroll, Values(height * visit.vectors, constant(0)), addTerms);
    for (int64_t number : llvm::seq(std::ssize(sums)))
      store(sums[number], scores,
            (first + number / visit.vectors) * tileWidth +
                number % visit.vectors * lanes);
  });
}

void ManyQueries::transposeTerms(const Visit &visit) {
  for (auto [term, memory] : termsByRow)
    forEach(visit.vectors, [&](const IndexExpr &vector) {
      forEach(lanes, [&](const IndexExpr &lane) {
        copyRun(term, locateRow((visit.firstVector + vector) * lanes + lane),
                op.getKeyIndex(), visit.block + visit.first, visit.count,
                staged, lane * stagedStride);
      });
      transposeStaged(visit.count, memory, vector * lanes);
    });
}

/// Turns the products into scores, and gives the rows' new peaks.
Values ManyQueries::findScores(const Visit &visit, bool hides) {
  Values old;
  for (int64_t vector : llvm::seq(visit.vectors))
    old.push_back(load(peaks, (visit.firstVector + vector) * lanes));
  Point row = locate(batch, 0);
  return builder.loop(visit.count, old, [&](const IndexExpr &key, Values own) {
    Point point = withKey(row, key + visit.block + visit.first);
    point.width = lanes;
    for (int64_t vector : llvm::seq(visit.vectors)) {
      IndexExpr offset = key * tileWidth + vector * lanes;
      point.values[op.getProduct()] = load(scores, offset);
      for (auto [term, memory] : termsByRow)
        point.values[term] = restoreType(load(memory, offset), term.getType());
      Value score = evaluate(attend.getScore(), point);
      if (hides)
        score = hideOutside(score, toLanesOfI32(key + visit.first),
                            visit.firsts[vector], visit.ends[vector]);
      store(score, scores, offset);
      own[vector] = raise(own[vector], score);
    }
    return own;
  });
}

/// Turns the scores into weights, and gives the sum for each row.
Values ManyQueries::weighScores(const Visit &visit, ValueRange shifts) {
  // A step takes enough keys for this many vectors, and hidden ones fill the
  // last step.
  constexpr int64_t kVectorsAtOnce = 4;
  int64_t keysAtOnce = std::max<int64_t>(kVectorsAtOnce / visit.vectors, 1);
  auto getOffset = [&](const IndexExpr &first, int64_t number) {
    return (first + number / visit.vectors) * tileWidth +
           number % visit.vectors * lanes;
  };
  for (int64_t number : llvm::seq((keysAtOnce - 1) * visit.vectors))
    store(constant(-HUGE_VAL), scores, getOffset(visit.count, number));
  auto addKeys = [&](const IndexExpr &step, Values sums) {
    Values own, ownShifts;
    for (int64_t number : llvm::seq(keysAtOnce * visit.vectors)) {
      own.push_back(load(scores, getOffset(step * keysAtOnce, number)));
      ownShifts.push_back(shifts[number % visit.vectors]);
    }
    own = weighEach(own, ownShifts);
    for (int64_t number : llvm::seq(std::ssize(own))) {
      store(own[number], scores, getOffset(step * keysAtOnce, number));
      Value &sum = sums[number % visit.vectors];
      sum = add(sum, own[number]);
    }
    return sums;
  };
  return builder.loop(builder.divideCeil(visit.count, keysAtOnce),
                      Values(visit.vectors, constant(0)), addKeys);
}

void ManyQueries::mixValues(const Visit &visit) {
  IndexExpr offset = getTileOffset(visit.firstVector, padToVectors(columns));
  auto mixColumns = [&](const IndexExpr &first, int64_t height) {
    auto addKey = [&](const IndexExpr &key, const Values &sums) {
      auto loadValue = [&](int64_t column) {
        return loadOne(valueBlock,
                       (key + visit.first) * valueStride + first + column);
      };
      return addOuterProduct(sums, height, loadValue, scores, key * tileWidth);
    };
    // Each block starts afresh, as a sum's error grows with its length.
    Values sums = builder.loop(
        visit.count, Values(height * visit.vectors, constant(0)), addKey);
    for (int64_t number : llvm::seq(std::ssize(sums))) {
      int64_t lane = number % visit.vectors * lanes;
      IndexExpr at =
          offset + (first + number / visit.vectors) * tileWidth + lane;
      Value old = load(mixes, at);
      store(multiplyAdd(old, load(fades, lane), sums[number]), mixes, at);
    }
  };
  // The columns are spread evenly, so some tiles have one more than the rest.
  int64_t tiles = llvm::divideCeil(columns, getTileHeight(visit.vectors));
  int64_t height = columns / tiles, taller = columns % tiles;
  forEach(taller, [&](const IndexExpr &tile) {
    mixColumns(tile * (height + 1), height + 1);
  });
  forEach(tiles - taller, [&](const IndexExpr &tile) {
    mixColumns((tile + taller) * height + taller, height);
  });
}

void ManyQueries::emitVisit(Visit visit) {
  if (hasBounds)
    narrowToBounds(visit);
  builder.branchBelow(0, visit.count, {}, [&](bool seesKeys) {
    if (!seesKeys)
      return Values();
    multiplyKeys(visit);
    transposeTerms(visit);
    Values zeros(visit.vectors, constant(0)), shifts;
    Values newPeaks = builder.branchBelow(
        0, visit.hidden, ValueRange(zeros).getTypes(),
        [&](bool hides) { return findScores(visit, hides); });
    for (Value peak : newPeaks)
      shifts.push_back(getShift(peak));

    Values sums = weighScores(visit, shifts);
    for (int64_t vector : llvm::seq(visit.vectors)) {
      IndexExpr row = (visit.firstVector + vector) * lanes;
      Value fade = getFade(load(peaks, row), shifts[vector]);
      store(fade, fades, vector * lanes);
      store(newPeaks[vector], peaks, row);
      store(multiplyAdd(load(totals, row), fade, sums[vector]), totals, row);
    }
    mixValues(visit);
    return Values();
  });
}

void te::emitForManyQueries(const AttentionEmitter &shared) {
  ManyQueries(shared).emit();
}
