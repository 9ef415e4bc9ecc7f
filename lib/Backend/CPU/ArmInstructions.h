//===- ArmInstructions.h - Arm's sums of products of integers ---*- C++ -*-===//
//
// The emitters for Arm's rows in the table of instructions. Each works on four
// lanes. Driver/ArmDotProducts.cpp later turns whole tiles into `smmla`.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_ARMINSTRUCTIONS_H
#define INGLE_LIB_BACKEND_CPU_ARMINSTRUCTIONS_H

#include "ingle/Backend/MatrixInstruction.h"

namespace ingle {

/// For bytes: `sdot`, `udot` or `usdot`, as the row is named.
MatrixInstruction::Emit emitArmDot;

/// For 16-bit integers by signed bytes: `usdot` for the low byte of each
/// integer, and `sdot` for the high one.
MatrixInstruction::Emit emitTwoDots;

/// For signed bytes: `smull` makes 16-bit products, and `sadalp` adds them.
MatrixInstruction::Emit emitSmull;

/// For any integers of up to 16 bits: an `smlal` for each term.
MatrixInstruction::Emit emitSmlal;

} // namespace ingle

#endif // INGLE_LIB_BACKEND_CPU_ARMINSTRUCTIONS_H
