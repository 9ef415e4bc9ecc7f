//===- Sort.cpp - The loops of a sort -------------------------------------===//
//
// A row of the results is a heap of the smallest keys so far, with the largest
// of them on top. So k of n keys take O(n log k) steps and no other memory, and
// when k is small most keys cost one comparison.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Common/LoopNests.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {

struct HeapEntry {
  Value key, position;
};

/// Emits the operations on one row's heap.
struct Heap {
  HeapEntry get(Value node);
  void set(Value node, HeapEntry entry);
  /// Positions break ties, which keeps the sort stable.
  Value precedes(HeapEntry a, HeapEntry b);
  /// Puts `entry` at `node`, or as far below as it belongs in `size` nodes.
  void sink(HeapEntry entry, Value node, Value size);

  KernelBuilder &builder;
  /// Flat memrefs, and where the row starts in them.
  Value keys, positions, start;
};

} // namespace

static Value isLess(KernelBuilder &builder, Value a, Value b) {
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, a, b);
}

HeapEntry Heap::get(Value node) {
  Value at = arith::AddIOp::create(builder, start, node);
  return {memref::LoadOp::create(builder, keys, at),
          memref::LoadOp::create(builder, positions, at)};
}

void Heap::set(Value node, HeapEntry entry) {
  Value at = arith::AddIOp::create(builder, start, node);
  memref::StoreOp::create(builder, entry.key, keys, at);
  memref::StoreOp::create(builder, entry.position, positions, at);
}

Value Heap::precedes(HeapEntry a, HeapEntry b) {
  Value ties =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, a.key, b.key);
  Value isSmaller = isLess(builder, a.key, b.key);
  Value isEarlier = isLess(builder, a.position, b.position);
  return arith::OrIOp::create(builder, isSmaller,
                              arith::AndIOp::create(builder, ties, isEarlier));
}

void Heap::sink(HeapEntry entry, Value node, Value size) {
  Value one = builder.materialize(1);
  Value last = arith::SubIOp::create(builder, size, one);
  // The callbacks' builder is this one.
  auto findChild = [&](OpBuilder &, Location, ValueRange hole) {
    Value first = arith::AddIOp::create(
        builder, arith::AddIOp::create(builder, hole[0], hole[0]), one);
    // Reading the last node in place of a missing one spares a branch.
    Value left = arith::MinSIOp::create(builder, first, last);
    Value right = arith::MinSIOp::create(
        builder, arith::AddIOp::create(builder, first, one), last);
    HeapEntry leftEntry = get(left);
    Value child = arith::SelectOp::create(
        builder, precedes(leftEntry, get(right)), right, left);
    Value exists = isLess(builder, first, size);
    Value rises =
        arith::AndIOp::create(builder, exists, precedes(entry, get(child)));
    scf::ConditionOp::create(builder, rises, ValueRange{hole[0], child});
  };
  auto raiseChild = [&](OpBuilder &, Location, ValueRange holeAndChild) {
    set(holeAndChild[0], get(holeAndChild[1]));
    scf::YieldOp::create(builder, holeAndChild[1]);
  };
  Type index = builder.getIndexType();
  auto loop = scf::WhileOp::create(builder, TypeRange{index, index}, node,
                                   findChild, raiseChild);
  set(loop.getResult(0), entry);
}

void te::emitHeapSort(KernelBuilder &builder, SortOp sort) {
  // Fewer keys do not pay for waking other threads.
  constexpr int64_t kMinSharedKeys = 1 << 12;
  Sizes shape = getSizes(sort.getSorted());
  Size length = getSizes(sort.getKeys()).back(), count = shape.pop_back_val();
  Size rows = getProduct(shape);
  if (rows == 0 || count == 0)
    return;
  auto flatten = [&](Value x) {
    return builder.flatten(builder.mapping.lookup(x));
  };
  Value source = flatten(sort.getKeys()), keys = flatten(sort.getSorted());
  Value positions = flatten(sort.getPositions());

  auto sortRow = [&](const IndexExpr &row) {
    Heap heap{builder, keys, positions, builder.materialize(row * count)};
    Value top = builder.materialize(0), size = builder.materialize(count);
    auto read = [&](const IndexExpr &position) -> HeapEntry {
      return {
          memref::LoadOp::create(builder, source,
                                 builder.materialize(row * length + position)),
          arith::IndexCastOp::create(builder, builder.getI64Type(),
                                     builder.materialize(position))};
    };
    builder.loop(0, count, count, [&](const IndexExpr &done) {
      IndexExpr node = IndexExpr(count - 1) - done;
      HeapEntry entry = read(node);
      heap.set(builder.materialize(node), entry);
      heap.sink(entry, builder.materialize(node), size);
    });
    // A count that varies may be 0, and then the heap has no top.
    Size end =
        Size(1).isAtMost(count) ? length : length * builder.min(count, 1);
    if (count != length)
      builder.loop(count, end, length, [&](const IndexExpr &position) {
        HeapEntry entry = read(position);
        auto replaceTop = [&](OpBuilder &, Location) {
          heap.sink(entry, top, size);
          scf::YieldOp::create(builder);
        };
        scf::IfOp::create(
            builder, isLess(builder, entry.key, heap.get(top).key), replaceTop);
      });
    builder.loop(1, count, count, [&](const IndexExpr &taken) {
      Value rest = builder.materialize(IndexExpr(count) - taken);
      HeapEntry displaced = heap.get(rest);
      heap.set(rest, heap.get(top));
      heap.sink(displaced, top, rest);
    });
  };
  if ((rows * length).estimate() < kMinSharedKeys)
    builder.loop(0, rows, rows, sortRow);
  else
    builder.parallel(rows, sortRow);
}
