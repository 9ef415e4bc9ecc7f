//===- Unscheduled.cpp - Loops for the ops that have no schedule ----------===//

#include "Unscheduled.h"

#include "Tiles.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

void te::sharePoints(KernelBuilder &builder, ArrayRef<Size> shape,
                     const Size &elements, PointBody body) {
  constexpr int64_t kMostItems = 128;
  Size total = getProduct(shape);
  if (total.isAtMost(1) || elements.isAtMost(2 * kElementsPerItem - 1)) {
    builder.nest(shape, {}, [&](ArrayRef<IndexExpr> point, const Values &) {
      body(builder, point);
      return Values();
    });
    return;
  }
  Size wanted = builder.max(IndexExpr(elements).floorDiv(kElementsPerItem), 1);
  Size items = builder.min(builder.min(wanted, kMostItems), total);
  builder.parallel(items, [&](const IndexExpr &item) {
    Span(total, items, item).forEach(builder, [&](const IndexExpr &number) {
      IndexExprs point = delinearize(number, shape);
      for (auto [index, extent] : llvm::zip(point, shape))
        if (extent != 1)
          index = IndexExpr::variable(builder.materialize(index), extent);
      body(builder, point);
    });
  });
}

Size Blocks::count(KernelBuilder &builder) const {
  return isWhole() ? 1 : builder.divideCeil(extent, length);
}

Size Blocks::getLength(KernelBuilder &builder, const IndexExpr &block) const {
  if (isWhole())
    return extent;
  return extent.divideExactly(length)
             ? length
             : builder.min(IndexExpr(extent) - block * length, length);
}

void te::forEachRun(KernelBuilder &builder, const Size &length, int64_t lanes,
                    function_ref<void(const IndexExpr &, int64_t)> body) {
  if (lanes == 1)
    return builder.loop(0, length, length,
                        [&](const IndexExpr &start) { body(start, 1); });
  Size runs = builder.evaluate(IndexExpr(length).floorDiv(lanes));
  builder.loop(runs, {}, [&](const IndexExpr &run, const Values &) {
    body(run * lanes, lanes);
    return Values();
  });
  if (!length.isStatic())
    builder.loop(runs * lanes, length, length,
                 [&](const IndexExpr &start) { body(start, 1); });
  else if (int64_t rest = length.getStatic() % lanes)
    body(length - rest, rest);
}
