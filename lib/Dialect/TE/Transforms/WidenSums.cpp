//===- WidenSums.cpp - Accumulate long float32 sums in float64 ------------===//

#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingle::te {
#define GEN_PASS_DEF_WIDENSUMS
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle::te;

static bool isLong(ReduceOp reduce, bool cascades) {
  constexpr int64_t kMaxTerms = 1 << 12, kMaxProducts = 1 << 16;
  constexpr int64_t kMaxTermsInCascade = 1 << 24;
  // Fusion may yet make products of the terms, and a tile of several rows of
  // those has no registers for a cascade. One row is sure to get it.
  Sizes shape = getExtents(getTensorOp(reduce));
  llvm::erase(shape, 1);
  if (cascades && shape.size() <= 1 && !isContraction(reduce) &&
      getProduct(getExtents(reduce)).isAtMost(kMaxTermsInCascade))
    return false;
  // A size that counts the sums as well as their terms, as in attention, costs
  // its square, and so stays moderate.
  Symbols ofResult = getProduct(shape).getSymbols();
  Size terms =
      getProduct(getExtents(reduce)).substitute([&](const Symbol &symbol) {
        return llvm::is_contained(ofResult, symbol)
                   ? Size(std::min(symbol.getBounds().max, kMaxTerms))
                   : Size(symbol);
      });
  return !terms.isAtMost(isContraction(reduce) ? kMaxProducts : kMaxTerms);
}

static void widenSum(ReduceOp reduce) {
  Operation *yield = reduce.getBody()->getTerminator();
  OpBuilder builder(yield);
  Location loc = reduce.getLoc();
  yield->setOperand(0, arith::ExtFOp::create(builder, loc, builder.getF64Type(),
                                             yield->getOperand(0)));
  Value sum = reduce.getResult(0);
  sum.setType(builder.getF64Type());
  builder.setInsertionPointAfter(reduce);
  auto narrow =
      arith::TruncFOp::create(builder, loc, builder.getF32Type(), sum);
  sum.replaceAllUsesExcept(narrow, narrow);
}

namespace {
struct WidenSumsPass : ingle::te::impl::WidenSumsBase<WidenSumsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](ReduceOp reduce) {
      if (reduce.getKind() == ReduceKind::Add && reduce.getType(0).isF32() &&
          isLong(reduce, cascades))
        widenSum(reduce);
    });
  }
};
} // namespace
