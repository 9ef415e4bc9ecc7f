//===- Matrices.cpp - Which products a GPU runs in tiles ------------------===//

#include "ingle/Backend/NVIDIA/Matrices.h"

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

/// The type of all `factors`, if it has 16 bits or may be rounded to TF32. Any
/// of those holds a byte exactly.
static Type findTensorCoreType(ArrayRef<LoadOp> factors) {
  LoadOp first = factors.front();
  Type type = first.getType();
  for (LoadOp load : factors) {
    if (type.isInteger(8))
      type = load.getType();
    if (load.getType() != type && !load.getType().isInteger(8))
      return nullptr;
  }
  bool mayRound = first->getParentOfType<func::FuncOp>()->hasAttr(kTF32Attr);
  return type.isF16() || type.isBF16() || (type.isF32() && mayRound) ? type
                                                                     : nullptr;
}

Type te::getTensorCoreType(const Contraction &product) {
  return findTensorCoreType({product.lhs.load, product.rhs.load});
}

Type te::getTensorCoreType(const Attention &attention) {
  return findTensorCoreType({attention.scores.lhs.load,
                             attention.scores.rhs.load,
                             attention.mix.rhs.load});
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
