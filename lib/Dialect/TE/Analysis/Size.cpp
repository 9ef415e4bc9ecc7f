//===- Size.cpp - Extents as polynomials in run-time sizes ----------------===//

#include "ingle/Dialect/TE/Analysis/Size.h"

#include "ingle/Dialect/TE/Analysis/Quotient.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Reading sizes from the IR
//===----------------------------------------------------------------------===//

std::optional<Quotient> Quotient::of(Value value) {
  auto op = value.getDefiningOp<SizeOp>();
  if (!op || op.getMap().getResult(0).getKind() != AffineExprKind::FloorDiv)
    return std::nullopt;
  auto expr = cast<AffineBinaryOpExpr>(op.getMap().getResult(0));
  return Quotient{Size::fromAffine(expr.getLHS(), llvm::map_to_vector(
                                                      op.getSizes(), Size::of)),
                  cast<AffineConstantExpr>(expr.getRHS()).getValue()};
}

/// Working out a compute's other axes too would double the time with each layer
/// that takes its extents from the last.
static Size getSizeOfAxis(Value tensor, unsigned axis) {
  auto type = cast<ShapedType>(tensor.getType());
  auto compute = tensor.getDefiningOp<ComputeOp>();
  if (!compute || !type.isDynamicDim(axis))
    return getSizes(tensor)[axis];
  Value extent = compute.getDynamicExtents()[type.getDynamicDimIndex(axis)];
  return toSizes(ShapedType::kDynamic, extent).front();
}

Size Size::of(Value value) {
  if (std::optional<int64_t> known = getConstantIntValue(value))
    return *known;
  if (auto dim = value.getDefiningOp<tensor::DimOp>())
    if (std::optional<int64_t> axis = dim.getConstantIndex();
        axis && dim.getSource().getType().hasRank() &&
        uint64_t(*axis) < dim.getSource().getType().getShape().size())
      return getSizeOfAxis(dim.getSource(), *axis);
  auto op = value.getDefiningOp<SizeOp>();
  if (!op || op.getMap().getResult(0).getKind() == AffineExprKind::FloorDiv)
    return Size(Symbol{value});
  return fromAffine(op.getMap().getResult(0),
                    llvm::map_to_vector(op.getSizes(), of));
}

Size Size::fromAffine(AffineExpr expr, ArrayRef<Size> symbols) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return number.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Size lhs = fromAffine(binary.getLHS(), symbols);
  Size rhs = fromAffine(binary.getRHS(), symbols);
  return expr.getKind() == AffineExprKind::Add ? lhs + rhs : lhs * rhs;
}

/// A tensor that has the same shape as `tensor` and is made earlier, or null.
static Value getEarlierOfShape(Value tensor) {
  if (auto scatter = tensor.getDefiningOp<ScatterOp>())
    return scatter.getDestination();
  if (auto op = tensor.getDefiningOp<DestinationStyleOpInterface>())
    return op.getTiedOpOperand(cast<OpResult>(tensor))->get();
  auto carried = dyn_cast<BlockArgument>(tensor);
  auto loop = dyn_cast_if_present<scf::ForOp>(
      carried ? carried.getOwner()->getParentOp() : tensor.getDefiningOp());
  if (!loop || !loop->hasAttr(kKeepsShapesAttr))
    return nullptr;
  return (carried ? loop.getTiedLoopInit(carried)
                  : loop.getTiedLoopInit(cast<OpResult>(tensor)))
      ->get();
}

