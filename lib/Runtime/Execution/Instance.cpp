//===- Instance.cpp - What it takes to run a program ----------------------===//

#include "ingle/Runtime/Execution/Instance.h"

#include "BackupPolicy.h"
#include "Cuda/CudaDevice.h"
#include "EntryPoint.h"
#include "Formats/StateFile.h"
#include "Platform/AvailableCPUs.h"
#include "Weights/MappedWeights.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/InputChecks.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"
#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
#include <cstring>
#include <mutex>

using namespace ingle;
using namespace ingle::runtime;

//===----------------------------------------------------------------------===//
// Turns
//===----------------------------------------------------------------------===//

/// What a forked child cannot take over.
struct Instance::Resources {
  std::timed_mutex turn;
  std::atomic<std::thread::id> turnHolder;
  /// That of `turnHolder`, and for no other thread to read.
  Turn *currentTurn = nullptr;
  std::optional<BackupPolicy> backups;
  /// Started when code first runs.
  std::optional<ThreadPool> pool;
  DynamicBuffers dynamicBuffers;
  /// Under a budget, made when code first runs.
  std::optional<MappedStore> store;
  std::optional<WeightStreamer> streamer;
  std::vector<abi::Buffer> buffers;
  /// For each input, room for a dense copy once one was needed.
  DynamicBuffers staging;
};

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
    tensors[index] = {dtype, Shape(shape.begin(), shape.end()),
                      Memory(getByteSize(shape, dtype->size()))};
    return tensors[index].memory.data();
  }

  std::vector<Tensor> tensors;

private:
  const Function &function;
  const OutputCallback &onOutput;
  const MappedFile &weights;
};

} // namespace

static abi::Buffer toBuffer(const DLTensor &input, DynamicBuffers &staging,
                            size_t index) {
  if (const void *data = findDenseData(input))
    return {const_cast<void *>(data), input.shape};
  std::byte *copy = staging.allocate(index, getDenseSize(input));
  copyToDense(input, copy);
  return {copy, input.shape};
}

/// Has an instance to itself for as long as it lives.
class Instance::Turn {
public:
  explicit Turn(Instance &instance)
      : own(instance.resources.get()), instance(instance) {
    instance.checkUsable();
    if (own.turnHolder == std::this_thread::get_id())
      own.currentTurn->giveWay();
    lock = std::unique_lock(own.turn, std::try_to_lock);
    while (!lock && !lock.try_lock_for(InterruptScope::kInterval))
      checkInterrupt();
    own.turnHolder = std::this_thread::get_id();
    own.currentTurn = this;
    if (!instance.isHalfWritten)
      return;
    for (State &state : instance.state)
      state.isLost = true;
    instance.isHalfWritten = false;
  }

  ~Turn() {
    if (lock)
      own.turnHolder = std::thread::id();
  }

  /// As Instance::run, for inputs that have been checked.
  std::vector<Tensor> run(const Function &method,
                          std::span<const DLTensor> inputs,
                          const OutputCallback &onOutput,
                          StepObserver *observer, const GpuOptions &options) {
    instance.checkNoneLost();
    // An interrupt that comes out of the sink too late waits for the call.
    std::exception_ptr interrupt;
    OutputCallback deliver;
    if (onOutput)
      deliver = [&](size_t index, const Tensor &output) {
        hasDelivered = true;
        try {
          if (!interrupt)
            onOutput(index, output);
        } catch (const Interrupted &) {
          if (context->canStop())
            throw;
          interrupt = std::current_exception();
        }
      };
    std::vector<Tensor> outputs =
        instance.gpu ? callOnGpu(method, inputs, deliver, observer, options)
                     : runOnCpu(method, inputs, deliver, observer);
    if (interrupt)
      std::rethrow_exception(interrupt);
    return outputs;
  }

