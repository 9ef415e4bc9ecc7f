//===- ConvertLinalgToTE.cpp - From linalg to tensor expressions ----------===//
//
// Walks each function once, in order, since sizes flow forward from the
// arguments. The walk goes on after an error, to report all the others.
//
//===----------------------------------------------------------------------===//

#include "Constants.h"
#include "Normalize.h"
#include "ScalarConverter.h"

#include "ingle/Conversion/LinalgToTE/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTLINALGTOTE
#include "ingle/Conversion/LinalgToTE/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

void ingle::registerLinalgDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, linalg::LinalgDialect>();
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
      op->getDialect());
}

static bool isForeign(Operation *op) {
  // The te dialect has tensor.dim for the sizes of its own tensors.
  return (isArithmetic(op) && hasTensors(op)) ||
         (isa_and_present<affine::AffineDialect, linalg::LinalgDialect,
                          tensor::TensorDialect>(op->getDialect()) &&
          !isa<tensor::DimOp>(op));
}

namespace {
class FunctionConverter {
public:
  explicit FunctionConverter(func::FuncOp function) : te(function) {}

  /// `ops` are those that a block had before it was converted.
  LogicalResult convertBlock(ArrayRef<Operation *> ops);
  void eraseConverted();

private:
  LogicalResult convert(Operation *op);
  FailureOr<ComputeBuilder::Elements> replace(Operation *op);
  LogicalResult keep(Operation *op);
  LogicalResult renew(OpOperand &operand);

  ComputeBuilder te;
  SmallVector<Operation *> converted;
};
} // namespace

static SmallVector<Operation *> listOps(Block &block) {
  return llvm::to_vector(llvm::make_pointer_range(block));
}

LogicalResult FunctionConverter::convertBlock(ArrayRef<Operation *> ops) {
  auto facts = te.sizes.enterBlock();
  bool ok = true;
  for (Operation *op : ops)
    ok &= succeeded(convert(op));
  return success(ok);
}

LogicalResult FunctionConverter::convert(Operation *op) {
  te.begin(op);
  if (!isForeign(op) && !isa<cf::AssertOp, tensor::DimOp>(op) &&
      (!isArithmetic(op) || isa<arith::ConstantOp>(op)))
    return keep(op);
  FailureOr<ComputeBuilder::Elements> results = replace(op);
  if (failed(results))
    return failure();
  for (auto [old, result] : llvm::zip_equal(op->getResults(), *results))
    if (result)
      te.bind(old, result);
  converted.push_back(op);
  return success();
}

FailureOr<ComputeBuilder::Elements> FunctionConverter::replace(Operation *op) {
  auto types = llvm::map_to_vector(
      op->getOperands(), [&](Value old) { return te.lookup(old).getType(); });
  llvm::append_range(types,
                     llvm::map_range(op->getResultTypes(), getConvertedType));
  if (failed(verifyTensorTypes(op->getLoc(), types)))
    return failure();
  if (isa<linalg::LinalgDialect>(op->getDialect()) &&
      llvm::any_of(types, llvm::IsaPred<BaseMemRefType, VectorType>))
    return refuseToConvert(op) << "state it with linalg.generic on tensors";
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return convertStructuredOp(te, structured);
  if (isForeign(op) && !isa<tensor::ExtractOp, tensor::RankOp>(op))
    return convertTensorOp(te, op);

  ScalarConverter scalars(te, ScalarConverter::Place::Outside);
  if (auto assertion = dyn_cast<cf::AssertOp>(op))
    scalars.convertAssertion(assertion);
  else
    scalars.convert(op);
  return ComputeBuilder::Elements(llvm::map_range(
      op->getResults(), [&](Value old) { return scalars.lookup(old); }));
}

