//===- Instance.cpp - What it takes to run a program ----------------------===//

#include "ingle/Runtime/Execution/Instance.h"

#include "BackupPolicy.h"
#include "Device.h"
#include "Formats/StateFile.h"
#include "Platform/AvailableCPUs.h"
#include "Platform/Entropy.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/InputChecks.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"
#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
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
  /// Whether the generator has a seed from the system that no other has.
  bool hasOwnSeed = false;
};

/// Gives the inputs on the host their new values, and returns the other
/// results.
static std::vector<Tensor> takeOutputs(const Function &method,
                                       std::span<const DLTensor> inputs,
                                       std::vector<Tensor> results) {
  if (results.size() == method.outputs.size())
    return results;
  checkNewValues(method, inputs, results);
  std::vector<Tensor> outputs;
  outputs.reserve(method.outputs.size());
  for (size_t index = 0; index < results.size(); ++index) {
    std::optional<size_t> input = method.results[index].writesBack;
    if (!input)
      outputs.push_back(std::move(results[index]));
    else if (!isOnGpu(inputs[*input]))
      copyFromDense(results[index].memory.data(), inputs[*input]);
  }
  return outputs;
}

/// Has an instance to itself for as long as it lives.
class Instance::Turn {
public:
  explicit Turn(Instance &instance)
      : own(instance.resources.get()), instance(instance) {
    instance.device->checkUsable();
    if (own.turnHolder == std::this_thread::get_id())
      own.currentTurn->giveWay();
    lock = std::unique_lock(own.turn, std::try_to_lock);
    while (!lock && !lock.try_lock_for(InterruptScope::kInterval))
      checkInterrupt();
    if (instance.generator && !instance.hasChosenSeed && !own.hasOwnSeed) {
      instance.writeGenerator({.seed = readEntropy()});
      own.hasOwnSeed = true;
    }
    own.turnHolder = std::this_thread::get_id();
    own.currentTurn = this;
    if (!instance.isHalfWritten)
      return;
    instance.isLost.assign(instance.isLost.size(), true);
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
                          StepObserver *observer,
                          const DeviceOptions &options) {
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
    bool mayNeedBackup = InterruptScope::get() && !instance.isLost.empty() &&
                         instance.device->canUndoCalls();
    std::vector<Tensor> outputs = takeOutputs(
        method, inputs,
        mayNeedBackup
            ? callWithBackup(method, inputs, deliver, observer, options)
            : call(method, inputs, deliver, observer, options));
    if (interrupt)
      std::rethrow_exception(interrupt);
    return outputs;
  }

  /// As Device::call.
  std::vector<Tensor> call(const Function &function,
                           std::span<const DLTensor> inputs = {},
                           const OutputCallback &onOutput = nullptr,
                           StepObserver *observer = nullptr,
                           const DeviceOptions &options = {}) {
    ThreadPool &pool =
        own.pool ? *own.pool : own.pool.emplace(instance.threadCount);
    context.emplace(CallContext{pool, observer});
    context->hasBackup = backup != nullptr;
    std::vector<Tensor> results;
    watchState([&] {
      results =
          instance.device->call(function, inputs, *context, onOutput, options);
    });
    return results;
  }

private:
  std::vector<Tensor> callWithBackup(const Function &method,
                                     std::span<const DLTensor> inputs,
                                     const OutputCallback &onOutput,
                                     StepObserver *observer,
                                     const DeviceOptions &options) {
    if (!own.backups)
      own.backups.emplace(*instance.code, instance.weightCapacity.has_value());
    CallSize callSize(inputs);
    if (own.backups->allowsCopy(method, callSize))
      backup.reset(new (std::nothrow) std::byte[own.backups->getBytes()]);
    if (backup)
      forEachBackup([&](size_t index, const TensorInfo &, std::byte *copy) {
        instance.device->readState(index, copy);
      });
    auto start = std::chrono::steady_clock::now();
    std::vector<Tensor> results =
        call(method, inputs, onOutput, observer, options);
    own.backups->recordCall(method, callSize,
                            std::chrono::steady_clock::now() - start);
    return results;
  }

  /// Visits each state, with its place in `backup`.
  template <typename Visit>
  void forEachBackup(Visit &&visit) {
    std::span<const TensorInfo> state = instance.code->description().state;
    std::byte *place = backup.get();
    for (size_t index = 0; index < state.size(); ++index) {
      visit(index, state[index], place);
      place += state[index].byteSize();
    }
  }

  /// For a call that can stop, and whose threads have.
  void undoWrites() {
    if (context->stateWritten)
      forEachBackup([&](size_t index, const TensorInfo &info, std::byte *copy) {
        instance.device->writeState(index, getView(info, copy),
                                    /*stream=*/nullptr);
      });
    instance.isHalfWritten = false;
  }