Sizes te::getSizes(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  if (type.hasStaticShape())
    return toSizes(type.getShape());
  while (Value earlier = getEarlierOfShape(tensor))
    tensor = earlier;
  if (auto compute = tensor.getDefiningOp<ComputeOp>())
    return toSizes(type.getShape(), compute.getDynamicExtents());
  if (auto scan = tensor.getDefiningOp<ScanOp>())
    return toSizes(type.getShape(), scan.getDynamicExtents());
  if (auto attention = tensor.getDefiningOp<AttentionOp>())
    return toSizes(type.getShape(), attention.getDynamicExtents());
  if (auto sort = tensor.getDefiningOp<SortOp>())
    return toSizes(type.getShape(), sort.getDynamicExtents());
  if (auto call = tensor.getDefiningOp<ExternalOp>())
    return toSizes(type.getShape(),
                   call.getDynamicExtentsOf(cast<OpResult>(tensor)));
  if (auto sized = tensor.getDefiningOp<SizedOp>())
    return toSizes(type.getShape(), sized.getDynamicExtents());
  Sizes sizes;
  for (auto [axis, extent] : llvm::enumerate(type.getShape()))
    sizes.push_back(ShapedType::isStatic(extent) ? Size(extent)
                                                 : Size(Symbol{tensor, axis}));
  return sizes;
}

