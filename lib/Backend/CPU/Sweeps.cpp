//===- Sweeps.cpp - The loops of a sweep ----------------------------------===//
//
// A sweep has no masks. Where a range is no multiple of its vectors, the last
// one moves back, and stores some elements again:
//
//   [        ][        ][    [    ]   ]
//
// That is sound since no compute reads its own results. One thread does both
// stores.
//
// With staged values, two loops are cut into blocks that fit in the first
// cache. For each block, square tiles are computed along the staged loop,
// transposed in registers and stored in scratch memory. Then the rest of the
// body runs row by row. So memory is both read and written in runs of several
// cache lines.
//
//===----------------------------------------------------------------------===//

#include "Sweeps.h"

#include "Tiles.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Transposes a square of vectors, whose side is a power of 2. The shuffles are
/// those that CPUs have: first within runs of 16 bytes, then of whole runs.
static void transposeInRegisters(KernelBuilder &builder,
                                 MutableArrayRef<Value> rows) {
  int64_t side = std::ssize(rows);
  int64_t run = std::min(side, 16 / getElementBytes(rows[0].getType()));
  auto shuffle = [&](Value a, Value b, function_ref<int64_t(int64_t)> source) {
    return vector::ShuffleOp::create(
        builder, a, b, llvm::map_to_vector(llvm::seq(side), source));
  };
  for (int64_t round = 1; round < run; round *= 2) {
    Values old(rows);
    for (int64_t row : llvm::seq(side)) {
      int64_t first = row / run * run + row % run / 2;
      rows[row] = shuffle(old[first], old[first + run / 2], [&](int64_t lane) {
        return lane % 2 * side + lane / run * run + row % 2 * run / 2 +
               lane % run / 2;
      });
    }
  }
  for (int64_t step = run; step < side; step *= 2) {
    Values old(rows);
    for (int64_t row : llvm::seq(side))
      rows[row] = shuffle(old[row & ~step], old[row | step], [&](int64_t lane) {
        return (lane & step ? side : 0) + (lane & ~step) + (row & step);
      });
  }
}

namespace {
/// A range of a loop, as run time has it.
struct LoopRange {
  IndexExpr begin;
  Size length;
};

class SweepEmitter {
public:
  SweepEmitter(KernelBuilder &builder, BodyEmitter &emitter,
               const SweepPlan &plan, StageAttr stage, const Target &target)
      : builder(builder), emitter(emitter), plan(plan), compute(plan.compute),
        stage(stage), target(target) {}

  void emitRows(const Share &share);
  void emitBlocks(const Share &share);

private:
  using Piece = SweepPlan::Piece;
  using AtIndex = function_ref<void(const IndexExpr &)>;

  IndexExpr bindBelow(const IndexExpr &value, const Size &extent);
  void ifBelow(const IndexExpr &index, const Size &limit,
               function_ref<void(bool)> body);
  void forEachPoint(ArrayRef<Size> extents, const Share &share,
                    function_ref<void(IndexExprs)> body);
  void cover(const Size &length, int64_t width, const Share &share,
             AtIndex body);
  Point makePoint(IndexExprs at, size_t loop, int64_t width);
  void finish(IndexExprs at, ArrayRef<IndexExpr> columns,
              MutableArrayRef<Point> points);

  void emitVectors(IndexExprs at, ArrayRef<IndexExpr> columns, int64_t width);
  void emitFixedPiece(ArrayRef<IndexExpr> at, const Piece &piece,
                      const Share &share);
  void emitVaryingPiece(ArrayRef<IndexExpr> at, const Piece &piece,
                        const LoopRange &range, const Share &share);
  void emitRow(IndexExprs at, ArrayRef<Piece> rowPieces, const Share &share);

  void placeTile(const IndexExpr &start, ArrayRef<Piece> pieces, AtIndex body);
  void emitBlock(IndexExprs at, const LoopRange &rows,
                 const LoopRange &columns);

  KernelBuilder &builder;
  BodyEmitter &emitter;
  const SweepPlan &plan;
  ComputeOp compute;
  StageAttr stage;
  const Target &target;

  /// For blocks: the side of a tile, and the lanes of the rest of the body.
  int64_t side = 0, blockLanes = 0;
  int64_t blockRows = 0, blockColumns = 0;
};
} // namespace

/// Makes one variable of a value that is known to be below `extent`.
IndexExpr SweepEmitter::bindBelow(const IndexExpr &value, const Size &extent) {
  return value.getConstant()
             ? value
             : IndexExpr::variable(builder.materialize(value), extent);
}

void SweepEmitter::ifBelow(const IndexExpr &index, const Size &limit,
                           function_ref<void(bool)> body) {
  builder.branchBelow(index, limit, {}, [&](bool isBelow) {
    body(isBelow);
    return Values();
  });
}

