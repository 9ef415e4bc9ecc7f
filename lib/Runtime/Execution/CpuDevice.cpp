//===- CpuDevice.cpp - Running a program on the host ----------------------===//

#include "CpuDevice.h"

#include "Formats/StridedCopy.h"
#include "Platform/HostTarget.h"
#include "Platform/HugePages.h"
#include "Weights/MappedWeights.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"

#include <cstring>

using namespace ingle;
using namespace ingle::runtime;

void *CpuCall::allocate(size_t buffer, size_t size) {
  size_t before = buffers.size();
  std::byte *memory = buffers.allocate(buffer, size);
  if (buffers.size() > before)
    source.giveWayToBuffers();
  return memory;
}

void CpuCall::refuse() {
  throw Error("the library used a GPU in code for the CPU");
}

static abi::Buffer toBuffer(const DLTensor &input, DynamicBuffers &staging,
                            size_t index, ThreadPool &pool) {
  if (const void *data = findDenseData(input))
    return {const_cast<void *>(data), input.shape};
  size_t size = getDenseSize(input);
  std::byte *dense = staging.allocate(index, size);
  if (size > 0) {
    StridedCopy copy = StridedCopy::toDense(input, dense);
    auto copyPart = [](void *context, int64_t part, void *) {
      static_cast<StridedCopy *>(context)->copyPart(part);
    };
    pool.parallelFor(copyPart, &copy, copy.countParts());
  }
  return {dense, input.shape};
}

namespace {

class AllocatingSink : public ResultSink {
public:
  AllocatingSink(const Function &function, const OutputCallback &onOutput,
                 const MappedFile &weights)
      : tensors(function.results.size()), function(function),
        onOutput(onOutput), weights(weights) {}

  void deliver(size_t index) override {
    if (!onOutput || function.results[index].writesBack)
      return;
    weights.checkUnchanged();
    onOutput(function.getOutputIndex(index), tensors[index]);
  }

  void *reserve(size_t index, std::span<const int64_t> shape) override {
    const DType *dtype = function.results[index].info.dtype;
    size_t size = getByteSize(shape, dtype->size());
    tensors[index] = {dtype, Shape(shape.begin(), shape.end()), Memory(size)};
    adviseHugePages(tensors[index].memory.data(), size);
    return tensors[index].memory.data();
  }

  std::vector<Tensor> tensors;

private:
  const Function &function;
  const OutputCallback &onOutput;
  const MappedFile &weights;
};

class CpuDevice final : public Device {
public:
  CpuDevice(const Program &program, std::optional<size_t> capacity)
      : weights(program.weights()), capacity(capacity) {
    const Description &description = program.description();
    workspace = withContext(
        "the workspace", [&] { return Memory(getWorkspaceSize(description)); });
    for (const TensorInfo &info : description.state) {
      size_t size = info.byteSize();
      state.push_back({withContext("state '" + info.name + "'",
                                   [&] { return Memory(size); }),
                       size});
      stateBuffers.push_back({state.back().memory.data(), info.shape.data()});
    }
  }

  bool canUndoCalls() const override { return true; }

  std::vector<Tensor> call(const Function &function,
                           std::span<const DLTensor> inputs,
                           CallContext &context, const OutputCallback &onOutput,
                           const DeviceOptions &) override {
    Caches &own = caches.get();
    own.inputs.resize(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index)
      own.inputs[index] =
          toBuffer(inputs[index], own.staging, index, context.pool);
    own.dynamicBuffers.beginCall();
    MappedSource mapped(weights, function, context.pool);
    WeightSource &source = capacity ? beginStreaming(own, function) : mapped;
    CpuCall device(workspace.data(), stateBuffers.data(), own.dynamicBuffers,
                   source);
    AllocatingSink sink(function, onOutput, weights.file());
    callEntryPoint(function, own.inputs.data(), context, device, source, sink);
    return std::move(sink.tensors);
  }

  void readState(size_t index, std::byte *to) override {
    std::memcpy(to, state[index].memory.data(), state[index].size);
  }

  const std::byte *viewState(size_t index, Memory &) override {
    return state[index].memory.data();
  }

  void writeState(size_t index, const DLTensor &tensor, void *) override {
    copyToDense(tensor, state[index].memory.data());
  }

  void loadState(size_t index, const MappedFile &file,
                 std::span<const std::byte> part) override {
    file.read(part, state[index].memory.data());
  }

  void copyState(Device &other) override {
    for (size_t index = 0; index < state.size(); ++index)
      other.readState(index, state[index].memory.data());
  }

private:
  struct State {
    Memory memory;
    size_t size;
  };

  /// What one call leaves for the next, only for speed.
  struct Caches {
    DynamicBuffers dynamicBuffers;
    /// Under a budget, made when code first runs.
    std::optional<MappedStore> store;
    std::optional<WeightStreamer> streamer;
    std::vector<abi::Buffer> inputs;
    /// For each input, room for a dense copy once one was needed.
    DynamicBuffers staging;
  };

  WeightSource &beginStreaming(Caches &own, const Function &function) {
    if (!own.streamer)
      own.streamer.emplace(weights, own.store.emplace(weights.file()),
                           own.dynamicBuffers, *capacity);
    own.streamer->begin(function);
    return *own.streamer;
  }

  const PackedWeights &weights;
  std::optional<size_t> capacity;
  Memory workspace;
  std::vector<State> state;
  /// The same memory, as compiled code takes it.
  std::vector<abi::Buffer> stateBuffers;
  PerProcess<Caches> caches;
};

} // namespace

DLDevice CpuProgram::start(const Library &library) {
  checkTarget(library.description().target);
  return kHostDevice;
}

size_t CpuProgram::getWeightSize(const MappedFile &file, const TensorInfo &info,
                                 std::span<const std::byte> part,
                                 std::optional<size_t> rows) const {
  return getMappedSize(file, info, part, rows);
}

std::unique_ptr<Device>
CpuProgram::createDevice(const Program &program,
                         std::optional<size_t> capacity) {
  return std::make_unique<CpuDevice>(program, capacity);
}

std::optional<PeakRates>
CpuProgram::findPeakRates(const Description &description, int threads) const {
  return measurePeakRates(findTargetSpec(description.target)->features,
                          threads);
}
