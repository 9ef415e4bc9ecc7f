//===- IntegerForms.cpp - Integers that follow from the indices -----------===//

#include "ingle/Backend/Common/IntegerForms.h"

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

std::optional<bool> te::isNonNegative(const IndexExpr &expr) {
  std::optional<IndexRange> range = expr.getRange();
  // A range alone does not show that no remainder has a divisor of 0.
  if (range && Size(0).isAtMost(range->min) &&
      (expr.isStatic() || expr.isWithin(range->max + 1)))
    return true;
  if (range && range->max.isAtMost(-1))
    return false;
  return std::nullopt;
}

std::optional<bool> te::isInRange(const IndexExpr &subscript,
                                  const Size &extent) {
  std::optional<IndexRange> range = subscript.getRange();
  if (!range)
    return std::nullopt;
  if (subscript.isWithin(extent))
    return true;
  if (range->max.isAtMost(-1) || extent.isAtMost(range->min))
    return false;
  return std::nullopt;
}

/// Forms stay so small that neither they nor their differences wrap.
static constexpr int64_t kMaxForm = int64_t(1) << 44;
/// A form is multiplied by no more than this.
static constexpr int64_t kMaxFormFactor = int64_t(1) << 18;

static bool staysSmall(const IndexExpr &form, int64_t limit = kMaxForm) {
  constexpr int64_t kMaxTerms = 16;
  std::optional<IndexRange> range = form.getRange();
  return range && form.countTerms() <= kMaxTerms &&
         Size(-limit).isAtMost(range->min) && range->max.isAtMost(limit);
}

static bool canHaveForm(Type type) {
  return type.isIndex() || type.isInteger(64) || type.isInteger(1);
}

/// Any other index from outside a body may be negative.
static bool isKnownSize(Value value) {
  if (!value.getType().isIndex() ||
      isa_and_present<ComputeOp, FallbackOp, ReduceOp, ScanOp, ScatterOp>(
          value.getParentBlock()->getParentOp()))
    return false;
  return isa_and_present<BoundedOp, SizeOp>(value.getDefiningOp()) ||
         llvm::any_of(value.getUsers(),
                      llvm::IsaPred<ComputeOp, SizeOp, SizedOp>);
}

std::optional<IndexExpr> IntegerForms::lookup(Value value,
                                              const Indices &indices) const {
  if (!canHaveForm(value.getType()))
    return std::nullopt;
  if (auto found = forms.find(value); found != forms.end())
    return found->second;
  std::optional<IndexExpr> form;
  APInt number;
  if (auto found = indices.find(value); found != indices.end())
    form = found->second;
  else if (matchPattern(value, m_ConstantInt(&number)))
    form = number.getBitWidth() == 1 ? int64_t(number.getZExtValue())
                                     : number.getSExtValue();
  else if (isKnownSize(value))
    form = Size::of(value);
  return form && staysSmall(*form) ? form : std::nullopt;
}

static std::optional<Size> getAsSize(const IndexExpr &form) {
  return form.countTerms() == 0 ? std::optional(form.getRange()->min)
                                : std::nullopt;
}

namespace {
/// Applies one op to the forms of its two operands.
struct FormFolder {
  std::optional<IndexExpr> fold(Operation &op) const;
  std::optional<bool> isAtLeast(const IndexExpr &a, const IndexExpr &b) const;
  std::optional<bool> compare(arith::CmpIPredicate predicate) const;
  std::optional<IndexExpr> multiply() const;
  std::optional<IndexExpr> divide(Operation &op) const;

  IndexExpr lhs, rhs;
  IntegerForms::Undecided onUndecided;
};
} // namespace

std::optional<bool> FormFolder::isAtLeast(const IndexExpr &a,
                                          const IndexExpr &b) const {
  std::optional<bool> outcome = isNonNegative(a - b);
  if (!outcome && onUndecided)
    onUndecided(a - b);
  return outcome;
}

