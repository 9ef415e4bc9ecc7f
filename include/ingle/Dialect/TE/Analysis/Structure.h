//===- Structure.h - What kind of work a compute is -------------*- C++ -*-===//
//
// Layouts, fusion and schedules go by what a compute's body does, never by the
// op or the model that it came from.
// Where sizes vary, costs go by an estimate of them.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_STRUCTURE_H
#define INGLE_DIALECT_TE_ANALYSIS_STRUCTURE_H

#include "ingle/Dialect/TE/Analysis/Size.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "llvm/ADT/SetVector.h"

#include <optional>

namespace ingle::te {

/// The reduction that does most of a compute's work, or null. Of two with as
/// many terms, it is a contraction, or else the first.
ReduceOp getAnchor(ComputeOp compute);

/// The first te.choose in a compute's own block, or null.
ChooseOp getChoice(ComputeOp compute);
/// The ops of its body that a choice's options are made by.
llvm::SetVector<mlir::Operation *> getOptionOps(ChooseOp choice);
/// For each axis, how many neighbouring elements share the options of the
/// compute's choice. A block starts at a multiple of that.
llvm::SmallVector<int64_t> getBlockShape(ComputeOp compute);

/// The load, if a compute only moves elements of one tensor around.
LoadOp getViewedLoad(ComputeOp compute);

/// The last of `indices` whose extent is not 1, or null.
mlir::Value getInnermost(mlir::ValueRange indices);

/// The axes of a compute, without those of extent 1 at the end.
int64_t countRowAxes(ComputeOp compute);

/// The number of elements, times that of the anchor's terms in each. It is an
/// estimate, but 0 only if that is certain.
double countTerms(ComputeOp compute);

/// The most lanes, up to `lanes`, over which `load` is contiguous or stays the
/// same, as it does within a group of a convolution. It is 1 if none do.
int64_t countRegularLanes(LoadOp load, mlir::Value index, int64_t lanes);

/// How many parts each index of a reduction takes so that its terms, in order,
/// fall into this many equal blocks. Nothing if they cannot.
std::optional<llvm::SmallVector<int64_t>> cutIntoBlocks(ReduceOp reduce,
                                                        int64_t blocks);

/// The computes of a task, or none if it holds more than constants and sizes
/// beside them. After bufferization, they are those of its one te.kernel.
llvm::SmallVector<ComputeOp> getStages(mlir::Region &task);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_STRUCTURE_H
