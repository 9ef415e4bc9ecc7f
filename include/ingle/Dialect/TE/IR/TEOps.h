//===- TEOps.h - The ops of tensor expressions ------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEOPS_H
#define INGLE_DIALECT_TE_IR_TEOPS_H

#include "ingle/Dialect/TE/IR/TEDialect.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "ingle/Dialect/TE/IR/TEEnums.h.inc"

namespace ingle::te {

/// A user's text as a part of a check's message, where {} stands for a value.
std::string escapeBraces(llvm::StringRef text);

/// Fills a block from its arguments, and returns the values to yield.
using BodyBuilder = llvm::function_ref<llvm::SmallVector<mlir::Value>(
    mlir::OpBuilder &, mlir::Location, mlir::ValueRange)>;

} // namespace ingle::te

#define GET_OP_CLASSES
#include "ingle/Dialect/TE/IR/TEOps.h.inc"

#endif // INGLE_DIALECT_TE_IR_TEOPS_H
