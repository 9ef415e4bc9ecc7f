//===- SweepPlan.h - Loops that make irregular loads regular ----*- C++ -*-===//
//
// Plain tiles walk a compute row by row, with vectors along its last axes. That
// is slow where elements move, since a load is then guarded, clamped, divided
// or transposed. A sweep walks such a compute with loops that suit its loads:
//
//   - An axis that a subscript divides becomes two loops. Loops that all loads
//     step through as one are merged. The last loop has the columns.
//   - A last loop that is shorter than a vector is merged with the one before.
//   - The columns, and one outer loop, are cut into pieces in which each guard,
//     comparison and clamp has one outcome. A row of 256 that is reflected by 3
//     has the pieces [0, 3), [3, 259) and [259, 262), and each is contiguous.
//   - What is contiguous along another loop than the columns is staged: it is
//     computed along that loop, and transposed into scratch memory.
//
// Any plan gives the same elements. The emitter decides each guard anew, from
// the ranges of the loops that it is in.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_SWEEPPLAN_H
#define INGLE_LIB_BACKEND_CPU_SWEEPPLAN_H

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "llvm/ADT/SmallPtrSet.h"

#include <memory>

namespace ingle::te {

/// What is to be computed of one axis.
struct AxisPart {
  IndexExpr origin;
  Size extent;
  /// Whether it is all of the axis, in the compute and in its results' memory.
  bool isWhole;
};

struct SweepPlan {
  struct Loop {
    mlir::Value variable;
    Size extent;
    /// Whether it can be divided, or be the inner of two that are merged.
    bool isWhole;
  };
  /// Where sizes vary, `end` may turn out to be below `begin`.
  struct Piece {
    Size begin, end;
    /// Lanes lie in the same pattern at each multiple of this.
    int64_t period = 1;
  };
  using Pieces = llvm::SmallVector<Piece, 3>;

  /// Nothing if plain tiles serve as well. With no parts, it is for all of the
  /// compute.
  static std::optional<SweepPlan> find(ComputeOp compute, StageAttr stage,
                                       llvm::ArrayRef<AxisPart> parts = {});

  /// The compute's indices, for these values of the loops' variables.
  IndexExprs getIndices(llvm::ArrayRef<IndexExpr> at) const;

  ComputeOp compute;
  llvm::SmallVector<Loop> loops;
  /// The compute's indices, in the loops' variables.
  IndexExprs indices;
  Pieces columnPieces;
  /// The pieces of one outer loop, or none.
  Pieces rowPieces;
  size_t rowLoop = 0;
  /// The values of the body that are staged, and the loop that they run along.
  llvm::SmallVector<mlir::Value> staged;
  size_t stagedLoop = 0;
  /// The pieces of that loop, or none.
  Pieces stagedPieces;
  /// The loads that take whole vectors in the longest piece, or when staged.
  llvm::SmallPtrSet<mlir::Operation *, 4> regularLoads;
  /// Owns the variables.
  std::shared_ptr<mlir::Block> variables;
};

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_SWEEPPLAN_H
