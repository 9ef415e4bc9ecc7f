//===- Matrices.cpp - Which products a GPU runs in tiles ------------------===//

#include "Matrices.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

std::optional<Contraction> te::matchTiledProduct(ComputeOp compute) {
  std::optional<Contraction> product = Contraction::match(compute);
  if (!product || !product->getColumn() || !product->isPlainFloat32() ||
      !hasFixedExtents(compute))
    return std::nullopt;
  return product;
}

/// All `factors` must have one type, but for bytes, which any float holds.
static const MatrixInstruction *findMmaFor(ArrayRef<LoadOp> factors) {
  LoadOp first = factors.front();
  Type type = first.getType();
  for (LoadOp load : factors) {
    if (type.isInteger(8))
      type = load.getType();
    if (load.getType() != type && !load.getType().isInteger(8))
      return nullptr;
  }
  auto function = first->getParentOfType<func::FuncOp>();
  if (type.isF32() && function->hasAttr(kTF32Attr))
    type = FloatTF32Type::get(type.getContext());
  return findTileInstruction(getBackend(function).getTarget(), type);
}

const MatrixInstruction *te::findMma(const Contraction &product) {
  return findMmaFor({product.lhs.load, product.rhs.load});
}

const MatrixInstruction *te::findMma(const Attention &attention) {
  return findMmaFor({attention.scores.lhs.load, attention.scores.rhs.load,
                     attention.mix.rhs.load});
}

Type te::getTileElement(const MatrixInstruction *mma, MLIRContext *context) {
  // A float32 is rounded to TF32 only as it leaves shared memory.
  return getElementType(
      !mma || mma->lhs == Element::TF32 ? Element::F32 : mma->lhs, context);
}

int64_t te::countAlignedLanes(LoadOp load, Value index, int64_t lanes) {
  if (!index)
    return 1;
  if (load.getPad())
    for (auto [subscript, extent] :
         llvm::zip(getSubscripts(load), getSizes(load.getTensor())))
      if (subscript.uses(index) && !subscript.isWithin(extent))
        return 1;
  for (; lanes > 1; lanes /= 2) {
    std::optional<Size> runs = getExtent(index).divideExactly(lanes);
    if (!runs || getLaneStride(load, index, lanes) != 1)
      continue;
    IndexExpr first = IndexExpr::variable(index, *runs) * lanes;
    if (getOffset(load).substitute(index, first).mod(lanes) == 0)
      return lanes;
  }
  return 1;
}