  /// Runs `function` on `own.buffers`, and returns all of its results.
  std::vector<Tensor> call(const Function &function,
                           const OutputCallback &onOutput,
                           StepObserver *observer = nullptr) {
    const Program &program = *instance.code;
    beginCall(observer);
    MappedSource mapped(program.weights(), function, context->pool);
    WeightSource *source = &mapped;
    if (instance.weightCapacity) {
      if (!own.streamer)
        own.streamer.emplace(program.weights(),
                             own.store.emplace(program.weights().file()),
                             own.dynamicBuffers, *instance.weightCapacity);
      own.streamer->begin(function);
      source = &*own.streamer;
    }
    AllocatingSink sink(function, onOutput, program.weights().file());
    watchState([&] {
      runtime::call(function, own.buffers.data(), *context, *source, sink);
    });
    return std::move(sink.tensors);
  }

  /// Returns the outputs.
  std::vector<Tensor> callOnGpu(const Function &function,
                                std::span<const DLTensor> inputs = {},
                                const OutputCallback &onOutput = nullptr,
                                StepObserver *observer = nullptr,
                                const GpuOptions &options = {}) {
    beginCall(observer);
    std::vector<Tensor> outputs;
    watchState([&] {
      outputs =
          instance.gpu->run(function, inputs, *context, onOutput, options);
    });
    return outputs;
  }

  Resources &own;

private:
  std::vector<Tensor> runOnCpu(const Function &method,
                               std::span<const DLTensor> inputs,
                               const OutputCallback &onOutput,
                               StepObserver *observer) {
    own.buffers.resize(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index)
      own.buffers[index] = toBuffer(inputs[index], own.staging, index);
    std::vector<Tensor> outputs;
    outputs.reserve(method.outputs.size());
    std::vector<Tensor> results =
        InterruptScope::get() && !instance.state.empty()
            ? callWithBackup(method, inputs, onOutput, observer)
            : call(method, onOutput, observer);
    checkNewValues(method, inputs, results);
    for (size_t index = 0; index < results.size(); ++index) {
      if (std::optional<size_t> input = method.results[index].writesBack)
        copyFromDense(results[index].memory.data(), inputs[*input]);
      else
        outputs.push_back(std::move(results[index]));
    }
    return outputs;
  }

  std::vector<Tensor> callWithBackup(const Function &method,
                                     std::span<const DLTensor> inputs,
                                     const OutputCallback &onOutput,
                                     StepObserver *observer) {
    if (!own.backups)
      own.backups.emplace(*instance.code, instance.weightCapacity.has_value());
    CallSize callSize(inputs);
    if (own.backups->allowsCopy(method, callSize))
      backup.reset(new (std::nothrow) std::byte[own.backups->getBytes()]);
    if (backup)
      pairWithBackup([](std::byte *state, std::byte *copy, size_t size) {
        std::memcpy(copy, state, size);
      });
    auto start = std::chrono::steady_clock::now();
    std::vector<Tensor> results = call(method, onOutput, observer);
    own.backups->recordCall(method, callSize,
                            std::chrono::steady_clock::now() - start);
    return results;
  }

  template <typename Copy>
  void pairWithBackup(Copy &&copy) {
    std::byte *place = backup.get();
    for (size_t index = 0; index < instance.state.size(); ++index) {
      size_t size = instance.code->description().state[index].byteSize();
      copy(instance.state[index].memory.data(), place, size);
      place += size;
    }
  }

  /// For a call that can stop, and whose threads have.
  void undoWrites() {
    if (context->stateWritten)
      pairWithBackup([](std::byte *state, std::byte *copy, size_t size) {
        std::memcpy(state, copy, size);
      });
    instance.isHalfWritten = false;
  }

  /// Ends this turn for a signal's handler that uses the instance. It is then
  /// as if the handler had run before the call, which has to start over.
  void giveWay() {
    if (!context || !context->isSuspended)
      throw Error("a sink cannot use the instance that is calling it");
    if (instance.gpu || hasDelivered)
      throw Error("a signal handler cannot use the instance during a call on a "
                  "GPU or with a sink; set a flag, and act after the call");
    context->pool.cancel();
    undoWrites();
    context->isDisplaced = true;
    own.turnHolder = std::thread::id();
    lock.unlock();
  }

