//===- IndexExpr.cpp - Index arithmetic that knows its ranges -------------===//

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/MathExtras.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace ingle::te;
using llvm::divideFloorSigned;

/// `coefficient * (dividend mod divisor)`.
struct IndexExpr::Remainder {
  int64_t coefficient;
  IndexExpr dividend;
  int64_t divisor;
};

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

// Coefficients wrap, as the generated code's arithmetic does.
static int64_t wrappingAdd(int64_t a, int64_t b) { return uint64_t(a) + b; }
static int64_t wrappingMul(int64_t a, int64_t b) { return uint64_t(a) * b; }

IndexExpr IndexExpr::variable(Value value, int64_t extent) {
  IndexExpr expr;
  if (ShapedType::isDynamic(extent) || extent > 1)
    expr.terms.push_back({1, value, nullptr, extent});
  return expr;
}

IndexExpr IndexExpr::fromAffine(AffineExpr expr, ArrayRef<IndexExpr> dims) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();

  auto binary = cast<AffineBinaryOpExpr>(expr);
  IndexExpr lhs = fromAffine(binary.getLHS(), dims);
  IndexExpr rhs = fromAffine(binary.getRHS(), dims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return rhs.terms.empty() ? lhs * rhs.constant : rhs * lhs.constant;
  case AffineExprKind::Mod:
    return lhs.mod(rhs.constant);
  case AffineExprKind::CeilDiv:
    return (lhs + (rhs.constant - 1)).floorDiv(rhs.constant);
  default:
    return lhs.floorDiv(rhs.constant);
  }
}

bool IndexExpr::Term::isLike(const Term &other) const {
  if (variable || other.variable)
    return variable == other.variable;
  return bound == other.bound && *dividend == *other.dividend;
}

void IndexExpr::add(const Term &term) {
  auto *like = llvm::find_if(terms, [&](Term &t) { return t.isLike(term); });
  if (like == terms.end()) {
    if (term.coefficient != 0)
      terms.push_back(term);
    return;
  }
  like->coefficient = wrappingAdd(like->coefficient, term.coefficient);
  if (like->coefficient == 0)
    terms.erase(like);
}

int64_t IndexExpr::getCoefficient(const Term &term) const {
  for (const Term &own : terms)
    if (own.isLike(term))
      return own.coefficient;
  return 0;
}

IndexExpr IndexExpr::operator+(const IndexExpr &other) const {
  IndexExpr sum = *this;
  sum.constant = wrappingAdd(constant, other.constant);
  for (const Term &term : other.terms)
    sum.add(term);
  return sum;
}

IndexExpr IndexExpr::operator-(const IndexExpr &other) const {
  return *this + other * -1;
}

IndexExpr IndexExpr::operator*(int64_t factor) const {
  IndexExpr product = wrappingMul(constant, factor);
  for (Term term : terms) {
    term.coefficient = wrappingMul(term.coefficient, factor);
    if (term.coefficient != 0)
      product.terms.push_back(std::move(term));
  }
  return product;
}

bool IndexExpr::operator==(const IndexExpr &other) const {
  return this == &other ||
         (constant == other.constant && terms.size() == other.terms.size() &&
          llvm::all_of(terms, [&](const Term &term) {
            return other.getCoefficient(term) == term.coefficient;
          }));
}

/// Returns `whole` and `rest` such that this is `whole * divisor + rest`.
std::pair<IndexExpr, IndexExpr>
IndexExpr::splitMultiples(int64_t divisor) const {
  IndexExpr whole = divideFloorSigned(constant, divisor);
  IndexExpr rest = llvm::mod(constant, divisor);
  for (Term term : terms) {
    if (term.coefficient % divisor != 0) {
      rest.terms.push_back(std::move(term));
      continue;
    }
    term.coefficient /= divisor;
    whole.terms.push_back(std::move(term));
  }
  return {whole, rest};
}