Sizes te::toSizes(ArrayRef<int64_t> shape, ValueRange dynamic) {
  auto next = dynamic.begin();
  return llvm::map_to_vector<4>(shape, [&](int64_t extent) {
    if (ShapedType::isStatic(extent))
      return Size(extent);
    // An axis that a type leaves open has to stay so.
    Value value = *next++;
    Size size = Size::of(value);
    return size.isStatic() ? Size(Symbol{value}) : size;
  });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static bool haveSameFactors(const Symbols &a, const Symbols &b) {
  return std::is_permutation(a.begin(), a.end(), b.begin(), b.end());
}

void Size::add(const Product &product) {
  auto *like = llvm::find_if(products, [&](const Product &own) {
    return haveSameFactors(own.factors, product.factors);
  });
  int64_t &sum = product.factors.empty() ? constant
                 : like != products.end()
                     ? like->coefficient
                     : products.emplace_back(0, product.factors).coefficient;
  sum = uint64_t(sum) + product.coefficient;
  llvm::erase_if(products,
                 [](const Product &own) { return own.coefficient == 0; });
}

Size Size::operator+(const Size &other) const {
  Size sum = *this;
  sum.constant = uint64_t(constant) + other.constant;
  for (const Product &product : other.products)
    sum.add(product);
  return sum;
}

Size Size::operator*(const Size &other) const {
  auto times = [](int64_t a, int64_t b) -> int64_t { return uint64_t(a) * b; };
  Size result = times(constant, other.constant);
  // Most factors are constants, and then no two products can merge.
  if (isStatic() || other.isStatic()) {
    int64_t factor = isStatic() ? constant : other.constant;
    for (const Product &product : (isStatic() ? other : *this).products)
      if (int64_t coefficient = times(product.coefficient, factor))
        result.products.push_back({coefficient, product.factors});
    return result;
  }
  for (const Product &right : other.products)
    result.add({times(constant, right.coefficient), right.factors});
  for (const Product &left : products) {
    for (const Product &right : other.products) {
      Product both = {times(left.coefficient, right.coefficient), left.factors};
      both.factors.append(right.factors);
      result.add(both);
    }
    result.add({times(left.coefficient, other.constant), left.factors});
  }
  return result;
}

bool Size::operator==(const Size &other) const {
  auto isSame = [](const Product &a, const Product &b) {
    return a.coefficient == b.coefficient &&
           haveSameFactors(a.factors, b.factors);
  };
  return constant == other.constant &&
         std::is_permutation(products.begin(), products.end(),
                             other.products.begin(), other.products.end(),
                             isSame);
}

std::pair<Size, Size> Size::divide(const Size &divisor) const {
  if (divisor.isStatic()) {
    Size whole = llvm::divideFloorSigned(constant, divisor.constant);
    for (const Product &product : products)
      whole.add({llvm::divideFloorSigned(product.coefficient, divisor.constant),
                 product.factors});
    return {whole, *this - whole * divisor};
  }

  // Long division, by a product of the divisor that has the most factors.
  const Product &leading =
      *llvm::max_element(divisor.products, [](const auto &a, const auto &b) {
        return a.factors.size() < b.factors.size();
      });
  auto findStep = [&](const Size &rest) -> std::optional<Product> {
    for (Product step : rest.products) {
      auto remove = [&](const Symbol &factor) {
        auto *found = llvm::find(step.factors, factor);
        if (found == step.factors.end())
          return false;
        step.factors.erase(found);
        return true;
      };
      if (leading.coefficient > 0 &&
          step.coefficient % leading.coefficient == 0 &&
          llvm::all_of(leading.factors, remove))
        return Product{step.coefficient / leading.coefficient, step.factors};
    }
    return std::nullopt;
  };
  constexpr int kMaxSteps = 32;
  Size whole, rest = *this;
  for (int count = 0; count < kMaxSteps; ++count) {
    std::optional<Product> step = findStep(rest);
    if (!step)
      break;
    whole.add(*step);
    rest = *this - whole * divisor;
  }
  return {whole, rest};
}

std::optional<Size> Size::divideExactly(const Size &divisor) const {
  if (divisor.isStatic() && divisor.constant <= 0)
    return std::nullopt;
  auto [whole, rest] = divide(divisor);
  return rest == 0 ? std::optional(whole) : std::nullopt;
}

Size Size::substitute(function_ref<Size(const Symbol &)> replace) const {
  Size result = constant;
  for (const Product &product : products) {
    Size term = product.coefficient;
    for (const Symbol &factor : product.factors)
      term = term * replace(factor);
    result = result + term;
  }
  return result;
}

Size te::substituteInQuotients(const Size &size, OpBuilder &builder,
                               function_ref<Size(const Symbol &)> replace) {
  return size.substitute([&](const Symbol &symbol) {
    std::optional<Quotient> quotient = Quotient::of(symbol.value);
    if (!quotient)
      return replace(symbol);
    return quotient->dividend.substitute(replace).floorDiv(quotient->divisor,
                                                           builder);
  });
}

Size te::getProduct(ArrayRef<Size> sizes) {
  Size product = 1;
  for (const Size &size : sizes)
    product = product * size;
  return product;
}

//===----------------------------------------------------------------------===//
// Bounds
//===----------------------------------------------------------------------===//

/// Further down a chain of quotients, each counts as any size.
static constexpr size_t kMaxQuotients = 64;

Bounds Symbol::getBounds() const {
  Size::KnownBounds known;
  return Size::getBounds(*this, known);
}

Bounds Size::getBounds(const Symbol &symbol, KnownBounds &known) {
  if (auto bounded = symbol.value.getDefiningOp<BoundedOp>())
    return {int64_t(bounded.getMin()), int64_t(bounded.getMax())};
  if (auto found = known.find(symbol.value); found != known.end())
    return found->second;
  Bounds bounds = {0, kMaxElements};
  std::optional<Quotient> quotient = Quotient::of(symbol.value);
  if (!quotient)
    return bounds;
  known[symbol.value] = bounds;
  if (known.size() <= kMaxQuotients)
    bounds = {quotient->dividend.getLeast(known) / quotient->divisor,
              -(quotient->dividend * -1).getLeast(known) / quotient->divisor};
  return known[symbol.value] = bounds;
}

int64_t Size::getLeast() const {
  KnownBounds known;
  return getLeast(known);
}

/// A lower bound.
int64_t Size::getLeast(KnownBounds &known) const {
  if (isStatic())
    return constant;
  // Counted from their least values, the symbols can all be 0 at once. That
  // doubles the terms for each factor, so in long products they count from 0.
  constexpr size_t kMaxShiftedFactors = 8;
  bool shifts = llvm::all_of(products, [&](const Product &product) {
    return product.factors.size() <= kMaxShiftedFactors;
  });
  auto getShift = [&](const Symbol &symbol) {
    return shifts ? getBounds(symbol, known).min : 0;
  };
  Size shifted = *this;
  if (llvm::all_of(products, [](const Product &product) {
        return product.factors.size() == 1;
      }))
    for (const Product &product : products)
      shifted.constant =
          uint64_t(shifted.constant) +
          uint64_t(product.coefficient) * getShift(product.factors.front());
  else
    shifted = substitute(
        [&](const Symbol &symbol) { return Size(symbol) + getShift(symbol); });
  uint64_t drop = 0;
  for (const Product &product : shifted.products) {
    if (product.coefficient > 0)
      continue;
    uint64_t most = -uint64_t(product.coefficient);
    for (const Symbol &factor : product.factors)
      most = llvm::SaturatingMultiply<uint64_t>(
          most, uint64_t(getBounds(factor, known).max) - getShift(factor));
    drop = llvm::SaturatingAdd(drop, most);
  }
  int64_t least = 0;
  if (drop > INT64_MAX ||
      llvm::SubOverflow(shifted.constant, int64_t(drop), least))
    least = -INT64_MAX;
  auto isNegative = [](const Product &own) { return own.coefficient < 0; };
  if (known.size() > kMaxQuotients || llvm::all_of(products, isNegative) ||
      llvm::none_of(products, isNegative))
    return least;

  // A multiple of a quotient is close to its dividend, which may cancel. If
  // the multiple is too small for that, the whole size is scaled up.
  auto isModest = [](const Size &size, int64_t scale) {
    auto fits = [](int64_t n) { return n > -(1 << 24) && n < (1 << 24); };
    return fits(scale) && fits(size.constant) &&
           llvm::all_of(size.products, [&](const Product &product) {
             return fits(product.coefficient);
           });
  };
  for (const Product &product : products) {
    std::optional<Quotient> quotient = Quotient::of(product.factors[0].value);
    if (!quotient || product.factors.size() != 1)
      continue;
    const auto &[dividend, divisor] = *quotient;
    int64_t common = std::gcd(product.coefficient % divisor, divisor);
    int64_t scale = divisor / common;
    if (scale != 1 && !(isModest(*this, scale) && isModest(dividend, divisor)))
      continue;
    Size nearest = dividend - (product.coefficient > 0 ? divisor - 1 : 0);
    Size others = *this - Size(product.factors[0]) * product.coefficient;
    int64_t scaled = (others * scale + nearest * (product.coefficient / common))
                         .getLeast(known);
    return scaled == -INT64_MAX
               ? least
               : std::max(least, llvm::divideCeilSigned(scaled, scale));
  }
  return least;
}

Bounds Size::getBounds() const {
  if (isStatic())
    return {constant, constant};
  KnownBounds known;
  return {getLeast(known), -(*this * -1).getLeast(known)};
}

bool Size::isAtMost(const Size &other) const {
  if (isStatic() && other.isStatic())
    return constant <= other.constant;
  // The difference from a huge constant would wrap.
  if (isStatic())
    return constant <= other.getLeast();
  if (other.isStatic())
    return getBounds().max <= other.constant;
  return (other - *this).getLeast() >= 0;
}

int64_t Size::estimate() const {
  if (isStatic())
    return constant;
  // Long enough to fill vectors and tiles, and shorter than most widths.
  constexpr int64_t kTypical = 64;
  Size typical = substitute([&](const Symbol &symbol) {
    Bounds bounds = symbol.getBounds();
    return Size(std::clamp(kTypical, bounds.min, bounds.max));
  });
  return std::max<int64_t>(std::abs(typical.constant), 1);
}

Symbols Size::getSymbols() const {
  Symbols symbols;
  for (const Product &product : products)
    for (const Symbol &factor : product.factors)
      if (!llvm::is_contained(symbols, factor))
        symbols.push_back(factor);
  return symbols;
}

//===----------------------------------------------------------------------===//
// Writing sizes to the IR
//===----------------------------------------------------------------------===//

static void moveRightAfter(Operation *op, Value value) {
  if (Operation *maker = value.getDefiningOp())
    op->moveAfter(maker);
  else if (op != &op->getBlock()->front())
    op->moveBefore(&op->getBlock()->front());
}

Value Symbol::getValue() const {
  if (!axis)
    return value;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  // Each call adds its own ops in front, so the first dim of an axis is early.
  for (Operation &op : llvm::make_range(builder.getInsertionPoint(),
                                        builder.getBlock()->end())) {
    auto dim = dyn_cast<tensor::DimOp>(op);
    if (dim && dim.getSource() == value && dim.getConstantIndex() == *axis)
      return dim;
    if (!dim && !isa<arith::ConstantOp, SizeOp>(op))
      break;
  }
  return tensor::DimOp::create(builder, value.getLoc(), value, *axis);
}

AffineExpr Size::toAffine(MLIRContext *context, Symbols &symbols) const {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Product &product : products) {
    AffineExpr term = getAffineConstantExpr(1, context);
    for (const Symbol &factor : product.factors) {
      if (!llvm::is_contained(symbols, factor))
        symbols.push_back(factor);
      term = term * getAffineSymbolExpr(
                        llvm::find(symbols, factor) - symbols.begin(), context);
    }
    sum = sum + term * product.coefficient;
  }
  return sum + constant;
}

