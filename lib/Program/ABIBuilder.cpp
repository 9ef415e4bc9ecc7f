//===- ABIBuilder.cpp - Builds accesses to the structs of ABI.h -----------===//

#include "ABIBuilder.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Support/Types.h"

using namespace mlir;
using namespace ingle;

bool ABIBuilder::isPlainBuffer(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && isDense(buffer) && getBufferBytes(buffer);
}

Value ABIBuilder::loadPointer(Value base, size_t offset) {
  if (offset != 0)
    base = LLVM::GEPOp::create(*this, pointerType, getI8Type(), base,
                               constant(getI64Type(), offset));
  return LLVM::LoadOp::create(*this, pointerType, base);
}

Value ABIBuilder::callField(size_t offset, Type result, ValueRange operands) {
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(getContext()),
      llvm::to_vector(operands.getTypes()));
  SmallVector<Value> calleeAndOperands{loadPointer(operands.front(), offset)};
  llvm::append_range(calleeAndOperands, operands);
  return LLVM::CallOp::create(*this, type, calleeAndOperands).getResult();
}

std::pair<Value, LLVM::LLVMStructType>
ABIBuilder::storeOnStack(ValueRange values) {
  SmallVector<Type> fields;
  for (Type type : values.getTypes())
    fields.push_back(converter.convertType(type));
  auto type = LLVM::LLVMStructType::getLiteral(getContext(), fields);

  Value address;
  {
    // In a loop, it would take more stack with each iteration.
    InsertionGuard guard(*this);
    Operation *function = getBlock()->getParentOp();
    while (!isa<FunctionOpInterface>(function))
      function = function->getParentOp();
    setInsertionPointToStart(&function->getRegion(0).front());
    address = LLVM::AllocaOp::create(*this, pointerType, type,
                                     constant(getI64Type(), 1));
  }
  for (auto [index, value] : llvm::enumerate(values)) {
    Value field = LLVM::GEPOp::create(
        *this, pointerType, type, address,
        ArrayRef<LLVM::GEPArg>{0, static_cast<int32_t>(index)});
    LLVM::StoreOp::create(*this, castTo(fields[index], value), field);
  }
  return {address, type};
}

Value ABIBuilder::addressOfData(StringRef name, Type type, Attribute value) {
  LLVM::GlobalOp &global = data[value];
  if (!global) {
    OpBuilder detached(getContext());
    global = LLVM::GlobalOp::create(
        detached, getUnknownLoc(), type, /*isConstant=*/true,
        LLVM::Linkage::Private, (name + "." + Twine(data.size())).str(), value);
    symbols.insert(global);
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value ABIBuilder::addressOfString(StringRef text) {
  return addressOfData("text",
                       LLVM::LLVMArrayType::get(getI8Type(), text.size() + 1),
                       getStringAttr(text.str() + '\0'));
}

Value ABIBuilder::addressOfShape(ArrayRef<int64_t> shape) {
  // An empty shape gets an address too.
  static constexpr int64_t kUnread = 0;
  if (shape.empty())
    shape = kUnread;
  return addressOfData("shape",
                       LLVM::LLVMArrayType::get(getI64Type(), shape.size()),
                       getI64TensorAttr(shape));
}

LLVM::LLVMFuncOp ABIBuilder::addFunction(const Twine &name,
                                         LLVM::LLVMFunctionType type,
                                         func::FuncOp origin) {
  clearInsertionPoint();
  setLoc(origin.getLoc());
  auto function = LLVM::LLVMFuncOp::create(*this, name.str(), type,
                                           LLVM::Linkage::Internal);
  function->setAttr(kTargetAttr, origin->getAttr(kTargetAttr));
  symbols.insert(function, origin->getIterator());
  setInsertionPointToStart(function.addEntryBlock(*this));
  return function;
}