void SweepEmitter::forEachPoint(ArrayRef<Size> extents, const Share &share,
                                function_ref<void(IndexExprs)> body) {
  if (share.count == 1) {
    builder.nest(extents, {}, [&](ArrayRef<IndexExpr> at, const Values &) {
      body(IndexExprs(at));
      return Values();
    });
    return;
  }
  Span(getProduct(extents), share.count, share.number)
      .forEach(builder, [&](const IndexExpr &number) {
        IndexExprs at = delinearize(number, extents);
        for (auto [index, extent] : llvm::zip(at, extents))
          index = bindBelow(index, extent);
        body(at);
      });
}

/// Calls `body` with the start of each run of `width`, for a range that has at
/// least one.
void SweepEmitter::cover(const Size &length, int64_t width, const Share &share,
                         AtIndex body) {
  Size runs = builder.divideCeil(length, width);
  Span span(builder.evaluate(IndexExpr(length).floorDiv(width)), share.count,
            share.number);
  bool isEven = length.divideExactly(width).has_value();
  if (!isEven)
    span.end =
        builder.min(span.end + (share.number + 1).floorDiv(share.count), runs);
  builder.loop(span.begin, span.end, runs, [&](const IndexExpr &run) {
    body(isEven ? run * width : builder.min(run * width, length - width));
  });
}

/// A point whose lanes run along `loop`, from `at` on.
Point SweepEmitter::makePoint(IndexExprs at, size_t loop, int64_t width) {
  Point point;
  point.width = width;
  at[loop] = at[loop] + builder.getLane(width);
  point.bind(compute.getIndices(), plan.getIndices(at));
  return point;
}

/// Emits what is left of the body for points that start at these columns.
void SweepEmitter::finish(IndexExprs at, ArrayRef<IndexExpr> columns,
                          MutableArrayRef<Point> points) {
  Values yielded = emitter.emitBody(compute.getBody(), points);
  size_t count = compute.getNumResults();
  for (auto [number, point] : llvm::enumerate(points)) {
    at.back() = columns[number];
    emitter.store(compute, ValueRange(yielded).slice(number * count, count),
                  plan.getIndices(at), point);
  }
}

//===----------------------------------------------------------------------===//
// Rows of pieces
//===----------------------------------------------------------------------===//

void SweepEmitter::emitVectors(IndexExprs at, ArrayRef<IndexExpr> columns,
                               int64_t width) {
  SmallVector<Point> points;
  for (const IndexExpr &column : columns) {
    at.back() = column;
    points.push_back(makePoint(at, at.size() - 1, width));
  }
  finish(at, columns, points);
}

static IndexExprs listVectors(const IndexExpr &first, int64_t columns,
                              int64_t lanes) {
  IndexExprs starts;
  for (int64_t column = 0; column + lanes <= columns; column += lanes)
    starts.push_back(first + column);
  return starts;
}

void SweepEmitter::emitFixedPiece(ArrayRef<IndexExpr> at, const Piece &piece,
                                  const Share &share) {
  int64_t length = (piece.end - piece.begin).getStatic();
  int64_t lanes = std::min(stage.getLanes(), length);
  int64_t width = std::lcm(piece.period, stage.getLanes());
  width *= std::max<int64_t>(stage.getVectors() * stage.getLanes() / width, 1);
  if (length >= width)
    Span(length / width, share.count, share.number)
        .forEach(builder, [&](const IndexExpr &tile) {
          emitVectors(IndexExprs(at),
                      listVectors(tile * width + piece.begin, width, lanes),
                      lanes);
        });
  int64_t rest = length % width;
  if (rest == 0)
    return;
  IndexExprs columns = listVectors(piece.end - rest, rest, lanes);
  if (rest % lanes != 0)
    columns.push_back(piece.end - lanes);
  ifBelow(share.number, share.count - 1, [&](bool hasMore) {
    if (!hasMore)
      emitVectors(IndexExprs(at), columns, lanes);
  });
}

/// The range lies within the piece, unless it is empty.
void SweepEmitter::emitVaryingPiece(ArrayRef<IndexExpr> at, const Piece &piece,
                                    const LoopRange &range,
                                    const Share &share) {
  Size length = piece.end - piece.begin;
  IndexExpr skipped = range.begin - piece.begin;
  int64_t lanes = stage.getLanes();
  int64_t period = range.length == length && length.divideExactly(piece.period)
                       ? piece.period
                       : 1;
  int64_t width = std::lcm(period, lanes);
  auto emitScalars = [&] {
    Span(range.length, share.count, share.number)
        .forEach(builder, [&](const IndexExpr &column) {
          emitVectors(IndexExprs(at),
                      bindBelow(skipped + column, length) + piece.begin, 1);
        });
  };
  if (length.isAtMost(width - 1))
    return emitScalars();
  ifBelow(range.length, width, [&](bool isShort) {
    if (isShort)
      return emitScalars();
    Size starts = (length - width).divide(period).first + 1;
    cover(range.length, width, share, [&](const IndexExpr &column) {
      IndexExpr first =
          bindBelow((skipped + column).floorDiv(period), starts) * period;
      emitVectors(IndexExprs(at),
                  listVectors(first + piece.begin, width, lanes), lanes);
    });
  });
}

