//===- Operands.cpp - Loads as the operands of a linalg.generic -----------===//
//
// Upstream's tiling takes each result of an indexing map to be a sum of
// positive multiples of indices, and the verifier wants an axis that one index
// reads to have that index's extent. The rest of a load goes into the operand:
//
//   te.load %x[%i * 2 + 1, %j - 1, %h * 8 + %d] else %zero
//
// is a tensor.pad for the guard, a tensor.extract_slice for the offsets and the
// stride, a tensor.expand_shape for the last axis, and the map (i, j, h, d).
//
//===----------------------------------------------------------------------===//

#include "Conversion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingle::to_linalg {

bool Nest::isEmpty() const { return llvm::any_of(extents, isZeroInteger); }

bool Nest::isOutside(Value value) const {
  return !root->isAncestor(value.getParentRegion()->getParentOp());
}

Extents getTensorExtents(Ops &ops, Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  // Extents that are stated can be compared with those of a nest.
  auto stated = [&](ValueRange dynamic) {
    return getMixedValues(shape, dynamic, ops);
  };
  Operation *maker = tensor.getDefiningOp();
  if (!maker)
    return tensor::getMixedSizes(ops, ops.getLoc(), tensor);
  return TypeSwitch<Operation *, Extents>(maker)
      .Case<te::ComputeOp, te::ScanOp, te::SizedOp, te::SortOp>(
          [&](auto op) { return stated(op.getDynamicExtents()); })
      .Case([&](tensor::EmptyOp op) { return stated(op.getDynamicSizes()); })
      .Case([&](te::ScatterOp op) {
        return getTensorExtents(ops, op.getDestination());
      })
      .Case([&](DestinationStyleOpInterface op) {
        return getTensorExtents(
            ops, op.getTiedOpOperand(cast<OpResult>(tensor))->get());
      })
      .Default([&](Operation *) {
        return tensor::getMixedSizes(ops, ops.getLoc(), tensor);
      });
}

//===----------------------------------------------------------------------===//
// Linear subscripts
//===----------------------------------------------------------------------===//

/// Adds `expr * scale` to the coefficients of its dimensions, or to `offset` if
/// it has none. Fails if it is not linear in them.
static bool addTerms(AffineExpr expr, int64_t scale,
                     MutableArrayRef<int64_t> coefficients,
                     AffineExpr &offset) {
  if (expr.isSymbolicOrConstant()) {
    offset = offset + expr * scale;
    return true;
  }
  if (auto index = dyn_cast<AffineDimExpr>(expr)) {
    int64_t &sum = coefficients[index.getPosition()];
    return !llvm::AddOverflow(sum, scale, sum);
  }
  auto binary = cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return addTerms(binary.getLHS(), scale, coefficients, offset) &&
           addTerms(binary.getRHS(), scale, coefficients, offset);
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return expr.getKind() == AffineExprKind::Mul && factor &&
         !llvm::MulOverflow(scale, factor.getValue(), scale) &&
         addTerms(binary.getLHS(), scale, coefficients, offset);
}

std::optional<SmallVector<LinearSubscript>>
findLinearSubscripts(Ops &ops, AffineMap map, ValueRange operands,
                     const Nest &nest) {
  // The nest's loops become the dimensions, and outer values the symbols.
  SmallVector<AffineExpr> meanings;
  Values symbols;
  for (Value operand : operands) {
    const auto *index = llvm::find(nest.indices, operand);
    if (index != nest.indices.end()) {
      meanings.push_back(ops.getAffineDimExpr(index - nest.indices.begin()));
    } else if (nest.isOutside(operand)) {
      meanings.push_back(ops.getAffineSymbolExpr(symbols.size()));
      symbols.push_back(operand);
    } else {
      return std::nullopt;
    }
  }

  SmallVector<LinearSubscript> subscripts;
  for (AffineExpr expr : map.getResults()) {
    expr = expr.replaceDimsAndSymbols(
        ArrayRef(meanings).take_front(map.getNumDims()),
        ArrayRef(meanings).drop_front(map.getNumDims()));
    SmallVector<int64_t> coefficients(nest.indices.size());
    AffineExpr offset = ops.getAffineConstantExpr(0);
    if (!addTerms(expr, 1, coefficients, offset))
      return std::nullopt;
    LinearSubscript &subscript = subscripts.emplace_back();
    for (auto [loop, coefficient] : llvm::enumerate(coefficients)) {
      if (coefficient < 0)
        return std::nullopt;
      if (coefficient > 0)
        subscript.terms.push_back({unsigned(loop), coefficient});
    }
    llvm::sort(subscript.terms, [](const auto &a, const auto &b) {
      return std::tie(b.coefficient, a.loop) < std::tie(a.coefficient, b.loop);
    });
    subscript.offset = getAsOpFoldResult(emitExpr(ops, offset, 0, symbols));
  }
  return subscripts;
}

