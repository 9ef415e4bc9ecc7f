//===- Matrices.cpp - Computes as products of matrices --------------------===//

#include "ingle/Backend/NVIDIA/Matrices.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isFloatProduct(ComputeOp compute) {
  ReduceOp reduce = getAnchor(compute);
  return getFactors(reduce) && hasFixedExtents(compute) &&
         reduce.getType(0).isF32() &&
         reduce.getYielded().front().getDefiningOp<arith::MulFOp>();
}

std::optional<MatrixProduct> MatrixProduct::match(ComputeOp compute) {
  auto column =
      cast_if_present<BlockArgument>(getInnermost(compute.getIndices()));
  if (!column || !isFloatProduct(compute))
    return std::nullopt;
  LoadOp rhs = getPanel(compute);
  ValueRange indices = compute.getIndices();
  size_t batchAxes = countBatchAxes(compute, rhs);
  return MatrixProduct{
      compute,
      getAnchor(compute),
      getOtherFactor(compute),
      rhs,
      indices.take_front(batchAxes),
      indices.take_front(column.getArgNumber()).drop_front(batchAxes),
      indices.drop_front(column.getArgNumber())};
}

bool MatrixProduct::sharesRowsOver(int64_t width) const {
  return !dependsOn(lhs, columns.front()) ||
         getLaneStride(lhs, columns.front(), width) == 0;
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

Type MatrixProduct::getTensorCoreType() const {
  return findTensorCoreType({lhs, rhs});
}

Type Attention::getTensorCoreType() const {
  return findTensorCoreType({scores.lhs, scores.rhs, mix.rhs});
}

/// A product whose last two axes are its rows and its columns.
static std::optional<MatrixProduct> matchLastAxes(ComputeOp compute) {
  ValueRange indices = compute.getIndices();
  if (indices.size() < 2 || !isFloatProduct(compute))
    return std::nullopt;
  ReduceOp reduce = getAnchor(compute);
  ValueRange rows = indices.drop_back().take_back();
  auto [lhs, rhs] = *getFactors(reduce);
  if (dependsOn(lhs, indices.back()) || dependsOn(rhs, rows.front()))
    return std::nullopt;
  return MatrixProduct{compute,
                       reduce,
                       lhs,
                       rhs,
                       indices.drop_back(2),
                       rows,
                       indices.take_back()};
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
  std::optional<MatrixProduct> scores = matchLastAxes(stages.front());
  std::optional<MatrixProduct> mix = matchLastAxes(stages.back());
  if (!scores || !mix || mix->reduce.getIndices().size() != 1 ||
      !scores->countTerms().isStatic() || !mix->countColumns().isStatic() ||
      !reducesRows(peaks, ReduceKind::Max, scores->compute) ||
      !isShiftedExp(weights, scores->compute, peaks) ||
      !reducesRows(totals, ReduceKind::Add, weights))
    return std::nullopt;

  ValueRange row = mix->compute.getIndices().drop_back();
  if (!isElement(mix->lhs, weights, row, mix->reduce.getIndices()[0]))
    return std::nullopt;
  for (LoadOp load : getLoads(mix->compute))
    if (load != mix->lhs &&
        llvm::is_contained(stages,
                           load.getTensor().getDefiningOp<ComputeOp>()) &&
        (load->getParentOp() != mix->compute || !isElement(load, totals, row)))
      return std::nullopt;
  return Attention{*scores, *mix, totals};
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
