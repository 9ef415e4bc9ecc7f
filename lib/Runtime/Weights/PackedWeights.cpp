//===- PackedWeights.cpp - The weights that a library reads ---------------===//

#include "PackedWeights.h"

#include "Formats/WeightsFormat.h"
#include "ingle/Runtime/Error.h"

using namespace ingle;
using namespace ingle::runtime;

static constexpr const char *kRecopyAdvice = "copy or compile the model again";

static void checkPair(const Metadata &metadata, const std::string &wanted) {
  auto format = metadata.find(kFormatKey);
  if (format == metadata.end())
    throw Error("holds no weights that Ingle packed; give a checkpoint to the "
                "compiler, which writes this file");
  if (format->second != kFormatVersion)
    throw Error("has format version " + format->second +
                ", but this runtime reads version " + kFormatVersion +
                "; upgrade Ingle or compile the model again");
  auto fingerprint = metadata.find(kFingerprintKey);
  if (fingerprint == metadata.end() || fingerprint->second != wanted)
    throw Error("was packed for another library; keep the files of a model "
                "together");
}

static void checkTensors(std::span<const TensorInfo> wanted,
                         const StoredTensors &found) {
  if (std::string faults = listMisfits(wanted, found); !faults.empty())
    throw Error("the weights do not fit the model:" + faults);
}

static std::vector<std::span<const std::byte>>
findWeights(const Function &function, const StoredTensors &tensors) {
  checkTensors(function.weights, tensors);
  std::vector<std::span<const std::byte>> parts;
  for (const TensorInfo &info : function.weights) {
    const std::byte *data =
        parts.emplace_back(tensors.at(info.name).bytes).data();
    if (reinterpret_cast<uintptr_t>(data) % info.dtype->size() != 0)
      throw Error("tensor '" + info.name +
                  "' is not aligned; compile the model again");
  }
  return parts;
}

static void checkEnd(const SafetensorsFile &weights) {
  auto end = weights.tensors.find(kEndName);
  if (end != weights.tensors.end() &&
      (end->second.bytes.size() != kEndMark.size() ||
       weights.file.readText(end->second.bytes) != kEndMark))
    throw Error(weights.file.path() +
                ": its end is damaged, as when a copy stops early; " +
                kRecopyAdvice);
}

void runtime::checkWeightsFile(SafetensorsFile &weights,
                               const std::string &fingerprint) {
  withContext(weights.file.path(),
              [&] { checkPair(weights.metadata, fingerprint); });
  checkEnd(weights);
  weights.useChecksums(kRecopyAdvice);
}

PackedWeights::PackedWeights(std::unique_ptr<SafetensorsFile> tensors,
                             const Description &description)
    : stored(std::move(tensors)) {
  for (const Function *function : description.getReaders())
    parts[function] = findWeights(*function, stored->tensors);
  for (TensorInfo info : description.state)
    if (stored->tensors.contains(info.name.insert(0, kStatePrefix)))
      checkTensors({&info, 1}, stored->tensors);
}

std::optional<std::span<const std::byte>>
PackedWeights::findFirstValue(const TensorInfo &state) const {
  auto found = stored->tensors.find(kStatePrefix + state.name);
  if (found == stored->tensors.end())
    return std::nullopt;
  return found->second.bytes;
}
