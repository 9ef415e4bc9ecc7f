//===- Normalize.cpp - Fewer kinds of upstream ops ------------------------===//

#include "Normalize.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Support/Walks.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Ops that become a linalg.generic
//===----------------------------------------------------------------------===//

/// Replaces `op` by a linalg.generic that has no inputs. `getElement` takes the
/// indices.
static void replaceByFormula(IRRewriter &rewriter, Operation *op,
                             ArrayRef<OpFoldResult> shape,
                             function_ref<Value(ValueRange)> getElement) {
  Location loc = op->getLoc();
  Type type = op->getResult(0).getType();
  Value empty =
      tensor::EmptyOp::create(rewriter, loc, shape, getElementTypeOrSelf(type));
  // The callback's builder is the rewriter.
  auto define = [&](OpBuilder &, Location, ValueRange) {
    SmallVector<Value> indices;
    for (size_t axis : llvm::seq(shape.size()))
      indices.push_back(linalg::IndexOp::create(rewriter, loc, axis));
    linalg::YieldOp::create(rewriter, loc, getElement(indices));
  };
  auto generic = linalg::GenericOp::create(
      rewriter, loc, empty.getType(), ValueRange(), empty,
      rewriter.getMultiDimIdentityMap(shape.size()),
      SmallVector<utils::IteratorType>(shape.size(),
                                       utils::IteratorType::parallel),
      define);
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, type, generic.getResult(0));
}

static Value cloneYielded(OpBuilder &builder, Region &region,
                          ValueRange indices) {
  IRMapping mapping;
  mapping.map(region.getArguments(), indices);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return mapping.lookupOrDefault(region.front().getTerminator()->getOperand(0));
}

static void rewriteGenerate(IRRewriter &rewriter, tensor::GenerateOp op) {
  replaceByFormula(
      rewriter, op,
      getMixedValues(op.getType().getShape(), op.getDynamicExtents(), rewriter),
      [&](ValueRange at) { return cloneYielded(rewriter, op.getBody(), at); });
}

static void rewriteGather(IRRewriter &rewriter, tensor::GatherOp op) {
  Location loc = op.getLoc();
  ArrayRef<int64_t> gathered = op.getGatherDims();
  SmallVector<OpFoldResult> shape =
      tensor::getMixedSizes(rewriter, loc, op.getIndices());
  shape.pop_back();
  size_t batch = shape.size();
  int64_t rank = op.getSource().getType().getRank();
  bool keepsAxes = op.getType().getRank() == int64_t(batch) + rank;
  for (int64_t axis : llvm::seq(rank))
    if (!llvm::is_contained(gathered, axis))
      shape.push_back(
          tensor::getMixedSize(rewriter, loc, op.getSource(), axis));
    else if (keepsAxes)
      shape.push_back(rewriter.getIndexAttr(1));

  replaceByFormula(rewriter, op, shape, [&](ValueRange at) -> Value {
    SmallVector<Value> subscripts;
    size_t next = batch;
    for (int64_t axis : llvm::seq(rank)) {
      const int64_t *found = llvm::find(gathered, axis);
      if (found == gathered.end()) {
        subscripts.push_back(at[next++]);
        continue;
      }
      next += keepsAxes;
      SmallVector<Value> place = at.take_front(batch);
      place.push_back(arith::ConstantIndexOp::create(rewriter, loc,
                                                     found - gathered.begin()));
      subscripts.push_back(getValueOrCreateCastToIndexLike(
          rewriter, loc, rewriter.getIndexType(),
          tensor::ExtractOp::create(rewriter, loc, op.getIndices(), place)));
    }
    return tensor::ExtractOp::create(rewriter, loc, op.getSource(), subscripts);
  });
}

