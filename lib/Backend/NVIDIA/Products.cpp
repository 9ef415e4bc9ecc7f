//===- Products.cpp - Kernels of tiled products ---------------------------===//

#include "SharedTiles.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

Point BlockOfProduct::getOrigin(BlockBuilder &builder) const {
  Point point;
  point.bind(product.batch, batch);
  point.bind(product.rows,
             delinearize(builder.clamp(firstRow, product.countRows()),
                         getExtents(product.rows)));
  point.bind(product.columns,
             delinearize(builder.clamp(firstColumn, product.countColumns()),
                         getExtents(product.columns)));
  return point;
}

void BlockOfProduct::finish(
    BlockBuilder &builder, BodyEmitter &emitter, const SharedTile &tile,
    function_ref<void(Point &, const IndexExpr &)> onPoint) const {
  ComputeOp compute = product.compute;
  VectorShape columns(
      getExtents(product.columns),
      std::min<int64_t>(kGPUVectorBytes / getElementBytes(compute.getType(0)),
                        8));
  int64_t lanes = columns.lanes, length = tile.terms / lanes;
  auto finishRun = [&](const IndexExpr &line, const IndexExpr &run,
                       const IndexExpr &row, const IndexExpr &vector) {
    auto getIndices = [&](const IndexExpr &lane) {
      IndexExprs indices = batch;
      indices.append(delinearize(row, getExtents(product.rows)));
      indices.append(columns.locate(vector, lane));
      return indices;
    };
    IndexExpr lane = builder.getLane(lanes);
    Point point;
    point.width = lanes;
    point.bind(compute.getIndices(), getIndices(lane));
    point.values[product.reduce->getResult(0)] =
        builder.load(tile.memory, tile.locate(line, run * lanes + lane), lanes,
                     tile.element);
    if (onPoint)
      onPoint(point, line);
    emitter.store(compute, emitter.emitBody(compute.getBody(), point),
                  getIndices(0), point);
  };
  builder.share(
      tile.lines * length, Team{builder.threads}, [&](const IndexExpr &number) {
        IndexExpr line = number.floorDiv(length), run = number.mod(length);
        builder.ifBelow(
            firstRow + line, product.countRows(), [&](const IndexExpr &row) {
              builder.ifBelow(firstColumn.floorDiv(lanes) + run,
                              columns.count(), [&](const IndexExpr &vector) {
                                finishRun(line, run, row, vector);
                              });
            });
      });
}

static void emitProduct(BlockBuilder &builder, const BlockOfProduct &own,
                        GPUTilesAttr schedule) {
  const Contraction &product = own.product;
  BodyEmitter emitter(builder, builder.mapping);
  Point origin = own.getOrigin(builder);
  Fetcher left(builder, emitter, product.lhs.load, product.rows, origin);
  Fetcher right(builder, emitter, product.rhs.load, product.columns, origin);
  const MatrixInstruction *mma =
      schedule.getTensorCores() ? findMma(product) : nullptr;
  Type element = getTileElement(mma, builder.getContext());
  int64_t terms = schedule.getTerms(), stages = schedule.getStages();
  SharedTile lhs = left.makeTile(element, schedule.getRows(), terms);
  SharedTile rhs = right.makeTile(element, schedule.getColumns(), terms);
  lhs.allocate(builder, stages);
  rhs.allocate(builder, stages);

  // Each step makes a group, be it empty, so that all waits count alike.
  Size steps = builder.divideCeil(product.countTerms(), terms);
  auto fetch = [&](const IndexExpr &number) {
    builder.ifBelow(number, steps, [&](const IndexExpr &step) {
      left.fetch(lhs.getStage(step.mod(stages)), own.firstRow, step * terms);
      right.fetch(rhs.getStage(step.mod(stages)), own.firstColumn,
                  step * terms);
    });
    groupFetches(builder);
    return Values();
  };
  builder.loop(stages - 1, {}, [&](const IndexExpr &step, const Values &) {
    return fetch(step);
  });
  Multiplier multiplier(builder, lhs, rhs, mma);
  Values sums = builder.loop(
      steps, multiplier.getZeros(), [&](const IndexExpr &step, Values sums) {
        // Its barrier also frees the stage that the last step multiplied.
        waitForFetches(builder, stages - 2);
        fetch(step + (stages - 1));
        return multiplier.multiply(lhs.getStage(step.mod(stages)),
                                   rhs.getStage(step.mod(stages)),
                                   std::move(sums));
      });

  // Through shared memory, the epilogue is one loop, and its stores coalesce.
  builder.barrier();
  builder.freeShared(0);
  SharedTile results{builder.getF32Type(), lhs.lines, rhs.lines};
  results.allocate(builder);
  multiplier.store(sums, results);
  builder.barrier();
  own.finish(builder, emitter, results);
}

void te::launchProduct(KernelBuilder &host, const Contraction &product,
                       GPUTilesAttr schedule) {
  Sizes grid = getExtents(product.batch);
  grid.push_back(host.divideCeil(product.countRows(), schedule.getRows()));
  grid.push_back(
      host.divideCeil(product.countColumns(), schedule.getColumns()));
  BlockBuilder::launch(
      host, getProduct(grid), schedule.getThreads(),
      [&](BlockBuilder &builder) {
        IndexExprs place = delinearize(builder.block, grid);
        IndexExpr firstColumn = place.pop_back_val() * schedule.getColumns();
        IndexExpr firstRow = place.pop_back_val() * schedule.getRows();
        emitProduct(builder, {product, place, firstRow, firstColumn}, schedule);
      });
}
