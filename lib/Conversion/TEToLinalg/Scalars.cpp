//===- Scalars.cpp - The scalar ops of te as arith, scf and tensor ops ----===//

#include "Conversion.h"

#include "ingle/Dialect/Ingle/IR/Locations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingle::to_linalg {

Value toValue(Ops &ops, OpFoldResult index) {
  if (auto value = dyn_cast<Value>(index))
    return value;
  return arith::ConstantIndexOp::create(ops, *getConstantIntValue(index));
}

Value emitExpr(Ops &ops, AffineExpr expr, unsigned numDims,
               ValueRange operands) {
  using namespace arith;
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return ConstantIndexOp::create(ops, constant.getValue());
  if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    return operands[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return operands[numDims + symbol.getPosition()];

  auto binary = cast<AffineBinaryOpExpr>(expr);
  Value lhs = emitExpr(ops, binary.getLHS(), numDims, operands);
  Value rhs = emitExpr(ops, binary.getRHS(), numDims, operands);
  if (expr.getKind() == AffineExprKind::Add)
    return ops.createOrFold<AddIOp>(lhs, rhs);
  if (expr.getKind() == AffineExprKind::Mul)
    return ops.createOrFold<MulIOp>(lhs, rhs);
  // Unlike in affine.apply, a divisor of 0 counts as 1.
  rhs = ops.createOrFold<MaxSIOp>(rhs, ConstantIndexOp::create(ops, 1));
  if (expr.getKind() == AffineExprKind::CeilDiv)
    return ops.createOrFold<CeilDivSIOp>(lhs, rhs);
  Value quotient = ops.createOrFold<FloorDivSIOp>(lhs, rhs);
  if (expr.getKind() == AffineExprKind::FloorDiv)
    return quotient;
  return ops.createOrFold<SubIOp>(lhs, ops.createOrFold<MulIOp>(quotient, rhs));
}

Values emitSubscripts(Ops &ops, AffineMap map, ValueRange operands) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return emitExpr(ops, expr, map.getNumDims(), operands);
  });
}

