//===- WeightReaders.cpp - Storing a weight in another form ---------------===//

#include "WeightReaders.h"

#include "Words.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

/// The contraction that multiplies by `weight`, if fewer bits would suit it.
/// The weight is its `rhs`, whatever the layout.
static std::optional<Contraction> findProductOf(LoadOp weight) {
  std::optional<Contraction> product =
      Contraction::match(dyn_cast<ReduceOp>(weight->getParentOp()));
  if (!product || !product->isPlainFloat32OncePicked() ||
      !product->getOperandOpposite(weight) || !weight->hasOneUse() ||
      product->estimateProducts() == 0)
    return std::nullopt;
  if (product->rhs.load != weight)
    std::swap(product->lhs, product->rhs);
  LoadOp other = product->lhs.load;
  // A depthwise convolution's weight is small, and sensitive.
  bool hasColumns =
      llvm::any_of(product->compute.getIndices(), [&](Value index) {
        return dependsOn(weight, index) && !dependsOn(other, index);
      });
  // So is a short sum, such as the angles of positions, and it gains nothing.
  constexpr int64_t kFewestTerms = 16;
  if (!hasColumns ||
      estimateProduct(getExtents(product->reduce)) < kFewestTerms ||
      !isa<FloatType>(other.getType()) ||
      other.getTensor() == weight.getTensor())
    return std::nullopt;
  return product;
}

WeightReaders::WeightReaders(BlockArgument weight,
                             const DenseSet<Value> &constants)
    : weight(weight) {
  // A product may see the weight through a transpose.
  SmallVector<Operation *> users(weight.getUsers());
  while (!users.empty()) {
    auto load = dyn_cast<LoadOp>(users.pop_back_val());
    if (!load || load.getPad())
      continue;
    auto view = dyn_cast<ComputeOp>(load->getParentOp());
    if (view && getViewedLoad(view) == load) {
      for (Operation *user : llvm::to_vector(view->getUsers())) {
        auto reader = dyn_cast<LoadOp>(user);
        if (!reader || reader.getPad() ||
            !staysSimple(view, getSubscripts(reader)))
          continue;
        redirect(reader, weight,
                 getSubscripts(load, view.getIndices(), getSubscripts(reader)));
        users.push_back(reader);
      }
    }
    std::optional<Contraction> product = findProductOf(load);
    if (product && !constants.contains(product->lhs.load.getTensor()))
      products.push_back(*product);
    else
      others.push_back(load);
  }
}

Indices te::getLoadIndices(LoadOp load) {
  IndexExprs subscripts = getSubscripts(load);
  return Indices(subscripts.begin(), subscripts.end());
}

void te::replaceLoad(dsl::Builder &te, LoadOp load, dsl::Body read) {
  te.insertBefore(load);
  Value value = read(getLoadIndices(load)).value;
  if (!load.getType().isF32()) {
    // What was widened is wide already.
    for (Operation *user : llvm::to_vector(load->getUsers()))
      if (isa<arith::ExtFOp>(user) && user->getResult(0).getType().isF32())
        user->getResult(0).replaceAllUsesWith(value);
    value = arith::TruncFOp::create(te.getOpBuilder(), load.getLoc(),
                                    load.getType(), value);
  }
  load.replaceAllUsesWith(value);
  load.erase();
}

void te::startAt(dsl::Builder &te, BlockArgument weight) {
  te.getOpBuilder().setInsertionPointToStart(weight.getOwner());
  te.setLocation(weight.getLoc());
}

const MatrixInstruction *te::findBF16DotProduct(const Target &target,
                                                MLIRContext *context) {
  Type bf16 = BFloat16Type::get(context);
  return findLaneInstruction(target, bf16, bf16, Float32Type::get(context));
}

bool te::useBF16DotProducts(dsl::Builder &te, WeightReaders &readers,
                            const Target &target) {
  const MatrixInstruction *dot =
      findBF16DotProduct(target, readers.weight.getContext());
  std::optional<int64_t> found =
      dot ? findWordAxis(readers.products, *dot) : std::nullopt;
  if (!found)
    return false;
  int64_t axis = *found;
  startAt(te, readers.weight);
  dsl::Tensor pairs = packIntoWords(te, readers.weight, axis, dot->rhs);
  for (const Contraction &product : readers.products)
    multiplyWords(te, product, pairs, axis, *dot);
  int64_t half = pairs.size(axis);
  for (LoadOp load : readers.others)
    replaceLoad(te, load, [&](const Indices &i) {
      Scalar pair = pairs.loadInBounds(i.with(axis, i[axis] % half));
      return reinterpret(
          select(te.position(i[axis]) < half, pair << 16, pair & -65536),
          DType::Float32);
    });
  return true;
}
