//===- Signs.cpp - Tensors that are never negative ------------------------===//
//
// Negative infinity is let through, since max pooling pads with it. No rule
// below turns it into a finite negative number.
//
//===----------------------------------------------------------------------===//

#include "Signs.h"

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isConstantFromZeroUp(Value value) {
  APFloat constant(0.0);
  return matchPattern(value, m_ConstantFloat(&constant)) &&
         constant >= APFloat::getZero(constant.getSemantics());
}

/// Whether `x` is at least 0, or NaN, wherever `condition` is `outcome`.
static bool isBoundedBy(Value x, Value condition, bool outcome) {
  auto comparison = condition.getDefiningOp<arith::CmpFOp>();
  if (!comparison || comparison.getLhs() != x ||
      !isConstantFromZeroUp(comparison.getRhs()))
    return false;
  using enum arith::CmpFPredicate;
  return llvm::is_contained(outcome ? std::array{OGT, OGE, UGT, UGE}
                                    : std::array{OLT, OLE, ULT, ULE},
                            comparison.getPredicate());
}

namespace {
/// Works on tensors and on scalars alike.
class SignProver {
public:
  bool prove(Value value);

private:
  bool proveResult(OpResult result);

  DenseMap<Value, bool> known;
  int depth = 0;
};
} // namespace

bool SignProver::prove(Value value) {
  constexpr int kMaxDepth = 64;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  auto result = dyn_cast<OpResult>(value);
  bool holds = result && depth <= kMaxDepth && proveResult(result);
  return known[value] = holds;
}

bool SignProver::proveResult(OpResult result) {
  Operation *op = result.getOwner();
  if (APFloat constant(0.0); matchPattern(result, m_ConstantFloat(&constant)))
    return isConstantFromZeroUp(result) || !constant.isFinite();
  if (auto compute = dyn_cast<ComputeOp>(op))
    return prove(compute.getYielded()[result.getResultNumber()]);
  if (auto load = dyn_cast<LoadOp>(op))
    return (!load.getPad() || prove(load.getPad())) && prove(load.getTensor());
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind() && prove(reduce.getYielded().front());
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return llvm::all_of(std::array{true, false}, [&](bool outcome) {
      Value x = outcome ? select.getTrueValue() : select.getFalseValue();
      return isBoundedBy(x, select.getCondition(), outcome) || prove(x);
    });

  if (isa<math::AbsFOp, math::ExpOp, arith::UIToFPOp>(op))
    return true;
  if (isa<arith::MaximumFOp, arith::MaxNumFOp>(op) &&
      llvm::any_of(op->getOperands(), isConstantFromZeroUp))
    return true;
  return isa<arith::AddFOp, arith::DivFOp, arith::ExtFOp, arith::MaximumFOp,
             arith::MinimumFOp, arith::MulFOp, arith::TruncFOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value x) { return prove(x); });
}

bool te::isNeverNegative(Value tensor) { return SignProver().prove(tensor); }
