//===- RegisterTile.cpp - The sums that stay in registers -----------------===//

#include "RegisterTile.h"

#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

RegisterTile te::getRegisterTile(const Size &columns, int64_t lanes,
                                 const Target &target, int64_t temporaries) {
  int64_t needed =
      std::max<int64_t>(llvm::divideCeil(columns.getBounds().max, lanes), 1);
  int64_t vectors = std::min(needed, target.vectorRegisters / 8);
  // Whole panels that are a little narrower or wider beat a ragged last one,
  // and a small odd number, which threads cannot share out evenly.
  auto rate = [&](int64_t width) {
    int64_t panels = needed / width;
    return needed % width != 0 ? 0 : panels % 2 != 0 && panels < 16 ? 1 : 2;
  };
  if (columns.isStatic() && vectors > 3 && needed > vectors)
    vectors = std::max({vectors, vectors - 1, vectors + 1},
                       [&](int64_t a, int64_t b) { return rate(a) < rate(b); });
  // A row of the panel and a broadcast stay in registers too, and each row of
  // the tile may take a general register for its address.
  constexpr int64_t kMaxRows = 8;
  int64_t rows = (target.vectorRegisters - vectors - 1 - temporaries) / vectors;
  return {std::min(rows, kMaxRows), vectors};
}

int64_t te::countTemporaries(const Contraction &product, const Target &target) {
  const MatrixInstruction *instruction =
      findInstructionFor(product.product, target).first;
  return instruction ? instruction->temporaries : 0;
}

int64_t te::findPanelWidth(const Contraction &product) {
  Value column = product.getColumn();
  int64_t period = column ? getOffset(product.rhs.load).getPeriod(column) : 0;
  return period > 1 ? period : 0;
}

int64_t te::findPanelStep(const Contraction &product, ReduceOp sum) {
  Value term = getInnermost(sum.getIndices());
  Size step =
      term ? getOffset(product.rhs.load).getStride(term).value_or(0) : 0;
  return step.isStatic() ? step.getStatic() : 0;
}

int64_t te::countVectorsForFewRows(const Contraction &product,
                                   RegisterTile tile, int64_t lanes) {
  // Two units that each take four cycles.
  constexpr int64_t kSumsInFlight = 8;
  Value column = product.getColumn();
  int64_t vectors =
      std::min(llvm::divideCeil(kSumsInFlight, tile.rows),
               llvm::divideCeil(getExtent(column).getBounds().max, lanes));
  return vectors > tile.vectors && product.isPlain() &&
                 getOffset(product.rhs.load).getStride(column) == 1
             ? vectors
             : tile.vectors;
}