  /// Ends this turn for a signal's handler that uses the instance. It is then
  /// as if the handler had run before the call, which has to start over.
  void giveWay() {
    if (!context || !context->isSuspended)
      throw Error("a sink cannot use the instance that is calling it");
    if (!instance.device->canUndoCalls() || hasDelivered)
      throw Error("a signal handler cannot use the instance during a call on a "
                  "GPU or with a sink; set a flag, and act after the call");
    context->pool.cancel();
    undoWrites();
    context->isDisplaced = true;
    own.turnHolder = std::thread::id();
    lock.unlock();
  }

  /// Runs `body`, whose failure loses the state if it had begun to write it.
  template <typename Body>
  void watchState(Body &&body) {
    instance.isHalfWritten = true;
    try {
      instance.code->weights().file().whileMapped(
          std::ref(body), /*isDisposable=*/instance.isLost.empty());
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

  Resources &own;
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

static std::optional<size_t> findGenerator(std::span<const TensorInfo> state) {
  for (size_t index = 0; index < state.size(); ++index)
    if (state[index].name == kGeneratorName &&
        state[index].byteSize() == sizeof(GeneratorState))
      return index;
  return std::nullopt;
}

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
      weightCapacity(weightCapacity),
      generator(findGenerator(code->description().state)) {
  if (threads < 0 || threads > kMaxThreads)
    throw Error("cannot use " + std::to_string(threads) +
                " threads; choose from 1 to " + std::to_string(kMaxThreads));
  device = code->createDevice(weightCapacity);
  isLost.resize(code->description().state.size());
}

Instance::~Instance() = default;

std::vector<Tensor> Instance::run(size_t method,
                                  std::span<const DLTensor> inputs,
                                  const OutputCallback &onOutput,
                                  StepObserver *observer,
                                  const DeviceOptions &options) {
  const Function &function = code->description().methods.at(method);
  return withContext(function.name, [&] {
    device->checkUsable();
    checkInputs(function, inputs, code->location());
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
  if (isLost[index])
    throw Error("state '" + code->description().state[index].name +
                "' was lost when a call stopped halfway through writing; reset "
                "the instance, or restore all of its state");
}

void Instance::checkNoneLost() const {
  for (size_t index = 0; index < isLost.size(); ++index)
    checkNotLost(index);
}

void Instance::writeState(size_t index, const DLTensor &tensor, void *stream) {
  device->writeState(index, tensor, stream);
  isLost[index] = false;
  if (index == generator)
    hasChosenSeed = true;
}

void Instance::writeGenerator(GeneratorState value) {
  device->writeState(*generator,
                     getView(code->description().state[*generator], &value),
                     /*stream=*/nullptr);
}

void Instance::seed(std::optional<uint64_t> value) {
  if (!generator)
    return;
  Turn turn(*this);
  writeGenerator({.seed = value ? *value : readEntropy()});
  isLost[*generator] = false;
  hasChosenSeed = value.has_value();
}

void Instance::reset() {
  const std::optional<Function> &initializer = code->description().initializer;
  if (!initializer)
    return;
  withContext("while setting the initial state", [&] {
    Turn turn(*this);
    InterruptScope uninterrupted(nullptr);
    GeneratorState kept;
    if (generator)
      device->readState(*generator, reinterpret_cast<std::byte *>(&kept));
    turn.call(*initializer);
    isHalfWritten = true;
    if (generator)
      writeGenerator(kept);
    const PackedWeights &weights = code->weights();
    for (size_t index = 0; index < isLost.size(); ++index) {
      if (auto value = weights.findFirstValue(code->description().state[index]))
        device->loadState(index, weights.file(), *value);
      isLost[index] = false;
    }
    isHalfWritten = false;
    // They may be as large as the state, and are seldom read again.
    for (std::span<const std::byte> part : weights.getParts(*initializer))
      Mapping::evict(part);
  });
}

Tensor Instance::getState(size_t index) {
  const TensorInfo &info = code->description().state.at(index);
  Tensor copy{info.dtype, info.shape, Memory(info.byteSize())};
  Turn turn(*this);
  checkNotLost(index);
  device->readState(index, copy.memory.data());
  return copy;
}

void Instance::setState(size_t index, const DLTensor &tensor, void *stream) {
  device->checkUsable();
  const TensorInfo &info = code->description().state.at(index);
  if (std::string fault = findFault(info, tensor, code->location());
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
  device->copyState(*other.device);
  isLost.assign(isLost.size(), false);
  hasChosenSeed = other.isSeeded();
  resources.get().hasOwnSeed = false;
}

void Instance::saveState(const std::string &path) {
  std::span<const TensorInfo> tensors = code->description().state;
  code->checkStateOutput(path);
  StateWriter writer(path, tensors);
  {
    Turn turn(*this);
    checkNoneLost();
    for (size_t index = 0; index < tensors.size(); ++index) {
      Memory staging;
      writer.write(index, {device->viewState(index, staging),
                           tensors[index].byteSize()});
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
