//===- ConvertLinalgToTE.cpp - From linalg to tensor expressions ----------===//

#include "ComputeBuilder.h"

#include "ingle/Conversion/LinalgToTE/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTLINALGTOTE
#include "ingle/Conversion/LinalgToTE/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

void ingle::registerLinalgDialects(DialectRegistry &registry) {
  registry.insert<linalg::LinalgDialect>();
}

static bool isForeign(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return isa<TensorType>(op->getResult(0).getType());
  // The te dialect has tensor.dim for the sizes of its own tensors.
  return isa_and_present<linalg::LinalgDialect, tensor::TensorDialect>(
             op->getDialect()) &&
         !isa<tensor::DimOp>(op);
}

/// Makes a divisor of 0 fail the call, and keeps the instruction from trapping.
static void guardDivision(Operation *op) {
  using namespace arith;
  bool isSigned = isa<DivSIOp, CeilDivSIOp, FloorDivSIOp, RemSIOp>(op);
  if (!isSigned && !isa<DivUIOp, CeilDivUIOp, RemUIOp>(op))
    return;
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  Type type = divisor.getType();
  std::optional<int64_t> known = getConstantIntValue(divisor);
  if (!type.isIntOrIndex() || (known && *known != 0 && *known != -1))
    return;
  ImplicitLocOpBuilder ops(op->getLoc(), op);
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  auto constant = [&](const APInt &value) -> Value {
    return ConstantOp::create(ops, ops.getIntegerAttr(type, value));
  };
  auto differs = [&](Value x, const APInt &value) -> Value {
    return CmpIOp::create(ops, CmpIPredicate::ne, x, constant(value));
  };
  Value isSafe = differs(divisor, APInt::getZero(width));
  cf::AssertOp::create(ops, isSafe, "integer division by zero");
  if (isSigned) {
    // The quotient that overflows wraps to its dividend.
    Value isNotLeast = differs(dividend, APInt::getSignedMinValue(width));
    Value isNotMinusOne = differs(divisor, APInt::getAllOnes(width));
    isSafe = AndIOp::create(ops, isSafe,
                            OrIOp::create(ops, isNotLeast, isNotMinusOne));
  }
  op->setOperand(
      1, SelectOp::create(ops, isSafe, divisor, constant(APInt(width, 1))));
}

namespace {
class FunctionConverter {
public:
  FunctionConverter(func::FuncOp function, NamedAttrList &weightData)
      : function(function), weightData(weightData) {}

  LogicalResult run();

private:
  FailureOr<ComputeBuilder::Elements> convert(Operation *op);
  FailureOr<ComputeBuilder::Elements>
  convertConstant(arith::ConstantOp constant);
  std::string nameWeight(Attribute data);

  func::FuncOp function;
  NamedAttrList &weightData;
  DenseMap<Attribute, Value> weights;
};
} // namespace

/// Functions that have the same data share its name.
std::string FunctionConverter::nameWeight(Attribute data) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(data))
    if (StringRef key = resource.getRawHandle().getKey();
        !weightData.get(key) || weightData.get(key) == data)
      return key.str();
  for (NamedAttribute known : weightData)
    if (known.getValue() == data)
      return known.getName().str();
  for (size_t number = weightData.getAttrs().size();; ++number)
    if (std::string name = "constant." + std::to_string(number);
        !weightData.get(name))
      return name;
}

