//===- OnlineSoftmax.cpp - The kernel of attention ------------------------===//
//
// A block keeps, for each of its queries, the peak of the scores so far, and a
// total and a sum of values whose weights are relative to that peak. At the end
// these are what the computes state, so the last one's epilogue runs as it is.
//
//===----------------------------------------------------------------------===//

#include "SharedTiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// Emits what a block does for its queries.
class AttentionEmitter {
public:
  AttentionEmitter(BlockBuilder &builder, const Attention &attention,
                   GPUAttentionAttr schedule, const IndexExprs &batch,
                   const IndexExpr &firstQuery)
      : builder(builder), emitter(builder, builder.mapping),
        attention(attention), schedule(schedule),
        scoring{attention.scores, batch, firstQuery, 0},
        mixing{attention.mix, batch, firstQuery, 0},
        team{builder.threads / schedule.getQueries()},
        line(builder.thread.floorDiv(team.size)),
        keys(getExtents(attention.scores.columns), 4),
        f32(builder.getF32Type()) {}

  void emit();

private:
  Value getConstant(float value) {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
  }
  Value loadScores(const IndexExpr &run) {
    return builder.load(
        scores.memory,
        scores.locate(line, run * keys.lanes + builder.getLane(keys.lanes)),
        keys.lanes, f32);
  }
  Value foldOver(vector::CombiningKind kind, Value lanes, Value before);
  Value combineRow(vector::CombiningKind kind, Value own);
  Value finishScores(const IndexExpr &firstKey, Value peak);
  Value weigh(Value shift, Value total);
  void publish(Value value);

  BlockBuilder &builder;
  BodyEmitter emitter;
  const Attention &attention;
  GPUAttentionAttr schedule;
  BlockOfProduct scoring, mixing;
  /// The threads of one query, and its line in the tiles.
  Team team;
  IndexExpr line;
  VectorShape keys;
  Type f32;
  SharedTile scores = {}, weights = {};
  /// A number for each query, from its team to the threads that have its sums.
  Value perQuery;
};
} // namespace

Value AttentionEmitter::foldOver(vector::CombiningKind kind, Value lanes,
                                 Value before) {
  if (isVector(lanes))
    lanes = vector::ReductionOp::create(builder, kind, lanes);
  return vector::makeArithReduction(builder, builder.getLoc(), kind, lanes,
                                    before);
}

Value AttentionEmitter::combineRow(vector::CombiningKind kind, Value own) {
  return builder
      .combine(team, {own},
               [&](const Values &lhs, const Values &rhs) {
                 return Values{foldOver(kind, lhs[0], rhs[0])};
               })
      .front();
}

/// Scales and masks the products in place, and gives the row's new peak.
Value AttentionEmitter::finishScores(const IndexExpr &firstKey, Value peak) {
  const Contraction &product = attention.scores;
  ComputeOp compute = product.compute;
  int64_t lanes = keys.lanes;
  IndexExpr query = builder.clamp(scoring.firstRow + line, product.countRows());
  Values own = builder.share(
      scores.terms / lanes, team, {peak},
      [&](const IndexExpr &run, const Values &before) {
        IndexExpr number = firstKey.floorDiv(lanes) + run;
        Point point;
        point.width = lanes;
        point.bind(product.batch, scoring.batch);
        point.bind(product.rows, query);
        point.bind(product.columns,
                   keys.locate(builder.clamp(number, keys.count()),
                               builder.getLane(lanes)));
        point.values[product.reduce->getResult(0)] = loadScores(run);
        Value score = builder.broadcast(
            emitter.emitBody(compute.getBody(), point).front(), lanes);
        if (Value isKey = builder.isBelow(number, keys.count()))
          score = arith::SelectOp::create(
              builder, isKey, score,
              builder.broadcast(getConstant(-HUGE_VALF), lanes));
        builder.store(score, scores.memory, scores.locate(line, run * lanes),
                      lanes);
        return Values{
            foldOver(vector::CombiningKind::MAXIMUMF, score, before[0])};
      });
  return combineRow(vector::CombiningKind::MAXIMUMF, own[0]);
}

/// Turns this thread's scores into weights, and adds them to `total`.
Value AttentionEmitter::weigh(Value shift, Value total) {
  int64_t lanes = keys.lanes;
  auto weighRun = [&](const IndexExpr &run, const Values &before) {
    Value score = loadScores(run);
    Value weight = math::ExpOp::create(
        builder,
        arith::SubFOp::create(builder, score, builder.broadcast(shift, lanes)));
    Value stored = weight;
    if (weights.element != f32)
      stored = arith::TruncFOp::create(
          builder,
          lanes == 1 ? weights.element
                     : VectorType::get(lanes, weights.element),
          weight);
    builder.store(stored, weights.memory, weights.locate(line, run * lanes),
                  lanes);
    return Values{foldOver(vector::CombiningKind::ADD, weight, before[0])};
  };
  return builder.share(scores.terms / lanes, team, {total}, weighRun).front();
}

