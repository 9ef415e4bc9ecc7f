//===- Prepare.h - Write the weights of a saved model -----------*- C++ -*-===//
//
// The compiler calls this (CMake target IngleRuntimeCore), so no exception
// leaves it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_EXECUTION_PREPARE_H
#define INGLE_RUNTIME_EXECUTION_PREPARE_H

#include "ingle/Runtime/Weights/OriginalWeights.h"
#include "ingle/Runtime/Weights/Progress.h"

namespace ingle::runtime {

struct PrepareRequest {
  /// The model.so that the weights are for.
  std::string libraryPath;
  /// The weights.safetensors to write. It is replaced whole, or not at all.
  std::string outputPath;
  OriginalWeights originals;
  /// A build of `prepare` for this CPU, if the library is for another.
  std::optional<std::string> preparePath = std::nullopt;
  /// Packs nothing, and only keeps `originals.own` until the rest is given.
  bool isDeferred = false;
  Progress progress = nullptr;
};

/// Reads, packs and writes one tensor at a time. A library with no `prepare`
/// need not be for this CPU. Returns why it failed, or nothing.
[[nodiscard]] std::optional<std::string>
prepareWeights(const PrepareRequest &request) noexcept;

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_EXECUTION_PREPARE_H