/// A pad's body runs only for the new elements.
static void rewritePad(IRRewriter &rewriter, tensor::PadOp op) {
  Block &body = op.getRegion().front();
  for (Operation &inner : llvm::make_early_inc_range(body))
    if (isa<arith::ConstantOp>(inner))
      inner.moveBefore(op);
  if (llvm::hasSingleElement(body) && op.getConstantPaddingValue())
    return;

  Location loc = op.getLoc();
  auto getValues = [&](ArrayRef<OpFoldResult> numbers) {
    return getValueOrCreateConstantIndexOp(rewriter, loc, numbers);
  };
  SmallVector<Value> lows = getValues(op.getMixedLowPad());
  SmallVector<Value> sizes =
      getValues(tensor::getMixedSizes(rewriter, loc, op.getSource()));
  SmallVector<OpFoldResult> shape;
  for (auto [low, size, high] :
       llvm::zip_equal(lows, sizes, getValues(op.getMixedHighPad())))
    shape.push_back(Value(arith::AddIOp::create(
        rewriter, loc, arith::AddIOp::create(rewriter, loc, low, size), high)));

  replaceByFormula(rewriter, op, shape, [&](ValueRange at) {
    Value isOld = arith::ConstantIntOp::create(rewriter, loc, 1, 1);
    SmallVector<Value> subscripts;
    for (auto [index, low, size] : llvm::zip_equal(at, lows, sizes)) {
      subscripts.push_back(arith::SubIOp::create(rewriter, loc, index, low));
      isOld = arith::AndIOp::create(
          rewriter, loc, isOld,
          arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::ult,
                                subscripts.back(), size));
    }
    auto keep = [&](OpBuilder &builder, Location) {
      Value old =
          tensor::ExtractOp::create(builder, loc, op.getSource(), subscripts);
      scf::YieldOp::create(builder, loc, old);
    };
    auto pad = [&](OpBuilder &builder, Location) {
      scf::YieldOp::create(builder, loc,
                           cloneYielded(builder, op.getRegion(), at));
    };
    return scf::IfOp::create(rewriter, loc, isOld, keep, pad).getResult(0);
  });
}

static void applyUpstreamPatterns(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  RewritePatternSet lowerings(context);
  populateAffineToStdConversionPatterns(lowerings);
  affine::populateAffineExpandIndexOpsPatterns(lowerings);
  linalg::populateElementwiseToLinalgConversionPatterns(lowerings);
  walkAndApplyPatterns(function, std::move(lowerings));

  // A square becomes a product. A root would differ from the power at -inf.
  SmallVector<Operation *> powers;
  function.walk([&](Operation *op) {
    APFloat exponent(0.0);
    if (isa<math::FPowIOp>(op) ||
        (isa<math::PowFOp>(op) &&
         matchPattern(op->getOperand(1), m_ConstantFloat(&exponent)) &&
         exponent.isInteger()))
      powers.push_back(op);
  });
  RewritePatternSet products(context);
  populateMathAlgebraicSimplificationPatterns(products);
  (void)applyOpPatternsGreedily(powers, std::move(products),
                                GreedyRewriteConfig().setStrictness(
                                    GreedyRewriteStrictness::ExistingOps));
}

//===----------------------------------------------------------------------===//
// Checks and branches
//===----------------------------------------------------------------------===//

Value te::guardDivision(Operation *op) {
  using namespace arith;
  bool isSigned = isa<DivSIOp, CeilDivSIOp, FloorDivSIOp, RemSIOp>(op);
  if (!isSigned && !isa<DivUIOp, CeilDivUIOp, RemUIOp>(op))
    return nullptr;
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  Type type = divisor.getType();
  std::optional<int64_t> known = getConstantIntValue(divisor);
  if (!type.isIntOrIndex() || (known && *known != 0 && *known != -1))
    return nullptr;
  ImplicitLocOpBuilder ops(op->getLoc(), op);
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  auto constant = [&](const APInt &value) -> Value {
    return ConstantOp::create(ops, ops.getIntegerAttr(type, value));
  };
  auto differs = [&](Value x, const APInt &value) -> Value {
    return CmpIOp::create(ops, CmpIPredicate::ne, x, constant(value));
  };
  Value isValid = differs(divisor, APInt::getZero(width)), isSafe = isValid;
  if (isSigned) {
    // The quotient that overflows wraps to its dividend.
    Value isNotLeast = differs(dividend, APInt::getSignedMinValue(width));
    Value isNotMinusOne = differs(divisor, APInt::getAllOnes(width));
    isSafe = AndIOp::create(ops, isSafe,
                            OrIOp::create(ops, isNotLeast, isNotMinusOne));
  }
  op->setOperand(
      1, SelectOp::create(ops, isSafe, divisor, constant(APInt(width, 1))));
  return isValid;
}

