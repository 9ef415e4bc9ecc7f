//===- Patches.h - Running computes together, part by part ------*- C++ -*-===//
//
// A patch is a part of the last of several computes. Each earlier one works out
// only what that patch reads, which then stays in the cache. Neighbouring
// patches may need the same elements, and each computes them for itself.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_PATCHES_H
#define INGLE_LIB_BACKEND_CPU_PATCHES_H

#include "ingle/Backend/Common/Costs.h"
#include "ingle/Dialect/TE/Analysis/IndexExpr.h"
#include "ingle/Dialect/TE/Analysis/Samples.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace ingle::te {

/// What a patch covers of one axis of a tensor. It may reach past either end.
struct Stretch {
  bool isWhole() const { return !source; }

  /// The axis of the last stage whose position moves it.
  std::optional<unsigned> source;
  /// It starts at `position * step + offset`.
  int64_t step = 0;
  int64_t offset = 0;
  int64_t length = 0;
};

/// A stretch for each axis.
using Footprint = llvm::SmallVector<Stretch, 4>;

Sizes getExtents(const Footprint &footprint, mlir::Value tensor);

/// The most bytes of `tensor` in a footprint.
double getMostBytes(const Footprint &footprint, mlir::Value tensor);

/// The most trailing axes that vectors can run across. Only the first of them
/// may be cut, even by a stretch that is as long as its axis.
int64_t countMostColumnAxes(const Footprint &footprint);

/// Finds footprints and good patches. It keeps what it learns of each compute,
/// so the computes must not change.
class PatchAnalysis {
public:
  /// A length for each axis of the last stage, or 0 for all of it.
  using Patch = llvm::SmallVector<int64_t, 4>;
  /// By tensor. A stage is found under its first result.
  using Footprints = llvm::MapVector<mlir::Value, Footprint>;

  explicit PatchAnalysis(const Target &target) : target(target) {}

  /// What a patch needs of each stage and of each tensor that they read.
  /// Nothing if no later stage reads a stage, if the patches would not compute
  /// each element of an output once, or if the rest outgrow a thread's memory.
  /// `why`, if it is given, is then set to the cause.
  std::optional<Footprints> findFootprints(llvm::ArrayRef<ComputeOp> stages,
                                           llvm::ArrayRef<int64_t> patch,
                                           std::string *why = nullptr);

  struct Choice {
    Patch patch;
    /// Roughly in vector instructions.
    double cost;
  };
  std::optional<Choice> choosePatch(llvm::ArrayRef<ComputeOp> stages);
  /// The cost of stages that share a task, but no patches.
  double estimateUnpatched(llvm::ArrayRef<ComputeOp> stages);

private:
  /// A subscript that lies from `low` to `high` beyond
  /// `index / period * stride`, where the index is that of `axis`.
  struct Reach {
    std::optional<unsigned> axis;
    int64_t period = 1, stride = 0, low = 0, high = 0;
  };
  struct Summary {
    llvm::MapVector<mlir::Value, llvm::SmallVector<Reach, 4>> reads;
    /// The tensor of each load, and how often a load runs at most.
    llvm::SmallVector<mlir::Value> loaded;
    Samples terms = {};
    bool isStatic = false;
    Samples work = {};
    int64_t lanes = 1;
    /// For each axis, what a stretch had better start at a multiple of.
    llvm::SmallVector<int64_t> grains;
    /// The trailing axes that vectors need: the last whose extent is not 1,
    /// and those after it.
    int64_t columnAxes = 0;
    /// The axes whose elements share the panel of a contraction.
    llvm::SmallVector<unsigned> rowAxes;
    mlir::Value panel;
  };
  /// A search weighs many patches, so it asks these of each size once.
  struct Axis {
    Size extent;
    int64_t most;
    Samples samples;
  };
  struct TensorSummary {
    llvm::SmallVector<Axis, 4> axes;
    double elementBytes = 0;
    /// The ops on tensors that use it.
    llvm::SmallSetVector<mlir::Operation *, 2> readers;
  };
  class CostModel;

  static Reach findReach(ComputeOp compute, const IndexExpr &subscript);
  const Summary &summarize(ComputeOp compute);
  const TensorSummary &describe(mlir::Value tensor);
  /// Whether anything but `stages` uses `result`.
  bool isOutput(mlir::Value result, llvm::ArrayRef<ComputeOp> stages);
  bool isCoveredOnce(ComputeOp stage, const Footprint &own, ComputeOp last,
                     const Footprint &lastFootprint);

  Target target;
  std::map<mlir::Operation *, Summary> summaries;
  std::map<void *, TensorSummary> tensors;
};

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_PATCHES_H
