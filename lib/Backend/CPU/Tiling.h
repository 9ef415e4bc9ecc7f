//===- Tiling.h - What a schedule makes of a task ---------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_TILING_H
#define INGLE_LIB_BACKEND_CPU_TILING_H

#include "Patches.h"
#include "ingle/Backend/Common/RowStages.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// Rows of a product that far outgrow L2 would come from memory again for each
/// panel. An item then takes those that fill this share of L2, and runs several
/// panels over them. Fewer parts than these, or smaller ones, gain nothing.
constexpr double kRowShareOfL2 = 0.5;
constexpr int64_t kFewestRowParts = 8, kFewestTilesInPart = 4;

/// A part of a compute as a batch of matrices, cut into tiles. A row is one
/// element, or a block of those that share the options of a choice.
struct Tiling {
  /// Gives a size divided by a number and rounded up.
  using Divider = llvm::function_ref<Size(const Size &, int64_t)>;

  /// The part has this shape, and starts at `origin`, or else at 0. With no
  /// divider, a number of blocks that varies is too high.
  Tiling(ComputeOp compute, StageAttr stage, int64_t batchAxes, Sizes shape,
         Divider divide = nullptr, IndexExprs origin = {});

  /// The batches, the tiles of rows and the tiles of columns.
  std::array<IndexExpr, 3> countPieces() const;
  /// How many tiles of rows an item keeps the sums of at once.
  int64_t countStagedTiles(ScheduleAttr schedule) const;
  /// How many fit on the stack.
  int64_t countMostStagedTiles() const;
  bool hasBlocks() const { return llvm::count(block, 1) != block.size(); }

  ComputeOp compute;
  StageAttr stage;
  int64_t tileWidth;
  IndexExprs origin;
  Sizes batchShape, rowShape, columnShape;
  /// For each axis of the rows: the elements in a block, and in all of them.
  llvm::SmallVector<int64_t> block;
  Sizes ends;
  Size rows, columns;
};

/// Whether the stages share out their columns as if they lay side by side.
bool areSideBySide(ScheduleAttr schedule);

/// For a schedule that has a patch. Nothing if that does not fit.
std::optional<PatchAnalysis::Footprints> findFootprints(mlir::func::FuncOp task,
                                                        ScheduleAttr schedule);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_TILING_H