static void assertPreconditions(Operation *op) {
  ImplicitLocOpBuilder ops(op->getLoc(), op);
  auto assertBelow = [&](Value index, Value end, const Twine &message) {
    cf::AssertOp::create(
        ops, arith::CmpIOp::create(ops, arith::CmpIPredicate::ult, index, end),
        message.str());
  };
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    for (auto [axis, index, extent] : llvm::enumerate(
             extract.getIndices(), extract.getTensor().getType().getShape()))
      if (ShapedType::isStatic(extent))
        assertBelow(index, arith::ConstantIndexOp::create(ops, extent),
                    "an index is out of bounds for an axis of size " +
                        Twine(extent));
      else
        assertBelow(index,
                    tensor::DimOp::create(ops, extract.getTensor(), axis),
                    "an index is out of bounds for axis " + Twine(axis));
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    TensorType type = dim.getSource().getType();
    if (type.hasRank() &&
        uint64_t(dim.getConstantIndex().value_or(-1)) >= type.getShape().size())
      assertBelow(
          dim.getIndex(), arith::ConstantIndexOp::create(ops, type.getRank()),
          "tensor.dim: the axis must be below " + Twine(type.getRank()));
  } else if (op->getParentOfType<linalg::LinalgOp>()) {
    // Outside a body, most divisions are of sizes, and vanish.
    if (Value isValid = guardDivision(op))
      cf::AssertOp::create(ops, isValid, kDivisionByZero);
  }
}

static void flattenBranch(IRRewriter &rewriter, scf::IfOp branch) {
  Location loc = branch.getLoc();
  rewriter.setInsertionPoint(branch);
  Value always = arith::ConstantIntOp::create(rewriter, loc, 1, 1);
  for (Region *side : branch.getRegions()) {
    if (side->empty())
      continue;
    for (Operation &op :
         llvm::make_early_inc_range(side->front().without_terminator())) {
      // Unlike `or`, a select hides the poison of the side that is not taken.
      if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
        Value ifTrue = assertion.getArg(), ifFalse = always;
        if (side == &branch.getElseRegion())
          std::swap(ifTrue, ifFalse);
        assertion.getArgMutable().assign(arith::SelectOp::create(
            rewriter, loc, branch.getCondition(), ifTrue, ifFalse));
      }
      op.moveBefore(branch);
    }
  }
  SmallVector<Value> results;
  for (unsigned number : llvm::seq(branch.getNumResults()))
    results.push_back(
        arith::SelectOp::create(rewriter, loc, branch.getCondition(),
                                branch.thenYield().getOperand(number),
                                branch.elseYield().getOperand(number)));
  rewriter.replaceOp(branch, results);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// The earliest tensor that is seen to have the shape of what `block` yields.
static Value traceYieldedShape(Block *block, unsigned number) {
  Value tensor = block->getTerminator()->getOperand(number);
  while (isa<OpResult>(tensor) && tensor.getParentBlock() == block) {
    auto result = cast<OpResult>(tensor);
    Operation *op = result.getOwner();
    if (auto update = dyn_cast<DestinationStyleOpInterface>(op)) {
      tensor = update.getTiedOpOperand(result)->get();
    } else if (op->hasAttr(kKeepsShapesAttr)) {
      tensor = cast<scf::ForOp>(op).getTiedLoopInit(result)->get();
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      tensor = traceYieldedShape(branch.thenBlock(), result.getResultNumber());
      if (tensor !=
          traceYieldedShape(branch.elseBlock(), result.getResultNumber()))
        return result;
    } else {
      break;
    }
  }
  return tensor;
}

static void markKeptShapes(scf::ForOp loop) {
  auto open = llvm::filter_to_vector(
      llvm::seq(loop.getNumResults()), [&](unsigned number) {
        auto type = dyn_cast<TensorType>(loop.getResult(number).getType());
        return type && !type.hasStaticShape();
      });
  if (!open.empty() && llvm::all_of(open, [&](unsigned number) {
        return traceYieldedShape(loop.getBody(), number) ==
               loop.getRegionIterArg(number);
      }))
    loop->setAttr(kKeepsShapesAttr, UnitAttr::get(loop.getContext()));
}

void te::normalizeLinalg(func::FuncOp function) {
  // What nothing reads is dropped, whatever it is.
  eraseUnused(function);
  IRRewriter rewriter(function.getContext());
  function.walk([&](Operation *op) {
    if (!isa<tensor::GatherOp, tensor::GenerateOp, tensor::PadOp>(op))
      return;
    rewriter.setInsertionPoint(op);
    if (auto generate = dyn_cast<tensor::GenerateOp>(op))
      rewriteGenerate(rewriter, generate);
    else if (auto gather = dyn_cast<tensor::GatherOp>(op))
      rewriteGather(rewriter, gather);
    else
      rewritePad(rewriter, cast<tensor::PadOp>(op));
  });
  applyUpstreamPatterns(function);

  function.getBody().walk([&](Operation *op) {
    auto branch = dyn_cast<scf::IfOp>(op);
    if (branch && op->getParentOfType<linalg::LinalgOp>())
      flattenBranch(rewriter, branch);
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      markKeptShapes(loop);
    else if (getTensorOp(op) == op)
      assertPreconditions(op);
  });
}
