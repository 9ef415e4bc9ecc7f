//===- PackedWeights.h - The weights that a library reads -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_PACKEDWEIGHTS_H
#define INGLE_LIB_RUNTIME_WEIGHTS_PACKEDWEIGHTS_H

#include "Formats/Safetensors.h"
#include "ingle/Runtime/Formats/Description.h"

#include <unordered_map>

namespace ingle::runtime {

/// Throws an Error that names the file, unless it is whole and was packed for a
/// library with this `fingerprint`. Its data is then checked as it is read.
void checkWeightsFile(SafetensorsFile &weights, const std::string &fingerprint);

/// Knows where a weights.safetensors has the weights of each function. It never
/// changes, so any threads may share it.
class PackedWeights {
public:
  /// Throws unless `tensors` has all that `description` reads.
  PackedWeights(std::unique_ptr<SafetensorsFile> tensors,
                const Description &description);

  const MappedFile &file() const { return stored->file; }
  /// The weights of a method or of the initializer, as parts of the file.
  std::span<const std::span<const std::byte>>
  getParts(const Function &function) const {
    return parts.at(&function);
  }
  /// The first value that a checkpoint gave a state, as a part of the file.
  std::optional<std::span<const std::byte>>
  findFirstValue(const TensorInfo &state) const;

private:
  std::unique_ptr<SafetensorsFile> stored;
  std::unordered_map<const Function *, std::vector<std::span<const std::byte>>>
      parts;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_PACKEDWEIGHTS_H
