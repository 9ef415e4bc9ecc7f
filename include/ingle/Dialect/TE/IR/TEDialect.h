//===- TEDialect.h - Tensor expressions -------------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEDIALECT_H
#define INGLE_DIALECT_TE_IR_TEDIALECT_H

#include "mlir/IR/Dialect.h"

#include "ingle/Dialect/TE/IR/TEDialect.h.inc"

#endif // INGLE_DIALECT_TE_IR_TEDIALECT_H
