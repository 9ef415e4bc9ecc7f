//===- ContractionLayout.h - Layouts for sums of products -------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_CONTRACTIONLAYOUT_H
#define INGLE_LIB_OPTIMIZE_CONTRACTIONLAYOUT_H

#include "ingle/Backend/Common/ContractionPlan.h"
#include "ingle/Backend/Common/Costs.h"

namespace ingle::te {

/// Picks the axis for vectors, then pads, packs and reorders to suit it.
/// `constants` are the tensors that no input affects; new ones are added.
/// Returns false, with nothing changed, if `compute` is not a contraction or
/// its vectors had better run along its reduction.
bool layOutContraction(ComputeOp compute, const Target &target,
                       ConstantSet &constants);

/// Whether `compute` is marked as packed, and only copies from `source`.
bool isPackedCopyOf(ComputeOp compute, mlir::Value source);

/// Makes the run-time maps that read a weight read its packed copy instead, if
/// it has one that holds all of it.
void readThroughPacking(mlir::Value weight, const ConstantSet &constants);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_CONTRACTIONLAYOUT_H