/// Gives an op that stays the new value of an operand, with the old type.
LogicalResult FunctionConverter::renew(OpOperand &operand) {
  Value value = te.lookup(operand.get());
  if (value.getType() != operand.get().getType()) {
    auto type = cast<RankedTensorType>(operand.get().getType());
    if (failed(verifyTensorTypes(te.getLoc(), type)))
      return failure();
    Sizes shape = getSizes(value);
    for (auto [size, stated] : llvm::zip_equal(shape, type.getShape()))
      if (ShapedType::isStatic(stated))
        size = stated;
      else if (size.isStatic())
        size =
            Size::of(BoundedOp::create(te, te.getIndexType(), size.getValue(te),
                                       size.getStatic(), size.getStatic()));
    value = te.compute(shape, type.getElementType(), [&](const IndexExprs &at) {
      return te.load(value, at);
    });
  }
  operand.set(value);
  return success();
}

LogicalResult FunctionConverter::keep(Operation *op) {
  bool ok = true;
  auto renewOperands = [&](Operation *user) {
    for (OpOperand &operand : user->getOpOperands())
      ok &= succeeded(renew(operand));
  };
  if (isa_and_present<TEDialect>(op->getDialect())) {
    op->walk(renewOperands);
    return success(ok);
  }
  renewOperands(op);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      ok &= succeeded(convertBlock(listOps(block)));
  return success(ok);
}

/// A constant or a tensor.dim may serve the new ops too.
void FunctionConverter::eraseConverted() {
  for (Operation *op : llvm::reverse(converted))
    if (op->use_empty())
      op->erase();
}

/// A frontend widens a tensor once for all the ops of a norm. Fusion would
/// store that, as it has several readers, but it is cheaper to widen each load.
static void widenInReaders(ComputeOp compute) {
  auto wide = compute.getYielded().front().getDefiningOp<arith::ExtFOp>();
  if (!wide || !wide.getIn().getDefiningOp<LoadOp>() ||
      compute.getNumResults() != 1 || compute->hasOneUse() ||
      !llvm::hasNItems(*compute.getBody(), 3))
    return;
  auto canWiden = [&](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    auto reader = dyn_cast<ComputeOp>(getTensorOp(user));
    return load && !load.getPad() && reader && !getViewedLoad(reader) &&
           !isContraction(getAnchor(reader)) &&
           staysSimple(compute, getSubscripts(load)) &&
           !wouldOutliveUpdate(compute, reader);
  };
  if (!llvm::all_of(compute->getUsers(), canWiden))
    return;
  for (Operation *load : llvm::to_vector(compute->getUsers())) {
    OpBuilder builder(load);
    load->replaceAllUsesWith(
        inlineBody(builder, compute, getSubscripts(cast<LoadOp>(load))));
    load->erase();
  }
  compute.erase();
}

static void checkDivisors(func::FuncOp function) {
  function.getBody().walk([](Operation *op) {
    if (Value isValid = getTensorOp(op) == op ? guardDivision(op) : nullptr) {
      OpBuilder builder(op);
      CheckOp::create(builder, op->getLoc(), isValid, kDivisionByZero,
                      ValueRange());
    }
  });
}

static LogicalResult convertFunction(func::FuncOp function,
                                     NamedAttrList &weightData) {
  if (!containsOp(function, isForeign) &&
      !(containsOp<cf::AssertOp>(function) &&
        getPhase(function) == Phase::Tensors))
    return success();
  normalizeLinalg(function);

  auto blocks = llvm::map_to_vector<1>(function.getBlocks(), listOps);
  FunctionConverter converter(function);
  bool ok = true;
  for (ArrayRef<Operation *> ops : blocks)
    ok &= succeeded(converter.convertBlock(ops));
  if (ok) {
    converter.eraseConverted();
    eraseUnused(function);
    function.walk(widenInReaders);
    checkDivisors(function);
  }
  return success(succeeded(turnConstantsIntoWeights(function, weightData)) &&
                 ok);
}

namespace {
struct ConvertLinalgToTEPass
    : ingle::impl::ConvertLinalgToTEBase<ConvertLinalgToTEPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    NamedAttrList weightData(
        module->getAttrOfType<DictionaryAttr>(kWeightDataAttr));
    for (auto function : module.getOps<func::FuncOp>())
      if (failed(convertFunction(function, weightData)))
        signalPassFailure();
    if (!weightData.empty())
      module->setAttr(kWeightDataAttr, weightData.getDictionary(&getContext()));
  }
};
} // namespace
