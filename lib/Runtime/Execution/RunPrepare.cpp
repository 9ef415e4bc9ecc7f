//===- RunPrepare.cpp - Running the code that packs weights ---------------===//

#include "RunPrepare.h"

#include "CpuDevice.h"
#include "Platform/AvailableCPUs.h"
#include "Weights/WeightFinder.h"

using namespace ingle;
using namespace ingle::runtime;

namespace {

class OriginalSource : public WeightSource {
public:
  OriginalSource(const WeightFinder &finder,
                 std::span<const TensorInfo> weights)
      : finder(finder), weights(weights), held(weights.size()) {}

  const void *get(size_t index) override {
    auto &[original, staging] = held[index];
    if (finder.mayReuseMemory()) {
      staging = finder.read(weights[index]).copy();
      return staging.data();
    }
    return original.emplace(finder.read(weights[index])).getData(staging);
  }

  void release(size_t index) noexcept override { held[index] = {}; }

private:
  const WeightFinder &finder;
  std::span<const TensorInfo> weights;
  std::vector<std::pair<std::optional<OriginalTensor>, Memory>> held;
};

/// Writes each result out and frees it as soon as it is delivered.
class StreamingSink : public ResultSink {
public:
  StreamingSink(std::span<const TensorInfo> results, const ResultWriter &write)
      : results(results), write(write), reserved(results.size()) {}

  void *reserve(size_t index, std::span<const int64_t>) override {
    reserved[index] = Memory(results[index].byteSize());
    return reserved[index].data();
  }

  void deliver(size_t index) override {
    write(index, {reserved[index].data(), results[index].byteSize()});
    reserved[index] = Memory();
  }

private:
  std::span<const TensorInfo> results;
  const ResultWriter &write;
  std::vector<Memory> reserved;
};

} // namespace

PrepareRunner runtime::getPrepareRunner(const Library &packer) {
  return [&packer](const WeightFinder &finder, const ResultWriter &write) {
    const Function &prepare = *packer.description().prepare;
    OriginalSource source(finder, prepare.weights);
    StreamingSink sink(prepare.outputs, write);
    ThreadPool pool(getAvailableCPUs());
    Memory workspace(prepare.workspaceBytes);
    DynamicBuffers buffers;
    CpuCall device(workspace.data(), /*state=*/nullptr, buffers, source);
    CallContext context{pool};
    callEntryPoint(prepare, /*inputs=*/nullptr, context, device, source, sink);
  };
}