IndexExpr IndexExpr::floorDiv(int64_t divisor) const {
  assert(divisor > 0 && "the verifier allows positive divisors only");
  auto [whole, rest] = splitMultiples(divisor);
  if (std::optional<IndexRange> range = rest.getRange()) {
    int64_t least = divideFloorSigned(range->min, divisor);
    if (least == divideFloorSigned(range->max, divisor))
      return whole + least;
  }

  // (g * a + b) / (g * h) is (a + b / g) / h, which helps if b / g vanishes.
  for (const Term &term : rest.terms) {
    int64_t factor = std::gcd(term.coefficient % divisor, divisor);
    if (factor == 1)
      continue;
    auto [high, low] = rest.splitMultiples(factor);
    IndexExpr reduced = high + low.floorDiv(factor);
    if (reduced.getSize() <= high.getSize())
      return whole + reduced.floorDiv(divisor / factor);
  }

  // (x / a + k) / b is (x + k * a) / (a * b).
  const Term &first = rest.terms.front();
  if (rest.terms.size() == 1 && first.dividend && first.coefficient == 1)
    if (std::optional<int64_t> both = llvm::checkedMul(first.bound, divisor)) {
      IndexExpr merged;
      merged.terms.push_back(
          {1, nullptr,
           std::make_shared<IndexExpr>(*first.dividend +
                                       rest.constant * first.bound),
           *both});
      return whole + merged;
    }

  whole.add({1, nullptr, std::make_shared<IndexExpr>(rest), divisor});
  return whole;
}

IndexExpr IndexExpr::mod(int64_t divisor) const {
  return *this - floorDiv(divisor) * divisor;
}

IndexExpr IndexExpr::substitute(ValueRange from, ArrayRef<IndexExpr> to) const {
  IndexExpr result = constant;
  for (const Term &term : terms) {
    if (term.dividend) {
      result =
          result + term.dividend->substitute(from, to).floorDiv(term.bound) *
                       term.coefficient;
      continue;
    }
    auto found = llvm::find(from, term.variable);
    if (found == from.end())
      result.add(term);
    else
      result = result + to[found - from.begin()] * term.coefficient;
  }
  return result;
}

IndexExpr ingle::te::linearize(ArrayRef<IndexExpr> subscripts,
                               ArrayRef<int64_t> shape) {
  IndexExpr offset;
  for (auto [subscript, extent] : llvm::zip_equal(subscripts, shape))
    offset = offset * extent + subscript;
  return offset;
}

IndexExprs ingle::te::delinearize(const IndexExpr &offset,
                                  ArrayRef<int64_t> shape) {
  IndexExprs subscripts(shape.size());
  int64_t size = ShapedType::getNumElements(shape), stride = size;
  for (auto [subscript, extent] : llvm::zip_equal(subscripts, shape)) {
    if (size == 0 || extent == 1)
      continue;
    bool isOutermost = stride == size;
    stride /= extent;
    subscript = offset.floorDiv(stride);
    if (!isOutermost)
      subscript = subscript.mod(extent);
  }
  return subscripts;
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

/// Finds the remainders that are spelled out in the terms, and returns the
/// rest.
IndexExpr
IndexExpr::extractRemainders(SmallVectorImpl<Remainder> &found) const {
  IndexExpr rest = *this;
  for (const Term &quotient : terms) {
    if (!quotient.dividend)
      continue;
    auto extract = [&](const IndexExpr &dividend, int64_t divisor) {
      int64_t coefficient = rest.getCoefficient(quotient);
      if (coefficient == 0 || coefficient % divisor != 0)
        return;
      int64_t factor = wrappingMul(coefficient / divisor, -1);
      if (llvm::any_of(dividend.terms, [&](const Term &term) {
            return rest.getCoefficient(term) !=
                   wrappingMul(term.coefficient, factor);
          }))
        return;
      rest = rest - dividend * factor;
      rest.add({wrappingMul(coefficient, -1), nullptr, quotient.dividend,
                quotient.bound});
      found.push_back({factor, dividend, divisor});
    };
    extract(*quotient.dividend, quotient.bound);

    // (x / a) mod b is x / a - b * (x / (a * b)).
    for (Term finer : terms) {
      if (!finer.dividend || finer.bound >= quotient.bound ||
          quotient.bound % finer.bound != 0 ||
          !(*finer.dividend == *quotient.dividend))
        continue;
      finer.coefficient = 1;
      IndexExpr dividend;
      dividend.add(finer);
      extract(dividend, quotient.bound / finer.bound);
    }
  }
  return rest;
}

std::optional<int64_t> IndexExpr::getConstant() const {
  return terms.empty() ? std::optional(constant) : std::nullopt;
}

std::optional<IndexRange> IndexExpr::getRange() const {
  SmallVector<Remainder, 2> remainders;
  IndexExpr rest = extractRemainders(remainders);
  IndexRange sum = {rest.constant, rest.constant};
  auto include = [&](IndexRange range, int64_t coefficient) {
    if (coefficient < 0)
      std::swap(range.min, range.max);
    auto min = llvm::checkedMulAdd(range.min, coefficient, sum.min);
    auto max = llvm::checkedMulAdd(range.max, coefficient, sum.max);
    if (min && max)
      sum = {*min, *max};
    return min && max;
  };

  for (const Remainder &remainder : remainders)
    if (!include({0, remainder.divisor - 1}, remainder.coefficient))
      return std::nullopt;
  for (const Term &term : rest.terms) {
    std::optional<IndexRange> range;
    if (term.dividend) {
      range = term.dividend->getRange();
      if (range)
        range = {divideFloorSigned(range->min, term.bound),
                 divideFloorSigned(range->max, term.bound)};
    } else if (ShapedType::isStatic(term.bound)) {
      range = {0, term.bound - 1};
    }
    if (!range || !include(*range, term.coefficient))
      return std::nullopt;
  }
  return sum;
}

bool IndexExpr::isWithin(int64_t extent) const {
  std::optional<IndexRange> range = getRange();
  return range && range->min >= 0 && range->max < extent;
}

std::optional<int64_t> IndexExpr::getStride(Value variable) const {
  int64_t stride = 0;
  for (const Term &term : terms) {
    if (term.dividend && term.dividend->uses(variable))
      return std::nullopt;
    if (term.variable == variable)
      stride = term.coefficient;
  }
  return stride;
}

SetVector<Value> IndexExpr::getVariables() const {
  SetVector<Value> variables;
  for (const Term &term : terms) {
    if (term.dividend)
      variables.insert_range(term.dividend->getVariables());
    else
      variables.insert(term.variable);
  }
  return variables;
}

int64_t IndexExpr::getSize() const {
  int64_t size = terms.size();
  for (const Term &term : terms)
    if (term.dividend)
      size += term.dividend->getSize();
  return size;
}

//===----------------------------------------------------------------------===//
// Conversion to IR
//===----------------------------------------------------------------------===//

AffineExpr IndexExpr::toAffine(MLIRContext *context,
                               SetVector<Value> &dims) const {
  SmallVector<Remainder, 2> remainders;
  IndexExpr rest = extractRemainders(remainders);
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Term &term : rest.terms) {
    AffineExpr factor;
    if (term.dividend) {
      factor = term.dividend->toAffine(context, dims).floorDiv(term.bound);
    } else {
      dims.insert(term.variable);
      factor = getAffineDimExpr(llvm::find(dims, term.variable) - dims.begin(),
                                context);
    }
    sum = sum + factor * term.coefficient;
  }
  for (const auto &[coefficient, dividend, divisor] : remainders)
    sum = sum + dividend.toAffine(context, dims) % divisor * coefficient;
  return sum + rest.constant;
}

