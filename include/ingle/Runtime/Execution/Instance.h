//===- Instance.h - What it takes to run a program --------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_EXECUTION_INSTANCE_H
#define INGLE_RUNTIME_EXECUTION_INSTANCE_H

#include "ingle/Runtime/Execution/Program.h"
#include "ingle/Runtime/Generator.h"
#include "ingle/Runtime/Platform/Process.h"

#include <atomic>

namespace ingle::runtime {

class Device;

inline constexpr int kMaxThreads = 1024;

/// Is given each output, by its index, as soon as it is ready. The tensor may
/// be read until this returns. It may throw, which fails the call.
using OutputCallback = std::function<void(size_t index, const Tensor &output)>;

/// Is told when each step of a call begins and ends, on the calling thread.
class StepObserver {
public:
  virtual ~StepObserver() = default;
  /// `step` is an index of the function's steps.
  virtual void begin(size_t step, int64_t flops, int64_t bytes) noexcept = 0;
  virtual void end() noexcept = 0;
};

/// For a call on a device that has memory of its own. A CPU needs none of them.
struct DeviceOptions {
  /// Where the work goes if an input is on the device: a CUstream.
  void *stream = nullptr;
  /// Gives the memory for an output on the device, in place of the instance.
  /// The caller keeps it alive.
  std::function<void *(size_t index, std::span<const int64_t> shape)>
      allocateOutput = nullptr;
  /// The outputs that come to the host even so.
  std::span<const size_t> hostOutputs = {};
  /// Drops the new values of the inputs on the device that the method writes.
  bool keepsDeviceInputs = false;
};

/// State, a workspace and threads of its own, over a program that it may share.
/// Uses from several threads take turns, and on the CPU it still works in a
/// forked child.
///
/// What fails leaves the state as it was, but for a call that had begun to
/// write it. Then each state is lost, and cannot be used until it is set again.
/// An InterruptScope never loses state: a call goes back to the old, or
/// finishes.
///
/// The generator of random numbers is a state too. Until it is seeded or set,
/// each instance and each forked child gives it a seed of its own from the
/// system, so that no copy repeats another's numbers.
class Instance {
public:
  /// Starts from the initial state. With 0 `threads`, it has one for each CPU
  /// that the process may use. `budget` bounds its workspace, its state, the
  /// tensors whose size a call decides and the weights that it keeps in memory,
  /// all together.
  Instance(const std::shared_ptr<const Program> &program, int threads,
           std::optional<size_t> budget = std::nullopt);
  /// Starts from a copy of the state of `parent`, with a budget of the same
  /// size. With 0 `threads`, it has as many as that has.
  Instance(Instance &parent, int threads);
  ~Instance();

  const Program &program() const { return *code; }
  int threads() const { return threadCount; }

  /// Returns the outputs. Inputs may have any strides and alignment. Those that
  /// the method writes get their new values once it has succeeded.
  ///
  /// If an input is on the GPU then so are the outputs, and the device may
  /// still be at work on them.
  std::vector<Tensor> run(size_t method, std::span<const DLTensor> inputs,
                          const OutputCallback &onOutput = nullptr,
                          StepObserver *observer = nullptr,
                          const DeviceOptions &options = {});

  /// Leaves the generator as it is.
  void reset();
  /// Restarts the generator, if the program has one. With no `value`, it is as
  /// if it had never been seeded.
  void seed(std::optional<uint64_t> value);
  bool isSeeded() const { return hasChosenSeed; }
  /// Returns a copy. Indices are those of the description's state.
  Tensor getState(size_t index);
  void setState(size_t index, const DLTensor &tensor, void *stream = nullptr);
  /// Takes all the state of another instance of the same program. No other
  /// thread may be using this one.
  void copyState(Instance &other);
  /// The file at `path` is replaced whole, or not at all.
  void saveState(const std::string &path);
  /// Takes a safetensors file that has exactly the state's tensors.
  void loadState(const std::string &path);

private:
  struct Resources;
  class Turn;

  /// Leaves the state uninitialised.
  Instance(std::shared_ptr<const Program> program, int threads,
           int defaultThreads, std::optional<size_t> weightCapacity);

  void checkNotLost(size_t index) const;
  void checkNoneLost() const;
  void writeState(size_t index, const DLTensor &tensor, void *stream = nullptr);
  void writeGenerator(GeneratorState value);

  std::shared_ptr<const Program> code;
  int threadCount = 0;
  /// What the budget, if there is one, leaves for weights and for tensors whose
  /// size a call decides.
  std::optional<size_t> weightCapacity;
  std::unique_ptr<Device> device;
  /// Has a flag for each state.
  std::vector<bool> isLost;
  /// Set while the state is being written. A turn that finds it set follows a
  /// call that failed halfway, or a thread that a forked child does not have.
  std::atomic<bool> isHalfWritten = false;
  /// Its index in the state.
  std::optional<size_t> generator;
  std::atomic<bool> hasChosenSeed = false;
  PerProcess<Resources> resources;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_EXECUTION_INSTANCE_H
