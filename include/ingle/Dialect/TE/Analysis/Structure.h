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
#include "ingle/Support/TargetDescription.h"

#include "llvm/ADT/SetVector.h"
#include <array>
#include <optional>

namespace ingle::te {

/// On a compute: it lays its input out anew, and is larger only by padding.
inline constexpr llvm::StringLiteral kPackedAttr = "te.packed";
/// On a compute of weights: it is worth storing, though it may be larger.
inline constexpr llvm::StringLiteral kStoredAttr = "te.stored";
/// The stack that a kernel's intermediate values may take.
inline constexpr int64_t kMaxScratchBytes = 64 << 10;

enum class ComputeKind {
  /// No reduction.
  Map,
  /// A sum of products, with vectors along the last axis.
  Contraction,
  /// Another reduction with vectors along the last axis, such as pooling.
  Window,
  /// A reduction with vectors along its own innermost index.
  RowReduction,
};

ComputeKind classify(ComputeOp compute, const TargetDescription &target);

/// The reduction that does most of a compute's work, or null.
ReduceOp getAnchor(ComputeOp compute);

/// The first te.choose in a compute's own block, or null.
ChooseOp getChoice(ComputeOp compute);
/// The ops of its body that a choice's options are made by.
llvm::SetVector<mlir::Operation *> getOptionOps(ChooseOp choice);
/// For each axis, how many neighbouring elements share the options of the
/// compute's choice. A block starts at a multiple of that.
llvm::SmallVector<int64_t> getBlockShape(ComputeOp compute);

/// The two loads of a sum of products that has only affine subscripts. Either
/// may be widened first, or be an integer that becomes a float.
std::optional<std::array<LoadOp, 2>> getFactors(ReduceOp reduce);

/// The factor of a contraction that its vectors load: of those that change with
/// the last axis, the one that more of the axes before it leave unchanged.
LoadOp getPanel(ComputeOp compute);
LoadOp getOtherFactor(ComputeOp compute);
/// The axes before the first one from which `load` changes with the last alone.
int64_t countBatchAxes(ComputeOp compute, LoadOp load);

/// The load, if a compute only moves elements of one tensor around.
LoadOp getViewedLoad(ComputeOp compute);

/// The last of `indices` whose extent is not 1, or null.
mlir::Value getInnermost(mlir::ValueRange indices);

/// The axes of a compute, without those of extent 1 at the end.
int64_t countRowAxes(ComputeOp compute);

/// The number of elements, times that of the anchor's terms in each. It is an
/// estimate, but 0 only if that is certain.
double countTerms(ComputeOp compute);

/// How many of a compute's elements or accumulators fill a vector.
int64_t getFullLanes(ComputeOp compute, const TargetDescription &target);

/// The most lanes, up to `lanes`, over which `load` is contiguous or stays the
/// same, as it does within a group of a convolution. It is 1 if none do.
int64_t countRegularLanes(LoadOp load, mlir::Value index, int64_t lanes);

/// The lanes that a compute uses as it is laid out: full vectors, unless
/// narrower ones make the factors of its sum regular.
int64_t getLanes(ComputeOp compute, const TargetDescription &target);

/// Roughly the instructions that the anchor takes with vectors along `index`,
/// which is the compute's or the anchor's.
double estimateCost(ComputeOp compute, mlir::Value index, int64_t lanes);

/// Roughly the vector instructions that `body` expands to, outside reductions,
/// with vectors along `laneIndex` if that is given.
int64_t countInstructions(mlir::Block *body, mlir::Value laneIndex,
                          int64_t lanes);

/// Roughly the vector instructions of a whole compute, as it is laid out.
double estimateWork(ComputeOp compute, const TargetDescription &target);

/// The accumulators that a contraction keeps in registers.
struct RegisterTile {
  int64_t rows;
  int64_t vectors;
};

/// The width depends on the columns alone, so that a weight's layout serves any
/// number of rows.
RegisterTile getRegisterTile(const Size &columns, int64_t lanes,
                             const TargetDescription &target);

/// How many parts each index of a reduction takes so that its terms, in order,
/// fall into this many equal blocks. Nothing if they cannot.
std::optional<llvm::SmallVector<int64_t>> cutIntoBlocks(ReduceOp reduce,
                                                        int64_t blocks);

/// The computes of a task, or none if it holds more than constants and sizes
/// beside them.
llvm::SmallVector<ComputeOp> getStages(mlir::Region &task);

/// Whether all `stages` can run in turn for each value of their first `axes`
/// indices: they read one another only there, and what passes between them fits
/// on the stack.
bool canRunByRows(llvm::ArrayRef<ComputeOp> stages, int64_t axes);

/// The most bytes of a tensor for one value of its first `axes` indices.
double getSliceBytes(mlir::Value tensor, int64_t axes);

/// Whether that size varies and may be too large for the stack, so that a task
/// has to pass the tensor on in memory, as one of its results.
bool mayOutgrowStack(mlir::Value tensor, int64_t axes);
/// Whether a stage's task returns each such result of it.
bool returnsWhatMayOutgrowStack(ComputeOp stage, int64_t axes);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_STRUCTURE_H
