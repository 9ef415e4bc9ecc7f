//===- EntryPoint.cpp - Calling a compiled function -----------------------===//

#include "EntryPoint.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Platform/Interrupt.h"
#include "ingle/Runtime/Platform/StackSwitching.h"

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <exception>

using namespace ingle;
using namespace ingle::runtime;

static constexpr size_t kMaxDynamicBuffers = size_t(1) << 20;

/// Steps that come to less than this, in FLOPs and bytes, do not read the
/// clock.
static constexpr uint64_t kWorkBetweenPolls = 1 << 20;
/// What a step counts for at least.
static constexpr uint64_t kLeastStepWork = 1 << 16;

static std::string formatFailure(std::string_view message,
                                 std::string_view place,
                                 std::span<const int64_t> values) {
  std::string text;
  for (int64_t value : values) {
    size_t hole = message.find("{}");
    if (hole == std::string_view::npos)
      break;
    text.append(message.substr(0, hole)).append(std::to_string(value));
    message.remove_prefix(hole + 2);
  }
  text.append(message);
  if (!place.empty())
    text.append(", in ").append(place);
  return text;
}

namespace {

/// The three objects that compiled code calls back.
class Callbacks final : public abi::Instance,
                        public abi::Source,
                        public abi::Sink,
                        Poller {
public:
  Callbacks(const Function &function, CallContext &context, DeviceCall &device,
            WeightSource &source, ResultSink &sink)
      : abi::Instance{
            device.workspace,   device.state,
            onParallelFor,      onFail,
            /*stateWritten=*/0, onAllocate<&DeviceCall::allocate>,
            onBeginStep,        onEndStep,
            onLaunch,           onDownload,
            onUpload,           onAllocate<&DeviceCall::allocateOnHost>},
        abi::Source{onGet, onRelease, onGetRows},
        abi::Sink{onReserve, onDeliver}, function(function), context(context),
        pool(context.pool), observer(context.observer), device(device),
        source(source), sink(sink),
        stages(function.results.size(), Stage::Awaited) {}

  /// An interrupt jumps out of compiled code, whose frames own nothing.
  [[gnu::noinline]] int32_t run(const abi::Buffer *inputs) {
    if (interrupts)
      if (_setjmp(exit) != 0)
        return 1;
    return function.entryPoint(this, inputs, this, this);
  }

  void checkOutcome(int32_t status) const {
    if (failure)
      std::rethrow_exception(failure);
    if (status != 0)
      throw Error("the library failed and gave no reason");
    for (size_t index = 0; index < stages.size(); ++index)
      if (stages[index] != Stage::Delivered)
        throw Error("the library did not deliver result " +
                    std::to_string(index));
  }

private:
  enum class Stage : uint8_t { Awaited, Reserved, Delivered };

  /// Runs `body`, and keeps its exception from unwinding compiled code.
  template <typename Body>
  bool guard(Body &&body) noexcept {
    try {
      body();
      return true;
    } catch (...) {
      // Several work items may fail at once.
      if (!hasFailed.exchange(true))
        failure = std::current_exception();
      return false;
    }
  }

  void advance(int64_t index, Stage from, Stage to) {
    if (size_t(index) >= stages.size() || stages[index] != from)
      throw Error("the library gave result " + std::to_string(index) +
                  " out of turn");
    stages[index] = to;
  }

  void poll() noexcept override {
    context.stateWritten = stateWritten != 0;
    if (!context.canStop() || !interrupts->isDue())
      return;
    context.isSuspended = true;
    bool goesOn = guard([&] {
      interrupts->runHandler();
      if (context.isDisplaced)
        throw Displaced();
    });
    context.isSuspended = false;
    if (goesOn)
      return;
    if (!context.isDisplaced)
      pool.cancel();
    _longjmp(exit, 1);
  }

  /// An unknown amount, which is negative, counts as much.
  void pollAfter(uint64_t flops, uint64_t bytes) {
    workSincePoll +=
        std::clamp(std::max(flops, bytes), kLeastStepWork, kWorkBetweenPolls);
    if (workSincePoll < kWorkBetweenPolls)
      return;
    workSincePoll = 0;
    poll();
  }

  static void onParallelFor(abi::Instance *base, abi::WorkItem work,
                            void *context, int64_t count) {
    auto &self = *static_cast<Callbacks *>(base);
    Poller *poller = self.interrupts ? &self : nullptr;
    if (count > 0)
      self.pool.parallelFor(work, context, count, poller);
    else if (poller && ThreadPool::isOnWorker())
      self.pool.leaveIfCancelled();
    else if (poller)
      self.poll();
  }

  static void onFail(abi::Instance *base, const char *message,
                     const char *place, const int64_t *values, int64_t count) {
    static_cast<Callbacks *>(base)->guard([&] {
      throw Error(formatFailure(message, place, {values, size_t(count)}));
    });
  }

  template <void *(DeviceCall::*Allocate)(size_t, size_t)>
  static void *onAllocate(abi::Instance *base, int64_t buffer,
                          const int64_t *shape, int64_t rank,
                          int64_t elementBytes) {
    auto &self = *static_cast<Callbacks *>(base);
    void *data = nullptr;
    self.guard([&] {
      if (size_t(buffer) >= kMaxDynamicBuffers)
        throw Error("the library asked for dynamic buffer " +
                    std::to_string(buffer) + ", which is out of range");
      size_t size = getByteSize({shape, size_t(rank)}, elementBytes);
      data =
          (self.device.*Allocate)(buffer, std::max<size_t>(size, elementBytes));
    });
    return data;
  }

  /// Code goes on after a launch that failed, but the device must not.
  template <typename Body>
  bool useDevice(Body &&body) {
    return !hasFailed && guard(body);
  }

  static void onLaunch(abi::Instance *base, int64_t kernel, int64_t blocks,
                       const int64_t *words, int64_t count) {
    auto &self = *static_cast<Callbacks *>(base);
    self.useDevice(
        [&] { self.device.launch(kernel, blocks, {words, size_t(count)}); });
  }

  static int32_t onDownload(abi::Instance *base, void *to, const void *from,
                            int64_t bytes) {
    auto &self = *static_cast<Callbacks *>(base);
    return !self.useDevice([&] {
      if (bytes > 0)
        self.device.download({static_cast<std::byte *>(to), size_t(bytes)},
                             from);
    });
  }

  static int32_t onUpload(abi::Instance *base, void *to, const void *from,
                          int64_t bytes) {
    auto &self = *static_cast<Callbacks *>(base);
    return !self.useDevice([&] {
      if (bytes > 0)
        self.device.upload(
            to, {static_cast<const std::byte *>(from), size_t(bytes)});
    });
  }

  /// So that a step's time is that of its own kernels.
  void waitForDevice() {
    useDevice([&] { device.wait(); });
  }

  static void onBeginStep(abi::Instance *base, int64_t step, int64_t flops,
                          int64_t bytes) {
    auto &self = *static_cast<Callbacks *>(base);
    if (self.interrupts)
      self.pollAfter(flops, bytes);
    if (!self.observer || size_t(step) >= self.function.steps.size())
      return;
    self.waitForDevice();
    self.observer->begin(step, flops, bytes);
  }

  static void onEndStep(abi::Instance *base) {
    auto &self = *static_cast<Callbacks *>(base);
    if (!self.observer)
      return;
    self.waitForDevice();
    self.observer->end();
  }

  template <typename Get>
  const void *getWeight(int64_t index, Get &&get) {
    const void *data = nullptr;
    guard([&] {
      if (size_t(index) >= function.weights.size())
        throw Error("the library asked for weight " + std::to_string(index) +
                    ", which it does not describe");
      data = get();
    });
    return data;
  }

  static const void *onGet(abi::Source *base, int64_t index) {
    auto &self = *static_cast<Callbacks *>(base);
    return self.getWeight(index, [&] { return self.source.get(index); });
  }

  static const void *onGetRows(abi::Source *base, int64_t index,
                               const int64_t *rows, int64_t count) {
    auto &self = *static_cast<Callbacks *>(base);
    return self.getWeight(index, [&] {
      return self.source.getRows(index, {rows, size_t(count)});
    });
  }

  static void onRelease(abi::Source *base, int64_t index) {
    auto &self = *static_cast<Callbacks *>(base);
    if (size_t(index) < self.function.weights.size())
      self.source.release(index);
  }

  static void *onReserve(abi::Sink *base, int64_t index, const int64_t *shape) {
    auto &self = *static_cast<Callbacks *>(base);
    void *data = nullptr;
    self.guard([&] {
      self.advance(index, Stage::Awaited, Stage::Reserved);
      const TensorInfo &described = self.function.results[index].info;
      std::span extents(shape, described.shape.size());
      if (!described.admits(extents))
        throw Error("the library gave result " + std::to_string(index) +
                    " another shape than it describes");
      data = self.sink.reserve(index, extents);
    });
    return data;
  }

  static int32_t onDeliver(abi::Sink *base, int64_t index) {
    auto &self = *static_cast<Callbacks *>(base);
    bool delivered = self.guard([&] {
      self.advance(index, Stage::Reserved, Stage::Delivered);
      self.context.stateWritten = self.stateWritten != 0;
      self.sink.deliver(index);
    });
    return delivered ? 0 : 1;
  }

  const Function &function;
  CallContext &context;
  ThreadPool &pool;
  StepObserver *observer;
  DeviceCall &device;
  WeightSource &source;
  ResultSink &sink;
  std::vector<Stage> stages;
  std::atomic<bool> hasFailed = false;
  std::exception_ptr failure;
  InterruptScope *interrupts = InterruptScope::get();
  uint64_t workSincePoll = 0;
  jmp_buf exit;
};

} // namespace

void runtime::callEntryPoint(const Function &function,
                             const abi::Buffer *inputs, CallContext &context,
                             DeviceCall &device, WeightSource &source,
                             ResultSink &sink) {
  Callbacks callbacks(function, context, device, source, sink);
  int32_t status = 0;
  withEnoughStack([&] { status = callbacks.run(inputs); });
  context.stateWritten = callbacks.stateWritten != 0;
  callbacks.checkOutcome(status);
}
