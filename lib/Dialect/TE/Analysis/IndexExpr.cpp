//===- IndexExpr.cpp - Index arithmetic that knows its ranges -------------===//

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"

#include "mlir/Dialect/Affine/Utils.h"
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
  Size coefficient;
  IndexExpr dividend;
  Size divisor;
};

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

IndexExpr IndexExpr::variable(Value value, const Size &extent) {
  assert(extent != ShapedType::kDynamic && "the size has no value");
  IndexExpr expr;
  if (!extent.isStatic() || !extent.isAtMost(1))
    expr.terms.push_back({1, value, nullptr, extent});
  return expr;
}

IndexExpr IndexExpr::unknown(Value value) {
  IndexExpr expr;
  expr.terms.push_back({1, value, nullptr, 0});
  return expr;
}

IndexExpr IndexExpr::fromAffine(AffineExpr expr, ArrayRef<IndexExpr> dims,
                                ArrayRef<Size> symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return Size::fromAffine(expr, symbols);

  IndexExpr lhs = fromAffine(binary.getLHS(), dims, symbols);
  IndexExpr rhs = fromAffine(binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return rhs.terms.empty() ? lhs * rhs.base : rhs * lhs.base;
  case AffineExprKind::Mod:
    return lhs.mod(rhs.base);
  case AffineExprKind::CeilDiv:
    return (lhs + (rhs.base - 1)).floorDiv(rhs.base);
  default:
    return lhs.floorDiv(rhs.base);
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
  like->coefficient = like->coefficient + term.coefficient;
  if (like->coefficient == 0)
    terms.erase(like);
}

Size IndexExpr::getCoefficient(const Term &term) const {
  for (const Term &own : terms)
    if (own.isLike(term))
      return own.coefficient;
  return 0;
}

IndexExpr IndexExpr::operator+(const IndexExpr &other) const {
  IndexExpr sum = *this;
  sum.base = base + other.base;
  for (const Term &term : other.terms)
    sum.add(term);
  return sum;
}

IndexExpr IndexExpr::operator-(const IndexExpr &other) const {
  return *this + other * -1;
}

IndexExpr IndexExpr::operator*(const Size &factor) const {
  IndexExpr product = base * factor;
  for (Term term : terms) {
    term.coefficient = term.coefficient * factor;
    if (term.coefficient != 0)
      product.terms.push_back(std::move(term));
  }
  return product;
}

bool IndexExpr::operator==(const IndexExpr &other) const {
  return this == &other ||
         (base == other.base && terms.size() == other.terms.size() &&
          llvm::all_of(terms, [&](const Term &term) {
            return other.getCoefficient(term) == term.coefficient;
          }));
}

/// Returns `whole` and `rest` such that this is `whole * divisor + rest`.
std::pair<IndexExpr, IndexExpr>
IndexExpr::splitMultiples(const Size &divisor) const {
  std::pair<IndexExpr, IndexExpr> parts = base.divide(divisor);
  for (Term term : terms) {
    std::optional<Size> times = term.coefficient.divideExactly(divisor);
    term.coefficient = times.value_or(term.coefficient);
    (times ? parts.first : parts.second).terms.push_back(std::move(term));
  }
  return parts;
}

/// The quotient of all that is in `range`, if that is one number.
static std::optional<int64_t> getOnlyQuotient(const IndexRange &range,
                                              const Size &divisor) {
  if (Size(0).isAtMost(range.min) && range.max.isAtMost(divisor - 1))
    return 0;
  std::optional<int64_t> known = divisor.getConstant();
  if (!known || !range.min.isStatic() || !range.max.isStatic())
    return std::nullopt;
  int64_t least = divideFloorSigned(range.min.getStatic(), *known);
  if (least != divideFloorSigned(range.max.getStatic(), *known))
    return std::nullopt;
  return least;
}

/// A positive factor of both, which may be 1.
static Size getCommonFactor(const Size &coefficient, const Size &divisor) {
  if (coefficient.isStatic() && divisor.isStatic())
    return std::gcd(coefficient.getStatic() % divisor.getStatic(),
                    divisor.getStatic());
  return Size(0).isAtMost(coefficient) && divisor.divideExactly(coefficient)
             ? coefficient
             : 1;
}

/// `a * b + c`, unless it may overflow in a way that no tensor's size explains.
static std::optional<Size> multiplyAndAdd(const Size &a, const Size &b,
                                          const Size &c) {
  if (a.isStatic() && b.isStatic() && c.isStatic())
    return llvm::checkedMulAdd(a.getStatic(), b.getStatic(), c.getStatic());
  auto getMagnitude = [](const Size &size) {
    Size ones = size.substitute([](const Symbol &) { return Size(1); });
    return std::abs(double(ones.getStatic()));
  };
  if (getMagnitude(a) * getMagnitude(b) + getMagnitude(c) > 0x1p60)
    return std::nullopt;
  return a * b + c;
}

IndexExpr IndexExpr::floorDiv(const Size &divisor) const {
  if (divisor.isStatic() && divisor.isAtMost(1))
    return *this;
  auto [whole, rest] = splitMultiples(divisor);
  if (std::optional<IndexRange> range = rest.getRange())
    if (std::optional<int64_t> only = getOnlyQuotient(*range, divisor))
      return whole + *only;

  // (g * a + b) / (g * h) is (a + b / g) / h, which helps if b / g vanishes.
  for (const Term &term : rest.terms) {
    Size factor = getCommonFactor(term.coefficient, divisor);
    if (factor == 1)
      continue;
    auto [high, low] = rest.splitMultiples(factor);
    IndexExpr reduced = high + low.floorDiv(factor);
    if (reduced.countTerms() <= high.countTerms())
      return whole + reduced.floorDiv(divisor.divide(factor).first);
  }

  // (x / a + k) / b is (x + k * a) / (a * b).
  Term quotient = {1, nullptr, nullptr, divisor};
  if (rest.terms.size() == 1 && rest.terms[0].dividend &&
      rest.terms[0].coefficient == 1)
    if (auto both = multiplyAndAdd(rest.terms[0].bound, divisor, 0)) {
      quotient.bound = *both;
      rest = *rest.terms[0].dividend + rest.base * rest.terms[0].bound;
    }
  quotient.dividend = std::make_shared<IndexExpr>(rest);
  whole.add(quotient);
  return whole;
}

IndexExpr IndexExpr::mod(const Size &divisor) const {
  return divisor == 0 ? 0 : *this - floorDiv(divisor) * divisor;
}

IndexExpr IndexExpr::substitute(ValueRange from, ArrayRef<IndexExpr> to) const {
  IndexExpr result = base;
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
                               ArrayRef<Size> shape) {
  IndexExpr offset;
  for (auto [subscript, extent] : llvm::zip_equal(subscripts, shape))
    offset = offset * extent + subscript;
  return offset;
}

IndexExprs ingle::te::delinearize(const IndexExpr &offset,
                                  ArrayRef<Size> shape) {
  IndexExprs subscripts(shape.size());
  if (llvm::is_contained(shape, 0))
    return subscripts;
  // Each quotient is taken from the last, so that `linearize` cancels them.
  size_t outermost =
      shape.take_while([](const Size &size) { return size == 1; }).size();
  IndexExpr rest = offset;
  for (size_t axis : llvm::reverse(llvm::seq(outermost, shape.size()))) {
    IndexExpr outer = axis == outermost ? 0 : rest.floorDiv(shape[axis]);
    subscripts[axis] = rest - outer * shape[axis];
    rest = outer;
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
    auto extract = [&](const IndexExpr &dividend, const Size &divisor) {
      Size coefficient = rest.getCoefficient(quotient);
      std::optional<Size> factor = (coefficient * -1).divideExactly(divisor);
      if (coefficient == 0 || !factor ||
          llvm::any_of(dividend.terms, [&](const Term &term) {
            return rest.getCoefficient(term) != term.coefficient * *factor;
          }))
        return;
      rest = rest - dividend * *factor;
      rest.add({coefficient * -1, nullptr, quotient.dividend, quotient.bound});
      found.push_back({*factor, dividend, divisor});
    };
    extract(*quotient.dividend, quotient.bound);

    // (x / a) mod b is x / a - b * (x / (a * b)).
    for (Term finer : terms) {
      if (!finer.dividend || !(*finer.dividend == *quotient.dividend))
        continue;
      std::optional<Size> ratio = quotient.bound.divideExactly(finer.bound);
      if (!ratio || ratio == 1)
        continue;
      finer.coefficient = 1;
      IndexExpr dividend;
      dividend.add(finer);
      extract(dividend, *ratio);
    }
  }
  return rest;
}

std::optional<int64_t> IndexExpr::getConstant() const {
  return terms.empty() ? base.getConstant() : std::nullopt;
}

bool IndexExpr::isStatic() const {
  return base.isStatic() && llvm::all_of(terms, [](const Term &term) {
           return term.coefficient.isStatic() && term.bound.isStatic() &&
                  (!term.dividend || term.dividend->isStatic());
         });
}

/// The range of the variable or the quotient, without the coefficient.
std::optional<IndexRange> IndexExpr::Term::getFactorRange() const {
  if (variable)
    return bound == 0 ? std::nullopt : std::optional(IndexRange{0, bound - 1});
  std::optional<IndexRange> range = dividend->getRange();
  if (!range)
    return range;
  auto [least, belowLeast] = range->min.divide(bound);
  auto [most, belowMost] = range->max.divide(bound);
  if (bound.isStatic() && belowLeast.isStatic() && belowMost.isStatic())
    return IndexRange{least, most};
  if (!Size(0).isAtMost(range->min))
    return std::nullopt;
  std::optional<Size> count = (range->max + 1).divideExactly(bound);
  return IndexRange{0, count ? *count - 1 : range->max};
}

std::optional<IndexRange> IndexExpr::getRange() const {
  SmallVector<Remainder, 2> remainders;
  IndexExpr rest = extractRemainders(remainders);
  IndexRange sum = {rest.base, rest.base};
  auto include = [&](IndexRange range, const Size &coefficient) {
    if (coefficient.isAtMost(0))
      std::swap(range.min, range.max);
    else if (!Size(0).isAtMost(coefficient))
      return false;
    auto min = multiplyAndAdd(range.min, coefficient, sum.min);
    auto max = multiplyAndAdd(range.max, coefficient, sum.max);
    if (min && max)
      sum = {*min, *max};
    return min && max;
  };

  for (const Remainder &remainder : remainders)
    if (!include({0, remainder.divisor - 1}, remainder.coefficient))
      return std::nullopt;
  for (const Term &term : rest.terms) {
    std::optional<IndexRange> range = term.getFactorRange();
    if (!range || !include(*range, term.coefficient))
      return std::nullopt;
  }
  return sum;
}

/// Whether `divisor` is 0 only if one of these extents is.
static bool isPositiveWithin(const Size &divisor, ArrayRef<Size> extents) {
  if (Size(1).isAtMost(divisor) || llvm::any_of(extents, [&](const Size &own) {
        return own.isAtMost(divisor);
      }))
    return true;
  // Constant factors do not matter to that.
  Size ones = divisor.substitute([](const Symbol &) { return Size(1); });
  Size points = getProduct(extents) * std::max<int64_t>(ones.getStatic(), 1);
  return points.divideExactly(divisor).has_value();
}

bool IndexExpr::isWithin(const Size &extent) const {
  std::optional<IndexRange> range = getRange();
  if (!range || !Size(0).isAtMost(range->min) ||
      !range->max.isAtMost(extent - 1))
    return false;

  // `i mod n` has the range from 0 to n - 1, which is empty if n is 0. It is
  // within n then only if `i` has no value either.
  Sizes extents, divisors;
  llvm::SmallDenseSet<Value> seen;
  for (SmallVector<const IndexExpr *> rest = {this}; !rest.empty();)
    for (const Term &term : rest.pop_back_val()->terms) {
      if (term.dividend)
        rest.push_back(term.dividend.get());
      if (!term.bound.isStatic() &&
          (term.dividend || seen.insert(term.variable).second))
        (term.dividend ? divisors : extents).push_back(term.bound);
    }
  return llvm::all_of(divisors, [&](const Size &divisor) {
    return isPositiveWithin(divisor, extents);
  });
}

std::optional<Size> IndexExpr::getStride(Value variable) const {
  Size stride = 0;
  for (const Term &term : terms) {
    if (term.dividend && term.dividend->uses(variable))
      return std::nullopt;
    if (term.variable == variable)
      stride = term.coefficient;
  }
  return stride;
}

int64_t IndexExpr::getPeriod(Value variable) const {
  constexpr int64_t kMaxPeriod = 1 << 20;
  int64_t period = 1;
  for (const Term &term : terms) {
    if (!term.dividend || !term.dividend->uses(variable))
      continue;
    int64_t divisor = term.bound.getConstant().value_or(0);
    if (divisor > kMaxPeriod)
      return 0;
    int64_t own = term.dividend->getPeriod(variable) * divisor;
    period = std::lcm(period, own);
    if (period > kMaxPeriod)
      return 0;
  }
  return period;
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

int64_t IndexExpr::countTerms() const {
  int64_t count = terms.size();
  for (const Term &term : terms)
    if (term.dividend)
      count += term.dividend->countTerms();
  return count;
}

//===----------------------------------------------------------------------===//
// Conversion to IR
//===----------------------------------------------------------------------===//

AffineExpr IndexExpr::toAffine(MLIRContext *context, SetVector<Value> &dims,
                               Symbols &symbols) const {
  auto convert = [&](const Size &size) {
    return size.toAffine(context, symbols);
  };
  SmallVector<Remainder, 2> remainders;
  IndexExpr rest = extractRemainders(remainders);
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Term &term : rest.terms) {
    AffineExpr factor;
    if (term.dividend) {
      factor = term.dividend->toAffine(context, dims, symbols);
      factor = factor.floorDiv(convert(term.bound));
    } else {
      dims.insert(term.variable);
      factor = getAffineDimExpr(llvm::find(dims, term.variable) - dims.begin(),
                                context);
    }
    sum = sum + factor * convert(term.coefficient);
  }
  for (const auto &[coefficient, dividend, divisor] : remainders) {
    AffineExpr factor = dividend.toAffine(context, dims, symbols);
    factor = factor % convert(divisor);
    sum = sum + factor * convert(coefficient);
  }
  return sum + convert(rest.base);
}

std::pair<AffineMap, SmallVector<Value>>
ingle::te::toAffineMap(MLIRContext *context, ArrayRef<IndexExpr> subscripts) {
  SetVector<Value> dims;
  Symbols symbols;
  auto exprs = llvm::map_to_vector(subscripts, [&](const IndexExpr &subscript) {
    return subscript.toAffine(context, dims, symbols);
  });
  AffineMap map = AffineMap::get(dims.size(), symbols.size(), exprs, context);
  SmallVector<Value> operands = dims.takeVector();
  for (const Symbol &symbol : symbols)
    operands.push_back(symbol.getValue());
  return {map, operands};
}

IndexExprs ingle::te::fromAffineMap(AffineMap map, ValueRange operands,
                                    function_ref<IndexExpr(Value)> getDim) {
  IndexExprs dims =
      llvm::map_to_vector<4>(operands.take_front(map.getNumDims()), getDim);
  Sizes symbols =
      llvm::map_to_vector<4>(operands.drop_front(map.getNumDims()), Size::of);
  return llvm::map_to_vector<4>(map.getResults(), [&](AffineExpr expr) {
    return IndexExpr::fromAffine(expr, dims, symbols);
  });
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

Value IndexExpr::materialize(OpBuilder &builder, Location loc,
                             SymbolValues symbols) const {
  auto number = [&](const Size &size) -> Value {
    if (size.isStatic())
      return arith::ConstantIndexOp::create(builder, loc, size.getStatic());
    Symbols used;
    AffineExpr expr = size.toAffine(builder.getContext(), used);
    return affine::expandAffineExpr(
        builder, loc, expr, {},
        llvm::map_to_vector(used, [&](const Symbol &symbol) {
          return symbols ? symbols(symbol) : symbol.getValue();
        }));
  };
  std::multimap<unsigned, Value> summands;
  for (const Term &term : terms) {
    Value value = term.variable;
    unsigned depth = value ? getDepth(value) : 0;
    if (term.dividend) {
      for (Value variable : term.dividend->getVariables())
        depth = std::max(depth, getDepth(variable));
      std::optional<IndexRange> range = term.dividend->getRange();
      auto divide = range && Size(0).isAtMost(range->min)
                        ? combine<arith::DivUIOp>
                        : combine<arith::FloorDivSIOp>;
      value = term.dividend->materialize(builder, loc, symbols);
      Value divisor = number(term.bound);
      if (!Size(1).isAtMost(term.bound))
        divisor = arith::MaxSIOp::create(builder, loc, divisor, number(1));
      value = divide(builder, loc, value, divisor);
    }
    if (term.coefficient != 1)
      value =
          combine<arith::MulIOp>(builder, loc, value, number(term.coefficient));
    summands.emplace(depth, value);
  }
  // The constant comes last, where it can become an address's displacement.
  if (base != 0 || summands.empty())
    summands.emplace(std::numeric_limits<unsigned>::max(), number(base));

  Value sum = summands.begin()->second;
  for (auto [depth, value] : llvm::drop_begin(summands))
    sum = combine<arith::AddIOp>(builder, loc, sum, value);
  return sum;
}
