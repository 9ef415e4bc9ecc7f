//===- Costs.h - What a compute costs on a target ---------------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_COSTS_H
#define INGLE_BACKEND_COMMON_COSTS_H

#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

namespace ingle::te {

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

ComputeKind classify(ComputeOp compute, const Target &target);

/// Whether a schedule can run a compute: it has terms, and each
/// element has as many.
bool canBeTiled(ComputeOp compute);

/// How many of a compute's elements or accumulators fill a vector.
int64_t getFullLanes(ComputeOp compute, const Target &target);

/// The lanes that a compute uses as it is laid out: full vectors, unless
/// narrower ones make the factors of its sum regular.
int64_t getLanes(ComputeOp compute, const Target &target);

/// Whether lanes this far apart are not contiguous, but so close that a few
/// loads and shuffles make a vector of them.
bool isShuffled(const std::optional<Size> &stride);

/// Roughly the instructions that the anchor takes with vectors along `index`,
/// which is the compute's or the anchor's.
double estimateCost(ComputeOp compute, mlir::Value index, int64_t lanes);

/// Roughly the vector instructions that `body` expands to, outside reductions,
/// with vectors along `laneIndex` if that is given.
int64_t countInstructions(mlir::Block *body, mlir::Value laneIndex,
                          int64_t lanes);

/// Roughly the vector instructions of a whole compute, as it is laid out.
double estimateWork(ComputeOp compute, const Target &target);

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_COSTS_H
