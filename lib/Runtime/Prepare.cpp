//===- Prepare.cpp - Write the weights of a saved model -------------------===//

#include "ingle/Runtime/Prepare.h"

#include "Call.h"
#include "Library.h"
#include "PackedWeights.h"
#include "Safetensors.h"
#include "ingle/Runtime/Error.h"

using namespace ingle;
using namespace ingle::runtime;

namespace {

/// The weights as PyTorch has them, from a file and from memory.
class OriginalSource : public WeightSource {
public:
  OriginalSource(const PrepareRequest &request,
                 std::span<const TensorInfo> wanted)
      : wanted(wanted), staging(wanted.size()) {
    if (!request.weightsPath.empty())
      tensors = checkpoint.emplace(request.weightsPath).tensors;
    for (const WeightData &weight : request.weights) {
      // Its size follows from its type, which is checked below.
      std::span start(static_cast<const std::byte *>(weight.data), 0);
      tensors.try_emplace(weight.name,
                          StoredTensor{weight.dtype, weight.shape, start});
    }
    if (checkpoint)
      withContext(request.weightsPath, [&] { checkTensors(wanted, tensors); });
    else
      checkTensors(wanted, tensors);
  }

  const void *get(size_t index) override {
    const TensorInfo &info = wanted[index];
    DLTensor tensor = getView(info, tensors.at(info.name).bytes.data());
    if (checkpoint)
      checkpoint->file.checkUnchanged();
    return getDenseData(tensor, staging[index]);
  }

  void release(size_t index) noexcept override {
    staging[index] = Memory();
    if (!checkpoint)
      return;
    auto entry = checkpoint->tensors.find(wanted[index].name);
    if (entry != checkpoint->tensors.end())
      checkpoint->file.evict(entry->second.bytes);
  }

private:
  std::span<const TensorInfo> wanted;
  std::optional<SafetensorsFile> checkpoint;
  StoredTensors tensors;
  std::vector<Memory> staging;
};

/// Writes each result out and frees it as soon as it is delivered.
class StreamingSink : public ResultSink {
public:
  StreamingSink(std::span<const TensorInfo> outputs,
                const SafetensorsWriter &writer)
      : outputs(outputs), writer(writer), reserved(outputs.size()) {}

  void *reserve(size_t index, std::span<const int64_t>) override {
    reserved[index] = Memory(outputs[index].byteSize());
    return reserved[index].data();
  }

  void deliver(size_t index) override {
    writer.write(index, reserved[index].data());
    reserved[index] = Memory();
  }

private:
  std::span<const TensorInfo> outputs;
  const SafetensorsWriter &writer;
  std::vector<Memory> reserved;
};

} // namespace

static void prepareOrThrow(const PrepareRequest &request) {
  Library library(request.libraryPath);
  const Description &description = library.description();
  Metadata metadata = {{kFormatKey, kFormatVersion},
                       {kFingerprintKey, description.fingerprint},
                       {kLibraryKey, request.modelPath
                                         ? Library(*request.modelPath).digest()
                                         : library.digest()}};
  if (!description.prepare) {
    SafetensorsWriter(request.outputPath, {}, metadata).commit();
    return;
  }
  withContext(request.libraryPath,
              [&] { checkTarget(description.target, getHostLevel()); });

  const Function &prepare = *description.prepare;
  OriginalSource source(request, prepare.weights);
  SafetensorsWriter writer(request.outputPath, prepare.outputs, metadata);
  StreamingSink sink(prepare.outputs, writer);
  ThreadPool pool(getAvailableCPUs());
  withContext("while packing the weights", [&] {
    Memory workspace(prepare.workspaceBytes);
    CallContext context{workspace.data(), pool};
    call(prepare, nullptr, context, source, sink);
  });
  writer.commit();
}

std::optional<std::string>
runtime::prepareWeights(const PrepareRequest &request) noexcept {
  try {
    prepareOrThrow(request);
    return std::nullopt;
  } catch (const std::exception &error) {
    return error.what();
  }
}
