//===- TMTensorOps.h - torch-mlir's ops beside linalg -----------*- C++ -*-===//

#ifndef INGLE_DIALECT_TMTENSOR_IR_TMTENSOROPS_H
#define INGLE_DIALECT_TMTENSOR_IR_TMTENSOROPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "ingle/Dialect/TMTensor/IR/TMTensorDialect.h.inc"

#define GET_OP_CLASSES
#include "ingle/Dialect/TMTensor/IR/TMTensorOps.h.inc"

#endif // INGLE_DIALECT_TMTENSOR_IR_TMTENSOROPS_H
