//===- WrapScalars.cpp - A method's numbers as tensors of rank 0 ----------===//

#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle {
#define GEN_PASS_DEF_WRAPSCALARS
#include "ingle/Conversion/Input/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static bool isNumberType(Type type) { return type.isIntOrIndexOrFloat(); }

static Type wrapNumberType(Type type) {
  if (!isNumberType(type))
    return type;
  return RankedTensorType::get(
      {}, type.isIndex() ? IntegerType::get(type.getContext(), 64) : type);
}

/// A signature with other types, such as memrefs, is of a later phase.
static bool isMethodWithNumbers(func::FuncOp function) {
  if (!function.isPublic() || function.isExternal() ||
      function->hasAttr(kTaskAttr))
    return false;
  SmallVector<Type> types(function.getArgumentTypes());
  llvm::append_range(types, function.getResultTypes());
  auto isValue = [](Type type) {
    return isNumberType(type) || isa<TensorType>(type);
  };
  return llvm::any_of(types, isNumberType) && llvm::all_of(types, isValue) &&
         SymbolTable::symbolKnownUseEmpty(function, function->getParentOp());
}

static void wrapArgument(OpBuilder &builder, BlockArgument argument) {
  Type type = argument.getType();
  Location loc = argument.getLoc();
  argument.setType(wrapNumberType(type));
  auto extract =
      tensor::ExtractOp::create(builder, loc, argument, ValueRange());
  Value number = extract;
  if (type.isIndex())
    number = arith::IndexCastOp::create(builder, loc, type, number);
  argument.replaceAllUsesExcept(number, extract);
}

static void wrapResult(OpOperand &result) {
  OpBuilder builder(result.getOwner());
  Location loc = result.getOwner()->getLoc();
  Value number = result.get();
  Type type = wrapNumberType(number.getType());
  if (number.getType().isIndex())
    number =
        arith::IndexCastOp::create(builder, loc, builder.getI64Type(), number);
  result.set(tensor::SplatOp::create(builder, loc, number, type));
}

static void wrapScalars(func::FuncOp function) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  for (BlockArgument argument : function.getArguments())
    if (isNumberType(argument.getType()))
      wrapArgument(builder, argument);
  for (auto exit : function.getOps<func::ReturnOp>())
    for (OpOperand &result : exit->getOpOperands())
      if (isNumberType(result.get().getType()))
        wrapResult(result);
  function.setFunctionType(builder.getFunctionType(
      function.front().getArgumentTypes(),
      llvm::map_to_vector(function.getResultTypes(), wrapNumberType)));
}

namespace {
struct WrapScalarsPass : ingle::impl::WrapScalarsBase<WrapScalarsPass> {
  void runOnOperation() override {
    auto methods = llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(),
                                          isMethodWithNumbers);
    if (methods.empty())
      markAllAnalysesPreserved();
    llvm::for_each(methods, wrapScalars);
  }
};
} // namespace
