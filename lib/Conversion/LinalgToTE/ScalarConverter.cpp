//===- ScalarConverter.cpp - Scalar ops, with sizes worked out ------------===//

#include "ScalarConverter.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using arith::CmpIPredicate;

//===----------------------------------------------------------------------===//
// What ranges prove
//===----------------------------------------------------------------------===//

/// Beyond this, arithmetic may be meant to wrap, and ranges say nothing of it.
constexpr double kMaxMagnitude = 0x1p56;

static double estimateMagnitude(const IndexExpr &expr) {
  constexpr int64_t kMaxTerms = 32;
  std::optional<IndexRange> range = expr.getRange();
  if (!range || expr.countTerms() > kMaxTerms)
    return HUGE_VAL;
  return std::max({std::abs(double(range->min.estimate())),
                   std::abs(double(range->max.estimate())), 1.0});
}

static bool canAdd(const IndexExpr &a, const IndexExpr &b) {
  return estimateMagnitude(a) + estimateMagnitude(b) < kMaxMagnitude;
}

static std::optional<Size> getAsSize(const IndexExpr &expr) {
  return expr.countTerms() == 0 ? std::optional(expr.getRange()->min)
                                : std::nullopt;
}

static bool isNeverAbove(const IndexExpr &a, const IndexExpr &b) {
  if (canAdd(a, b)) {
    std::optional<IndexRange> surplus = (b - a).getRange();
    return surplus && Size(0).isAtMost(surplus->min);
  }
  std::optional<IndexRange> first = a.getRange(), second = b.getRange();
  return first && second && (a.getConstant() || b.getConstant()) &&
         first->max.isAtMost(second->min);
}

static bool isAlwaysBelow(const IndexExpr &a, const IndexExpr &b) {
  return isNeverAbove(a, b) && isNeverAbove(a + 1, b);
}

static bool areNatural(const IndexExpr &a, const IndexExpr &b) {
  return isNeverAbove(0, a) && isNeverAbove(0, b);
}

namespace {
/// The orders of two numbers that a comparison accepts.
struct AcceptedOrders {
  /// Nothing if the order is one without a sign, and that may matter.
  static std::optional<AcceptedOrders>
  of(CmpIPredicate predicate, const IndexExpr &a, const IndexExpr &b) {
    auto accepts = [&](int64_t x, int64_t y) {
      return arith::applyCmpPredicate(predicate, APInt(64, x, true),
                                      APInt(64, y, true));
    };
    if (accepts(-1, 0) != accepts(0, 1) && !areNatural(a, b))
      return std::nullopt;
    return AcceptedOrders{accepts(0, 1), accepts(0, 0), accepts(1, 0)};
  }

  bool less, equal, more;
};
} // namespace

static std::optional<bool> decide(CmpIPredicate predicate, const IndexExpr &a,
                                  const IndexExpr &b) {
  if (a.getConstant() && b.getConstant())
    return arith::applyCmpPredicate(predicate,
                                    APInt(64, *a.getConstant(), true),
                                    APInt(64, *b.getConstant(), true));
  std::optional<AcceptedOrders> orders = AcceptedOrders::of(predicate, a, b);
  if (!orders)
    return std::nullopt;
  std::array<bool, 2> answers = {false, false};
  answers[orders->less] |= !isNeverAbove(b, a);
  answers[orders->more] |= !isNeverAbove(a, b);
  answers[orders->equal] |= !isAlwaysBelow(a, b) && !isAlwaysBelow(b, a);
  return answers[0] != answers[1] ? std::optional(answers[1]) : std::nullopt;
}

