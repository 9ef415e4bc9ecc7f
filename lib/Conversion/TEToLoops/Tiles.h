//===- Tiles.h - A compute as tiles of vectors ------------------*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_TETOLOOPS_TILES_H
#define INGLE_LIB_CONVERSION_TETOLOOPS_TILES_H

#include "BodyEmitter.h"

namespace ingle::te {

/// Some of the numbers below `total`.
struct Span {
  /// All of them.
  explicit Span(const Size &total) : total(total), end(total), least(total) {}
  /// One of `parts` nearly equal runs.
  Span(const Size &total, const Size &parts, const IndexExpr &part)
      : total(total), begin((part * total).floorDiv(parts)),
        end(((part + 1) * total).floorDiv(parts)),
        least(IndexExpr(total).floorDiv(parts)) {}

  void forEach(KernelBuilder &builder,
               llvm::function_ref<void(const IndexExpr &)> body) const {
    builder.loop(begin, end, total, body);
  }

  Size total;
  IndexExpr begin, end;
  /// The length of the shortest such run.
  IndexExpr least;
};

/// A part of a compute as a batch of matrices, cut into tiles. A row is one
/// element, or a block of those that share the options of a choice.
struct Tiling {
  /// The part has this shape, and starts at `origin`, or else at 0. With no
  /// builder, a number of blocks that varies is too high.
  Tiling(KernelBuilder *builder, ComputeOp compute, StageAttr stage,
         int64_t batchAxes, Sizes shape, IndexExprs origin = {});

  /// The batches, the tiles of rows and the tiles of columns.
  std::array<IndexExpr, 3> countPieces() const;
  /// How many tiles of rows an item keeps the sums of at once.
  int64_t countStagedTiles(ScheduleAttr schedule) const;
  int64_t getTileBytes() const;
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

/// Emits some tiles for one index of the batch.
void emitTiles(KernelBuilder &builder, BodyEmitter &emitter,
               const Tiling &tiling, ScheduleAttr schedule,
               llvm::ArrayRef<IndexExpr> batch, const Span &rows,
               const Span &columns);

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_TETOLOOPS_TILES_H
