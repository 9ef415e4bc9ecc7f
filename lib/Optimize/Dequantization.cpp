//===- Dequantization.cpp - Values that stand for bytes -------------------===//

#include "Dequantization.h"

#include "Words.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Scalars of a body
//===----------------------------------------------------------------------===//

/// The op that makes `value`, if that lies in a body.
static Operation *getMakerInBody(Value value) {
  Operation *op = value.getDefiningOp();
  return op && getTensorOp(op) != op ? op : nullptr;
}

bool te::isGather(LoadOp load) {
  return llvm::any_of(load.getDims(), getMakerInBody);
}

/// Whether `value` is a short formula that takes indices only as subscripts.
static bool isShortFormula(Value value, int64_t depth = 4) {
  Operation *op = getMakerInBody(value);
  if (!op)
    return !isIndex(value);
  auto isShort = [&](Value part) { return isShortFormula(part, depth - 1); };
  if (auto load = dyn_cast<LoadOp>(op))
    return !isGather(load) &&
           (!load.getPad() || matchPattern(load.getPad(), m_Constant()));
  return depth > 0 && isa_and_present<arith::ArithDialect>(op->getDialect()) &&
         op->getNumResults() == 1 && llvm::all_of(op->getOperands(), isShort);
}

BodyValue BodyValue::substitute(ValueRange from, ArrayRef<IndexExpr> to) const {
  BodyValue moved = *this;
  for (IndexExpr &subscript : moved.at)
    subscript = subscript.substitute(from, to);
  // Those of a body that it was not taken out of yet.
  if (Operation *op = getMakerInBody(value); op && indices.empty())
    for (auto [index, subscript] : llvm::zip_equal(from, to))
      if (getTensorOp(op)->isAncestor(index.getParentBlock()->getParentOp())) {
        moved.indices.push_back(index);
        moved.at.push_back(subscript);
      }
  return moved;
}

bool BodyValue::uses(Value index) const {
  Operation *op = getMakerInBody(value);
  if (auto load = dyn_cast_if_present<LoadOp>(op))
    return llvm::any_of(
        getSubscripts(load, indices, at),
        [&](const IndexExpr &subscript) { return subscript.uses(index); });
  return op && llvm::any_of(op->getOperands(), [&](Value operand) {
           return BodyValue{operand, indices, at}.uses(index);
         });
}

dsl::Scalar BodyValue::emit(dsl::Builder &te) const {
  dsl::DType dtype = wrapTensor(te, value).dtype;
  Operation *op = getMakerInBody(value);
  if (!op)
    return {&te, value, dtype};
  auto load = dyn_cast<LoadOp>(op);
  IRMapping mapping;
  for (Value operand : op->getOperands())
    if (!load || operand == load.getPad())
      mapping.map(operand, BodyValue{operand, indices, at}.emit(te).value);
  if (!load)
    return {&te, te.getOpBuilder().clone(*op, mapping)->getResult(0), dtype};
  auto [map, operands] =
      toAffineMap(op->getContext(), getSubscripts(load, indices, at));
  Value pad = load.getPad() ? mapping.lookup(load.getPad()) : nullptr;
  return te.emit<LoadOp>(dtype, load.getTensor(), map, operands, pad);
}

//===----------------------------------------------------------------------===//
// The range of a zero point
//===----------------------------------------------------------------------===//

bool te::widensByte(Operation *op) {
  return isa<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp>(
             op) &&
         op->getOperand(0).getType().isInteger(8);
}

static bool takesUnsigned(Operation *op) {
  return isa<arith::ExtUIOp, arith::UIToFPOp>(op);
}

/// The compute that makes `tensor`, and what it yields for it.
static std::pair<ComputeOp, Value> findElement(Value tensor) {
  auto compute = tensor.getDefiningOp<ComputeOp>();
  if (!compute)
    return {};
  return {compute,
          compute.getYielded()[cast<OpResult>(tensor).getResultNumber()]};
}