/// How deep in loops a value is defined. Vectors count as deepest of all.
static unsigned getDepth(Value value) {
  if (isa<VectorType>(value.getType()))
    return std::numeric_limits<unsigned>::max();
  unsigned depth = 0;
  for (Operation *op = value.getParentBlock()->getParentOp(); op;
       op = op->getParentOp())
    ++depth;
  return depth;
}

template <typename OpT>
static Value combine(OpBuilder &builder, Location loc, Value lhs, Value rhs) {
  if (isa<VectorType>(lhs.getType()) && !isa<VectorType>(rhs.getType()))
    rhs = vector::BroadcastOp::create(builder, loc, lhs.getType(), rhs);
  if (isa<VectorType>(rhs.getType()) && !isa<VectorType>(lhs.getType()))
    lhs = vector::BroadcastOp::create(builder, loc, rhs.getType(), lhs);
  return OpT::create(builder, loc, lhs, rhs);
}

Value IndexExpr::materialize(OpBuilder &builder, Location loc) const {
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  std::multimap<unsigned, Value> summands;
  for (const Term &term : terms) {
    Value value = term.variable;
    unsigned depth = value ? getDepth(value) : 0;
    if (term.dividend) {
      for (Value variable : term.dividend->getVariables())
        depth = std::max(depth, getDepth(variable));
      std::optional<IndexRange> range = term.dividend->getRange();
      auto divide = range && range->min >= 0 ? combine<arith::DivUIOp>
                                             : combine<arith::FloorDivSIOp>;
      value = term.dividend->materialize(builder, loc);
      value = divide(builder, loc, value, number(term.bound));
    }
    if (term.coefficient != 1)
      value =
          combine<arith::MulIOp>(builder, loc, value, number(term.coefficient));
    summands.emplace(depth, value);
  }
  // The constant comes last, where it can become an address's displacement.
  if (constant != 0 || summands.empty())
    summands.emplace(std::numeric_limits<unsigned>::max(), number(constant));

  Value sum = summands.begin()->second;
  for (auto [depth, value] : llvm::drop_begin(summands))
    sum = combine<arith::AddIOp>(builder, loc, sum, value);
  return sum;
}
