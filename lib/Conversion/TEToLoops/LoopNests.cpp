//===- LoopNests.cpp - The loops around bodies ----------------------------===//

#include "LoopNests.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::divideCeil;

//===----------------------------------------------------------------------===//
// Plain loops
//===----------------------------------------------------------------------===//

void te::emitPlainLoops(KernelBuilder &builder, Operation *op,
                        const IRMapping &mapping) {
  BodyEmitter emitter(builder, mapping, /*usesFma=*/false);
  Block *body = &op->getRegion(0).front();
  auto getElements = [&](ArrayRef<IndexExpr> indices) {
    Point point;
    point.bind(body->getArguments(), indices);
    return emitter.emitBody(body, point);
  };

  SmallVector<int64_t> shape(
      cast<ShapedType>(op->getResult(0).getType()).getShape());
  auto scan = dyn_cast<ScanOp>(op);
  int64_t length = scan ? std::exchange(shape[scan.getAxis()], 1) : 1;
  Values dynamic;
  if (auto compute = dyn_cast<ComputeOp>(op))
    for (Value extent : compute.getDynamicExtents())
      dynamic.push_back(mapping.lookup(extent));
  builder.nest(shape, dynamic, {},
               [&](ArrayRef<IndexExpr> indices, const Values &) {
                 if (!scan) {
                   emitter.store(op, getElements(indices), indices, 1);
                   return Values();
                 }
                 Point outside;
                 builder.loop(length, emitter.getIdentities(op, outside),
                              [&](const IndexExpr &step, const Values &before) {
                                IndexExprs at(indices);
                                at[scan.getAxis()] = step;
                                Values after = emitter.combine(
                                    op, before, getElements(at), outside);
                                emitter.store(op, after, at, 1);
                                return after;
                              });
                 return Values();
               });
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

namespace {
/// One of `parts` nearly equal runs of the numbers below `total`.
struct Span {
  int64_t total;
  int64_t parts = 1;
  IndexExpr part = 0;

  IndexExpr begin() const { return (part * total).floorDiv(parts); }
  IndexExpr end() const { return ((part + 1) * total).floorDiv(parts); }
  void forEach(KernelBuilder &builder,
               function_ref<void(const IndexExpr &)> body) const {
    builder.loop(begin(), end(), total, body);
  }
};

/// Neighbouring columns, or rows, that are computed together.
struct Run {
  IndexExpr first;
  int64_t count;
};

/// A compute as a batch of matrices, cut into tiles.
struct Tiling {
  Tiling(ComputeOp compute, StageAttr stage, int64_t batchAxes)
      : compute(compute), stage(stage),
        rowShape(compute.getShape().drop_front(batchAxes).drop_back(
            stage.getColumnAxes())),
        columnShape(compute.getShape().take_back(stage.getColumnAxes())),
        rows(ShapedType::getNumElements(rowShape)),
        columns(ShapedType::getNumElements(columnShape)),
        tileWidth(stage.getLanes() * stage.getVectors()),
        rowTiles(divideCeil(rows, stage.getRows())),
        columnTiles(divideCeil(columns, tileWidth)) {}

  /// The sums that an item with `rowParts` parts of the rows keeps at once.
  int64_t countStagedSums(int64_t rowParts) const {
    if (stage.getReductionBlocks() == 0)
      return 0;
    int64_t tiles =
        stage.getReductionBlocks() > 1 ? divideCeil(rowTiles, rowParts) : 1;
    return tiles * stage.getRows() * tileWidth;
  }

  ComputeOp compute;
  StageAttr stage;
  ArrayRef<int64_t> rowShape, columnShape;
  int64_t rows, columns, tileWidth, rowTiles, columnTiles;
};

/// Emits the tiles of one compute that fall to one item, for one batch index.
class TileEmitter : Tiling {
public:
  TileEmitter(const Tiling &tiling, KernelBuilder &builder,
              BodyEmitter &emitter, ArrayRef<IndexExpr> batch)
      : Tiling(tiling), builder(builder), emitter(emitter), batch(batch) {}

  void emitInRegisters(const Span &rowSpan, const Span &columnSpan);
  void emitStaged(const Span &rowSpan, const Span &columnSpan, Value sums);

private:
  void forEachColumnTile(const Span &span, function_ref<void(Run)> body);
  void withRows(const IndexExpr &tile, function_ref<void(Run)> body);
  IndexExprs getSubscripts(const IndexExpr &row, const IndexExpr &column);
  SmallVector<Point> makePoints(const Run &rowRun, const Run &columnRun);
  void finish(MutableArrayRef<Point> points, const Run &rowRun,
              const Run &columnRun);
  void accumulate(const Run &rowRun, const Run &columnRun, ReductionBlock block,
                  Value sums, const IndexExpr &slot,
                  const IndexExpr &tileInItem, int64_t tilesInItem);

  /// Calls `body` for each vector of a tile, row by row.
  void forEachVector(
      const Run &rowRun, const Run &columnRun,
      function_ref<void(int64_t row, int64_t column, int64_t width)> body) {
    for (int64_t row = 0; row < rowRun.count; ++row)
      for (int64_t column = 0; column < columnRun.count;
           column += stage.getLanes())
        body(row, column, std::min(stage.getLanes(), columnRun.count - column));
  }

  KernelBuilder &builder;
  BodyEmitter &emitter;
  ArrayRef<IndexExpr> batch;
};
} // namespace

void TileEmitter::forEachColumnTile(const Span &span,
                                    function_ref<void(Run)> body) {
  int64_t whole = columns / tileWidth;
  span.forEach(builder, [&](const IndexExpr &tile) {
    builder.branchBelow(tile, whole, {}, [&](bool isWhole) {
      body(isWhole ? Run{tile * tileWidth, tileWidth}
                   : Run{whole * tileWidth, columns % tileWidth});
      return Values();
    });
  });
}

/// Tiles differ by one row at most, so none is left with too few to be fast.
void TileEmitter::withRows(const IndexExpr &tile,
                           function_ref<void(Run)> body) {
  int64_t height = rows / rowTiles, taller = rows % rowTiles;
  builder.branchBelow(tile, taller, {}, [&](bool isTaller) {
    body(isTaller ? Run{tile * (height + 1), height + 1}
                  : Run{tile * height + taller, height});
    return Values();
  });
}

IndexExprs TileEmitter::getSubscripts(const IndexExpr &row,
                                      const IndexExpr &column) {
  IndexExprs subscripts(batch);
  llvm::append_range(subscripts, delinearize(row, rowShape));
  llvm::append_range(subscripts, delinearize(column, columnShape));
  return subscripts;
}

SmallVector<Point> TileEmitter::makePoints(const Run &rowRun,
                                           const Run &columnRun) {
  SmallVector<Point> points;
  forEachVector(rowRun, columnRun,
                [&](int64_t row, int64_t column, int64_t width) {
                  Point &point = points.emplace_back();
                  point.width = width;
                  point.bind(compute.getIndices(),
                             getSubscripts(rowRun.first + row,
                                           columnRun.first + column +
                                               builder.getLane(width)));
                });
  return points;
}

/// Emits what is left of the body, and stores the results.
void TileEmitter::finish(MutableArrayRef<Point> points, const Run &rowRun,
                         const Run &columnRun) {
  Values yielded = emitter.emitBody(compute.getBody(), points);
  ValueRange rest = yielded;
  forEachVector(
      rowRun, columnRun, [&](int64_t row, int64_t column, int64_t width) {
        emitter.store(
            compute, rest.take_front(compute.getNumResults()),
            getSubscripts(rowRun.first + row, columnRun.first + column), width);
        rest = rest.drop_front(compute.getNumResults());
      });
}

void TileEmitter::emitInRegisters(const Span &rowSpan, const Span &columnSpan) {
  rowSpan.forEach(builder, [&](const IndexExpr &tile) {
    withRows(tile, [&](const Run &rowRun) {
      forEachColumnTile(columnSpan, [&](const Run &columnRun) {
        SmallVector<Point> points = makePoints(rowRun, columnRun);
        finish(points, rowRun, columnRun);
      });
    });
  });
}

/// Adds a block of terms to a tile's sums, which start at `slot`.
void TileEmitter::accumulate(const Run &rowRun, const Run &columnRun,
                             ReductionBlock block, Value sums,
                             const IndexExpr &slot, const IndexExpr &tileInItem,
                             int64_t tilesInItem) {
  ReduceOp reduce = getAnchor(compute);
  SmallVector<Point> points = makePoints(rowRun, columnRun);
  emitter.emit({compute.getBody()->begin(), reduce->getIterator()}, points);

  Values values = emitter.getIdentities(reduce, points);
  values = builder.branchBelow(
      block.index, 1, ValueRange(values).getTypes(), [&](bool isFirst) {
        if (isFirst)
          return values;
        Values earlier;
        forEachVector(
            rowRun, columnRun, [&](int64_t row, int64_t column, int64_t width) {
              earlier.push_back(builder.load(sums,
                                             slot + row * tileWidth + column +
                                                 builder.getLane(width),
                                             width, reduce.getType(0)));
            });
        return earlier;
      });

  // Each of the item's tiles fetches its share of the panel's next block.
  auto prefetch = [&](const IndexExpr &term) {
    int64_t terms = ShapedType::getNumElements(reduce.getStaticExtents());
    Point start;
    start.bind(compute.getIndices(),
               getSubscripts(rowRun.first, columnRun.first));
    start.bind(reduce.getIndices(),
               delinearize(block.index * (terms / block.count),
                           reduce.getStaticExtents()));
    LoadOp panel = getPanel(compute);
    auto [memory, offset] = emitter.locate(panel, start);
    int64_t perTerm = divideCeil(tileWidth, tilesInItem);
    offset = offset + term * perTerm +
             (tileInItem * perTerm + tileWidth) * (terms / block.count);
    constexpr int64_t kLineBytes = 64, kKeepInL2 = 2;
    for (int64_t ahead = 0; ahead < perTerm * stage.getUnroll();
         ahead += kLineBytes / getElementBytes(panel.getType()))
      memref::PrefetchOp::create(
          builder, memory, ValueRange(builder.materialize(offset + ahead)),
          /*isWrite=*/false, kKeepInL2,
          /*isDataCache=*/true);
  };
  if (stage.getPrefetch() && getFactors(reduce))
    block.onIteration = prefetch;

  values = emitter.accumulate(reduce, points, values, block);
  const Value *next = values.begin();
  forEachVector(
      rowRun, columnRun, [&](int64_t row, int64_t column, int64_t width) {
        builder.store(*next++, sums, slot + row * tileWidth + column, width);
      });
}

void TileEmitter::emitStaged(const Span &rowSpan, const Span &columnSpan,
                             Value sums) {
  ReduceOp reduce = getAnchor(compute);
  int64_t blocks = stage.getReductionBlocks();

  // The epilogue is one loop over rows, whatever the tile's height.
  auto finishRows = [&](const IndexExpr &tile, const Run &columnRun,
                        const IndexExpr &slot) {
    auto getFirstRow = [&](const IndexExpr &tile) {
      Value number = builder.materialize(tile);
      Value taller = arith::MinSIOp::create(
          builder, number, builder.materialize(rows % rowTiles));
      return tile * (rows / rowTiles) +
             IndexExpr::variable(taller, rows % rowTiles + 1);
    };
    IndexExpr first = getFirstRow(tile), end = getFirstRow(tile + 1);
    builder.loop(first, end, rows, [&](const IndexExpr &row) {
      SmallVector<Point> points = makePoints({row, 1}, columnRun);
      IndexExpr at = slot + (row - first) * tileWidth;
      for (Point &point : points) {
        point.values[reduce.getResult(0)] =
            builder.load(sums, at + builder.getLane(point.width), point.width,
                         reduce.getType(0));
        at = at + point.width;
      }
      finish(points, {row, 1}, columnRun);
    });
  };

  forEachColumnTile(columnSpan, [&](const Run &columnRun) {
    Span{blocks}.forEach(builder, [&](const IndexExpr &block) {
      rowSpan.forEach(builder, [&](const IndexExpr &tile) {
        IndexExpr tileInItem = tile - rowSpan.begin();
        IndexExpr slot =
            blocks > 1 ? tileInItem * (stage.getRows() * tileWidth) : 0;
        withRows(tile, [&](const Run &rowRun) {
          accumulate(rowRun, columnRun, {block, blocks}, sums, slot, tileInItem,
                     rowSpan.total / rowSpan.parts);
        });
        builder.branchBelow(block, blocks - 1, {}, [&](bool hasMore) {
          if (!hasMore)
            finishRows(tile, columnRun, slot);
          return Values();
        });
      });
    });
  });
}

//===----------------------------------------------------------------------===//
// Tasks
//===----------------------------------------------------------------------===//

/// Why a stage does not fit its compute, or "".
static StringRef checkStage(ComputeOp compute, StageAttr stage,
                            ScheduleAttr schedule) {
  if (!isStatic(compute))
    return "its shapes must be static";
  if (countTerms(compute) == 0)
    return "an empty compute needs none";
  if (stage.getColumnAxes() >
      int64_t(compute.getShape().size()) - schedule.getBatchAxes())
    return "it has more axes than the compute";
  Tiling tiling(compute, stage, schedule.getBatchAxes());
  ArrayRef<int64_t> split = schedule.getSplit();
  if (split[0] > ShapedType::getNumElements(
                     compute.getShape().take_front(schedule.getBatchAxes())) ||
      split[1] > tiling.rowTiles || split[2] > tiling.columnTiles)
    return "it has more parts than tiles";

  int64_t blocks = stage.getReductionBlocks();
  if (blocks == 0)
    return "";
  ReduceOp reduce = getAnchor(compute);
  if (!reduce || reduce.getNumResults() != 1 ||
      schedule.getStages().size() != 1)
    return "blocks need a lone compute with a reduction of one result";
  if (!cutIntoBlocks(reduce, blocks))
    return "the blocks do not divide the reduction's indices";
  if (tiling.countStagedSums(split[1]) * getElementBytes(reduce.getType(0)) >
      kMaxScratchBytes)
    return "an item's sums take more than 64 KiB";
  return "";
}

LogicalResult te::verifySchedule(func::FuncOp task) {
  auto refuse = [&](StringRef why) {
    return emitError(task.getLoc())
           << "the schedule of @" << task.getName() << " does not fit: " << why;
  };
  auto schedule = task->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  SmallVector<ComputeOp> computes = getStages(task.getBody());
  if (!schedule || computes.empty() ||
      schedule.getStages().size() != computes.size())
    return refuse("it must be a #te.schedule with a stage for each compute, "
                  "in a function of computes alone");
  if (isStatic(task) && !canRunByRows(computes, schedule.getBatchAxes()))
    return refuse("the stages do not share the batch axes, or pass on more "
                  "than 64 KiB for each index");
  for (auto [compute, stage] : llvm::zip(computes, schedule.getStages()))
    if (StringRef why = checkStage(compute, stage, schedule); !why.empty())
      return refuse(why);
  return getTargetOrHost(task);
}

void te::emitScheduledLoops(KernelBuilder &builder, func::FuncOp task,
                            const IRMapping &mapping) {
  auto schedule = task->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  SmallVector<ComputeOp> computes = getStages(task.getBody());
  int64_t batchAxes = schedule.getBatchAxes();
  ArrayRef<int64_t> batchShape = computes[0].getShape().take_front(batchAxes);
  ArrayRef<int64_t> split = schedule.getSplit();
  BodyEmitter emitter(builder, mapping, getTargetOrHost(task)->hasFma);

  builder.parallel(split[0] * split[1] * split[2], [&](const IndexExpr &item) {
    for (ComputeOp compute : computes)
      for (Value result : compute.getResults())
        if (!mapping.contains(result))
          emitter.setSlice(
              result,
              builder.allocateScratch(getSliceBytes(result, batchAxes) /
                                          getElementBytes(result.getType()),
                                      getElementTypeOrSelf(result)),
              batchAxes);
    Value sums;
    Tiling first(computes[0], schedule.getStages()[0], batchAxes);
    if (int64_t count = first.countStagedSums(split[1]))
      sums = builder.allocateScratch(count, getAnchor(computes[0]).getType(0));

    // Neighbouring items go to one thread, and share their columns' panel.
    SmallVector<int64_t> order = {split[0], split[2], split[1]};
    IndexExprs parts = delinearize(item, order);
    for (auto [part, count] : llvm::zip(parts, order))
      part = IndexExpr::variable(builder.materialize(part), count);

    Span batches{ShapedType::getNumElements(batchShape), split[0], parts[0]};
    batches.forEach(builder, [&](const IndexExpr &number) {
      IndexExprs batch = delinearize(number, batchShape);
      for (auto [compute, stage] : llvm::zip(computes, schedule.getStages())) {
        Tiling tiling(compute, stage, batchAxes);
        Span rows{tiling.rowTiles, split[1], parts[2]};
        Span columns{tiling.columnTiles, split[2], parts[1]};
        emitter.setAnchor(getAnchor(compute), stage);
        TileEmitter tiles(tiling, builder, emitter, batch);
        if (sums)
          tiles.emitStaged(rows, columns, sums);
        else
          tiles.emitInRegisters(rows, columns);
      }
    });
  });
}