Values emitBlock(Ops &ops, Block &block, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    ops.clone(op, mapping);
  return llvm::map_to_vector(
      block.getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

Values emitLoops(Ops &ops, ArrayRef<OpFoldResult> extents, ValueRange initial,
                 function_ref<Values(ValueRange, ValueRange)> body) {
  Values starts(extents.size(), arith::ConstantIndexOp::create(ops, 0));
  Values steps(extents.size(), arith::ConstantIndexOp::create(ops, 1));
  Values ends = llvm::map_to_vector(
      extents, [&](OpFoldResult extent) { return toValue(ops, extent); });
  return scf::buildLoopNest(
             ops, ops.getLoc(), starts, ends, steps, initial,
             [&](OpBuilder &, Location, ValueRange indices,
                 ValueRange carried) { return body(indices, carried); })
      .results;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static arith::AtomicRMWKind getUpstreamKind(te::ReduceOp reduce) {
  using Kind = arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(reduce.getType(0));
  switch (*reduce.getKind()) {
  case te::ReduceKind::Add:
    return isFloat ? Kind::addf : Kind::addi;
  case te::ReduceKind::Mul:
    return isFloat ? Kind::mulf : Kind::muli;
  case te::ReduceKind::Max:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case te::ReduceKind::Min:
    return isFloat ? Kind::minimumf : Kind::mins;
  case te::ReduceKind::And:
    return Kind::andi;
  case te::ReduceKind::Or:
    return Kind::ori;
  }
  llvm_unreachable("unknown kind");
}

Values emitIdentities(Ops &ops, te::ReduceOp reduce) {
  if (!reduce.getKind())
    return reduce.getIdentities();
  return {arith::getIdentityValue(getUpstreamKind(reduce), reduce.getType(0),
                                  ops, ops.getLoc())};
}

Values emitCombination(Ops &ops, te::ReduceOp reduce, ValueRange totals,
                       ValueRange terms) {
  if (reduce.getKind())
    return {arith::getReductionOp(getUpstreamKind(reduce), ops, ops.getLoc(),
                                  totals.front(), terms.front())};
  Values arguments = totals;
  llvm::append_range(arguments, terms);
  return emitBlock(ops, reduce.getCombiner().front(), arguments);
}

//===----------------------------------------------------------------------===//
// Each op
//===----------------------------------------------------------------------===//

static Values emitScalar(Ops &ops, te::ReduceOp reduce) {
  Extents extents = getMixedValues(reduce.getStaticExtents(),
                                   reduce.getDynamicExtents(), ops);
  return emitLoops(ops, extents, emitIdentities(ops, reduce),
                   [&](ValueRange indices, ValueRange totals) {
                     Values terms = emitBlock(ops, *reduce.getBody(), indices);
                     return emitCombination(ops, reduce, totals, terms);
                   });
}

static Value emitBranch(Ops &ops, Value condition, Type type,
                        function_ref<Value()> then,
                        function_ref<Value()> otherwise) {
  auto branch =
      scf::IfOp::create(ops, type, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(ops, then());
  ops.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(ops, otherwise());
  return branch.getResult(0);
}

static Values emitScalar(Ops &ops, te::LoadOp load) {
  Values at = emitSubscripts(ops, load.getMap(), load.getIndices());
  auto extract = [&]() -> Value {
    return tensor::ExtractOp::create(ops, load.getTensor(), at);
  };
  if (!load.getPad())
    return {extract()};
  Value isInside = arith::ConstantOp::create(ops, ops.getBoolAttr(true));
  for (auto [axis, subscript] : llvm::enumerate(at)) {
    Value extent = tensor::DimOp::create(ops, load.getTensor(), axis);
    isInside = arith::AndIOp::create(
        ops, isInside,
        arith::CmpIOp::create(ops, arith::CmpIPredicate::ult, subscript,
                              extent));
  }
  return {emitBranch(ops, isInside, load.getType(), extract,
                     [&]() -> Value { return load.getPad(); })};
}

static Values emitScalar(Ops &ops, te::FallbackOp fallback) {
  return {emitBranch(
      ops, fallback.getOk(), fallback.getType(),
      [&]() -> Value { return fallback.getValue(); },
      [&] { return emitBlock(ops, fallback.getRegion().front(), {})[0]; })};
}

static Values emitScalar(Ops &ops, te::ChooseOp choose) {
  Value chosen = choose.getOptions().back();
  for (auto [place, option] :
       llvm::enumerate(choose.getOptions().drop_back())) {
    Value isHere = arith::CmpIOp::create(
        ops, arith::CmpIPredicate::eq, choose.getPosition(),
        arith::ConstantIndexOp::create(ops, place));
    chosen = arith::SelectOp::create(ops, isHere, option, chosen);
  }
  return {chosen};
}

static Values emitScalar(Ops &ops, te::SizeOp size) {
  return emitSubscripts(ops, size.getMap(), size.getSizes());
}

/// The message of a cf.assert is fixed, so it shows only the constant values.
static Values emitScalar(Ops &ops, te::CheckOp check) {
  std::string message;
  StringRef rest = check.getMessage();
  for (Value value : check.getValues()) {
    auto [text, after] = rest.split("{}");
    std::optional<int64_t> known = getConstantIntValue(value);
    message += text.str() + (known ? std::to_string(*known) : "?");
    rest = after;
  }
  message += rest;
  if (std::string place = describePlace(check.getLoc()); !place.empty())
    message += ", in " + place;
  cf::AssertOp::create(ops, check.getCondition(), message);
  return {};
}

/// Only --convert-math-to-libm keeps expm1 and log1p accurate near 0, and that
/// pass fails on a module that has a math.copysign.
static Values emitScalar(Ops &ops, math::CopySignOp op) {
  using namespace arith;
  unsigned width = op.getType().getIntOrFloatBitWidth();
  Type bits = ops.getIntegerType(width);
  auto keep = [&](Value value, const APInt &mask) -> Value {
    Value cast = BitcastOp::create(ops, bits, value);
    return AndIOp::create(
        ops, cast, ConstantOp::create(ops, ops.getIntegerAttr(bits, mask)));
  };
  Value magnitude = keep(op.getLhs(), ~APInt::getSignMask(width));
  Value sign = keep(op.getRhs(), APInt::getSignMask(width));
  return {BitcastOp::create(ops, op.getType(),
                            OrIOp::create(ops, magnitude, sign))};
}

void convertScalarOps(Operation *root) {
  root->walk([](Operation *op) {
    auto replace = [&](ValueRange values) {
      op->replaceAllUsesWith(values);
      op->erase();
    };
    Ops ops(op->getLoc(), op);
    TypeSwitch<Operation *>(op)
        .Case<te::BoundedOp, te::SizedOp>(
            [&](Operation *) { replace(op->getOperand(0)); })
        .Case<te::CheckOp, te::ChooseOp, te::FallbackOp, te::LoadOp,
              te::ReduceOp, te::SizeOp>(
            [&](auto known) { replace(emitScalar(ops, known)); })
        .Case([&](math::CopySignOp copy) {
          if (isa<FloatType>(copy.getType()))
            replace(emitScalar(ops, copy));
        });
  });
}

} // namespace ingle::to_linalg
