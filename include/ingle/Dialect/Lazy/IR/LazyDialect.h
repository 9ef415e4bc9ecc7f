//===- LazyDialect.h - The lazy dialect and its types -----------*- C++ -*-===//

#ifndef INGLE_DIALECT_LAZY_IR_LAZYDIALECT_H
#define INGLE_DIALECT_LAZY_IR_LAZYDIALECT_H

#include "mlir/IR/Dialect.h"
#include "mlir/IR/Types.h"

#include "ingle/Dialect/Lazy/IR/LazyDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "ingle/Dialect/Lazy/IR/LazyTypes.h.inc"

#endif // INGLE_DIALECT_LAZY_IR_LAZYDIALECT_H
