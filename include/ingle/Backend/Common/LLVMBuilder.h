//===- LLVMBuilder.h - Between memrefs and pointers -------------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_LLVMBUILDER_H
#define INGLE_BACKEND_COMMON_LLVMBUILDER_H

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

namespace ingle {

/// Builds ops of the LLVM dialect among ops that are not converted yet.
class LLVMBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit LLVMBuilder(mlir::ModuleOp module);

  /// Inserts before `op` from now on, with its location.
  void moveTo(mlir::Operation *op);

  mlir::Value toPointer(mlir::Value buffer);
  mlir::Value toBuffer(mlir::Value pointer, mlir::Type type);
  /// The same for a dynamic shape. `sizes` has an i64 for each axis.
  mlir::Value toBuffer(mlir::Value pointer, mlir::MemRefType type,
                       mlir::ValueRange sizes);
  llvm::SmallVector<mlir::Value> getSizes(mlir::Value buffer);
  /// A cast that goes away once both sides are in the LLVM dialect.
  mlir::Value castTo(mlir::Type type, mlir::Value value);

  mlir::Value constant(mlir::Type type, int64_t value);

  mlir::SymbolTable symbols;
  mlir::LLVMTypeConverter converter;
  mlir::Type pointerType;
};

} // namespace ingle

#endif // INGLE_BACKEND_COMMON_LLVMBUILDER_H