void AttentionEmitter::publish(Value value) {
  builder.ifBelow(builder.getMember(team), 1, [&](const IndexExpr &) {
    builder.store(value, perQuery, line, 1);
  });
}

void AttentionEmitter::emit() {
  const Contraction &first = attention.scores, &second = attention.mix;
  const MatrixInstruction *mma =
      schedule.getTensorCores() ? findMma(attention) : nullptr;
  Type element = getTileElement(mma, builder.getContext());
  int64_t height = schedule.getQueries(), step = schedule.getKeys();
  int64_t depth = llvm::alignTo(first.countTerms().getStatic(), kTileGrain);
  int64_t width = llvm::alignTo(second.countColumns().getStatic(), kTileGrain);

  Point origin = scoring.getOrigin(builder);
  Fetcher queryFetcher(builder, emitter, first.lhs.load, first.rows, origin);
  Fetcher keyFetcher(builder, emitter, first.rhs.load, first.columns, origin);
  Fetcher valueFetcher(builder, emitter, second.rhs.load, second.columns,
                       mixing.getOrigin(builder));
  SharedTile queries = queryFetcher.makeTile(element, height, depth);
  SharedTile keyTile = keyFetcher.makeTile(element, step, depth);
  SharedTile values = valueFetcher.makeTile(element, width, step);
  scores = {f32, height, step};
  perQuery = builder.allocateShared(height, f32);
  int64_t keptBytes = builder.getSharedBytes();
  for (SharedTile *tile : {&queries, &keyTile, &values, &scores})
    tile->allocate(builder);
  weights = scores;
  if (element != f32) {
    weights.element = element;
    weights.allocate(builder);
  }
  Multiplier scorer(builder, queries, keyTile, mma);
  Multiplier mixer(builder, weights, values, mma);

  // Values arrive while scores are computed, and the next keys after that.
  Size steps = builder.divideCeil(first.countColumns(), step);
  auto fetchKeys = [&](const IndexExpr &number) {
    builder.ifBelow(number, steps, [&](const IndexExpr &next) {
      keyFetcher.fetch(keyTile, next * step, 0);
    });
    groupFetches(builder);
  };
  auto takeKeys = [&](const IndexExpr &number, Values sums) {
    Value total = sums.pop_back_val(), lastPeak = sums.pop_back_val();
    waitForFetches(builder, 0);
    valueFetcher.fetch(values, 0, number * step);
    groupFetches(builder);
    scorer.store(scorer.multiply(queries, keyTile, scorer.getZeros()), scores);
    builder.barrier();
    fetchKeys(number + 1);

    Value peak = finishScores(number * step, lastPeak);
    Value isEmpty = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                          peak, getConstant(-HUGE_VALF));
    Value shift =
        arith::SelectOp::create(builder, isEmpty, getConstant(0), peak);
    Value decay = math::ExpOp::create(
        builder, arith::SubFOp::create(builder, lastPeak, shift));
    total = weigh(shift, arith::MulFOp::create(builder, total, decay));
    publish(decay);

    waitForFetches(builder, 1);
    for (auto [place, sum] : llvm::enumerate(sums))
      sum = arith::MulFOp::create(
          builder, sum, builder.load(perQuery, mixer.getRow(place), 1, f32));
    sums = mixer.multiply(weights, values, std::move(sums));
    sums.append({peak, total});
    return sums;
  };
  queryFetcher.fetch(queries, scoring.firstRow, 0);
  fetchKeys(0);
  Values sums = mixer.getZeros();
  sums.append({getConstant(-HUGE_VALF), getConstant(0)});
  sums = builder.loop(steps, std::move(sums), takeKeys);

  // With no keys, the queries are still on their way.
  waitForFetches(builder, 0);
  publish(combineRow(vector::CombiningKind::ADD, sums.pop_back_val()));
  sums.pop_back();
  builder.freeShared(keptBytes);
  SharedTile results{f32, height, width};
  results.allocate(builder);
  mixer.store(sums, results);
  builder.barrier();
  mixing.finish(
      builder, emitter, results, [&](Point &point, const IndexExpr &query) {
        for (LoadOp load : getLoads(second.compute))
          if (load.getTensor() == attention.totals->getResult(0))
            point.values[load] = builder.load(perQuery, query, 1, f32);
      });
}

void te::launchAttention(KernelBuilder &host, const Attention &attention,
                         GPUAttentionAttr schedule) {
  Sizes grid = getExtents(attention.mix.batch);
  grid.push_back(
      host.divideCeil(attention.mix.countRows(), schedule.getQueries()));
  BlockBuilder::launch(
      host, getProduct(grid), schedule.getThreads(),
      [&](BlockBuilder &builder) {
        IndexExprs place = delinearize(builder.block, grid);
        IndexExpr firstQuery = place.pop_back_val() * schedule.getQueries();
        AttentionEmitter(builder, attention, schedule, place, firstQuery)
            .emit();
      });
}
