//===- LLVMBuilder.cpp - Between memrefs and pointers ---------------------===//

#include "ingle/Backend/Common/LLVMBuilder.h"

using namespace mlir;
using namespace ingle;

LLVMBuilder::LLVMBuilder(ModuleOp module)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      symbols(module), converter(module.getContext()),
      pointerType(LLVM::LLVMPointerType::get(module.getContext())) {}

void LLVMBuilder::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

Value LLVMBuilder::castTo(Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value LLVMBuilder::toPointer(Value buffer) {
  return MemRefDescriptor(
             castTo(converter.convertType(buffer.getType()), buffer))
      .alignedPtr(*this, getLoc());
}

Value LLVMBuilder::toBuffer(Value pointer, Type type) {
  // Upstream takes the strides of an empty buffer for unknown.
  auto layout = cast<MemRefType>(type);
  if (layout.getNumElements() == 0)
    layout = layout.clone(SmallVector<int64_t>(layout.getRank(), 1));
  auto descriptor = MemRefDescriptor::fromStaticShape(
      *this, getLoc(), converter, layout, pointer);
  return castTo(type, descriptor);
}

Value LLVMBuilder::toBuffer(Value pointer, MemRefType type, ValueRange sizes) {
  auto descriptor =
      MemRefDescriptor::poison(*this, getLoc(), converter.convertType(type));
  descriptor.setAllocatedPtr(*this, getLoc(), pointer);
  descriptor.setAlignedPtr(*this, getLoc(), pointer);
  descriptor.setConstantOffset(*this, getLoc(), 0);
  Value stride = constant(getI64Type(), 1);
  for (unsigned axis : llvm::reverse(llvm::seq(type.getRank()))) {
    descriptor.setSize(*this, getLoc(), axis, sizes[axis]);
    descriptor.setStride(*this, getLoc(), axis, stride);
    stride = LLVM::MulOp::create(*this, stride, sizes[axis]);
  }
  return castTo(type, descriptor);
}

SmallVector<Value> LLVMBuilder::getSizes(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  MemRefDescriptor descriptor(castTo(converter.convertType(type), buffer));
  return llvm::map_to_vector(llvm::seq(type.getRank()), [&](unsigned axis) {
    return descriptor.size(*this, getLoc(), axis);
  });
}

Value LLVMBuilder::constant(Type type, int64_t value) {
  return LLVM::ConstantOp::create(*this, type, value);
}
