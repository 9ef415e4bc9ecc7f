//===- Scans.cpp - The loops of a scan on a CPU ---------------------------===//
//
// Along an outer axis, vectors run across the inner ones: a block of columns
// goes down the axis, with its running values on the stack.
//
// Along the innermost axis, a scan that keeps its order takes a few rows at
// once, so that each hides the latency of the others. An unordered one scans
// each vector in log(lanes) steps, and then adds the total of those before it:
//
//   a  b    c      d
//   a  a+b  b+c    c+d         plus itself, moved up by one lane
//   a  a+b  a+b+c  a+b+c+d     and by two
//
// Threads share the rows. If there are too few, they also cut each into chunks,
// whose totals a first pass works out.
//
//===----------------------------------------------------------------------===//

#include "Unscheduled.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

constexpr int64_t kScanRowsAtOnce = 4;

static bool runsAlongRows(ScanOp scan) {
  return !getInnermost(scan.getIndices().drop_front(scan.getAxis() + 1));
}

static Size countScanRows(ScanOp scan) {
  return getProduct(ArrayRef(getExtents(scan)).take_front(scan.getAxis()));
}

/// The first of the trailing axes that all loads step through as if they were
/// one, and the blocks of their columns.
static std::pair<size_t, Blocks> findScanColumns(ScanOp scan) {
  constexpr int64_t kNarrowest = 32, kWidest = 512, kEnoughParts = 8;
  ValueRange indices = scan.getIndices();
  Value inner = getInnermost(indices);
  size_t first = cast<BlockArgument>(inner).getArgNumber();
  for (; first > scan.getAxis() + 1; --first) {
    Value outer = indices[first - 1];
    if (getExtent(outer) == 1)
      continue;
    if (!llvm::all_of(getLoads(scan), [&](LoadOp load) {
          return isContiguousAcross(load, outer, inner);
        }))
      break;
    inner = outer;
  }
  Sizes shape = getExtents(scan);
  Size columns = getProduct(ArrayRef(shape).drop_front(first));
  shape[scan.getAxis()] = 1;
  int64_t parts = std::ceil(kEnoughParts /
                            estimateProduct(ArrayRef(shape).take_front(first)));
  int64_t length =
      llvm::alignTo(llvm::divideCeil(columns.estimate(), parts), kNarrowest);
  if (!columns.isStatic())
    length = std::max(length, kWidest / 4);
  return {first, {columns, std::min(length, kWidest)}};
}

StringRef te::findWhyNoVectors(ScanOp scan) {
  return scan.isUnordered() || !runsAlongRows(scan)
             ? ""
             : "the scan must keep its order along the innermost axis";
}

StringRef te::findWhyNoThreads(ScanOp scan) {
  if (runsAlongRows(scan))
    return scan.isUnordered() || !countScanRows(scan).isAtMost(kScanRowsAtOnce)
               ? ""
               : "the scan must keep its order, and has too few rows to share";
  auto [first, columns] = findScanColumns(scan);
  Sizes shape = getExtents(scan);
  shape[scan.getAxis()] = 1;
  return getProduct(shape).isAtMost(columns.length)
             ? "the scan has too few columns to share"
             : "";
}

namespace {
class ScanEmitter {
public:
  ScanEmitter(KernelBuilder &builder, ScanOp scan, const Target &target)
      : builder(builder), scan(scan), emitter(builder, builder.mapping),
        axis(scan.getAxis()), shape(getExtents(scan)), length(shape[axis]),
        lanes(target.vectorBytes / 4) {
    for (Type type : scan.getIdentities().getTypes())
      lanes = std::min(lanes, target.vectorBytes / getElementBytes(type));
  }

  void emitAcrossColumns();
  void emitRowsInOrder();
  void emitUnorderedRows();

private:
  static Point ofWidth(int64_t width) {
    Point point;
    point.width = width;
    return point;
  }
  Values getIdentities(int64_t width) {
    Point point = ofWidth(width);
    return emitter.getIdentities(scan, point);
  }
  Values combine(const Values &before, const Values &after, int64_t width) {
    return emitter.combine(scan, before, after, ofWidth(width));
  }
  Values broadcast(Values values, int64_t width) {
    for (Value &value : values)
      value = builder.broadcast(value, width);
    return values;
  }
  Values getTerms(ArrayRef<IndexExpr> at, int64_t width) {
    Point point = ofWidth(width);
    point.bind(scan.getIndices(), at);
    return broadcast(emitter.emitBody(scan.getBody(), point), width);
  }
  void store(const Values &running, ArrayRef<IndexExpr> at, int64_t width) {
    emitter.store(scan, roundToResults(builder, scan, running), at,
                  ofWidth(width));
  }
  Values getLane(const Values &vectors, int64_t lane) {
    return llvm::map_to_vector(vectors, [&](Value vector) -> Value {
      return vector::ExtractOp::create(builder, vector, lane);
    });
  }
  /// The indices of an element, if the axis is the innermost.
  IndexExprs locate(const IndexExpr &row, const IndexExpr &step) {
    IndexExprs at = delinearize(row, ArrayRef(shape).take_front(axis));
    at.push_back(step);
    at.resize(shape.size());
    return at;
  }

