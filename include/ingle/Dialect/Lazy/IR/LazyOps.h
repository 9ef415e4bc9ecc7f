//===- LazyOps.h - Weights and results as requests --------------*- C++ -*-===//

#ifndef INGLE_DIALECT_LAZY_IR_LAZYOPS_H
#define INGLE_DIALECT_LAZY_IR_LAZYOPS_H

#include "ingle/Dialect/Lazy/IR/LazyDialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ingle/Dialect/Lazy/IR/LazyOps.h.inc"

#endif // INGLE_DIALECT_LAZY_IR_LAZYOPS_H