std::optional<bool> FormFolder::compare(arith::CmpIPredicate predicate) const {
  using enum arith::CmpIPredicate;
  auto invert = [](std::optional<bool> outcome) {
    return outcome ? std::optional(!*outcome) : outcome;
  };
  switch (predicate) {
  case sge:
    return isAtLeast(lhs, rhs);
  case sle:
    return isAtLeast(rhs, lhs);
  case slt:
    return invert(isAtLeast(lhs, rhs));
  case sgt:
    return invert(isAtLeast(rhs, lhs));
  case eq:
  case ne: {
    std::optional<bool> above = isAtLeast(lhs, rhs);
    std::optional<bool> below = isAtLeast(rhs, lhs);
    if (above == false || below == false)
      return predicate == ne;
    return above && below ? std::optional(predicate == eq) : std::nullopt;
  }
  case ult: {
    // This is how a subscript is checked against its extent.
    if (isNonNegative(rhs) != true)
      return std::nullopt;
    std::optional<bool> started = isAtLeast(lhs, 0);
    std::optional<bool> ended = isAtLeast(lhs, rhs);
    if (started == false || ended == true)
      return false;
    return started && ended ? std::optional(true) : std::nullopt;
  }
  default:
    return std::nullopt;
  }
}

std::optional<IndexExpr> FormFolder::multiply() const {
  for (auto [form, other] : {std::pair(&lhs, &rhs), {&rhs, &lhs}})
    if (std::optional<int64_t> factor = other->getConstant())
      if (std::abs(*factor) <= kMaxFormFactor ||
          staysSmall(*form, kMaxFormFactor))
        return *form * *factor;
  return std::nullopt;
}

std::optional<IndexExpr> FormFolder::divide(Operation &op) const {
  std::optional<Size> divisor = getAsSize(rhs);
  if (!divisor || !Size(1).isAtMost(*divisor) ||
      (!isa<arith::FloorDivSIOp>(op) && isNonNegative(lhs) != true))
    return std::nullopt;
  return isa<arith::RemSIOp, arith::RemUIOp>(op) ? lhs.mod(*divisor)
                                                 : lhs.floorDiv(*divisor);
}

std::optional<IndexExpr> FormFolder::fold(Operation &op) const {
  using namespace arith;
  if (isa<AddIOp>(op))
    return lhs + rhs;
  if (isa<SubIOp>(op))
    return lhs - rhs;
  if (isa<MulIOp>(op))
    return multiply();
  if (isa<DivSIOp, DivUIOp, FloorDivSIOp, RemSIOp, RemUIOp>(op))
    return divide(op);
  if (auto comparison = dyn_cast<CmpIOp>(op)) {
    std::optional<bool> outcome = compare(comparison.getPredicate());
    return outcome ? std::optional(IndexExpr(*outcome)) : std::nullopt;
  }
  if (!isa<MaxSIOp, MinSIOp>(op))
    return std::nullopt;
  // Where the two are equal, either will do.
  std::optional<bool> isLarger =
      isNonNegative(rhs - lhs) == true ? false : isAtLeast(lhs, rhs);
  if (!isLarger)
    return std::nullopt;
  return *isLarger == isa<MaxSIOp>(op) ? lhs : rhs;
}

std::optional<IndexExpr> IntegerForms::add(Operation &op,
                                           const Indices &indices,
                                           Undecided onUndecided) {
  if (op.getNumResults() != 1 || op.getNumOperands() == 0 ||
      !isa_and_present<arith::ArithDialect>(op.getDialect()) ||
      !canHaveForm(op.getResult(0).getType()))
    return std::nullopt;
  std::optional<IndexExpr> first = lookup(op.getOperand(0), indices), form;
  if (!first)
    return std::nullopt;
  bool takesBool = op.getOperand(0).getType().isInteger(1);
  if (isa<arith::SelectOp>(op))
    form = lookup(op.getOperand(*first == 0 ? 2 : 1), indices);
  else if (takesBool)
    return std::nullopt;
  else if (isa<arith::IndexCastOp>(op))
    form = op.getResult(0).getType().isInteger(1) ? std::nullopt : first;
  else if (op.getNumOperands() == 2)
    if (std::optional<IndexExpr> second = lookup(op.getOperand(1), indices))
      form = FormFolder{*first, *second, onUndecided}.fold(op);
  if (!form || !staysSmall(*form))
    return std::nullopt;
  forms[op.getResult(0)] = *form;
  return form;
}
