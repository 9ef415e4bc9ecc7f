//===- Tiles.cpp - A compute as tiles of vectors --------------------------===//

#include "Tiles.h"

#include "RegisterTile.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Backend/Common/TermLoops.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::divideCeil;

namespace {
/// Columns, or rows, that are computed together.
struct Run {
  IndexExpr operator[](int64_t number) const {
    return first + number + (piece ? number / piece * gap : 0);
  }

  IndexExpr first;
  int64_t count;
  /// Whether it may go on past the last one.
  bool mayOverrun = false;
  /// They are neighbours, except that `gap` are left out after each `piece`.
  int64_t piece = 0, gap = 0;
};

/// Emits the tiles of one compute that fall to one item, for one batch index.
class TileEmitter : Tiling {
public:
  TileEmitter(const Tiling &tiling, KernelBuilder &builder,
              BodyEmitter &emitter, ArrayRef<IndexExpr> batch)
      : Tiling(tiling), builder(builder), emitter(emitter), batch(batch),
        product(Contraction::match(compute)) {}

  void emitInRegisters(const Span &rowSpan, const Span &columnSpan);
  void emitStaged(const Span &rowSpan, const Span &columnSpan, Value sums);
  void emitBlocks(const Span &rowSpan, const Span &columnSpan);

private:
  bool goesRowByRow() const;
  Run getWholeTile(const IndexExpr &tile) const;
  void emitBlock(Point &point, const IndexExpr &row, const IndexExpr &column);
  void forEachColumnTile(const Span &span, function_ref<void(Run)> body);
  void withRows(const IndexExpr &tile, function_ref<void(Run)> body);
  IndexExpr getFirstRow(const IndexExpr &tile);
  IndexExpr getRow(const Run &rowRun, int64_t row);
  IndexExprs getSubscripts(const IndexExpr &row, const IndexExpr &column);
  SmallVector<Point> makePoints(const Run &rowRun, const Run &columnRun);
  void finish(MutableArrayRef<Point> points, const Run &rowRun,
              const Run &columnRun);
  void prefetchPanel(const Run &rowRun, const Run &columnRun,
                     const ReductionBlock &block, const IndexExpr &term,
                     const IndexExpr &tileInItem, const Size &tilesInItem);
  void accumulate(const Run &rowRun, const Run &columnRun, ReductionBlock block,
                  Value sums, const IndexExpr &start,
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
  std::optional<Contraction> product;
};
} // namespace

/// A spread tile of several panels takes each from its own part of the columns.
/// The next tile then goes on in memory where each of them ends.
Run TileEmitter::getWholeTile(const IndexExpr &tile) const {
  int64_t panel = product && stage.getSpread() ? findPanelWidth(*product) : 0;
  if (panel == 0 || tileWidth % panel != 0 || panel % stage.getLanes() != 0 ||
      !columns.isStatic())
    return {tile * tileWidth, tileWidth};
  return {tile * panel, tileWidth, /*mayOverrun=*/false, panel,
          (columns.getStatic() / tileWidth - 1) * panel};
}

void TileEmitter::forEachColumnTile(const Span &span,
                                    function_ref<void(Run)> body) {
  Size whole = builder.evaluate(IndexExpr(columns).floorDiv(tileWidth));
  span.forEach(builder, [&](const IndexExpr &tile) {
    builder.branchBelow(tile, whole, {}, [&](bool isWhole) {
      int64_t lanes = stage.getLanes();
      if (isWhole)
        body(getWholeTile(tile));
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
    // Neighbours in a window share their loads only if all are sure to exist.
    if (stage.getReductionBlocks() == 0) {
      builder.branchBelow(
          tile * most + (most - 1), rows, {}, [&](bool isWhole) {
            if (isWhole)
              body({tile * most, most});
            else
              Span(builder.evaluate(
                       (tile * -most + rows + (low - 1)).floorDiv(low)))
                  .forEach(builder, [&](const IndexExpr &part) {
                    body({tile * most + part * low, low, /*mayOverrun=*/true});
                  });
            return Values();
          });
      return;
    }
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
  for (auto [index, count] : llvm::zip(delinearize(row, rowShape), block))
    subscripts.push_back(index * count);
  llvm::append_range(subscripts, delinearize(column, columnShape));
  for (auto [subscript, first] : llvm::zip(subscripts, origin))
    subscript = subscript + first;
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
        point.bind(compute.getIndices(),
                   getSubscripts(getRow(rowRun, row),
                                 columnRun[column] + builder.getLane(width)));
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
                  getSubscripts(getRow(rowRun, row), columnRun[column]),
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

void TileEmitter::prefetchPanel(const Run &rowRun, const Run &columnRun,
                                const ReductionBlock &block,
                                const IndexExpr &term,
                                const IndexExpr &tileInItem,
                                const Size &tilesInItem) {
  ReduceOp reduce = getAnchor(compute), group = product->groupSum;
  LoadOp panel = product->rhs.load;
  int64_t terms =
      ShapedType::getNumElements(reduce.getStaticExtents()) / block.count;
  Point start;
  start.bind(reduce.getIndices(),
             delinearize(block.index * terms, getExtents(reduce)));
  if (group)
    start.bind(group.getIndices(), IndexExprs(group.getIndices().size()));

  // What the innermost loop reads of one panel for each of its terms.
  int64_t width = findPanelWidth(*product), unroll = stage.getUnroll();
  if (width == 0 || !stage.getSpread())
    width = tileWidth;
  int64_t elements = width;
  if (group && isShortGroup(group)) {
    elements = std::clamp(findPanelStep(*product, reduce), width,
                          width * getProduct(getExtents(group)).getStatic());
  } else if (group) {
    terms *= getProduct(getExtents(group)).getStatic();
    unroll = 1;
  }

  constexpr int64_t kLineBytes = 64, kKeepInL1 = 3, kKeepInL2 = 2;
  int64_t line = kLineBytes / getElementBytes(panel.getType());
  auto fetch = [&](int64_t column, const IndexExpr &from, int64_t count,
                   int64_t locality) {
    Point point = start;
    point.bind(compute.getIndices(),
               getSubscripts(rowRun.first, columnRun[column]));
    for (Operation *op : product->rhs.indexOps)
      emitter.emitOp(*op, point);
    auto [memory, offset] = emitter.locate(panel, point);
    for (int64_t ahead = 0; ahead < count; ahead += line)
      memref::PrefetchOp::create(
          builder, memory,
          ValueRange(builder.materialize(offset + from + ahead)),
          /*isWrite=*/false, locality, /*isDataCache=*/true);
  };

  // The CPU's own prefetcher starts anew with each page of each stream.
  if (stage.getSpread() && !reduce.getIndices().empty()) {
    constexpr int64_t kLinesAhead = 12;
    int64_t step = getExtents(reduce).back().getStatic() / unroll;
    for (int64_t column = 0; column < columnRun.count; column += width)
      for (int64_t stream : llvm::seq(unroll))
        fetch(column, (term + stream * step) * elements + kLinesAhead * line,
              elements, kKeepInL1);
    return;
  }

  // Each of the item's tiles fetches its share of the panel's next block.
  Size perTerm = builder.divideCeil(elements, tilesInItem);
  // A share that varies gets one line an iteration, or less.
  int64_t reach = line;
  if (perTerm.isStatic())
    reach = perTerm.getStatic() * unroll;
  else
    perTerm = builder.min(perTerm, divideCeil(line, unroll));
  fetch(0, term * perTerm + (tileInItem * perTerm + elements) * terms, reach,
        kKeepInL2);
}

/// Adds a block of terms to a tile's sums, which lie in `sums` from `start` on.
void TileEmitter::accumulate(const Run &rowRun, const Run &columnRun,
                             ReductionBlock block, Value sums,
                             const IndexExpr &start,
                             const IndexExpr &tileInItem,
                             const Size &tilesInItem) {
  ReduceOp reduce = getAnchor(compute);
  SmallVector<Point> points = makePoints(rowRun, columnRun);
  emitter.emit({compute.getBody()->begin(), reduce->getIterator()}, points);

  auto prefetch = [&](const IndexExpr &term) {
    prefetchPanel(rowRun, columnRun, block, term, tileInItem, tilesInItem);
  };
  if (stage.getPrefetch() && product && reduce.getDynamicExtents().empty() &&
      (!product->groupSum || product->groupSum.getDynamicExtents().empty()))
    block.onIteration = prefetch;

  // Each block starts afresh, since a sum's rounding error grows with its
  // length.
  Values own = emitter.accumulate(reduce, points,
                                  emitter.getIdentities(reduce, points), block);
  Values values = builder.branchBelow(
      block.index, 1, ValueRange(own).getTypes(), [&](bool isFirst) {
        if (isFirst)
          return own;
        Values totals;
        forEachVector(
            rowRun, columnRun, [&](int64_t row, int64_t column, int64_t width) {
              Value earlier = builder.load(sums,
                                           start + row * tileWidth + column +
                                               builder.getLane(width),
                                           width, reduce.getType(0));
              size_t number = totals.size();
              totals.append(emitter.combine(reduce, earlier, own[number],
                                            points[number]));
            });
        return totals;
      });
  const Value *next = values.begin();
  forEachVector(
      rowRun, columnRun, [&](int64_t row, int64_t column, int64_t width) {
        builder.store(*next++, sums, start + row * tileWidth + column, width);
      });
}

/// Whether the inner loop is that over the columns. In a batch of small
/// products, little is in the cache yet. Going through memory in order, which
/// the CPU's prefetcher can follow, then matters more than reusing a panel.
bool TileEmitter::goesRowByRow() const {
  constexpr int64_t kMostPanelBytes = 64 << 10;
  if (!product || getProduct(batchShape) == 1 ||
      stage.getReductionBlocks() != 1 || stage.getPrefetch())
    return false;
  Size elements = product->countTerms() * columns;
  return elements.isStatic() &&
         elements.getStatic() <=
             kMostPanelBytes /
                 getElementBytes(LoadOp(product->rhs.load).getType());
}

void TileEmitter::emitStaged(const Span &rowSpan, const Span &columnSpan,
                             Value sums) {
  ReduceOp reduce = getAnchor(compute);
  int64_t blocks = stage.getReductionBlocks();

  // The epilogue is one loop over rows, whatever the tile's height.
  auto finishRows = [&](const IndexExpr &tile, const Run &columnRun,
                        const IndexExpr &start) {
    IndexExpr first = getFirstRow(tile), end = getFirstRow(tile + 1);
    builder.loop(first, end, rows, [&](const IndexExpr &row) {
      SmallVector<Point> points = makePoints({row, 1}, columnRun);
      IndexExpr at = start + (row - first) * tileWidth;
      for (Point &point : points) {
        point.values[reduce.getResult(0)] =
            builder.load(sums, at + builder.getLane(point.width), point.width,
                         reduce.getType(0));
        at = at + point.width;
      }
      finish(points, {row, 1}, columnRun);
    });
  };

  Size tilesInItem = builder.max(rowSpan.least, 1);
  auto emitTile = [&](const IndexExpr &tile, const Run &columnRun,
                      const IndexExpr &block) {
    IndexExpr tileInItem = tile - rowSpan.begin;
    IndexExpr start =
        blocks > 1 ? tileInItem * (stage.getRows() * tileWidth) : 0;
    withRows(tile, [&](const Run &rowRun) {
      accumulate(rowRun, columnRun, {block, blocks}, sums, start, tileInItem,
                 tilesInItem);
    });
    builder.branchBelow(block, blocks - 1, {}, [&](bool hasMore) {
      if (!hasMore)
        finishRows(tile, columnRun, start);
      return Values();
    });
  };
  if (goesRowByRow())
    return rowSpan.forEach(builder, [&](const IndexExpr &tile) {
      forEachColumnTile(columnSpan, [&](const Run &columnRun) {
        emitTile(tile, columnRun, 0);
      });
    });
  forEachColumnTile(columnSpan, [&](const Run &columnRun) {
    Span(blocks).forEach(builder, [&](const IndexExpr &block) {
      rowSpan.forEach(builder, [&](const IndexExpr &tile) {
        emitTile(tile, columnRun, block);
      });
    });
  });
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

/// Works out the options of the choice once, at the block's first element, and
/// then the rest of the body for each element.
void TileEmitter::emitBlock(Point &point, const IndexExpr &row,
                            const IndexExpr &column) {
  ChooseOp choice = getChoice(compute);
  SetVector<Operation *> shared = getOptionOps(choice);
  for (Operation &op : *compute.getBody())
    if (shared.contains(&op))
      emitter.emitOp(op, point);

  size_t firstAxis = batch.size();
  IndexExprs corner = getSubscripts(row, column);
  auto finishElement = [&](ArrayRef<IndexExpr> within, Value options) {
    Point element = point;
    IndexExprs at = corner;
    for (auto [axis, step] : llvm::enumerate(within)) {
      at[firstAxis + axis] = at[firstAxis + axis] + step;
      element.indices[compute.getIndices()[firstAxis + axis]] =
          at[firstAxis + axis];
    }
    emitter.emit({compute.getBody()->begin(), choice->getIterator()}, element);
    Value position = emitter.get(choice.getPosition(), element);
    if (options && !isVector(position)) {
      position = arith::MinUIOp::create(
          builder, position,
          builder.materialize(choice.getOptions().size() - 1));
      element.values[choice] =
          builder.load(options,
                       IndexExpr::unknown(position) * stage.getLanes() +
                           builder.getLane(point.width),
                       point.width, choice.getType());
    }
    emitter.store(compute, emitter.emitBody(compute.getBody(), element), at,
                  element);
  };

  // Options that are just stored need not pass through memory first.
  Sizes extents = toSizes(block);
  auto position = llvm::find(compute.getIndices(), choice.getPosition());
  if (position != compute.getIndices().end() &&
      llvm::equal(compute.getYielded(), choice->getResults()) &&
      getProduct(extents) == choice.getOptions().size() &&
      getExtent(*position) == getProduct(extents) &&
      llvm::all_of_zip(ends, extents, [](const Size &end, const Size &count) {
        return end.divideExactly(count).has_value();
      })) {
    for (int64_t number : llvm::seq(choice.getOptions().size()))
      finishElement(delinearize(number, extents), nullptr);
    return;
  }

  Value options = builder.allocateScratch(
      std::ssize(choice.getOptions()) * stage.getLanes(), choice.getType());
  for (auto [number, option] : llvm::enumerate(choice.getOptions()))
    builder.store(emitter.get(option, point), options,
                  int64_t(number) * stage.getLanes(), point.width);
  for (auto [axis, extent] : llvm::enumerate(extents))
    if (!ends[axis].divideExactly(extent))
      extent = builder.min(origin[firstAxis + axis] + ends[axis] -
                               corner[firstAxis + axis],
                           extent);
  builder.nest(extents, {}, [&](ArrayRef<IndexExpr> within, const Values &) {
    finishElement(within, options);
    return Values();
  });
}

void TileEmitter::emitBlocks(const Span &rowSpan, const Span &columnSpan) {
  rowSpan.forEach(builder, [&](const IndexExpr &row) {
    forEachColumnTile(columnSpan, [&](const Run &columnRun) {
      IndexExpr column = columnRun.first;
      for (Point &point : makePoints({row, 1}, columnRun)) {
        emitBlock(point, row, column);
        column = column + point.width;
      }
    });
  });
}

void te::emitTiles(KernelBuilder &builder, BodyEmitter &emitter,
                   const Tiling &tiling, ScheduleAttr schedule,
                   ArrayRef<IndexExpr> batch, const Span &rows,
                   const Span &columns) {
  ReduceOp anchor = getAnchor(tiling.compute);
  emitter.setAnchor(anchor, tiling.stage);
  TileEmitter tiles(tiling, builder, emitter, batch);
  if (tiling.hasBlocks())
    return tiles.emitBlocks(rows, columns);
  int64_t count = tiling.countStagedTiles(schedule);
  if (count == 0)
    return tiles.emitInRegisters(rows, columns);
  tiles.emitStaged(
      rows, columns,
      builder.allocateScratch(count * tiling.stage.getRows() * tiling.tileWidth,
                              anchor.getType(0)));
}