/// Finds the row's piece by bisection, and emits a share of its columns.
void SweepEmitter::emitRow(IndexExprs at, ArrayRef<Piece> rowPieces,
                           const Share &share) {
  IndexExpr &row = at[plan.rowLoop];
  if (size_t half = rowPieces.size() / 2)
    return ifBelow(row, rowPieces[half].begin, [&](bool isBelow) {
      emitRow(at,
              isBelow ? rowPieces.take_front(half) : rowPieces.drop_front(half),
              share);
    });
  for (const Piece &piece : rowPieces)
    row = bindBelow(row - piece.begin, piece.end - piece.begin) + piece.begin;

  // A piece starts where the last has ended, and ends no later than the row.
  const Size &columns = plan.loops.back().extent;
  Size begin = 0;
  for (const Piece &piece : plan.columnPieces) {
    Size end = piece.end;
    if (end != columns && !(begin.isAtMost(end) && end.isAtMost(columns)))
      end = builder.min(builder.max(end, begin), columns);
    Size length = end - begin;
    if (begin == piece.begin && end == piece.end && length.isStatic())
      emitFixedPiece(at, piece, share);
    else
      emitVaryingPiece(at, piece, {begin, length}, share);
    begin = end;
  }
}

void SweepEmitter::emitRows(const Share &share) {
  // In place of the columns, there are the shares of each row.
  auto extents =
      llvm::map_to_vector<4>(plan.loops, std::mem_fn(&SweepPlan::Loop::extent));
  Size rows = getProduct(ArrayRef(extents).drop_back());
  extents.back() =
      share.count.isAtMost(rows) ? 1 : builder.divideCeil(share.count, rows);
  if (share.count == 1)
    extents.back() = 1;
  forEachPoint(extents, share, [&](const IndexExprs &at) {
    emitRow(at, plan.rowPieces, {at.back(), extents.back()});
  });
}

//===----------------------------------------------------------------------===//
// Blocks that are transposed
//===----------------------------------------------------------------------===//

/// Calls `body` with the start of a tile along the staged loop, in a form that
/// shows which piece has all of the tile, if one has. That spares it the masks.
void SweepEmitter::placeTile(const IndexExpr &start, ArrayRef<Piece> pieces,
                             AtIndex body) {
  if (pieces.empty())
    return body(
        bindBelow(start, plan.loops[plan.stagedLoop].extent - (side - 1)));
  const Piece &piece = pieces.front();
  Size starts = piece.end - piece.begin - (side - 1);
  if (!Size(1).isAtMost(starts))
    return placeTile(start, pieces.drop_front(), body);
  IndexExpr within = start - piece.begin;
  Size before = builder.max(within * -1, 0);
  ifBelow(before + builder.max(within - (starts - 1), 0), 1,
          [&](bool isInside) {
            if (isInside)
              body(bindBelow(within, starts) + piece.begin);
            else
              placeTile(start, pieces.drop_front(), body);
          });
}

