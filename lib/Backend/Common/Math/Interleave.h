//===- Interleave.h - Independent formulas, op by op ------------*- C++ -*-===//
//
// A formula is a long chain in which each op waits for the last. A CPU looks
// too few ops ahead to start on the next vector's chain, so most of its units
// would be idle. The copies of a formula therefore take turns:
//
//   load a, a1 a2 a3, load b, b1 b2 b3   ->   load a, load b, a1 b1 a2 b2 a3 b3
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_COMMON_MATH_INTERLEAVE_H
#define INGLE_LIB_BACKEND_COMMON_MATH_INTERLEAVE_H

#include "mlir/IR/Operation.h"

namespace ingle::vmath {

/// The ops, all of one block and with no effects, that stand for one op.
struct Expansion {
  mlir::OperationName origin;
  llvm::SmallVector<mlir::Operation *, 0> ops;
};

/// `expansions` must be in the order of their blocks.
void interleave(llvm::ArrayRef<Expansion> expansions);

} // namespace ingle::vmath

#endif // INGLE_LIB_BACKEND_COMMON_MATH_INTERLEAVE_H
