//===- TermLoops.cpp - The loops over a reduction's terms -----------------===//

#include "ingle/Backend/Common/TermLoops.h"

#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// How many runs of one level of a cascade make a run of the next.
constexpr int64_t kCascadeRadix = 32;

static bool needsCascade(ReduceOp reduce, int64_t terms, size_t points) {
  Type type = reduce.getType(0);
  if (reduce.getKind() != ReduceKind::Add || !isa<FloatType>(type))
    return false;
  // A sum that has been widened has digits to spare.
  if (type.isF64() &&
      reduce.getYielded().front().getDefiningOp<arith::ExtFOp>())
    return false;
  // A tile of several rows of products leaves no registers for more sums.
  // A tile of a middling size spills them, which only a long sum repays.
  constexpr size_t kMaxVectorsInRow = 5, kMaxSpilledVectors = 9;
  constexpr int64_t kFewProducts = 128, kManyProducts = 1024;
  if (isContraction(reduce))
    return (terms > kFewProducts && points <= kMaxVectorsInRow) ||
           (terms > kManyProducts && points <= kMaxSpilledVectors);
  return terms > kCascadeRadix;
}

bool te::isShortGroup(ReduceOp sum) {
  constexpr int64_t kMostTerms = 16, kMostUnrolled = 8;
  Size terms = getProduct(getExtents(sum));
  return terms.isStatic() && terms != 0 && terms.isAtMost(kMostTerms) &&
         !sum.getIndices().empty() &&
         sum.getStaticExtents().back() <= kMostUnrolled &&
         !sum.getBody()->getOps<DotOp>().empty();
}

TermLoops::TermLoops(KernelBuilder &builder, ReduceOp reduce, size_t points)
    : builder(builder),
      mostTerms(getProduct(getExtents(reduce)).getBounds().max),
      cascades(needsCascade(reduce, mostTerms, points)) {}

/// Adds the iterations from `first` on to `sums`, in runs of this length.
Values TermLoops::addRuns(const IndexExpr &first, const Size &count,
                          int64_t runLength, Values sums, Step body) {
  Values zeros = llvm::map_to_vector(sums, [&](Value sum) -> Value {
    return arith::ConstantOp::create(builder,
                                     builder.getZeroAttr(sum.getType()));
  });
  auto addRun = [&](const IndexExpr &run, Values own) {
    IndexExpr start = run * runLength;
    if (runLength == 1)
      return body(first + start, std::move(own));
    Size length = count.divideExactly(runLength)
                      ? runLength
                      : builder.min(IndexExpr(count) - start, runLength);
    return addRuns(first + start, length, runLength / kCascadeRadix,
                   std::move(own), body);
  };
  Size runs = runLength == 1 ? count : builder.divideCeil(count, runLength);
  for (auto [sum, part] : llvm::zip(sums, builder.loop(runs, zeros, addRun)))
    sum = arith::AddFOp::create(builder, sum, part);
  return sums;
}

Values TermLoops::loop(const Size &count, Values sums, Step body) {
  if (!cascades || count.isAtMost(1))
    return builder.loop(count, std::move(sums), body);
  // Four levels, as in PyTorch.
  constexpr int64_t kLongestRun = kCascadeRadix * kCascadeRadix * kCascadeRadix;
  int64_t most = std::min(count.getBounds().max, mostTerms), runLength = 1;
  while (runLength < kLongestRun && runLength * kCascadeRadix < most)
    runLength *= kCascadeRadix;
  return addRuns(0, count, runLength, std::move(sums),
                 [&](const IndexExpr &index, Values own) {
                   return body(
                       IndexExpr::variable(builder.materialize(index), count),
                       std::move(own));
                 });
}

Values TermLoops::nest(ArrayRef<Size> extents, Values sums, NestedStep body) {
  return builder.nest(extents, std::move(sums), body,
                      [&](const Size &count, Values own, Step step) {
                        return loop(count, std::move(own), step);
                      });
}