/// A te.size of `size` divided by `divisor`, which has no common factor with
/// it.
static Value getSizeValue(OpBuilder &builder, const Size &size,
                          int64_t divisor) {
  Symbols symbols;
  AffineExpr expr = size.toAffine(builder.getContext(), symbols);
  auto operands = llvm::map_to_vector(
      symbols, [](const Symbol &symbol) { return symbol.getValue(); });
  auto create = [&] {
    return SizeOp::create(
        builder, builder.getUnknownLoc(), builder.getIndexType(),
        AffineMap::get(0, operands.size(), expr.floorDiv(divisor)), operands);
  };
  Value last = operands.front();
  for (Value operand : operands) {
    if (operand.getParentBlock() != last.getParentBlock())
      return create();
    if (Operation *op = operand.getDefiningOp();
        op &&
        (!last.getDefiningOp() || last.getDefiningOp()->isBeforeInBlock(op)))
      last = operand;
  }

  for (Operation *user : last.getUsers()) {
    if (!isa<SizeOp>(user) || user->getBlock() != last.getParentBlock() ||
        !llvm::all_of(user->getOperands(), [&](Value operand) {
          return llvm::is_contained(operands, operand);
        }))
      continue;
    Value known = user->getResult(0);
    Quotient has = Quotient::of(known).value_or(Quotient{Size::of(known), 1});
    if (has.divisor == divisor && has.dividend == size) {
      moveRightAfter(user, last);
      return known;
    }
  }
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(last);
  return create();
}

