//===- PickedMatrix.cpp - A matrix that data picks from a stack -----------===//

#include "PickedMatrix.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static std::optional<PickedMatrix>
describePick(const Contraction &product, const ContractionOperand &matrix,
             const ContractionOperand &other) {
  auto changesChoice = [&](Value index) {
    return dependsThroughData(matrix.load, index);
  };
  if (matrix.dataIndices.empty() ||
      llvm::any_of(product.getReductionIndices(), changesChoice))
    return std::nullopt;

  PickedMatrix picked{matrix, other, {}};
  picked.elements = product.countTerms().estimate();
  bool hasColumns = false;
  for (Value index : ComputeOp(product.compute).getIndices()) {
    if (changesChoice(index)) {
      picked.pickers.push_back(index);
    } else if (dependsOn(matrix.load, index)) {
      picked.elements *= getExtent(index).estimate();
      hasColumns |= !dependsOn(other.load, index);
    } else {
      picked.rowsPerChoice *= getExtent(index).estimate();
    }
  }
  return hasColumns ? std::optional(picked) : std::nullopt;
}

std::optional<PickedMatrix> PickedMatrix::find(const Contraction &product) {
  if (auto picked = describePick(product, product.rhs, product.lhs))
    return picked;
  return describePick(product, product.lhs, product.rhs);
}

bool PickedMatrix::servesManyRows() const {
  constexpr double kManyRows = 16;
  return rowsPerChoice >= kManyRows;
}