  void beginCall(StepObserver *observer) {
    ThreadPool &pool =
        own.pool ? *own.pool : own.pool.emplace(instance.threadCount);
    own.dynamicBuffers.beginCall();
    context.emplace(CallContext{instance.workspace.data(), own.dynamicBuffers,
                                pool, instance.stateBuffers.data(), observer});
    context->hasBackup = backup != nullptr;
  }

  /// Runs `body`, whose failure loses the state if it had begun to write it.
  template <typename Body>
  void watchState(Body &&body) {
    instance.isHalfWritten = true;
    try {
      instance.code->weights().file().whileMapped(
          body, /*isDisposable=*/instance.state.empty());
    } catch (const Interrupted &) {
      if (!context->isDisplaced)
        undoWrites();
      throw;
    } catch (...) {
      if (!context->isDisplaced)
        instance.isHalfWritten = context->stateWritten;
      throw;
    }
    instance.isHalfWritten = false;
  }

  Instance &instance;
  std::unique_lock<std::timed_mutex> lock;
  std::optional<CallContext> context;
  /// The state as the call found it, or null.
  std::unique_ptr<std::byte[]> backup;
  bool hasDelivered = false;
};

//===----------------------------------------------------------------------===//
// Making and running an instance
//===----------------------------------------------------------------------===//

static std::optional<size_t> getWeightCapacity(const Program &program,
                                               std::optional<size_t> budget) {
  if (!budget)
    return std::nullopt;
  LeastBudget least(program);
  least.check(*budget);
  return *budget - least.workspace - least.state;
}

// Delegating has the destructor run if the rest throws.
Instance::Instance(const std::shared_ptr<const Program> &program, int threads,
                   std::optional<size_t> budget)
    : Instance(program, threads, std::min(getAvailableCPUs(), kMaxThreads),
               getWeightCapacity(*program, budget)) {
  if (!program->getRefusal())
    reset();
}

Instance::Instance(Instance &parent, int threads)
    : Instance(parent.code, threads, parent.threadCount,
               parent.weightCapacity) {
  copyState(parent);
}

Instance::Instance(std::shared_ptr<const Program> program, int threads,
                   int defaultThreads, std::optional<size_t> weightCapacity)
    : code(std::move(program)), threadCount(threads ? threads : defaultThreads),
      weightCapacity(weightCapacity) {
  if (threads < 0 || threads > kMaxThreads)
    throw Error("cannot use " + std::to_string(threads) +
                " threads; choose from 1 to " + std::to_string(kMaxThreads));
  const Description &description = code->description();
  if (description.gpu) {
    state.resize(description.state.size());
    if (code->gpu())
      gpu = GpuInstance::create(*code, weightCapacity);
    return;
  }
  workspace = withContext(
      "the workspace", [&] { return Memory(getWorkspaceSize(description)); });
  for (const TensorInfo &info : description.state) {
    state.push_back({withContext("state '" + info.name + "'",
                                 [&] { return Memory(info.byteSize()); })});
    stateBuffers.push_back({state.back().memory.data(), info.shape.data()});
  }
}

Instance::~Instance() = default;

void Instance::checkUsable() const {
  if (const auto &refusal = code->getRefusal())
    throw Error(*refusal);
  if (gpu)
    cuda::checkNotForkedChild();
}

std::vector<Tensor> Instance::run(size_t method,
                                  std::span<const DLTensor> inputs,
                                  const OutputCallback &onOutput,
                                  StepObserver *observer,
                                  const GpuOptions &options) {
  const Function &function = code->description().methods.at(method);
  return withContext(function.name, [&] {
    checkUsable();
    checkInputs(function, inputs, code->getDevice());
    checkWrittenInputs(function, inputs);

    try {
      return Turn(*this).run(function, inputs, onOutput, observer, options);
    } catch (const Displaced &) {
      // A handler that runs often could otherwise keep it from ever ending.
      InterruptScope uninterrupted(nullptr);
      return Turn(*this).run(function, inputs, onOutput, observer, options);
    }
  });
}