/// Nothing beyond 256, up to which every float type is exact.
static std::optional<WholeRange> findWholeRange(Value value) {
  constexpr double kLargest = 256;
  APInt integer;
  APFloat real(0.0);
  bool isInteger = matchPattern(value, m_ConstantInt(&integer));
  if (isInteger || matchPattern(value, m_ConstantFloat(&real))) {
    double number =
        isInteger ? integer.signedRoundToDouble() : real.convertToDouble();
    if (number != std::floor(number) || std::fabs(number) > kLargest)
      return std::nullopt;
    return WholeRange{int64_t(number), int64_t(number)};
  }
  Operation *op = value.getDefiningOp();
  if (!op)
    return std::nullopt;
  if (auto load = dyn_cast<LoadOp>(op)) {
    Value element = findElement(load.getTensor()).second;
    return element && !load.getPad() ? findWholeRange(element) : std::nullopt;
  }
  if (widensByte(op)) {
    std::optional<WholeRange> byte = findWholeRange(op->getOperand(0));
    if (!byte || byte->least != byte->most)
      return takesUnsigned(op) ? WholeRange{0, 255} : WholeRange{-128, 127};
    int64_t number = takesUnsigned(op) ? byte->least & 255 : byte->least;
    return WholeRange{number, number};
  }
  if (isa<arith::ExtSIOp, arith::SIToFPOp, arith::ExtFOp, arith::TruncFOp>(op))
    return findWholeRange(op->getOperand(0));
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Dequantized values
//===----------------------------------------------------------------------===//

Dequantized Dequantized::substitute(ValueRange from,
                                    ArrayRef<IndexExpr> to) const {
  Dequantized moved = *this;
  moved.levels = levels.substitute(from, to);
  if (zero)
    moved.zero = zero->substitute(from, to);
  for (Scale &scale : moved.scales)
    scale.factor = scale.factor.substitute(from, to);
  return moved;
}

std::optional<WholeRange> Dequantized::getZeroRange() const {
  return zero ? findWholeRange(zero->value) : WholeRange{0, 0};
}

bool Dequantized::scalesUse(ValueRange indices) const {
  return llvm::any_of(indices, [&](Value index) {
    return llvm::any_of(
        scales, [&](const Scale &scale) { return scale.factor.uses(index); });
  });
}

bool Dequantized::zeroUses(ValueRange indices) const {
  return zero &&
         llvm::any_of(indices, [&](Value index) { return zero->uses(index); });
}

dsl::Scalar Dequantized::emitLevel(dsl::Builder &te) const {
  return levels.emit(te).to(isUnsigned ? dsl::DType::UInt8 : dsl::DType::Int8);
}

/// Each nested reshape can double the length of a subscript.
static bool hasShortSubscripts(const BodyValue &value) {
  constexpr int64_t kMaxTerms = 24;
  return llvm::all_of(value.at, [](const IndexExpr &subscript) {
    return subscript.countTerms() <= kMaxTerms;
  });
}

/// Looks through views, so that all readers of a weight load that weight.
static BodyValue findStoredByte(LoadOp load) {
  BodyValue byte{load};
  while (!load.getPad()) {
    auto view = load.getTensor().getDefiningOp<ComputeOp>();
    LoadOp viewed = view ? getViewedLoad(view) : nullptr;
    if (!viewed || !isShortFormula(viewed))
      break;
    BodyValue next = BodyValue{viewed}.substitute(
        view.getIndices(), getSubscripts(load, byte.indices, byte.at));
    if (!hasShortSubscripts(next))
      break;
    byte = next;
    load = viewed;
  }
  return byte;
}

static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

std::optional<Dequantized>
DequantizationAnalysis::describeLoad(LoadOp load) const {
  const Dequantized *element = find(load.getTensor());
  if (!element || load.getPad() || isGather(load))
    return std::nullopt;
  Dequantized moved = element->substitute(
      findElement(load.getTensor()).first.getIndices(), getSubscripts(load));
  return hasShortSubscripts(moved.levels) ? std::optional(moved) : std::nullopt;
}

std::optional<Dequantized>
DequantizationAnalysis::describeDifference(Operation *op) const {
  const Dequantized *levels = find(op->getOperand(0));
  Value zero = op->getOperand(1);
  if (!levels || levels->zero || !levels->scales.empty() ||
      !isShortFormula(zero))
    return std::nullopt;
  std::optional<WholeRange> range = findWholeRange(zero);
  if (range && range->getMagnitude() == 0)
    return *levels;
  // A narrower difference may wrap.
  Type type = zero.getType();
  if (type.isInteger() && !type.isInteger(32) && !type.isInteger(64) &&
      !(type.isInteger(16) && range))
    return std::nullopt;
  Dequantized shifted = *levels;
  shifted.zero = BodyValue{zero};
  shifted.isRounded |= isNarrowFloat(type);
  return shifted;
}

std::optional<Dequantized>
DequantizationAnalysis::describeScaling(Operation *op) const {
  constexpr size_t kMaxScales = 4;
  bool divides = isa<arith::DivFOp>(op);
  for (unsigned side : llvm::seq(divides ? 1U : 2U)) {
    const Dequantized *unscaled = find(op->getOperand(side));
    Value factor = op->getOperand(1 - side);
    if (!unscaled || unscaled->scales.size() == kMaxScales ||
        !isShortFormula(factor))
      continue;
    Dequantized scaled = *unscaled;
    scaled.scales.push_back({BodyValue{factor}, divides});
    scaled.isRounded |= isNarrowFloat(factor.getType());
    return scaled;
  }
  return std::nullopt;
}

std::optional<Dequantized>
DequantizationAnalysis::describe(Operation *op) const {
  if (auto load = dyn_cast<LoadOp>(op))
    return describeLoad(load);
  if (isa<arith::SubFOp, arith::SubIOp>(op))
    return describeDifference(op);
  if (isa<arith::MulFOp, arith::DivFOp>(op))
    return describeScaling(op);
  if (!isa<arith::ExtSIOp, arith::SIToFPOp, arith::ExtFOp, arith::TruncFOp>(
          op) &&
      !widensByte(op))
    return std::nullopt;

  Type type = op->getResult(0).getType();
  if (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16)
    return std::nullopt;
  if (widensByte(op)) {
    auto load = dyn_cast_if_present<LoadOp>(getMakerInBody(op->getOperand(0)));
    if (!load || !isShortFormula(load))
      return std::nullopt;
    return Dequantized{findStoredByte(load), takesUnsigned(op)};
  }
  const Dequantized *source = find(op->getOperand(0));
  if (!source)
    return std::nullopt;
  Dequantized converted = *source;
  converted.isRounded |=
      isNarrowFloat(type) && (source->zero || !source->scales.empty());
  return converted;
}

void DequantizationAnalysis::visit(ComputeOp compute) {
  compute.walk([&](Operation *op) {
    if (std::optional<Dequantized> described = describe(op))
      found.try_emplace(op->getResult(0), std::move(*described));
  });
  for (auto [tensor, element] :
       llvm::zip_equal(compute.getResults(), compute.getYielded()))
    if (const Dequantized *described = find(element))
      found.try_emplace(tensor, Dequantized(*described));
}
