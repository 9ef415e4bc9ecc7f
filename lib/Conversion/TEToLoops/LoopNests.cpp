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

  Sizes shape = getExtents(op);
  auto scan = dyn_cast<ScanOp>(op);
  Size length = scan ? std::exchange(shape[scan.getAxis()], 1) : 1;
  builder.nest(shape, {}, [&](ArrayRef<IndexExpr> indices, const Values &) {
    if (!scan) {
      emitter.store(op, getElements(indices), indices, Point());
      return Values();
    }
    Point outside;
    builder.loop(length, emitter.getIdentities(op, outside),
                 [&](const IndexExpr &step, const Values &before) {
                   IndexExprs at(indices);
                   at[scan.getAxis()] = step;
                   Values after =
                       emitter.combine(op, before, getElements(at), outside);
                   emitter.store(op, after, at, outside);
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
  Size total;
  Size parts = 1;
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
  /// Whether it may go on past the last one.
  bool mayOverrun = false;
};

/// A compute as a batch of matrices, cut into tiles.
struct Tiling {
  Tiling(ComputeOp compute, StageAttr stage, int64_t batchAxes)
      : compute(compute), stage(stage),
        tileWidth(stage.getLanes() * stage.getVectors()) {
    Sizes shape = getExtents(compute);
    auto *firstColumn = shape.end() - stage.getColumnAxes();
    batchShape.assign(shape.begin(), shape.begin() + batchAxes);
    rowShape.assign(shape.begin() + batchAxes, firstColumn);
    columnShape.assign(firstColumn, shape.end());
    rows = getProduct(rowShape);
    columns = getProduct(columnShape);
  }

  /// The batches, the tiles of rows and the tiles of columns.
  std::array<IndexExpr, 3> countPieces() const {
    return {getProduct(batchShape),
            IndexExpr(rows + (stage.getRows() - 1)).floorDiv(stage.getRows()),
            IndexExpr(columns + (tileWidth - 1)).floorDiv(tileWidth)};
  }

  /// How many tiles of rows an item keeps the sums of at once.
  int64_t countStagedTiles(ScheduleAttr schedule) const {
    if (stage.getReductionBlocks() <= 1)
      return stage.getReductionBlocks();
    if (!schedule.getItemTerms())
      return divideCeil(*countPieces()[1].getConstant(),
                        schedule.getSplit()[1]);
    return std::max<int64_t>(kMaxScratchBytes / getTileBytes(), 1);
  }
  int64_t getTileBytes() const {
    return stage.getRows() * tileWidth *
           getElementBytes(getAnchor(compute).getType(0));
  }

  ComputeOp compute;
  StageAttr stage;
  int64_t tileWidth;
  Sizes batchShape, rowShape, columnShape;
  Size rows, columns;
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
  IndexExpr getFirstRow(const IndexExpr &tile);
  IndexExpr getRow(const Run &rowRun, int64_t row);
  IndexExprs getSubscripts(const IndexExpr &row, const IndexExpr &column);
  SmallVector<Point> makePoints(const Run &rowRun, const Run &columnRun);
  void finish(MutableArrayRef<Point> points, const Run &rowRun,
              const Run &columnRun);
  void accumulate(const Run &rowRun, const Run &columnRun, ReductionBlock block,
                  Value sums, const IndexExpr &slot,
                  const IndexExpr &tileInItem, const Size &tilesInItem);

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
  Size whole = builder.evaluate(IndexExpr(columns).floorDiv(tileWidth));
  span.forEach(builder, [&](const IndexExpr &tile) {
    builder.branchBelow(tile, whole, {}, [&](bool isWhole) {
      int64_t lanes = stage.getLanes();
      if (isWhole)
        body({tile * tileWidth, tileWidth});
      else if (columns.isStatic())
        body({whole * tileWidth, columns.getStatic() % tileWidth});
      else
        builder.loop(whole * stage.getVectors(),
                     builder.divideCeil(columns, lanes), columns,
                     [&](const IndexExpr &vector) {
                       body({vector * lanes, lanes, /*mayOverrun=*/true});
                     });
      return Values();
    });
  });
}

void TileEmitter::withRows(const IndexExpr &tile,
                           function_ref<void(Run)> body) {
  int64_t most = stage.getRows();
  if (!rows.isStatic()) {
    if (most <= 2)
      return body({tile * most, most, /*mayOverrun=*/true});
    // A lower tile spares a few last rows, or a single one, most of the cost.
    int64_t low = divideCeil(most, 3);
    builder.branchBelow(tile * most + low, rows, {}, [&](bool hasMore) {
      body({tile * most, hasMore ? most : low, /*mayOverrun=*/true});
      return Values();
    });
    return;
  }
  // Tiles differ by one row at most, so none is left with too few to be fast.
  int64_t count = rows.getStatic(), tiles = divideCeil(count, most);
  int64_t height = count / tiles, taller = count % tiles;
  builder.branchBelow(tile, taller, {}, [&](bool isTaller) {
    body(isTaller ? Run{tile * (height + 1), height + 1}
                  : Run{tile * height + taller, height});
    return Values();
  });
}

/// For the tile after the last, this is the number of rows.
IndexExpr TileEmitter::getFirstRow(const IndexExpr &tile) {
  if (!rows.isStatic())
    return builder.min(tile * stage.getRows(), rows);
  int64_t count = rows.getStatic(), tiles = divideCeil(count, stage.getRows());
  Value taller = builder.materialize(builder.min(tile, count % tiles));
  return tile * (count / tiles) +
         IndexExpr::variable(taller, count % tiles + 1);
}

IndexExpr TileEmitter::getRow(const Run &rowRun, int64_t row) {
  if (row == 0 || !rowRun.mayOverrun)
    return rowRun.first + row;
  // LLVM would work a minimum out anew in each iteration of the innermost loop.
  Value own = builder.materialize(rowRun.first + row);
  Value exists = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, own,
                                       builder.materialize(rows));
  Value first = builder.materialize(rowRun.first);
  return IndexExpr::variable(
      arith::SelectOp::create(builder, exists, own, first), rows);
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
  forEachVector(
      rowRun, columnRun, [&](int64_t row, int64_t column, int64_t width) {
        Point &point = points.emplace_back();
        point.width = width;
        if (columnRun.mayOverrun)
          point.mask =
              builder.getMask(IndexExpr(columns) - columnRun.first, width);
        point.bind(
            compute.getIndices(),
            getSubscripts(getRow(rowRun, row),
                          columnRun.first + column + builder.getLane(width)));
      });
  return points;
}

/// Emits what is left of the body, and stores the results.
void TileEmitter::finish(MutableArrayRef<Point> points, const Run &rowRun,
                         const Run &columnRun) {
  Values yielded = emitter.emitBody(compute.getBody(), points);
  ValueRange rest = yielded;
  const Point *point = points.begin();
  forEachVector(rowRun, columnRun, [&](int64_t row, int64_t column, int64_t) {
    emitter.store(compute, rest.take_front(compute.getNumResults()),
                  getSubscripts(getRow(rowRun, row), columnRun.first + column),
                  *point++);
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
                             const Size &tilesInItem) {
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
    start.bind(
        reduce.getIndices(),
        delinearize(block.index * (terms / block.count), getExtents(reduce)));
    LoadOp panel = getPanel(compute);
    auto [memory, offset] = emitter.locate(panel, start);
    constexpr int64_t kLineBytes = 64, kKeepInL2 = 2;
    int64_t line = kLineBytes / getElementBytes(panel.getType());
    Size perTerm = builder.divideCeil(tileWidth, tilesInItem);
    // A share that varies gets one line an iteration, or less.
    int64_t reach = line;
    if (perTerm.isStatic())
      reach = perTerm.getStatic() * stage.getUnroll();
    else
      perTerm = builder.min(perTerm, divideCeil(line, stage.getUnroll()));
    offset = offset + term * perTerm +
             (tileInItem * perTerm + tileWidth) * (terms / block.count);
    for (int64_t ahead = 0; ahead < reach; ahead += line)
      memref::PrefetchOp::create(
          builder, memory, ValueRange(builder.materialize(offset + ahead)),
          /*isWrite=*/false, kKeepInL2,
          /*isDataCache=*/true);
  };
  if (stage.getPrefetch() && getFactors(reduce) &&
      reduce.getDynamicExtents().empty())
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

  Size tilesInItem =
      builder.max(IndexExpr(rowSpan.total).floorDiv(rowSpan.parts), 1);
  forEachColumnTile(columnSpan, [&](const Run &columnRun) {
    Span{blocks}.forEach(builder, [&](const IndexExpr &block) {
      rowSpan.forEach(builder, [&](const IndexExpr &tile) {
        IndexExpr tileInItem = tile - rowSpan.begin();
        IndexExpr slot =
            blocks > 1 ? tileInItem * (stage.getRows() * tileWidth) : 0;
        withRows(tile, [&](const Run &rowRun) {
          accumulate(rowRun, columnRun, {block, blocks}, sums, slot, tileInItem,
                     tilesInItem);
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
  if (!hasFixedExtents(compute))
    return "its reductions must have the same extents for every element";
  if (countTerms(compute) == 0)
    return "an empty compute needs none";
  if (stage.getColumnAxes() >
      int64_t(compute.getShape().size()) - schedule.getBatchAxes())
    return "it has more axes than the compute";
  Tiling tiling(compute, stage, schedule.getBatchAxes());
  for (Value result : compute.getResults())
    if (mayOutgrowStack(result, schedule.getBatchAxes()) &&
        llvm::none_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>))
      return "it must return what may not fit on the stack";
  if (!schedule.getItemTerms())
    for (auto [parts, pieces] :
         llvm::zip(schedule.getSplit(), tiling.countPieces())) {
      if (!pieces.getConstant())
        return "it needs item_terms, as its sizes vary";
      if (parts > *pieces.getConstant())
        return "it has more parts than tiles";
    }

  int64_t blocks = stage.getReductionBlocks();
  if (blocks == 0)
    return "";
  ReduceOp reduce = getAnchor(compute);
  if (!reduce || reduce.getNumResults() != 1 ||
      schedule.getStages().size() != 1)
    return "blocks need a lone compute with a reduction of one result";
  if (!cutIntoBlocks(reduce, blocks))
    return "the blocks do not divide the reduction's indices";
  if (tiling.countStagedTiles(schedule) * tiling.getTileBytes() >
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
  if (!canRunByRows(computes, schedule.getBatchAxes()))
    return refuse("the stages do not share the batch axes, or pass on more "
                  "than 64 KiB for each index");
  for (auto [compute, stage] : llvm::zip(computes, schedule.getStages()))
    if (StringRef why = checkStage(compute, stage, schedule); !why.empty())
      return refuse(why);
  return getTargetOrHost(task);
}

/// How many parts the batch, the rows and the columns are cut into.
static Sizes emitSplit(KernelBuilder &builder, const Tiling &tiling,
                       ScheduleAttr schedule) {
  if (!schedule.getItemTerms())
    return toSizes(schedule.getSplit());
  Size terms = getProduct(getExtents(tiling.compute));
  if (ReduceOp anchor = getAnchor(tiling.compute))
    terms = terms * getProduct(getExtents(anchor));
  Size items = builder.min(IndexExpr(terms).floorDiv(schedule.getItemTerms()),
                           *llvm::max_element(schedule.getSplit()));
  std::array<IndexExpr, 3> pieces = tiling.countPieces();
  Sizes split;
  for (auto [most, count] : llvm::zip(schedule.getSplit(), pieces)) {
    if (most == 1 || count == 1) {
      split.push_back(1);
      continue;
    }
    split.push_back(
        builder.max(builder.min(builder.min(items, most), count), 1));
    items = builder.divideCeil(items, split.back());
  }
  if (tiling.stage.getReductionBlocks() > 1)
    split[1] = builder.max(
        split[1], builder.divideCeil(builder.evaluate(pieces[1]),
                                     tiling.countStagedTiles(schedule)));
  return split;
}

void te::emitScheduledLoops(KernelBuilder &builder, func::FuncOp task,
                            const IRMapping &mapping) {
  auto schedule = task->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  SmallVector<ComputeOp> computes = getStages(task.getBody());
  int64_t batchAxes = schedule.getBatchAxes();
  Tiling first(computes[0], schedule.getStages()[0], batchAxes);
  Sizes split = emitSplit(builder, first, schedule);
  BodyEmitter emitter(builder, mapping, getTargetOrHost(task)->hasFma);

  builder.parallel(getProduct(split), [&](const IndexExpr &item) {
    for (ComputeOp compute : computes)
      for (Value result : compute.getResults())
        if (!mapping.contains(result))
          emitter.setSlice(result,
                           builder.allocateScratch(
                               int64_t(getSliceBytes(result, batchAxes)) /
                                   getElementBytes(result.getType()),
                               getElementTypeOrSelf(result)),
                           batchAxes);
    Value sums;
    if (int64_t tiles = first.countStagedTiles(schedule))
      sums = builder.allocateScratch(tiles * first.stage.getRows() *
                                         first.tileWidth,
                                     getAnchor(computes[0]).getType(0));

    // Neighbouring items go to one thread, and share their columns' panel.
    Sizes order = {split[0], split[2], split[1]};
    IndexExprs parts = delinearize(item, order);
    for (auto [part, count] : llvm::zip(parts, order))
      part = IndexExpr::variable(builder.materialize(part), count);

    Span batches{getProduct(first.batchShape), split[0], parts[0]};
    batches.forEach(builder, [&](const IndexExpr &number) {
      IndexExprs batch = delinearize(number, first.batchShape);
      for (auto [compute, stage] : llvm::zip(computes, schedule.getStages())) {
        Tiling tiling(compute, stage, batchAxes);
        std::array<IndexExpr, 3> pieces = tiling.countPieces();
        Span rows{builder.evaluate(pieces[1]), split[1], parts[2]};
        Span columns{builder.evaluate(pieces[2]), split[2], parts[1]};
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
