//===- Profile.h - Where the time of a call goes ----------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_PROFILE_PROFILE_H
#define INGLE_RUNTIME_PROFILE_PROFILE_H

#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Platform/PeakRates.h"

namespace ingle::runtime {

/// What one step comes to in one call, over all the times that it runs.
struct ProfileRow {
  /// Each of these is nothing if the work is unknown.
  std::optional<double> getGigaflopsPerSecond() const;
  std::optional<double> getGigabytesPerSecond() const;
  /// The least time that the limits allow, as a share of the time taken.
  std::optional<double>
  getShareOf(const std::optional<PeakRates> &limits) const;

  Step step;
  int64_t runs = 0;
  double seconds = 0;
  std::optional<int64_t> flops = 0, bytes = 0;
};

/// One run of a step, in seconds from the start of its call.
struct ProfileEvent {
  size_t row;
  double start, seconds;
};

struct Profile {
  std::string formatTable() const;
  /// JSON in Chrome's trace event format.
  std::string formatTrace() const;
  void writeTrace(const std::string &path) const;

  std::string method, target;
  /// The checkpoint that the model was given, which no trace may replace.
  std::string checkpoint;
  int threads;
  size_t calls;
  /// Those of a GPU are not measured.
  std::optional<PeakRates> limits;
  /// The steps that ran, in the order of the code. Times are medians.
  std::vector<ProfileRow> rows;
  /// The median of what a call spends outside its steps.
  double otherSeconds;
  /// The fastest call.
  double tracedSeconds;
  std::vector<ProfileEvent> events;
};

/// Times calls of a method for about a second. Each is made on a copy of the
/// state and of the inputs that it writes, so neither changes.
/// `stream` is that of the inputs that are on a GPU.
Profile profile(Instance &instance, size_t method,
                std::span<const DLTensor> inputs, void *stream = nullptr);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PROFILE_PROFILE_H
