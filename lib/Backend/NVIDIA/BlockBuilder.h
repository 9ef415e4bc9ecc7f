//===- BlockBuilder.h - A GPU's threads and shared memory -------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_BLOCKBUILDER_H
#define INGLE_LIB_BACKEND_NVIDIA_BLOCKBUILDER_H

#include "ScheduleLimits.h"
#include "ingle/Backend/Common/TermLoops.h"

namespace ingle::te {

/// Threads that work together. They lie `stride` apart in their block.
struct Team {
  int64_t size = 1, stride = 1;
};

/// Builds what each thread of a kernel does.
class BlockBuilder : public KernelBuilder {
public:
  /// Emits a gpu.launch where `host` is, and has `body` fill it.
  static void launch(KernelBuilder &host, const Size &blocks, int64_t threads,
                     llvm::function_ref<void(BlockBuilder &)> body);
  /// The same, with a thread for each of `count` items.
  static void
  launchEach(KernelBuilder &host, const Size &count, int64_t threads,
             llvm::function_ref<void(BlockBuilder &, const IndexExpr &)> body);

  /// Flat shared memory. Of several `copies`, it gives the one with this
  /// number.
  mlir::Value allocateShared(int64_t size, mlir::Type element,
                             int64_t copies = 1, const IndexExpr &number = 0);
  /// Lets later allocations reuse what follows the first `bytes`. A barrier
  /// must come between the two uses.
  void freeShared(int64_t bytes) { sharedBytes = bytes; }
  int64_t getSharedBytes() const { return sharedBytes; }
  void barrier();

  /// `index`, or the last below `limit` if it is not.
  IndexExpr clamp(const IndexExpr &index, const Size &limit);
  /// Null if it always is.
  mlir::Value isBelow(const IndexExpr &index, const Size &limit);
  /// Runs `body` if `index` is below `limit`, and gives it the index with that
  /// range. Otherwise the result is `carried`.
  Values ifBelow(const IndexExpr &index, const Size &limit, Values carried,
                 llvm::function_ref<Values(const IndexExpr &)> body);
  void ifBelow(const IndexExpr &index, const Size &limit,
               llvm::function_ref<void(const IndexExpr &)> body);

  IndexExpr getMember(Team team) const {
    return thread.floorDiv(team.stride).mod(team.size);
  }
  /// Deals the numbers below `count` out to a team, and runs this thread's.
  /// A reduction gives the `loops` over its terms.
  Values share(const Size &count, Team team, Values carried, Step body,
               TermLoops *loops = nullptr);
  void share(const Size &count, Team team,
             llvm::function_ref<void(const IndexExpr &)> body);
  /// Gives each member the combination of all their scalars. Every thread of
  /// the block must get here.
  Values
  combine(Team team, Values own,
          llvm::function_ref<Values(const Values &, const Values &)> combiner);

  IndexExpr block, thread;
  int64_t threads;

private:
  BlockBuilder(KernelBuilder &host, int64_t threads)
      : KernelBuilder(host.getLoc(), host.mapping, kGPUVectorBytes),
        threads(threads) {}

  mlir::Value exchange(mlir::Value value, int64_t distance);

  mlir::Value shared;
  int64_t sharedBytes = 0, mostSharedBytes = 0;
};

/// A shape, cut into vectors along its innermost axis that is longer than 1.
struct VectorShape {
  /// Takes the most lanes up to `lanes` that leave no element over.
  VectorShape(Sizes shape, int64_t lanes);

  Size count() const { return getProduct(shape); }
  /// The indices of a vector's element `lane`.
  IndexExprs locate(const IndexExpr &number, const IndexExpr &lane = 0) const;

  /// In vectors.
  Sizes shape;
  int64_t lanes = 1;
  size_t axis = 0;
};

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_NVIDIA_BLOCKBUILDER_H
