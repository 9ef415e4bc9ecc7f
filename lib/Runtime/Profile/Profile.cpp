//===- Profile.cpp - Timing the steps of a method -------------------------===//

#include "ingle/Runtime/Profile/Profile.h"

#include "Execution/Device.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/InputChecks.h"
#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
#include <chrono>

using namespace ingle;
using namespace ingle::runtime;

static std::optional<double> getGigaRate(std::optional<int64_t> amount,
                                         double seconds) {
  if (!amount || seconds <= 0)
    return std::nullopt;
  return double(*amount) / seconds / 1e9;
}

std::optional<double> ProfileRow::getGigaflopsPerSecond() const {
  return getGigaRate(flops, seconds);
}

std::optional<double> ProfileRow::getGigabytesPerSecond() const {
  return getGigaRate(bytes, seconds);
}

std::optional<double>
ProfileRow::getShareOf(const std::optional<PeakRates> &limits) const {
  if (!limits || !flops || !bytes || seconds <= 0)
    return std::nullopt;
  return std::max(double(*flops) / limits->flopsPerSecond,
                  double(*bytes) / limits->bytesPerSecond) /
         seconds;
}

namespace {

/// Records one call at a time. Its rows have the indices of the steps.
class StepRecorder : public StepObserver {
public:
  /// A loop may run more steps than a trace has room for.
  static constexpr size_t kMaxEvents = 100'000;

  explicit StepRecorder(size_t steps) : rows(steps) {
    events.reserve(kMaxEvents);
  }

  void restart() {
    std::ranges::fill(rows, ProfileRow());
    events.clear();
    origin = Clock::now();
  }

  double getSeconds() const {
    return std::chrono::duration<double>(Clock::now() - origin).count();
  }

  void begin(size_t step, int64_t flops, int64_t bytes) noexcept override {
    ++rows[step].runs;
    add(rows[step].flops, flops);
    add(rows[step].bytes, bytes);
    open = {step, getSeconds(), 0};
  }

  void end() noexcept override {
    if (!open)
      return;
    open->seconds = getSeconds() - open->start;
    rows[open->row].seconds += open->seconds;
    if (events.size() < kMaxEvents)
      events.push_back(*open);
    open.reset();
  }

  std::vector<ProfileRow> rows;
  std::vector<ProfileEvent> events;

private:
  using Clock = std::chrono::steady_clock;

  static void add(std::optional<int64_t> &total, int64_t amount) {
    if (total &&
        (amount < 0 || __builtin_add_overflow(*total, amount, &*total)))
      total.reset();
  }

  Clock::time_point origin;
  std::optional<ProfileEvent> open;
};

/// Calls a method again and again, each time as if it were the first.
class Rehearsal {
public:
  Rehearsal(Instance &original, size_t method, std::span<const DLTensor> inputs,
            void *stream)
      : original(original), fork(original, /*threads=*/0), method(method),
        inputs(inputs), passed(inputs.begin(), inputs.end()),
        options{.stream = stream, .keepsDeviceInputs = true} {
    const Function &function = fork.program().description().methods.at(method);
    withContext(function.name, [&] {
      checkInputs(function, inputs, fork.program().location());
    });
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!function.writesInput(index) || isOnGpu(inputs[index]))
        continue;
      const DLTensor &input = inputs[index];
      copies[index] = {function.inputs[index].dtype,
                       Shape(input.shape, input.shape + input.ndim),
                       Memory(getDenseSize(input))};
      passed[index] = copies[index].view();
    }
  }

  /// Returns the seconds that the call took.
  double run(StepRecorder &recorder) {
    checkInterrupt();
    fork.copyState(original);
    for (auto &[index, copy] : copies)
      copyToDense(inputs[index], copy.memory.data());
    recorder.restart();
    fork.run(method, passed, nullptr, &recorder, options);
    return recorder.getSeconds();
  }

private:
  Instance &original;
  Instance fork;
  size_t method;
  std::span<const DLTensor> inputs;
  std::vector<DLTensor> passed;
  DeviceOptions options;
  std::map<size_t, Tensor> copies;
};

} // namespace

static double getMedian(std::vector<double> values) {
  auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

static void timeSteps(Rehearsal rehearsal, std::span<const Step> steps,
                      Profile &profile) {
  constexpr std::chrono::seconds kDuration(1);
  constexpr size_t kMinCalls = 5, kMaxCalls = 1000;
  StepRecorder recorder(steps.size());
  // The first call starts the threads, and brings in the weights.
  rehearsal.run(recorder);

  std::vector<std::vector<double>> times(steps.size());
  std::vector<double> others;
  std::vector<ProfileRow> rows;
  auto deadline = std::chrono::steady_clock::now() + kDuration;
  while (others.size() < kMinCalls ||
         (others.size() < kMaxCalls &&
          std::chrono::steady_clock::now() < deadline)) {
    double seconds = rehearsal.run(recorder);
    if (others.empty() || seconds < profile.tracedSeconds) {
      profile.tracedSeconds = seconds;
      profile.events = recorder.events;
      rows = recorder.rows;
    }
    for (size_t step = 0; step < steps.size(); ++step)
      seconds -= times[step].emplace_back(recorder.rows[step].seconds);
    others.push_back(seconds);
  }

  profile.calls = others.size();
  profile.otherSeconds = getMedian(others);
  std::vector<size_t> places(steps.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    if (rows[step].runs == 0)
      continue;
    places[step] = profile.rows.size();
    rows[step].step = steps[step];
    rows[step].seconds = getMedian(times[step]);
    profile.rows.push_back(std::move(rows[step]));
  }
  for (ProfileEvent &event : profile.events)
    event.row = places[event.row];
}

Profile runtime::profile(Instance &instance, size_t method,
                         std::span<const DLTensor> inputs, void *stream) {
  const Description &description = instance.program().description();
  const Function &function = description.methods.at(method);
  Profile result{};
  result.method = function.name;
  result.target = description.target;
  result.checkpoint = instance.program().getCheckpoint();
  result.threads = instance.threads();
  timeSteps(Rehearsal(instance, method, inputs, stream), function.steps,
            result);
  result.limits = instance.program().deviceProgram().findPeakRates(
      description, result.threads);
  return result;
}