  /// Memory for `count` of each running value.
  Values allocate(int64_t count);
  Values read(const Values &memory, const IndexExpr &at, int64_t width);
  void write(const Values &values, const Values &memory, const IndexExpr &at,
             int64_t width);

  void prefetch(ArrayRef<IndexExpr> at);
  Values scanLanes(Values terms);
  Values addUp(const IndexExpr &row, const IndexExpr &first, const Size &count);
  void scanPart(const IndexExpr &row, const IndexExpr &first, const Size &count,
                const Values &before);

  KernelBuilder &builder;
  ScanOp scan;
  BodyEmitter emitter;
  size_t axis;
  Sizes shape;
  Size length;
  int64_t lanes;
};
} // namespace

Values ScanEmitter::allocate(int64_t count) {
  return llvm::map_to_vector(scan.getIdentities(), [&](Value identity) {
    return builder.allocateScratch(count, identity.getType());
  });
}

Values ScanEmitter::read(const Values &memory, const IndexExpr &at,
                         int64_t width) {
  Values values;
  for (auto [own, identity] : llvm::zip(memory, scan.getIdentities()))
    values.push_back(builder.load(own, at + builder.getLane(width), width,
                                  identity.getType()));
  return values;
}

void ScanEmitter::write(const Values &values, const Values &memory,
                        const IndexExpr &at, int64_t width) {
  for (auto [value, own] : llvm::zip(values, memory))
    builder.store(value, own, at, width);
}

/// Fetches what an element reads and writes. It may lie past the end.
void ScanEmitter::prefetch(ArrayRef<IndexExpr> at) {
  auto fetch = [&](Value memory, const IndexExpr &offset) {
    memref::PrefetchOp::create(builder, memory, builder.materialize(offset),
                               /*isWrite=*/false, /*localityHint=*/3,
                               /*isDataCache=*/true);
  };
  Point point;
  point.bind(scan.getIndices(), at);
  for (LoadOp load : scan.getBody()->getOps<LoadOp>())
    if (llvm::all_of(load.getDims(), isIndex))
      std::apply(fetch, emitter.locate(load, point));
  for (Value result : scan.getResults())
    fetch(builder.flatten(builder.mapping.lookup(result)),
          linearize(at, shape));
}

void ScanEmitter::emitAcrossColumns() {
  constexpr int64_t kStepsAhead = 2;
  auto [firstColumnAxis, columns] = findScanColumns(scan);
  ArrayRef<Size> columnShape = ArrayRef(shape).drop_front(firstColumnAxis);
  Sizes parts(ArrayRef(shape).take_front(firstColumnAxis));
  parts[axis] = 1;
  parts.push_back(columns.count(builder));

  auto emitBlock = [&](KernelBuilder &, ArrayRef<IndexExpr> part) {
    Size count = columns.getLength(builder, part.back());
    Values running =
        allocate(std::min(columns.length, columns.extent.getBounds().max));
    forEachRun(builder, count, 2 * lanes,
               [&](const IndexExpr &start, int64_t width) {
                 write(getIdentities(width), running, start, width);
               });
    builder.loop(0, length, length, [&](const IndexExpr &step) {
      auto locateColumn = [&](const IndexExpr &column) {
        IndexExprs at(part.drop_back());
        at[axis] = step;
        at.append(
            delinearize(part.back() * columns.length + column, columnShape));
        return at;
      };
      auto emitRun = [&](const IndexExpr &start, int64_t width) {
        // The CPU's own prefetcher starts anew with each row of a block.
        if (!columns.isWhole() && width > 1) {
          IndexExprs ahead = locateColumn(start);
          ahead[axis] = step + kStepsAhead;
          prefetch(ahead);
        }
        Values terms =
            getTerms(locateColumn(start + builder.getLane(width)), width);
        Values next = combine(read(running, start, width), terms, width);
        write(next, running, start, width);
        store(next, locateColumn(start), width);
      };
      forEachRun(builder, count, 2 * lanes, emitRun);
    });
  };
  sharePoints(builder, parts, getProduct(shape), emitBlock);
}

void ScanEmitter::emitRowsInOrder() {
  Size rows = countScanRows(scan);
  int64_t atOnce = std::min(kScanRowsAtOnce, rows.getBounds().max);
  auto emitRows = [&](KernelBuilder &, ArrayRef<IndexExpr> tile) {
    // The last tile repeats the last row in place of those that it lacks.
    IndexExprs own;
    Values first;
    for (int64_t i = 0; i < atOnce; ++i) {
      IndexExpr row = tile[0] * atOnce + i;
      own.push_back(
          row.isWithin(rows)
              ? row
              : IndexExpr::variable(
                    builder.materialize(builder.min(row, rows - 1)), rows));
      first.append(getIdentities(1));
    }
    builder.loop(
        length, first, [&](const IndexExpr &step, const Values &before) {
          size_t count = scan.getNumResults();
          Values after;
          for (const IndexExpr &row : own) {
            Values running(ArrayRef(before).slice(after.size(), count));
            running = combine(running, getTerms(locate(row, step), 1), 1);
            store(running, locate(row, step), 1);
            after.append(running);
          }
          return after;
        });
  };
  sharePoints(builder, builder.divideCeil(rows, atOnce), getProduct(shape),
              emitRows);
}