void SweepEmitter::emitBlock(IndexExprs at, const LoopRange &rows,
                             const LoopRange &columns) {
  Values scratch = llvm::map_to_vector(plan.staged, [&](Value value) {
    return builder.allocateScratch(blockRows * blockColumns, value.getType());
  });
  auto place = [&](size_t loop, const IndexExpr &start, int64_t width) {
    at[loop] = bindBelow(start, plan.loops[loop].extent - (width - 1));
  };
  size_t columnLoop = at.size() - 1;
  Block *body = compute.getBody();
  Block::iterator end = body->begin();
  for (Operation &op : *body)
    if (op.getNumResults() && llvm::is_contained(plan.staged, op.getResult(0)))
      end = std::next(op.getIterator());

  cover(columns.length, side, {}, [&](const IndexExpr &column) {
    cover(rows.length, side, {}, [&](const IndexExpr &row) {
      place(columnLoop, columns.begin + column, side);
      placeTile(
          rows.begin + row, plan.stagedPieces, [&](const IndexExpr &first) {
            at[plan.stagedLoop] = first;
            SmallVector<Point> points;
            for (IndexExprs own = at; std::ssize(points) < side;
                 own.back() = own.back() + 1)
              points.push_back(makePoint(own, plan.stagedLoop, side));
            emitter.emit({body->begin(), end}, points);
            for (auto [value, memory] : llvm::zip(plan.staged, scratch)) {
              Values tile;
              for (Point &point : points) {
                Value own = builder.broadcast(emitter.get(value, point), side);
                Type stored =
                    withElement(own.getType(), getStoredType(value.getType()));
                tile.push_back(
                    stored == own.getType()
                        ? own
                        : arith::ExtUIOp::create(builder, stored, own));
              }
              transposeInRegisters(builder, tile);
              for (auto [step, own] : llvm::enumerate(tile))
                builder.store(own, memory,
                              (row + int64_t(step)) * blockColumns + column,
                              side);
            }
          });
    });
  });

  Span(rows.length).forEach(builder, [&](const IndexExpr &row) {
    cover(columns.length, blockLanes, {}, [&](const IndexExpr &column) {
      place(plan.stagedLoop, rows.begin + row, 1);
      place(columnLoop, columns.begin + column, blockLanes);
      Point point = makePoint(at, columnLoop, blockLanes);
      for (auto [value, memory] : llvm::zip(plan.staged, scratch))
        point.values[value] = builder.load(
            memory, row * blockColumns + column + builder.getLane(blockLanes),
            blockLanes, value.getType());
      finish(at, at.back(), point);
    });
  });
}

void SweepEmitter::emitBlocks(const Share &share) {
  constexpr int64_t kMaxSide = 16, kMaxLanes = 32;
  constexpr int64_t kRunBytes = 256, kBlockBytes = 16 << 10;
  const Size &rows = plan.loops[plan.stagedLoop].extent;
  const Size &columns = plan.loops.back().extent;
  int64_t bytes = 0, widest = 0;
  for (Value value : plan.staged) {
    bytes += getElementBytes(value.getType());
    widest = std::max(widest, getElementBytes(value.getType()));
  }
  auto fit = [](int64_t most, const Size &extent) -> int64_t {
    return llvm::bit_floor<uint64_t>(std::min(most, extent.getBounds().max));
  };
  side =
      fit(fit(std::min(target.vectorBytes / widest, kMaxSide), rows), columns);
  blockLanes = fit(std::min(stage.getLanes(), kMaxLanes), columns);
  // A block has at least two units along each loop, unless it has all.
  int64_t columnUnit = std::max(side, blockLanes);
  blockColumns = std::max(kRunBytes / int64_t(llvm::bit_ceil<uint64_t>(bytes)),
                          2 * columnUnit);
  blockColumns = llvm::alignTo(std::min(blockColumns, columns.getBounds().max),
                               columnUnit);
  blockRows =
      std::max(kBlockBytes / bytes / blockColumns / side * side, 2 * side);

  auto emitAll = [&] {
    auto counts = llvm::map_to_vector<4>(plan.loops,
                                         std::mem_fn(&SweepPlan::Loop::extent));
    counts[plan.stagedLoop] = builder.divideCeil(rows, blockRows);
    counts.back() = builder.divideCeil(columns, blockColumns);
    forEachPoint(counts, share, [&](const IndexExprs &at) {
      // Blocks are nearly equal, so the last is no shorter than a unit.
      auto getRange = [&](size_t loop, int64_t unit) -> LoopRange {
        const Size &extent = plan.loops[loop].extent;
        if (counts[loop] == 1)
          return {0, extent};
        Span units(builder.divideCeil(extent, unit), counts[loop], at[loop]);
        IndexExpr begin = units.begin * unit, end = units.end * unit;
        if (!extent.divideExactly(unit))
          end = builder.min(end, extent);
        return {begin, builder.evaluate(end - begin)};
      };
      emitBlock(at, getRange(plan.stagedLoop, side),
                getRange(at.size() - 1, columnUnit));
    });
  };
  if (Size(side).isAtMost(rows) && Size(columnUnit).isAtMost(columns))
    return emitAll();
  Size spare = builder.min(builder.max(rows - (side - 1), 0),
                           builder.max(columns - (columnUnit - 1), 0));
  ifBelow(0, spare, [&](bool fits) { fits ? emitAll() : emitRows(share); });
}

void te::emitSweep(KernelBuilder &builder, BodyEmitter &emitter,
                   const SweepPlan &plan, StageAttr stage, const Target &target,
                   const Share &share) {
  emitter.setAnchor(getAnchor(plan.compute), stage);
  SweepEmitter sweep(builder, emitter, plan, stage, target);
  if (plan.staged.empty())
    sweep.emitRows(share);
  else
    sweep.emitBlocks(share);
}
