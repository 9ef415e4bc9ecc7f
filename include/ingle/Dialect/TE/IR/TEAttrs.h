//===- TEAttrs.h - Schedules as data ----------------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEATTRS_H
#define INGLE_DIALECT_TE_IR_TEATTRS_H

#include "ingle/Dialect/TE/IR/TEDialect.h"

#include "mlir/IR/Attributes.h"

#define GET_ATTRDEF_CLASSES
#include "ingle/Dialect/TE/IR/TEAttrs.h.inc"

#endif // INGLE_DIALECT_TE_IR_TEATTRS_H
