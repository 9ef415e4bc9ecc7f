//===- EntryPoint.h - Calling a compiled function ---------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_ENTRYPOINT_H
#define INGLE_LIB_RUNTIME_EXECUTION_ENTRYPOINT_H

#include "Platform/ThreadPool.h"
#include "Weights/WeightSource.h"
#include "ingle/Runtime/Formats/Description.h"

namespace ingle::runtime {

class StepObserver;

/// Takes a function's results. Either step may throw.
class ResultSink {
public:
  virtual ~ResultSink() = default;
  virtual void *reserve(size_t index, std::span<const int64_t> shape) = 0;
  virtual void deliver(size_t index) {}
};

/// Gives a call its memory, and does what the code asks of its device; see
/// ABI.h. Each function may throw.
class DeviceCall {
public:
  DeviceCall(void *workspace, abi::Buffer *state)
      : workspace(workspace), state(state) {}
  virtual ~DeviceCall() = default;

  virtual void *allocate(size_t buffer, size_t size) = 0;
  virtual void *allocateOnHost(size_t buffer, size_t size) = 0;
  virtual void launch(size_t kernel, int64_t blocks,
                      std::span<const int64_t> words) = 0;
  /// Neither is given an empty span.
  virtual void download(std::span<std::byte> to, const void *device) = 0;
  virtual void upload(void *device, std::span<const std::byte> from) = 0;
  /// Returns once the device has done all that it was given.
  virtual void wait() = 0;

  void *workspace;
  abi::Buffer *state;
};

/// What a call and its instance tell each other.
struct CallContext {
  ThreadPool &pool;
  StepObserver *observer = nullptr;
  /// Whether the call got as far as writing to `state`. Set on failure too,
  /// and before the sink or an interrupt's handler runs.
  bool stateWritten = false;
  /// Whether the caller has a copy of the state to go back to.
  bool hasBackup = false;
  /// Set while an interrupt's handler runs.
  bool isSuspended = false;
  /// Set by a handler that has cancelled the pool's work and taken the
  /// instance for itself. The call then touches none of that, and throws
  /// Displaced.
  bool isDisplaced = false;

  bool canStop() const { return !stateWritten || hasBackup; }
};

struct Displaced {};

/// Runs `function`, and throws the first failure: its own, the source's or the
/// sink's. Otherwise each result was reserved and then delivered, once.
///
/// While the call can stop, it runs the thread's InterruptScope now and then.
void callEntryPoint(const Function &function, const abi::Buffer *inputs,
                    CallContext &context, DeviceCall &device,
                    WeightSource &source, ResultSink &sink);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_ENTRYPOINT_H