FailureOr<ComputeBuilder::Elements>
FunctionConverter::convertConstant(arith::ConstantOp constant) {
  ComputeBuilder te(constant);
  Attribute data = constant.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(data))
    return ComputeBuilder::Elements{
        te.fill(constant.getType(), splat.getSplatValue<TypedAttr>())};
  if (Value known = weights.lookup(data))
    return ComputeBuilder::Elements{known};

  auto resource = dyn_cast<DenseResourceElementsAttr>(data);
  if (resource && resource.getRawHandle().getKey() == "__elided__")
    return refuseToConvert(constant)
           << "its data was elided; print the IR with its large attributes";
  if (!function.isPublic())
    return refuseToConvert(constant)
           << "a weight must be in a public function; run --inline first";
  if (weights.empty() &&
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return refuseToConvert(constant)
           << "@" << function.getName()
           << " takes it as a weight, so it cannot be called; run --inline "
              "first";

  std::string name = nameWeight(data);
  weightData.set(name, data);
  unsigned count = function.getNumArguments();
  if (!function->hasAttr(kNumInputsAttr))
    function->setAttr(kNumInputsAttr, te.getI64IntegerAttr(count));
  if (failed(function.insertArgument(count, constant.getType(),
                                     te.getDictionaryAttr(NamedAttribute(
                                         kNameAttr, te.getStringAttr(name))),
                                     constant.getLoc())))
    return failure();
  return ComputeBuilder::Elements{weights[data] = function.getArgument(count)};
}

FailureOr<ComputeBuilder::Elements> FunctionConverter::convert(Operation *op) {
  auto isDynamic = [](Type type) {
    return isa<TensorType>(type) && !cast<TensorType>(type).hasStaticShape();
  };
  if (llvm::any_of(op->getOperandTypes(), isDynamic) ||
      llvm::any_of(op->getResultTypes(), isDynamic))
    return refuseToConvert(op)
           << "its shapes must be static; give the function's arguments fixed "
              "sizes, and run --canonicalize";
  // A reshape's second operand goes unread.
  TypeRange read(op->getOperands().drop_back(isa<tensor::ReshapeOp>(op)));
  if (failed(verifyTensorTypes(op->getLoc(), read)) ||
      failed(verifyTensorTypes(op->getLoc(), op->getResultTypes())))
    return failure();
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return convertConstant(constant);
  return isa<linalg::LinalgDialect>(op->getDialect())
             ? ComputeBuilder(op).convertStructured(op)
             : ComputeBuilder(op).convertTensorOp(op);
}

LogicalResult FunctionConverter::run() {
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isForeign(op))
      return WalkResult::advance();
    ops.push_back(op);
    return WalkResult::skip();
  });
  if (ops.empty())
    return success();

  function.walk([](Operation *op) {
    Operation *parent = op->getParentOp();
    if (isa<linalg::LinalgOp, func::FuncOp>(parent))
      guardDivision(op);
  });

  // Readers go first, so that they still see the pads that they read through,
  // and what nothing reads is dropped whatever it is.
  bool ok = true;
  for (Operation *op : llvm::reverse(ops)) {
    FailureOr<ComputeBuilder::Elements> results = ComputeBuilder::Elements();
    if (!isOpTriviallyDead(op))
      results = convert(op);
    ok &= succeeded(results);
    if (failed(results))
      continue;
    for (auto [old, replacement] : llvm::zip(op->getResults(), *results))
      if (replacement)
        old.replaceAllUsesWith(replacement);
    op->erase();
  }

  function.walk([](cf::AssertOp assertion) {
    OpBuilder builder(assertion);
    CheckOp::create(builder, assertion.getLoc(), assertion.getArg(),
                    escapeBraces(assertion.getMsg()), ValueRange());
    assertion.erase();
  });
  eraseUnused(function);
  return success(ok);
}

namespace {
struct ConvertLinalgToTEPass
    : ingle::impl::ConvertLinalgToTEBase<ConvertLinalgToTEPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    NamedAttrList weightData(
        module->getAttrOfType<DictionaryAttr>(kWeightDataAttr));
    for (auto function : module.getOps<func::FuncOp>())
      if (failed(FunctionConverter(function, weightData).run()))
        signalPassFailure();
    if (!weightData.empty())
      module->setAttr(kWeightDataAttr, weightData.getDictionary(&getContext()));
  }
};
} // namespace