template <typename Op>
static OpFoldResult apply(Ops &ops, OpFoldResult a, OpFoldResult b) {
  Value left = toValue(ops, a);
  return getAsOpFoldResult(ops.createOrFold<Op>(left, toValue(ops, b)));
}

/// `max(a - b, 0)`.
static OpFoldResult getExcess(Ops &ops, OpFoldResult a, OpFoldResult b) {
  return apply<arith::MaxSIOp>(ops, apply<arith::SubIOp>(ops, a, b),
                               ops.getIndexAttr(0));
}

/// One more than the subscript's largest value, without its offset.
static OpFoldResult getSpan(Ops &ops, const LinearSubscript &subscript,
                            const Nest &nest) {
  if (subscript.terms.size() == 1 && subscript.terms[0].coefficient == 1)
    return nest.extents[subscript.terms[0].loop];
  OpFoldResult one = ops.getIndexAttr(1), span = one;
  for (auto [loop, coefficient] : subscript.terms)
    span = apply<arith::AddIOp>(
        ops, span,
        apply<arith::MulIOp>(ops, getExcess(ops, nest.extents[loop], one),
                             ops.getIndexAttr(coefficient)));
  return span;
}

Range getReach(Ops &ops, const LinearSubscript &subscript, const Nest &nest) {
  if (subscript.terms.size() != 1)
    return {subscript.offset, getSpan(ops, subscript, nest),
            ops.getIndexAttr(1)};
  auto [loop, coefficient] = subscript.terms.front();
  return {subscript.offset, nest.extents[loop], ops.getIndexAttr(coefficient)};
}

