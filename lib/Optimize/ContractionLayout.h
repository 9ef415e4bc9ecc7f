//===- ContractionLayout.h - Layouts for sums of products -------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_CONTRACTIONLAYOUT_H
#define INGLE_LIB_OPTIMIZE_CONTRACTIONLAYOUT_H

#include "ingle/Backend/Common/Costs.h"

#include "llvm/ADT/DenseSet.h"

namespace ingle::te {

/// Picks the axis for vectors, then pads, packs and reorders to suit it.
/// `constants` are the tensors that no input affects; new ones are added.
/// Returns false, with nothing changed, if `compute` is not a contraction or
/// its vectors had better run along its reduction.
bool layOutContraction(ComputeOp compute, const Target &target,
                       llvm::DenseSet<mlir::Value> &constants);

/// Makes the run-time maps that read a weight read its packed copy instead, if
/// it has one that holds all of it.
void readThroughPacking(mlir::Value weight,
                        const llvm::DenseSet<mlir::Value> &constants);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_CONTRACTIONLAYOUT_H
