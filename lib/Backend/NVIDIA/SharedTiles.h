//===- SharedTiles.h - Parts of matrices in shared memory -------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_SHAREDTILES_H
#define INGLE_LIB_BACKEND_NVIDIA_SHAREDTILES_H

#include "Kernels.h"

namespace ingle::te {

/// Lines of terms: the rows of a product's first factor, or the columns of its
/// second. Each run in memory is padded, which puts its neighbours in other
/// banks.
struct SharedTile {
  int64_t getStride() const {
    return (isTransposed ? lines : terms) +
           kGPUVectorBytes / getElementBytes(element);
  }
  IndexExpr locate(const IndexExpr &line, const IndexExpr &term) const {
    return start + (isTransposed ? term * getStride() + line
                                 : line * getStride() + term);
  }
  int64_t size() const { return (isTransposed ? terms : lines) * getStride(); }

  /// Takes memory for this many such tiles.
  void allocate(BlockBuilder &builder, int64_t stages = 1) {
    memory = builder.allocateShared(stages * size(), element);
  }
  SharedTile getStage(const IndexExpr &stage) const {
    SharedTile tile = *this;
    tile.start = stage * size();
    return tile;
  }

  mlir::Type element;
  int64_t lines, terms;
  /// Whether neighbours in memory are lines, and not terms.
  bool isTransposed = false;
  mlir::Value memory = nullptr;
  IndexExpr start = 0;
};

/// Brings tiles of a factor into shared memory, the same way round as it lies.
class Fetcher {
public:
  /// `lines` are the compute's indices that the tile's lines stand for, and
  /// `point` has all its others.
  Fetcher(BlockBuilder &builder, BodyEmitter &emitter, LoadOp load,
          mlir::ValueRange lines, Point point);

  SharedTile makeTile(mlir::Type element, int64_t lines, int64_t terms) const {
    return {element, lines, terms, isTransposed};
  }

  /// Starts to fill a tile. Terms past the last are 0, and lines past the last
  /// repeat others. It is whole after `waitForFetches`.
  void fetch(const SharedTile &tile, const IndexExpr &firstLine,
             const IndexExpr &firstTerm);

private:
  void fetchRun(const SharedTile &tile, const IndexExpr &place,
                const IndexExpr &line, const IndexExpr &term);

  BlockBuilder &builder;
  BodyEmitter &emitter;
  LoadOp load;
  mlir::ValueRange lineIndices, termIndices;
  Point outside;
  bool isTransposed;
  int64_t lanes;
};

/// Makes one group of the fetches that have started since the last.
void groupFetches(BlockBuilder &builder);

/// Waits for all threads' groups, but for the `latest` few.
void waitForFetches(BlockBuilder &builder, int64_t latest);

/// Multiplies tiles, with the sums in the registers of a block's threads.
class Multiplier {
public:
  /// For tiles that lie as these do. With no `mma`, each thread uses FMAs.
  Multiplier(BlockBuilder &builder, const SharedTile &lhs,
             const SharedTile &rhs, const MatrixInstruction *mma);

  Values getZeros();
  Values multiply(const SharedTile &lhs, const SharedTile &rhs, Values sums);
  /// The row of each of a thread's sums.
  IndexExpr getRow(size_t sum) const { return rows[sum / columns.size()]; }
  /// Writes the sums to a tile whose lines are their rows.
  void store(const Values &sums, const SharedTile &to);

private:
  /// By half of the terms, and then by half of the lines.
  using Fragment = std::array<std::array<mlir::Value, 2>, 2>;

  Fragment loadFragment(const SharedTile &tile, const IndexExpr &line,
                        const IndexExpr &term);
  void addOnTensorCores(const SharedTile &lhs, const SharedTile &rhs,
                        const IndexExpr &term, Values &sums);
  llvm::SmallVector<Values> loadTerms(const SharedTile &tile,
                                      llvm::ArrayRef<IndexExpr> lines,
                                      const IndexExpr &term);
  void addInThreads(const SharedTile &lhs, const SharedTile &rhs,
                    const IndexExpr &term, Values &sums);

  BlockBuilder &builder;
  const MatrixInstruction *mma;
  /// A thread has a sum for each pair of these, in row-major order.
  IndexExprs rows, columns;
  /// On tensor cores: where the warp's part of the tile starts.
  IndexExpr firstRow, firstColumn;
};

/// The part of a product that one block computes.
struct BlockOfProduct {
  /// A point that has the batch, and the first row and column.
  Point getOrigin(BlockBuilder &builder) const;

  /// Runs the rest of the compute's body on the sums in `tile`, and stores its
  /// results. `onPoint` may give a point more values, by its line in the tile.
  void finish(BlockBuilder &builder, BodyEmitter &emitter,
              const SharedTile &tile,
              llvm::function_ref<void(Point &, const IndexExpr &)> onPoint =
                  nullptr) const;

  const Contraction &product;
  IndexExprs batch;
  IndexExpr firstRow, firstColumn;
};

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_NVIDIA_SHAREDTILES_H
