//===- VerifySupported.cpp - What the passes after lowering cannot take ---===//

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Conventions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle::te {
#define GEN_PASS_DEF_VERIFYSUPPORTED
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

constexpr int64_t kMaxAxes = 64;

/// What is wrong with these extents, or "".
static StringRef checkExtents(ArrayRef<int64_t> extents) {
  if (extents.size() > kMaxAxes)
    return "the limit is 64 axes";
  // An empty tensor's strides must not overflow either.
  double elements = 1;
  for (int64_t extent : extents)
    elements *= std::max<int64_t>(extent, 1);
  return elements > kMaxElements ? "the limit is 2^40 elements" : "";
}

static StringRef checkType(Type type) {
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
  return checkExtents(tensor.getShape());
}

static LogicalResult verifyTypes(Location loc, TypeRange types) {
  for (Type type : types) {
    StringRef problem = checkType(type);
    if (!problem.empty())
      return emitModelError(loc)
             << "cannot compile " << type << ": " << problem;
  }
  return success();
}

/// The range of a subscript without quotients is exact, so one that is too wide
/// means a stray access whenever the loops around it run.
static bool isCertainlyOutOfBounds(LoadOp load) {
  for (Operation *op = load; op != getTensorOp(op); op = op->getParentOp())
    if (llvm::any_of(op->getBlock()->getArguments(), [](Value index) {
          return !isIndex(index) || !Size(1).isAtMost(getExtent(index));
        }))
      return false;
  for (auto [subscript, extent] :
       llvm::zip(getSubscripts(load), load.getShape()))
    if (extent > 0 && subscript.isStatic() && subscript.getRange() &&
        !subscript.isWithin(extent) &&
        llvm::all_of(subscript.getVariables(), [&](Value index) {
          return subscript.getStride(index).has_value();
        }))
      return true;
  return false;
}

static LogicalResult verifyOp(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  auto refuse = [&] {
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef();
  };
  StringRef problem;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    problem = checkExtents(reduce.getStaticExtents());
  else if (auto scatter = dyn_cast<ScatterOp>(op))
    problem = checkExtents(scatter.getStaticExtents());
  else if (auto load = dyn_cast<LoadOp>(op);
           load && !load.getPad() && isCertainlyOutOfBounds(load))
    problem = "a subscript goes out of bounds; give the load an else value";
  if (!problem.empty())
    return refuse() << ": " << problem;
  if (getTensorOp(op) != op) {
    if (dialect == "te" || dialect == "arith" || dialect == "math")
      return success();
    return refuse() << " in a tensor expression: use arith and math ops";
  }

  auto isTensor = llvm::IsaPred<TensorType>;
  if ((llvm::any_of(op->getOperandTypes(), isTensor) ||
       llvm::any_of(op->getResultTypes(), isTensor)) &&
      dialect != "te" && dialect != "lazy" &&
      !isa<func::CallOp, func::ReturnOp, scf::IfOp, scf::ForOp, scf::WhileOp,
           scf::ConditionOp, scf::YieldOp, tensor::DimOp>(op))
    return refuse() << " on tensors: state it as a te.compute";
  return verifyTypes(op->getLoc(), op->getResultTypes());
}

namespace {
struct VerifySupportedPass
    : te::impl::VerifySupportedBase<VerifySupportedPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    bool ok =
        succeeded(verifyTypes(function.getLoc(), function.getArgumentTypes()));
    function.getBody().walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ok &= succeeded(verifyOp(op)); });
    if (!ok)
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
