//===- ExternalCalls.cpp - Calls as ingle-c/External.h states them --------===//

#include "ExternalCalls.h"

#include "ingle-c/External.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include <cstddef>

using namespace mlir;
using namespace ingle;

// Fields are stored one after another, so an array needs no type of its own.
static_assert(offsetof(IngleBuffer, shape) == 8 &&
              offsetof(IngleBuffer, count) == 16 &&
              offsetof(IngleBuffer, ndim) == 24 &&
              offsetof(IngleBuffer, dtype) == 28 && sizeof(IngleBuffer) == 32);
static_assert(offsetof(IngleCall, numArguments) == 8 &&
              offsetof(IngleCall, results) == 16 &&
              offsetof(IngleCall, numResults) == 24 && sizeof(IngleCall) == 32);

/// The fields of an IngleBuffer. `operand` is null for None.
static SmallVector<Value> describeBuffer(ABIBuilder &builder, Value operand,
                                         int32_t dtype) {
  Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  auto type = operand ? dyn_cast<MemRefType>(operand.getType()) : nullptr;
  ArrayRef<int64_t> extents = type ? type.getShape() : ArrayRef<int64_t>();
  Value data = type      ? builder.toPointer(operand)
               : operand ? builder.storeOnStack(operand).first
                         : LLVM::ZeroOp::create(builder, builder.pointerType);
  Value shape, count;
  if (ShapedType::isStaticShape(extents)) {
    shape = builder.addressOfShape(extents);
    count = builder.constant(i64,
                             operand ? ShapedType::getNumElements(extents) : 0);
  } else {
    SmallVector<Value> sizes = builder.getSizes(operand);
    shape = builder.storeOnStack(sizes).first;
    count = builder.constant(i64, 1);
    for (Value size : sizes)
      count = LLVM::MulOp::create(builder, count, size);
  }
  return {data, shape, count, builder.constant(i32, extents.size()),
          builder.constant(i32, dtype)};
}

static Value buildCall(ABIBuilder &builder, te::InvokeOp op) {
  auto next = op->operand_begin();
  SmallVector<Value> fields;
  auto appendArray = [&](ArrayRef<int32_t> dtypes) {
    SmallVector<Value> buffers;
    for (int32_t dtype : dtypes)
      buffers.append(describeBuffer(
          builder, dtype == INGLE_NONE ? Value() : *next++, dtype));
    fields.append({builder.storeOnStack(buffers).first,
                   builder.constant(builder.getI64Type(), dtypes.size())});
  };
  appendArray(op.getDtypes().drop_back(op.getOutputs().size()));
  appendArray(op.getDtypes().take_back(op.getOutputs().size()));
  return builder.storeOnStack(fields).first;
}

LogicalResult ingle::lowerExternalCalls(ABIBuilder &builder, ModuleOp module) {
  SmallVector<te::InvokeOp> ops;
  module.walk([&](te::InvokeOp op) { ops.push_back(op); });
  llvm::StringMap<LLVM::LLVMFuncOp> callees;
  for (te::InvokeOp op : ops) {
    LLVM::LLVMFuncOp &callee = callees[op.getSymbol()];
    if (!callee && builder.symbols.lookup(op.getSymbol()))
      return emitModelError(op.getLoc())
             << "cannot call a function named " << op.getSymbolAttr()
             << ": the library has a symbol of that name; rename it";
    if (!callee) {
      OpBuilder detached(module.getContext());
      callee = LLVM::LLVMFuncOp::create(
          detached, op.getLoc(), op.getSymbol(),
          LLVM::LLVMFunctionType::get(builder.getI32Type(),
                                      builder.pointerType));
      // Else a namesake in the process would be called in its place.
      callee.setVisibility_(LLVM::Visibility::Hidden);
      builder.symbols.insert(callee);
    }
    builder.moveTo(op);
    op->replaceAllUsesWith(
        LLVM::CallOp::create(builder, callee, buildCall(builder, op)));
    op.erase();
  }
  return success();
}