static std::optional<IndexExpr> findExtreme(const IndexExpr &a,
                                            const IndexExpr &b, bool isMax) {
  if (isNeverAbove(a, b))
    return isMax ? b : a;
  if (isNeverAbove(b, a))
    return isMax ? a : b;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Simplifying one op
//===----------------------------------------------------------------------===//

std::optional<IndexExpr>
ScalarConverter::divide(Operation *op, const IndexExpr &a, const IndexExpr &b) {
  using namespace arith;
  constexpr int64_t kMaxDivisor = 1 << 20;
  std::optional<Size> dividend = getAsSize(a), divisor = getAsSize(b);
  bool isNatural = isNeverAbove(0, a);
  if (!divisor || divisor == 0 || !isNeverAbove(0, b) || !canAdd(a, b) ||
      (isa<CeilDivUIOp, DivUIOp, RemUIOp>(op) && !isNatural))
    return std::nullopt;

  // Where the divisor is 0, the op leaves its result open.
  std::optional<IndexExpr> quotient;
  if (dividend)
    quotient = dividend->divideExactly(*divisor);
  if (!quotient) {
    if (!isNeverAbove(1, b) ||
        (!isNatural && !isa<CeilDivSIOp, FloorDivSIOp>(op)))
      return std::nullopt;
    Size raise = isa<CeilDivSIOp, CeilDivUIOp>(op) ? *divisor - 1 : 0;
    if (place == Place::InBody)
      quotient = (a + raise).floorDiv(*divisor);
    else if (divisor->isStatic() && divisor->isAtMost(kMaxDivisor))
      quotient = (*dividend + raise).floorDiv(divisor->getStatic(), te);
    else
      return std::nullopt;
  }
  return isa<RemSIOp, RemUIOp>(op) ? a - *quotient * *divisor : *quotient;
}

std::optional<IndexExpr> ScalarConverter::evaluate(Operation *op,
                                                   const IndexExpr &a,
                                                   const IndexExpr &b) {
  using namespace arith;
  if (isa<AddIOp, SubIOp>(op) && canAdd(a, b))
    return isa<AddIOp>(op) ? a + b : a - b;
  if (isa<MulIOp>(op) &&
      estimateMagnitude(a) * estimateMagnitude(b) < kMaxMagnitude) {
    if (std::optional<Size> factor = getAsSize(b))
      return a * *factor;
    if (std::optional<Size> factor = getAsSize(a))
      return b * *factor;
  }
  if (isa<MaxSIOp, MinSIOp>(op) ||
      (isa<MaxUIOp, MinUIOp>(op) && areNatural(a, b)))
    return findExtreme(a, b, isa<MaxSIOp, MaxUIOp>(op));
  if (isa<CeilDivSIOp, CeilDivUIOp, DivSIOp, DivUIOp, FloorDivSIOp, RemSIOp,
          RemUIOp>(op))
    return divide(op, a, b);
  return std::nullopt;
}

Value ScalarConverter::simplifySelect(arith::SelectOp select) {
  Attribute first, second;
  if (matchPattern(select.getTrueValue(), m_Constant(&first)) &&
      matchPattern(select.getFalseValue(), m_Constant(&second)) &&
      first == second)
    return select.getTrueValue();

  auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test)
    return nullptr;
  std::optional<IndexExpr> a = find(test.getLhs()), b = find(test.getRhs()),
                           ifTrue = find(select.getTrueValue()),
                           ifFalse = find(select.getFalseValue());
  if (!a || !b || !ifTrue || !ifFalse)
    return nullptr;
  // A broadcast that does not know its sizes reads at `n == 1 ? 0 : i`.
  if (std::optional<Size> extent = getAsSize(*a);
      extent && test.getPredicate() == CmpIPredicate::eq && *b == 1 &&
      *ifTrue == 0 && ifFalse->isWithin(*extent))
    return select.getFalseValue();

  std::optional<AcceptedOrders> orders =
      AcceptedOrders::of(test.getPredicate(), *a, *b);
  bool isInOrder = ifTrue == a && ifFalse == b;
  if (!orders || orders->less == orders->more ||
      !(isInOrder || (ifTrue == b && ifFalse == a)))
    return nullptr;
  std::optional<IndexExpr> extreme =
      findExtreme(*a, *b, /*isMax=*/orders->more == isInOrder);
  return extreme ? materialize(*extreme, select.getType()) : Value();
}

