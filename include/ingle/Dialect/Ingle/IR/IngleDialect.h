//===- IngleDialect.h - The attributes of a program -------------*- C++ -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_INGLEDIALECT_H
#define INGLE_DIALECT_INGLE_IR_INGLEDIALECT_H

#include "mlir/IR/Dialect.h"

#include "ingle/Dialect/Ingle/IR/IngleDialect.h.inc"

#endif // INGLE_DIALECT_INGLE_IR_INGLEDIALECT_H
