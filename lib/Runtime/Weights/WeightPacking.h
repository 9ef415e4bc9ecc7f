//===- WeightPacking.h - From original weights to packed ones ---*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTPACKING_H
#define INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTPACKING_H

#include "Formats/Safetensors.h"
#include "ingle/Runtime/Formats/Description.h"
#include "ingle/Runtime/Weights/OriginalWeights.h"
#include "ingle/Runtime/Weights/Progress.h"

namespace ingle::runtime {

class WeightFinder;

/// Takes a result of `prepare`, by its index.
using ResultWriter =
    std::function<void(size_t index, std::span<const std::byte> bytes)>;
/// Runs `prepare` on the weights that `finder` has found.
using PrepareRunner =
    std::function<void(const WeightFinder &finder, const ResultWriter &write)>;

struct PackingJob {
  /// Those of the library that the weights are for.
  const Description &description;
  const std::string &digest;
  PrepareRunner runPrepare;
  const OriginalWeights &originals;
  /// An earlier weights file of the library, for its constants, or null.
  const SafetensorsFile *earlier;
  const Progress &progress;
};

/// Writes a whole weights.safetensors to `file`.
void packWeights(const PackingJob &job, const PendingFile &file);

/// Writes only the job's `originals.own`, for a packing that is still to come.
void keepOwnData(const PackingJob &job, const PendingFile &file);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTPACKING_H