//===----------------------------------------------------------------------===//
// State
//===----------------------------------------------------------------------===//

void Instance::checkNotLost(size_t index) const {
  if (state[index].isLost)
    throw Error("state '" + code->description().state[index].name +
                "' was lost when a call stopped halfway through writing; reset "
                "the instance, or restore all of its state");
}

void Instance::checkNoneLost() const {
  for (size_t index = 0; index < state.size(); ++index)
    checkNotLost(index);
}

void Instance::writeState(size_t index, const DLTensor &tensor, void *stream) {
  if (gpu)
    gpu->writeState(index, tensor, stream);
  else
    copyToDense(tensor, state[index].memory.data());
  state[index].isLost = false;
}

void Instance::reset() {
  const std::optional<Function> &initializer = code->description().initializer;
  if (!initializer)
    return;
  withContext("while setting the initial state", [&] {
    Turn turn(*this);
    InterruptScope uninterrupted(nullptr);
    if (gpu)
      turn.callOnGpu(*initializer);
    else
      turn.call(*initializer, nullptr);
    isHalfWritten = true;
    for (size_t index = 0; index < state.size(); ++index) {
      auto value =
          code->weights().findFirstValue(code->description().state[index]);
      if (value && gpu)
        gpu->writeState(index, *value, code->weights().file());
      else if (value)
        code->weights().file().read(*value, state[index].memory.data());
      state[index].isLost = false;
    }
    isHalfWritten = false;
    // They may be as large as the state, and are seldom read again.
    for (std::span<const std::byte> part :
         code->weights().getParts(*initializer))
      Mapping::evict(part);
  });
}

Tensor Instance::getState(size_t index) {
  const TensorInfo &info = code->description().state.at(index);
  Tensor copy{info.dtype, info.shape, Memory(info.byteSize())};
  Turn turn(*this);
  checkNotLost(index);
  if (gpu)
    gpu->readState(index, copy.memory.data());
  else
    std::memcpy(copy.memory.data(), state[index].memory.data(),
                info.byteSize());
  return copy;
}

void Instance::setState(size_t index, const DLTensor &tensor, void *stream) {
  checkUsable();
  const TensorInfo &info = code->description().state.at(index);
  if (std::string fault = findFault(info, tensor, code->getDevice());
      !fault.empty())
    throw Error("the value for state '" + info.name + "' " + fault);
  Turn turn(*this);
  isHalfWritten = true;
  writeState(index, tensor, stream);
  isHalfWritten = false;
}

void Instance::copyState(Instance &other) {
  Turn theirs(other);
  other.checkNoneLost();
  if (gpu)
    gpu->copyState(*other.gpu);
  for (size_t index = 0; index < state.size(); ++index) {
    if (!gpu)
      std::memcpy(state[index].memory.data(), other.state[index].memory.data(),
                  code->description().state[index].byteSize());
    state[index].isLost = false;
  }
}

void Instance::saveState(const std::string &path) {
  std::span<const TensorInfo> tensors = code->description().state;
  code->checkStateOutput(path);
  StateWriter writer(path, tensors);
  {
    Turn turn(*this);
    checkNoneLost();
    for (size_t index = 0; index < tensors.size(); ++index) {
      size_t size = tensors[index].byteSize();
      Memory copy;
      if (gpu) {
        copy = Memory(size);
        gpu->readState(index, copy.data());
      }
      writer.write(index, {(gpu ? copy : state[index].memory).data(), size});
    }
  }
  writer.commit();
}

void Instance::loadState(const std::string &path) {
  StateReader reader(path, code->description().state);
  Turn turn(*this);
  reader.forEachTensor([&](size_t index, const DLTensor &tensor) {
    isHalfWritten = true;
    writeState(index, tensor);
  });
  isHalfWritten = false;
}
