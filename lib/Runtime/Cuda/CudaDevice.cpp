//===- CudaDevice.cpp - What an instance has on a GPU ---------------------===//

#include "CudaDevice.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/InputChecks.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ingle::runtime {

using cuda::Address;
using cuda::toAddress;
using cuda::toPointer;

static std::span<const std::byte>
getDenseBytes(const DLTensor &tensor, DynamicBuffers &staging, size_t index) {
  size_t size = getDenseSize(tensor);
  if (const void *data = findDenseData(tensor))
    return {static_cast<const std::byte *>(data), size};
  std::byte *copy = staging.allocate(index, size);
  copyToDense(tensor, copy);
  return {copy, size};
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// One call, from its inputs to its results.
class CudaDevice::Call : DeviceCall, WeightSource, ResultSink {
public:
  Call(CudaDevice &owner, const Function &function,
       std::span<const DLTensor> inputs, const DeviceOptions &options,
       bool isProfiled)
      : DeviceCall(toPointer(owner.workspace.address()),
                   owner.stateBuffers.data()),
        owner(owner), queue(owner.queue), function(function), inputs(inputs),
        options(options), staysOnDevice(std::ranges::any_of(inputs, isOnGpu)),
        use(queue,
            staysOnDevice ? std::optional(cuda::Stream(options.stream))
                          : std::nullopt,
            /*mayUseGraphs=*/!isProfiled),
        results(function.results.size()), addresses(results.size()) {}

  ~Call() override {
    if (passingWeights)
      queue.drain();
  }

  std::vector<Tensor> run(CallContext &context,
                          const OutputCallback &onOutput) {
    owner.scalars.endRun();
    owner.dynamicBuffers.beginCall();
    owner.hostBuffers.beginCall();
    WeightSource &source = getWeights();
    std::vector<abi::Buffer> buffers;
    buffers.reserve(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index)
      buffers.push_back({toPointer(placeInput(index)), inputs[index].shape});
    callEntryPoint(function, buffers.data(), context, *this, source, *this);
    checkNewValues(function, inputs, results);

    requestHostResults();
    // A sink that fails must find the inputs as they were.
    if (onOutput) {
      finish();
      for (size_t index : delivered)
        if (!function.results[index].writesBack)
          onOutput(function.getOutputIndex(index), results[index]);
    }
    if (!options.keepsDeviceInputs)
      writeBack();
    finish();
    return std::move(results);
  }

private:
  WeightSource &getWeights() {
    if (owner.streamer) {
      owner.streamer->begin(function);
      return *owner.streamer;
    }
    // Those of the initializer may be as large as the state, and are seldom
    // read again.
    const auto &initializer = owner.program.description().initializer;
    cuda::ResidentWeights &resident =
        initializer && &function == &*initializer
            ? passingWeights.emplace(owner.context)
            : owner.shared.weights;
    weights = resident.load(owner.program.weights(), function, queue);
    return *this;
  }

  Address placeInput(size_t index) {
    const DLTensor &input = inputs[index];
    if (isOnGpu(input))
      if (auto dense = cuda::StridedCopier::findDenseData(input))
        return *dense;
    Address copy = owner.inputBuffers.allocate(index, getDenseSize(input));
    if (isOnGpu(input)) {
      owner.copier.copyToDense(input, copy);
    } else {
      uploaded.emplace_back(copy,
                            getDenseBytes(input, owner.inputStaging, index));
      queue.upload(copy, uploaded.back().second);
    }
    return copy;
  }

  /// Whether the caller gets a result on the device.
  bool endsOnDevice(size_t index) const {
    if (std::optional<size_t> input = function.results[index].writesBack)
      return isOnGpu(inputs[*input]);
    return staysOnDevice &&
           std::ranges::count(options.hostOutputs,
                              function.getOutputIndex(index)) == 0;
  }

  void requestHostResults() {
    mustWait = !staysOnDevice;
    for (size_t index = 0; index < results.size(); ++index) {
      if (endsOnDevice(index))
        continue;
      Tensor &result = results[index];
      size_t size = getByteSize(result.shape, result.dtype->size());
      result.memory = Memory(size);
      queue.download({result.memory.data(), size}, addresses[index]);
      mustWait = true;
    }
  }

  void finish() {
    if (std::exchange(mustWait, false))
      queue.wait();
    else
      queue.submit();
  }

  void writeBack() {
    for (size_t index = 0; index < results.size(); ++index)
      if (std::optional<size_t> input = function.results[index].writesBack;
          input && endsOnDevice(index))
        owner.copier.copyFromDense(addresses[index], inputs[*input]);
  }

  const void *get(size_t index) override { return toPointer(weights[index]); }

  void *reserve(size_t index, std::span<const int64_t> shape) override {
    const Result &described = function.results[index];
    Tensor &result = results[index];
    result.dtype = described.info.dtype;
    result.shape.assign(shape.begin(), shape.end());
    size_t size = getByteSize(shape, result.dtype->size());
    if (!endsOnDevice(index) || described.writesBack)
      return toPointer(addresses[index] =
                           owner.resultBuffers.allocate(index, size));
    if (options.allocateOutput)
      result.deviceMemory = std::make_shared<DeviceMemory>(
          options.allocateOutput(function.getOutputIndex(index), shape),
          owner.context.device());
    else
      result.deviceMemory = owner.outputs->allocate(
          size, described.info.isDynamic(), cuda::Stream(options.stream));
    // PyTorch has no address for an empty tensor.
    return size ? result.deviceMemory->data
                : toPointer(owner.workspace.address());
  }

  void deliver(size_t index) override { delivered.push_back(index); }

  void *allocate(size_t index, size_t size) override {
    return toPointer(owner.dynamicBuffers.allocate(index, size, [&] {
      if (!owner.streamer)
        return;
      owner.streamer->giveWayToBuffers();
      owner.store->settle();
    }));
  }

  void *allocateOnHost(size_t index, size_t size) override {
    return owner.hostBuffers.allocate(index, size);
  }

  void launch(size_t kernel, int64_t blocks,
              std::span<const int64_t> words) override {
    const std::vector<cuda::Kernel> &kernels = owner.shared.kernels;
    if (kernel >= kernels.size())
      throw Error("the library launched kernel " + std::to_string(kernel) +
                  ", which it does not have");
    owner.scalars.endRun();
    queue.launch(kernels[kernel], blocks, words);
  }

  void download(std::span<std::byte> to, const void *device) override {
    Address from = toAddress(device);
    // Code never writes to an input, so the host still has this one's value.
    for (auto [start, bytes] : uploaded)
      if (to.size() <= bytes.size() &&
          from - start <= bytes.size() - to.size()) {
        std::memcpy(to.data(), &bytes[from - start], to.size());
        return;
      }
    auto hasIt = [&](const cuda::Buffer &buffer) {
      return buffer.contains(from, to.size());
    };
    if (to.size() <= cuda::ScalarReader::kMaxBytes &&
        (hasIt(owner.workspace) || std::ranges::any_of(owner.state, hasIt)))
      return owner.scalars.read(to, from, queue);
    queue.download(to, from);
    queue.wait();
  }

  void upload(void *device, std::span<const std::byte> from) override {
    owner.scalars.endRun();
    queue.upload(toAddress(device), from);
  }

  void wait() override { queue.wait(); }

  CudaDevice &owner;
  cuda::Queue &queue;
  const Function &function;
  std::span<const DLTensor> inputs;
  const DeviceOptions &options;
  /// Whether the outputs do, and so the work goes to the caller's stream.
  bool staysOnDevice;
  cuda::Queue::Use use;
  std::optional<cuda::ResidentWeights> passingWeights;
  std::span<const Address> weights;
  /// The inputs that came from the host, and where each went.
  std::vector<std::pair<Address, std::span<const std::byte>>> uploaded;
  std::vector<Tensor> results;
  /// Of the results that lie in one of `resultBuffers`.
  std::vector<Address> addresses;
  std::vector<size_t> delivered;
  bool mustWait = false;
};

std::vector<Tensor> CudaDevice::call(const Function &function,
                                     std::span<const DLTensor> inputs,
                                     CallContext &host,
                                     const OutputCallback &onOutput,
                                     const DeviceOptions &options) {
  return Call(*this, function, inputs, options, host.observer != nullptr)
      .run(host, onOutput);
}

//===----------------------------------------------------------------------===//
// Memory and state
//===----------------------------------------------------------------------===//

CudaDevice::CudaDevice(const Program &program, CudaResources &shared,
                       std::optional<size_t> capacity)
    : program(program), shared(shared), context(*shared.context),
      queue(context), copier(context, queue),
      dynamicBuffers(context, queue, /*exact=*/capacity.has_value()),
      inputBuffers(context, queue), resultBuffers(context, queue) {
  const Description &description = program.description();
  workspace = withContext("the workspace", [&] {
    return cuda::Buffer(context, getWorkspaceSize(description));
  });
  for (const TensorInfo &info : description.state) {
    state.push_back(withContext("state '" + info.name + "'", [&] {
      return cuda::Buffer(context, info.byteSize());
    }));
    stateBuffers.push_back(
        {toPointer(state.back().address()), info.shape.data()});
  }
  // A loop holds the outputs of one call while it makes the next.
  size_t outputCount = 0;
  for (const Function &method : description.methods)
    outputCount += method.outputs.size();
  outputs = std::make_shared<cuda::OutputPool>(shared.context, 2 * outputCount);
  if (capacity)
    streamer.emplace(program.weights(),
                     store.emplace(context, program.weights().file(), queue),
                     dynamicBuffers, *capacity);
}

void CudaDevice::readState(size_t index, std::byte *to) {
  cuda::Queue::Use use(queue);
  queue.download({to, state[index].size()}, state[index].address());
  queue.wait();
}

const std::byte *CudaDevice::viewState(size_t index, Memory &staging) {
  staging = Memory(state[index].size());
  readState(index, staging.data());
  return staging.data();
}

void CudaDevice::writeState(size_t index, const DLTensor &tensor,
                            void *stream) {
  if (isOnGpu(tensor)) {
    cuda::Queue::Use use(queue, cuda::Stream(stream), /*mayUseGraphs=*/false);
    copier.copyToDense(tensor, state[index].address());
    queue.submit();
    return;
  }
  cuda::Queue::Use use(queue);
  DynamicBuffers passing;
  queue.upload(state[index].address(), getDenseBytes(tensor, passing, 0));
  queue.wait();
}

void CudaDevice::loadState(size_t index, const MappedFile &file,
                           std::span<const std::byte> part) {
  cuda::Queue::Use use(queue);
  queue.upload(state[index].address(), part, &file);
  queue.wait();
}

void CudaDevice::copyState(Device &source) {
  auto &other = static_cast<CudaDevice &>(source);
  cuda::Queue::Use theirs(other.queue);
  other.queue.wait();
  cuda::Queue::Use use(queue);
  for (size_t index = 0; index < state.size(); ++index)
    if (state[index].size() > 0)
      cuda::driver().copyOnDevice(state[index].address(),
                                  other.state[index].address(),
                                  state[index].size(), queue.submit());
  // The other's next call would change what is being copied.
  queue.wait();
}

} // namespace ingle::runtime
