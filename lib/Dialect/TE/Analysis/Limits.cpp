//===- Limits.cpp - What the analyses can take ----------------------------===//

#include "ingle/Dialect/TE/Analysis/Limits.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/TE/Analysis/Size.h"
#include "ingle/Dialect/TE/IR/Subscripts.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Types and ranges
//===----------------------------------------------------------------------===//

/// What is wrong with these extents, or "".
static StringRef checkExtents(ArrayRef<int64_t> extents) {
  constexpr size_t kMaxAxes = 64;
  if (extents.size() > kMaxAxes)
    return "the limit is 64 axes";
  // An empty tensor's strides must not overflow either.
  double elements = 1;
  for (int64_t extent : extents)
    elements *= std::max<int64_t>(extent, 1);
  return elements > kMaxElements ? "the limit is 2^40 elements" : "";
}

static StringRef checkShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? checkExtents(tensor.getShape()) : "";
}

static StringRef checkTensor(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor)
    return "";
  if (!tensor.hasRank())
    return "the number of axes must be known when compiling";
  Type element = tensor.getElementType();
  if (!isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(element) &&
      llvm::none_of(std::array{1, 8, 16, 32, 64},
                    [&](int bits) { return element.isSignlessInteger(bits); }))
    return "elements must be i1, i8, i16, i32, i64, f16, bf16, f32 or f64";
  return checkShape(type);
}

static LogicalResult verifyEach(Location loc, TypeRange types,
                                StringRef check(Type)) {
  for (Type type : types)
    if (StringRef problem = check(type); !problem.empty())
      return emitModelError(loc)
             << "cannot compile " << type << ": " << problem;
  return success();
}

LogicalResult te::verifyTensorTypes(Location loc, TypeRange types) {
  return verifyEach(loc, types, checkTensor);
}

LogicalResult te::verifyRangeLimits(Operation *op) {
  StringRef problem;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    problem = checkExtents(reduce.getStaticExtents());
  else if (auto scatter = dyn_cast<ScatterOp>(op))
    problem = checkExtents(scatter.getStaticExtents());
  if (problem.empty())
    return success();
  return emitModelError(op->getLoc())
         << "cannot compile " << op->getName().getStringRef() << ": "
         << problem;
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

namespace {
/// Foresees the work of Size::of, in one pass and with no recursion.
class SizeMeter {
public:
  /// The ops come in order.
  LogicalResult visit(Operation *op);

private:
  Expansion measure(SizeOp size);
  Expansion measure(tensor::DimOp dim);
  Expansion measureExtents(Operation *op);

  /// For a tensor, that of the product of its extents.
  DenseMap<Value, Expansion> known;
};
} // namespace

Expansion SizeMeter::measure(SizeOp size) {
  auto symbols = llvm::map_to_vector(
      size.getSizes(), [&](Value symbol) { return known.lookup(symbol); });
  return Expansion::of(size.getMap().getResult(0), symbols);
}

Expansion SizeMeter::measure(tensor::DimOp dim) {
  auto compute = dim.getSource().getDefiningOp<ComputeOp>();
  std::optional<int64_t> axis = getConstantIntValue(dim.getIndex());
  if (!compute || !axis || uint64_t(*axis) >= compute.getShape().size())
    return known.lookup(dim.getSource());
  TensorType type = dim.getSource().getType();
  if (!type.isDynamicDim(*axis))
    return {};
  return known.lookup(
      compute.getDynamicExtents()[type.getDynamicDimIndex(*axis)]);
}

Expansion SizeMeter::measureExtents(Operation *op) {
  Expansion product = {1, 0};
  for (Value extent : op->getOperands()) {
    if (!extent.getType().isIndex())
      continue;
    Expansion own = known.lookup(extent);
    product = {product.terms * own.terms, product.parts + own.parts};
  }
  return product;
}

LogicalResult SizeMeter::visit(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op);
      loop && loop->hasAttr(kKeepsShapesAttr)) {
    for (auto [first, carried, last] : llvm::zip(
             loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults())) {
      Expansion shape = known.lookup(first);
      known[carried] = shape;
      known[last] = shape;
    }
    return success();
  }

  Expansion expansion;
  if (auto size = dyn_cast<SizeOp>(op)) {
    expansion = measure(size);
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    expansion = measure(dim);
    ++expansion.parts;
  } else if (isa_and_present<TEDialect>(op->getDialect()) &&
             !isa<BoundedOp, ChooseOp, LoadOp, PutOp>(op)) {
    expansion = measureExtents(op);
  } else {
    return success();
  }

  constexpr double kMaxTerms = 1024, kMaxParts = 1024;
  if (expansion.terms > kMaxTerms || expansion.parts > kMaxParts) {
    InFlightDiagnostic diag = emitModelError(op->getLoc())
                              << "cannot compile "
                              << op->getName().getStringRef()
                              << ": written out, its sizes have more than "
                                 "1024 parts";
    diag.attachNote() << "passes do not look through a te.bounded, so put one "
                         "on a size that leads here";
    return diag;
  }
  if (auto scatter = dyn_cast<ScatterOp>(op))
    expansion = known.lookup(scatter.getDestination());
  // A quotient is a symbol of its own.
  auto size = dyn_cast<SizeOp>(op);
  if (expansion.parts > 1 && (!size || size.getMap().getResult(0).getKind() !=
                                           AffineExprKind::FloorDiv))
    for (Value result : op->getResults())
      if (isa<IndexType, TensorType>(result.getType()))
        known[result] = expansion;
  return success();
}

LogicalResult te::verifySizeLimits(Operation *root) {
  SizeMeter meter;
  auto visit = [&](Operation *op) { return WalkResult(meter.visit(op)); };
  return failure(root->walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

//===----------------------------------------------------------------------===//
// All of them
//===----------------------------------------------------------------------===//

static LogicalResult verifyOwnLimits(Operation *op) {
  Location loc = op->getLoc();
  if (isa_and_present<TEDialect>(op->getDialect()))
    return failure(failed(verifyTensorTypes(loc, op->getOperandTypes())) ||
                   failed(verifyTensorTypes(loc, op->getResultTypes())) ||
                   failed(verifyRangeLimits(op)));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (failed(verifyEach(loc, block.getArgumentTypes(), checkShape)))
        return failure();
  return verifyEach(loc, op->getResultTypes(), checkShape);
}

LogicalResult te::verifyLimits(Operation *root) {
  SizeMeter meter;
  auto visit = [&](Operation *op) {
    return WalkResult(
        failure(failed(verifyOwnLimits(op)) || failed(meter.visit(op))));
  };
  return failure(root->walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}
