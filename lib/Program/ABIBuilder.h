//===- ABIBuilder.h - Builds accesses to the structs of ABI.h ---*- C++ -*-===//
//
// Fields are found by the offsets that the C++ compiler gives them, so ABI.h is
// the only statement of the layouts.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_PROGRAM_ABIBUILDER_H
#define INGLE_LIB_PROGRAM_ABIBUILDER_H

#include "ingle/Backend/Common/LLVMBuilder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle {

class ABIBuilder : public LLVMBuilder {
public:
  using LLVMBuilder::LLVMBuilder;

  /// Whether values of this type are buffers that a pointer says all about.
  static bool isPlainBuffer(mlir::Type type);

  mlir::Value loadPointer(mlir::Value base, size_t offset);
  /// Calls the function at `offset` in the struct that the first operand points
  /// to. `result` is null if it returns nothing.
  mlir::Value callField(size_t offset, mlir::Type result,
                        mlir::ValueRange operands);
  /// Stores values in a struct on the stack, and gives its address and type.
  std::pair<mlir::Value, mlir::LLVM::LLVMStructType>
  storeOnStack(mlir::ValueRange values);

  /// The address of constant data. Equal data is stored once.
  mlir::Value addressOfString(llvm::StringRef text);
  mlir::Value addressOfShape(llvm::ArrayRef<int64_t> shape);

  /// Adds a function with an empty entry block, and inserts there from now on.
  /// The name gets a suffix if it is taken.
  mlir::LLVM::LLVMFuncOp addFunction(const llvm::Twine &name,
                                     mlir::LLVM::LLVMFunctionType type,
                                     mlir::func::FuncOp origin);

private:
  mlir::Value addressOfData(llvm::StringRef name, mlir::Type type,
                            mlir::Attribute value);

  llvm::DenseMap<mlir::Attribute, mlir::LLVM::GlobalOp> data;
};

} // namespace ingle

#endif // INGLE_LIB_PROGRAM_ABIBUILDER_H