Value Size::getValue(OpBuilder &builder) const {
  if (isStatic())
    return arith::ConstantIndexOp::create(builder, builder.getUnknownLoc(),
                                          constant);
  const Symbol &first = products.front().factors.front();
  return *this == Size(first) ? first.getValue()
                              : getSizeValue(builder, *this, 1);
}

Size Size::floorDiv(int64_t divisor, OpBuilder &builder) const {
  auto [whole, rest] = divide(divisor);
  if (rest.isAtMost(divisor - 1))
    return whole;
  int64_t common = divisor;
  for (const Product &product : rest.products)
    common = std::gcd(common, product.coefficient);
  rest = rest.divide(common).first;
  divisor /= common;

  // (x / a + k) / b is (x + k * a) / (a * b), as after two strided layers.
  const Symbol &first = rest.products.front().factors.front();
  if (std::optional<Quotient> inner = Quotient::of(first.value);
      inner && rest == Size(first) + rest.constant &&
      inner->divisor <= kMaxElements / divisor)
    return whole + (inner->dividend + rest.constant * inner->divisor)
                       .floorDiv(inner->divisor * divisor, builder);
  return whole + of(getSizeValue(builder, rest, divisor));
}

SmallVector<int64_t> te::getStaticShape(ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes,
                             [](const Size &size) { return size.getStatic(); });
}

SmallVector<Value> te::getDynamicExtents(OpBuilder &builder,
                                         ArrayRef<Size> sizes) {
  SmallVector<Value> values;
  for (const Size &size : sizes)
    if (!size.isStatic())
      values.push_back(size.getValue(builder));
  return values;
}
