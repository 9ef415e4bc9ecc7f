//===- Attention.cpp - Attention that is written out ----------------------===//

#include "ingle/Dialect/TE/Analysis/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// A product whose last two axes are its rows and its columns, even where one
/// of them has a length of 1.
static std::optional<Contraction> matchLastAxes(ComputeOp compute) {
  ValueRange indices = compute.getIndices();
  std::optional<Contraction> product = Contraction::match(compute);
  if (indices.size() < 2 || !product || !product->isPlainFloat32() ||
      !hasFixedExtents(compute))
    return std::nullopt;
  if (product->getOperandsAsWritten().front() != &product->lhs)
    std::swap(product->lhs, product->rhs);
  product->batch = indices.drop_back(2);
  product->rows = indices.drop_back().take_back();
  product->columns = indices.take_back();
  if (dependsOn(product->lhs.load, product->getColumn()) ||
      dependsOn(product->rhs.load, product->rows.front()))
    return std::nullopt;
  return product;
}

/// Whether `value` is the element of `source` in the row `row`, at `column` if
/// that is given.
static bool isElement(Value value, ComputeOp source, ValueRange row,
                      Value column = nullptr) {
  auto load = value.getDefiningOp<LoadOp>();
  SmallVector<Value> indices(row);
  if (column)
    indices.push_back(column);
  return load && load.getTensor() == source.getResult(0) &&
         getExtents(indices) == getExtents(source) &&
         getSubscripts(load) == getIndexExprs(indices);
}

/// Whether `compute` only reduces each row of `source`, in any precision.
static bool reducesRows(ComputeOp compute, ReduceKind kind, ComputeOp source) {
  Value result = compute.getYielded().front();
  if (auto narrow = result.getDefiningOp<arith::TruncFOp>())
    result = narrow.getIn();
  auto reduce = result.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() != kind || reduce.getIndices().size() != 1)
    return false;
  Value term = reduce.getYielded().front();
  if (auto wide = term.getDefiningOp<arith::ExtFOp>())
    term = wide.getIn();
  return isElement(term, source, compute.getIndices(), reduce.getIndices()[0]);
}

/// Whether `compute` is exp(score - peak), where a peak of -inf counts as 0.
static bool isShiftedExp(ComputeOp compute, ComputeOp scores, ComputeOp peaks) {
  auto exp = compute.getYielded().front().getDefiningOp<math::ExpOp>();
  auto less = exp ? exp.getOperand().getDefiningOp<arith::SubFOp>() : nullptr;
  auto shift = less ? less.getRhs().getDefiningOp<arith::SelectOp>() : nullptr;
  auto isEmpty =
      shift ? shift.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  ValueRange indices = compute.getIndices();
  return isEmpty && !indices.empty() &&
         isEmpty.getPredicate() == arith::CmpFPredicate::OEQ &&
         matchPattern(isEmpty.getRhs(), m_NegInfFloat()) &&
         matchPattern(shift.getTrueValue(), m_AnyZeroFloat()) &&
         isElement(isEmpty.getLhs(), peaks, indices.drop_back()) &&
         isElement(shift.getFalseValue(), peaks, indices.drop_back()) &&
         isElement(less.getLhs(), scores, indices.drop_back(), indices.back());
}

std::optional<Attention> Attention::match(ArrayRef<ComputeOp> stages) {
  if (stages.size() != kStages)
    return std::nullopt;
  for (ComputeOp stage : stages.drop_back())
    if (stage.getNumResults() != 1 ||
        !getElementTypeOrSelf(stage.getType(0)).isF32() ||
        !llvm::all_of(stage->getUsers(), [&](Operation *user) {
          return llvm::is_contained(stages,
                                    dyn_cast<ComputeOp>(getTensorOp(user)));
        }))
      return std::nullopt;

  ComputeOp peaks = stages[1], weights = stages[2], totals = stages[3];
  std::optional<Contraction> scores = matchLastAxes(stages.front());
  std::optional<Contraction> mix = matchLastAxes(stages.back());
  if (!scores || !mix || mix->reduce.getIndices().size() != 1 ||
      !scores->countTerms().isStatic() || !mix->countColumns().isStatic() ||
      !reducesRows(peaks, ReduceKind::Max, scores->compute) ||
      !isShiftedExp(weights, scores->compute, peaks) ||
      !reducesRows(totals, ReduceKind::Add, weights))
    return std::nullopt;

  ValueRange row = mix->compute.getIndices().drop_back();
  if (!isElement(mix->lhs.load, weights, row, mix->reduce.getIndices()[0]))
    return std::nullopt;
  for (LoadOp load : getLoads(mix->compute))
    if (load != mix->lhs.load &&
        llvm::is_contained(stages,
                           load.getTensor().getDefiningOp<ComputeOp>()) &&
        (load->getParentOp() != mix->compute || !isElement(load, totals, row)))
      return std::nullopt;
  return Attention{*scores, *mix, totals};
}
