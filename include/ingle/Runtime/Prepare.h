//===- Prepare.h - Write the weights of a saved model -----------*- C++ -*-===//
//
// The one part of the runtime that the compiler calls (CMake target
// IngleRuntimeCore). No exception leaves it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_PREPARE_H
#define INGLE_RUNTIME_PREPARE_H

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingle::runtime {

/// An original weight in memory: dense, row-major and of any alignment.
struct WeightData {
  std::string name;
  /// As in a library's description: "float32", "bool", ...
  std::string dtype;
  std::vector<int64_t> shape;
  const void *data = nullptr;
};

struct PrepareRequest {
  /// A library that this CPU can run, of which only `prepare` is called.
  std::string libraryPath;
  /// A safetensors file of original weights, or "" for none. It comes first
  /// where `weights` has the same name. Tensors that are not needed may be in
  /// either.
  std::string weightsPath;
  std::vector<WeightData> weights;
  /// The weights.safetensors to write. It is replaced whole, or not at all.
  std::string outputPath;
  /// The model.so that the weights are for, if that is not `libraryPath`.
  std::optional<std::string> modelPath = std::nullopt;
};

/// Runs the library's `prepare`, with one packed tensor in memory at a time.
/// A library with no `prepare` gives a file with no tensors, and need not be
/// for this CPU. Returns why it failed, or nothing.
[[nodiscard]] std::optional<std::string>
prepareWeights(const PrepareRequest &request) noexcept;

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PREPARE_H
