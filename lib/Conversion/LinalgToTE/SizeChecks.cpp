//===- SizeChecks.cpp - Sizes that must agree -----------------------------===//

#include "SizeChecks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

SizeChecks::SizeChecks(func::FuncOp function, IRMapping &mapping)
    : scalars(function.getContext()), entry(&function.front()) {
  OpBuilder builder = OpBuilder::atBlockBegin(entry);
  SmallVector<std::pair<Value, SmallVector<Value>>> open;
  for (Value argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || type.hasStaticShape() ||
        llvm::any_of(argument.getUsers(), llvm::IsaPred<SizedOp>))
      continue;
    SmallVector<Value> &extents =
        open.emplace_back(argument, SmallVector<Value>()).second;
    for (int64_t axis : llvm::seq(type.getRank()))
      if (type.isDynamicDim(axis))
        extents.push_back(
            tensor::DimOp::create(builder, argument.getLoc(), argument, axis));
  }
  for (auto &[argument, extents] : open) {
    for (Value &extent : extents) {
      auto bound = BoundedOp::create(builder, argument.getLoc(),
                                     extent.getType(), extent, 0, kMaxElements);
      given[bound] = Size::of(extent);
      firstBound = firstBound ? firstBound : bound;
      extent = bound;
    }
    mapping.map(argument,
                Value(SizedOp::create(builder, argument.getLoc(),
                                      argument.getType(), argument, extents)));
  }
}

void SizeChecks::begin(Operation *op) {
  current = op;
  scalars.insertBefore(op);
}

std::string SizeChecks::describe(const Twine &problem) const {
  return (current->getName().getStringRef() + ": " + problem).str();
}

//===----------------------------------------------------------------------===//
// What is known
//===----------------------------------------------------------------------===//

static std::pair<Value, unsigned> getAliasKey(const Symbol &symbol) {
  return {symbol.value, symbol.axis.value_or(0)};
}

Size SizeChecks::resolve(const Size &size) const {
  return size.substitute([&](const Symbol &symbol) {
    if (auto alias = facts.aliases.find(getAliasKey(symbol));
        alias != facts.aliases.end())
      return resolve(alias->second);
    Bounds bounds = symbol.getBounds();
    return bounds.min == bounds.max ? Size(bounds.min) : Size(symbol);
  });
}

Sizes SizeChecks::resolve(ArrayRef<Size> sizes) const {
  return llvm::map_to_vector<4>(
      sizes, [&](const Size &size) { return resolve(size); });
}

static Value skipSizeCasts(Value integer) {
  while (auto cast = integer.getDefiningOp<arith::IndexCastOp>()) {
    if (!isSizeType(cast.getIn().getType()))
      break;
    integer = cast.getIn();
  }
  return integer;
}

std::optional<Size> SizeChecks::find(Value integer) const {
  if (!isSizeType(integer.getType()))
    return std::nullopt;
  integer = skipSizeCasts(integer);
  if (auto known = facts.extents.find(integer); known != facts.extents.end())
    return resolve(known->second);
  if (getConstantIntValue(integer) ||
      isa_and_present<BoundedOp, SizeOp, tensor::DimOp>(
          integer.getDefiningOp()))
    return resolve(Size::of(integer));
  return std::nullopt;
}