Values ScanEmitter::scanLanes(Values terms) {
  Values identities = getIdentities(lanes);
  for (int64_t distance = 1; distance < lanes; distance *= 2) {
    auto mask =
        llvm::to_vector(llvm::seq(lanes - distance, 2 * lanes - distance));
    Values moved;
    for (auto [identity, term] : llvm::zip(identities, terms))
      moved.push_back(vector::ShuffleOp::create(builder, identity, term, mask));
    terms = combine(moved, terms, lanes);
  }
  return terms;
}

/// The total of some terms, whose `count` is a multiple of four vectors.
Values ScanEmitter::addUp(const IndexExpr &row, const IndexExpr &first,
                          const Size &count) {
  int64_t width = 4 * lanes;
  Values totals = builder.loop(
      count.divide(width).first, getIdentities(width),
      [&](const IndexExpr &run, const Values &before) {
        IndexExpr step = first + run * width + builder.getLane(width);
        return combine(before, getTerms(locate(row, step), width), width);
      });
  Values memory = allocate(width);
  write(totals, memory, 0, width);
  return builder.loop(width, getIdentities(1),
                      [&](const IndexExpr &lane, const Values &before) {
                        return combine(before, read(memory, lane, 1), 1);
                      });
}

void ScanEmitter::scanPart(const IndexExpr &row, const IndexExpr &first,
                           const Size &count, const Values &before) {
  Size runs = builder.evaluate(IndexExpr(count).floorDiv(lanes));
  Values totals = builder.loop(
      runs, broadcast(before, lanes),
      [&](const IndexExpr &run, const Values &earlier) {
        IndexExpr start = first + run * lanes;
        Values own = scanLanes(
            getTerms(locate(row, start + builder.getLane(lanes)), lanes));
        store(combine(earlier, own, lanes), locate(row, start), lanes);
        // Unlike the last lane of what was stored, this waits for no shuffle.
        return combine(earlier, broadcast(getLane(own, lanes - 1), lanes),
                       lanes);
      });
  builder.loop(builder.evaluate(count - runs * lanes), getLane(totals, 0),
               [&](const IndexExpr &step, const Values &earlier) {
                 IndexExprs at = locate(row, first + runs * lanes + step);
                 Values running = combine(earlier, getTerms(at, 1), 1);
                 store(running, at, 1);
                 return running;
               });
}

void ScanEmitter::emitUnorderedRows() {
  constexpr int64_t kMostChunks = 32, kChunkTerms = 2 * kElementsPerItem;
  Size rows = countScanRows(scan);
  if (!rows.isAtMost(kScanRowsAtOnce - 1) ||
      length.isAtMost(2 * kChunkTerms - 1))
    return sharePoints(builder, rows, getProduct(shape),
                       [&](KernelBuilder &, ArrayRef<IndexExpr> row) {
                         scanPart(row[0], 0, length, getIdentities(1));
                       });

  // The last chunk takes what the others leave, and no other needs its total.
  Size pairs = builder.evaluate(IndexExpr(length).floorDiv(2 * kChunkTerms));
  Size chunks = builder.max(builder.min(pairs * 2, kMostChunks), 1);
  Size each = builder.evaluate(IndexExpr(length).floorDiv(chunks * 4 * lanes)) *
              4 * lanes;
  Size earlier = builder.evaluate(chunks - 1);
  Values starts = allocate(kMostChunks);
  builder.loop(0, rows, rows, [&](const IndexExpr &row) {
    builder.parallel(earlier, [&](const IndexExpr &chunk) {
      write(addUp(row, chunk * each, each), starts, chunk + 1, 1);
    });
    write(getIdentities(1), starts, 0, 1);
    builder.loop(0, earlier, earlier, [&](const IndexExpr &chunk) {
      Values before = read(starts, chunk, 1);
      write(combine(before, read(starts, chunk + 1, 1), 1), starts, chunk + 1,
            1);
    });
    builder.parallel(chunks, [&](const IndexExpr &chunk) {
      Value count = builder.branchBelow(
          chunk, earlier, builder.getIndexType(), [&](bool isEarlier) {
            return Values{builder.materialize(
                isEarlier ? each : length - earlier * each)};
          })[0];
      scanPart(row, chunk * each, Size::of(count), read(starts, chunk, 1));
    });
  });
}

void te::emitScanLoops(KernelBuilder &builder, ScanOp scan,
                       const Target &target) {
  if (llvm::is_contained(getExtents(scan), 0))
    return;
  ScanEmitter emitter(builder, scan, target);
  if (!runsAlongRows(scan))
    emitter.emitAcrossColumns();
  else if (scan.isUnordered())
    emitter.emitUnorderedRows();
  else
    emitter.emitRowsInOrder();
}