Value ScalarConverter::simplify(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return simplifySelect(select);
  if (op->getNumResults() != 1 || op->getNumOperands() == 0)
    return nullptr;
  Type type = op->getResult(0).getType();
  std::optional<IndexExpr> a = find(op->getOperands().front()),
                           b = find(op->getOperands().back());
  if (!a || !b)
    return nullptr;
  if (auto test = dyn_cast<arith::CmpIOp>(op)) {
    std::optional<bool> answer = decide(test.getPredicate(), *a, *b);
    return answer ? arith::ConstantOp::create(te, te.getBoolAttr(*answer))
                  : Value();
  }
  if (!isSizeType(type))
    return nullptr;
  std::optional<IndexExpr> result =
      isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) ? a
                                                        : evaluate(op, *a, *b);
  return result ? materialize(*result, type) : Value();
}

//===----------------------------------------------------------------------===//
// Converting ops
//===----------------------------------------------------------------------===//

std::optional<IndexExpr> ScalarConverter::find(Value value) const {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  return te.sizes.find(value);
}

Value ScalarConverter::materialize(const IndexExpr &expr, Type type) {
  Value value = place == Place::InBody ? expr.materialize(te, te.getLoc())
                                       : getAsSize(expr)->getValue(te);
  value = te.castTo(value, type);
  known[value] = expr;
  return value;
}

void ScalarConverter::bind(Value old, Value value) {
  mapping.map(old, te.castTo(value, old.getType()));
}

void ScalarConverter::bind(Value old, const IndexExpr &expr) {
  mapping.map(old, materialize(expr, old.getType()));
}

Value ScalarConverter::lookup(Value old) const {
  return mapping.contains(old) ? mapping.lookup(old) : te.lookup(old);
}

Value ScalarConverter::convertDim(tensor::DimOp dim) {
  Sizes shape = te.getShape(dim.getSource());
  Value axis = lookup(dim.getIndex());
  if (std::optional<int64_t> fixed = getConstantIntValue(axis);
      fixed && uint64_t(*fixed) < shape.size())
    return materialize(shape[*fixed], dim.getType());
  return te.pick(axis, llvm::map_to_vector(shape, [&](const Size &size) {
                   return materialize(size, dim.getType());
                 }));
}

void ScalarConverter::convert(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return bind(dim, convertDim(dim));
  if (auto rank = dyn_cast<tensor::RankOp>(op))
    return bind(rank, IndexExpr(rank.getTensor().getType().getRank()));
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    IndexExprs subscripts;
    for (Value old : extract.getIndices())
      subscripts.push_back(
          find(lookup(old)).value_or(IndexExpr::unknown(lookup(old))));
    return bind(extract, te.read(te.lookup(extract.getTensor()), subscripts));
  }

  IRMapping operands;
  for (Value old : op->getOperands())
    operands.map(old, lookup(old));
  Operation *clone = te.clone(*op, operands);
  SmallVector<Value> results;
  if (Value simpler = simplify(clone))
    results.push_back(simpler);
  else if (failed(te.tryFold(clone, results)))
    results.clear();
  if (results.empty())
    llvm::append_range(results, clone->getResults());
  else
    clone->erase();
  mapping.map(op->getResults(), results);
}

void ScalarConverter::convertAssertion(cf::AssertOp assertion) {
  using Relation = SizeChecks::Relation;
  std::string message = escapeBraces(assertion.getMsg());
  Value holds = lookup(assertion.getArg());
  auto test = holds.getDefiningOp<arith::CmpIOp>();
  std::optional<Size> a = test ? te.sizes.find(test.getLhs()) : std::nullopt;
  std::optional<Size> b = test ? te.sizes.find(test.getRhs()) : std::nullopt;
  std::optional<AcceptedOrders> orders =
      a && b && canAdd(*a, *b) ? AcceptedOrders::of(test.getPredicate(), *a, *b)
                               : std::nullopt;
  if (!orders || (orders->less && orders->more))
    return te.sizes.scalars.check({&te.sizes.scalars, holds, dsl::DType::Bool},
                                  message);
  if (orders->more)
    std::swap(a, b);
  te.sizes.require(*a + !orders->equal,
                   orders->less || orders->more ? Relation::AtMost
                                                : Relation::Equal,
                   *b, message, {});
}