dsl::Scalar SizeChecks::toScalar(Value integer) {
  if (std::optional<Size> known = find(integer))
    return scalars.size(*known);
  Type wide = scalars.getOpBuilder().getI64Type();
  Type type = integer.getType();
  if (type == wide)
    return {&scalars, integer, dsl::DType::Int64};
  return type.isIndex()
             ? scalars.emit<arith::IndexCastOp>(dsl::DType::Int64, wide,
                                                integer)
             : scalars.emit<arith::ExtSIOp>(dsl::DType::Int64, wide, integer);
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

Size SizeChecks::toExtent(dsl::Scalar integer, int64_t most) {
  std::string message =
      describe("a size is {}, but must be from 0 to " + Twine(most));
  std::optional<Size> known = find(integer.value);
  if (known && !known->isStatic()) {
    require(0, Relation::AtMost, *known, message, *known);
    return resolve(*known);
  }
  if (known)
    integer = scalars.size(*known);
  scalars.check((integer >= 0) & (integer <= most), message, integer);
  Size extent = scalars.extent(minimum(maximum(integer, 0), most), most);
  if (!known)
    facts.extents[skipSizeCasts(integer.value)] = extent;
  return resolve(extent);
}

bool SizeChecks::isOfArguments(const Size &size) const {
  return llvm::all_of(size.getSymbols(), [&](const Symbol &symbol) {
    return given.contains(symbol.value);
  });
}

/// The fewer sizes a symbol stands for, the more can be proved with it.
int SizeChecks::countObscurity(const Size &size) const {
  return !size.isStatic() + !isOfArguments(size);
}

static void narrowBounds(Value symbol, Bounds bounds) {
  auto bound = symbol.getDefiningOp<BoundedOp>();
  int64_t min = std::max<int64_t>(bound.getMin(), bounds.min);
  int64_t max = std::min<int64_t>(bound.getMax(), bounds.max);
  // Otherwise no call passes the checks.
  if (min <= max) {
    bound.setMin(min);
    bound.setMax(max);
  }
}

/// Learns from `surplus >= 0`, if that is linear in one symbol.
void SizeChecks::narrowArgument(const Size &surplus) {
  Symbols symbols = surplus.getSymbols();
  if (symbols.size() != 1)
    return;
  auto [factor, rest] = surplus.divide(Size(symbols[0]));
  if (factor.getStatic() == ShapedType::kDynamic ||
      rest.getStatic() == ShapedType::kDynamic)
    return;
  int64_t slope = factor.getStatic(), offset = rest.getStatic();
  narrowBounds(symbols[0].value,
               slope > 0
                   ? Bounds{llvm::divideCeilSigned(-offset, slope), INT64_MAX}
                   : Bounds{0, llvm::divideFloorSigned(offset, -slope)});
}

/// Learns from `difference == 0`, if that says that two symbols are equal.
void SizeChecks::mergeArguments(const Size &difference) {
  Symbols symbols = difference.getSymbols();
  if (symbols.size() != 2)
    return;
  Symbol kept = symbols[0], merged = symbols[1];
  std::optional<Size> multiple =
      difference.divideExactly(Size(kept) - Size(merged));
  if (!multiple || !multiple->isStatic())
    return;
  if (merged.value.getDefiningOp()->isBeforeInBlock(kept.value.getDefiningOp()))
    std::swap(kept, merged);
  narrowBounds(kept.value, merged.getBounds());
  merged.value.replaceAllUsesWith(kept.value);
  facts.aliases[getAliasKey(merged)] = Size(kept);
}

void SizeChecks::addAlias(const Size &first, const Size &second) {
  auto tryAlias = [&](const Size &from, const Size &to) {
    Symbols symbols = from.getSymbols();
    if (symbols.empty() || from != Size(symbols[0]) ||
        countObscurity(from) < countObscurity(to) || to.getBounds().max < 0 ||
        llvm::is_contained(to.getSymbols(), symbols[0]))
      return false;
    facts.aliases[getAliasKey(symbols[0])] = to;
    return true;
  };
  if (!tryAlias(second, first))
    tryAlias(first, second);
}

void SizeChecks::require(const Size &first, Relation relation,
                         const Size &second, StringRef message,
                         ArrayRef<Size> shown) {
  Size a = resolve(first), b = resolve(second);
  bool isEquality = relation == Relation::Equal;
  if (isEquality ? a == b : a.isAtMost(b))
    return;
  Sizes values = resolve(shown);
  auto ofArguments = [&](const Size &size) { return isOfArguments(size); };
  bool comesFirst = firstBound && current->getBlock() == entry &&
                    ofArguments(a) && ofArguments(b) &&
                    llvm::all_of(values, ofArguments);

  OpBuilder::InsertionGuard guard(scalars.getOpBuilder());
  if (comesFirst)
    scalars.getOpBuilder().setInsertionPoint(firstBound);
  auto read = [&](const Size &size) {
    return scalars.size(size.substitute([&](const Symbol &symbol) {
      return comesFirst ? given.at(symbol.value) : Size(symbol);
    }));
  };
  dsl::Scalar x = read(a), y = read(b);
  scalars.check(isEquality ? x == y : x <= y, message,
                llvm::map_to_vector(values, read));

  if (comesFirst)
    narrowArgument(b - a);
  if (comesFirst && isEquality) {
    narrowArgument(a - b);
    mergeArguments(a - b);
  }
  if (isEquality && resolve(a) != resolve(b))
    addAlias(resolve(a), resolve(b));
}

Size SizeChecks::unify(const Size &first, const Size &second) {
  if (first != second)
    require(first, Relation::Equal, second,
            describe("sizes {} and {} must be equal"), {first, second});
  Size a = resolve(first), b = resolve(second);
  return countObscurity(b) < countObscurity(a) ? b : a;
}