bool isValidSlice(Value tensor, ArrayRef<Range> ranges) {
  auto [offsets, sizes, strides] = getOffsetsSizesAndStrides(ranges);
  auto isNegative = [](OpFoldResult offset) {
    return getConstantIntValue(offset).value_or(0) < 0;
  };
  return llvm::none_of(offsets, isNegative) &&
         verifyInBoundsSlice(cast<ShapedType>(tensor.getType()).getShape(),
                             offsets, sizes, strides)
             .isValid;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

static std::optional<int64_t> getStatic(OpFoldResult extent) {
  return isa<Attribute>(extent) ? getConstantIntValue(extent) : std::nullopt;
}

/// Whether the subscript's indices are the digits of one number, as when a
/// reshape splits an axis.
static bool splitsAxis(const LinearSubscript &subscript, const Nest &nest) {
  int64_t place = 1;
  for (auto [loop, coefficient] : llvm::reverse(subscript.terms)) {
    std::optional<int64_t> extent = getStatic(nest.extents[loop]);
    if (coefficient != place || !extent ||
        llvm::MulOverflow(place, *extent, place))
      return false;
  }
  return subscript.terms.size() > 1;
}

/// Whether padding for the subscript takes memory in proportion to the nest.
static bool isWorthPadding(const LinearSubscript &subscript, const Nest &nest) {
  constexpr int64_t kMaxStep = 64;
  int64_t steps = 1;
  for (auto [loop, coefficient] : subscript.terms) {
    if (coefficient > kMaxStep)
      return false;
    steps += getStatic(nest.extents[loop]).value_or(1);
  }
  std::optional<int64_t> offset = getStatic(subscript.offset);
  return offset && *offset >= -kMaxStep * steps && *offset <= kMaxStep * steps;
}

namespace {
/// Narrows a tensor, step by step, to one that an indexing map can read.
class OperandMaker {
public:
  OperandMaker(Ops &ops, const Nest &nest, Value tensor,
               SmallVector<LinearSubscript> subscripts)
      : ops(ops), nest(nest), tensor(tensor),
        shape(getTensorExtents(ops, tensor)),
        subscripts(std::move(subscripts)) {}

  /// Brings the subscripts within bounds, if they may not be. `value` is null
  /// for a load with no guard.
  LogicalResult pad(Value value);
  /// Leaves the subscripts no offsets, and no stride in one of a single term.
  LogicalResult slice();
  /// Gives each digit of a split axis its own.
  void expand();
  Operand finish();

private:
  Ops &ops;
  const Nest &nest;
  Value tensor;
  /// Null for an axis that was padded.
  Extents shape;
  SmallVector<LinearSubscript> subscripts;
};
} // namespace

LogicalResult OperandMaker::pad(Value value) {
  OpFoldResult zero = ops.getIndexAttr(0);
  Extents lows(shape.size(), zero), highs = lows;
  bool isNeeded = false;
  for (auto [subscript, extent, low, high] :
       llvm::zip_equal(subscripts, shape, lows, highs)) {
    OpFoldResult end = apply<arith::AddIOp>(ops, getSpan(ops, subscript, nest),
                                            subscript.offset);
    OpFoldResult before = getExcess(ops, zero, subscript.offset);
    OpFoldResult after = getExcess(ops, end, extent);
    // Such a load is valid where it never runs, but such an operand is not.
    if (!value &&
        (getStatic(before).value_or(0) || getStatic(after).value_or(0)))
      return failure();
    if (!value || (isZeroInteger(before) && isZeroInteger(after)))
      continue;
    if (isZeroInteger(extent) || !nest.isOutside(value) ||
        !isWorthPadding(subscript, nest))
      return failure();
    std::tie(low, high) = std::pair(before, after);
    subscript.offset = apply<arith::AddIOp>(ops, subscript.offset, low);
    extent = OpFoldResult();
    isNeeded = true;
  }
  if (isNeeded)
    tensor = tensor::PadOp::create(ops, Type(), tensor, lows, highs, value);
  return success();
}

LogicalResult OperandMaker::slice() {
  SmallVector<Range> ranges;
  bool isNeeded = false;
  for (auto [axis, subscript] : llvm::enumerate(subscripts)) {
    Range range = getReach(ops, subscript, nest);
    OpFoldResult whole = shape[axis];
    if (!whole)
      whole = tensor::getMixedSize(ops, ops.getLoc(), tensor, axis);
    // A window may stop short of the axis's end.
    bool startsAtZero = isZeroInteger(range.offset);
    if (startsAtZero && subscript.terms.size() > 1 &&
        !splitsAxis(subscript, nest))
      range.size = whole;
    // A constant value is not the same as a static extent.
    bool isAsLong =
        range.size == whole ||
        (getStatic(whole) && getStatic(whole) == getStatic(range.size));
    isNeeded |= !startsAtZero || !isAsLong || !isOneInteger(range.stride);
    ranges.push_back(range);
    if (subscript.terms.size() == 1)
      subscript.terms[0].coefficient = 1;
  }
  if (!isNeeded)
    return success();
  if (!isValidSlice(tensor, ranges))
    return failure();
  tensor = tensor::ExtractSliceOp::create(ops, tensor, ranges);
  return success();
}

void OperandMaker::expand() {
  SmallVector<LinearSubscript> digits;
  SmallVector<ReassociationIndices> groups;
  Extents extents;
  for (auto [axis, subscript] : llvm::enumerate(subscripts)) {
    int64_t first = std::ssize(digits);
    if (splitsAxis(subscript, nest)) {
      for (auto [loop, coefficient] : subscript.terms) {
        digits.push_back({{{loop, 1}}, subscript.offset});
        extents.push_back(nest.extents[loop]);
      }
    } else {
      digits.push_back(subscript);
      extents.push_back(tensor::getMixedSize(ops, ops.getLoc(), tensor, axis));
    }
    llvm::append_range(groups.emplace_back(),
                       llvm::seq<int64_t>(first, std::ssize(digits)));
  }
  if (digits.size() == subscripts.size())
    return;
  Type type = RankedTensorType::get(decomposeMixedValues(extents).first,
                                    getElementTypeOrSelf(tensor));
  tensor = tensor::ExpandShapeOp::create(ops, type, tensor, groups, extents);
  subscripts = std::move(digits);
}

Operand OperandMaker::finish() {
  SmallVector<bool> isFree = llvm::map_to_vector(
      nest.extents, [](OpFoldResult extent) { return getStatic(extent) == 1; });
  for (const LinearSubscript &subscript : subscripts)
    for (auto [loop, coefficient] : subscript.terms)
      isFree[loop] = false;

  SmallVector<AffineExpr> results;
  unsigned next = 0;
  for (LinearSubscript &subscript : subscripts) {
    // te writes 0 for an index whose extent is 1. With the index, upstream can
    // still see that the op is elementwise, or a contraction.
    auto *free = std::find(isFree.begin() + next, isFree.end(), true);
    if (subscript.terms.empty() && free != isFree.end()) {
      *free = false;
      subscript.terms.push_back({unsigned(free - isFree.begin()), 1});
    }
    AffineExpr sum = ops.getAffineConstantExpr(0);
    for (auto [loop, coefficient] : subscript.terms) {
      sum = sum + ops.getAffineDimExpr(loop) * coefficient;
      next = loop + 1;
    }
    results.push_back(sum);
  }
  return {tensor, AffineMap::get(isFree.size(), 0, results, ops.getContext())};
}

std::optional<Operand> makeOperand(Ops &ops, te::LoadOp load,
                                   const Nest &nest) {
  std::optional<SmallVector<LinearSubscript>> subscripts =
      findLinearSubscripts(ops, load.getMap(), load.getIndices(), nest);
  if (!subscripts)
    return std::nullopt;
  OperandMaker maker(ops, nest, load.getTensor(), std::move(*subscripts));
  if (failed(maker.pad(load.getPad())) || failed(maker.slice()))
    return std::nullopt;
  maker.expand();
  return maker.finish();
}

} // namespace ingle::to_linalg
