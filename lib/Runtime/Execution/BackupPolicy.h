//===- BackupPolicy.h - When to copy the state before a call ----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_BACKUPPOLICY_H
#define INGLE_LIB_RUNTIME_EXECUTION_BACKUPPOLICY_H

#include "Weights/PackedWeights.h"
#include "ingle/Runtime/Execution/Program.h"
#include "ingle/Runtime/Formats/Tensor.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace ingle::runtime {

/// What the time of a call may grow with.
struct CallSize {
  explicit CallSize(std::span<const DLTensor> inputs) {
    for (const DLTensor &input : inputs) {
      size_t size = getDenseSize(input);
      bytes += double(size);
      if (input.dtype.code != kDLInt || input.dtype.bits != 64 ||
          size != sizeof(int64_t))
        continue;
      int64_t value = 0;
      copyToDense(input, reinterpret_cast<std::byte *>(&value));
      steps *= 1 + std::abs(double(value));
    }
  }

  /// An integer need not count steps, so a smaller one promises nothing.
  double getGrowth(const CallSize &last) const {
    return bytes / last.bytes * std::max(1.0, steps / last.steps);
  }

  double bytes = 1;
  /// Any single integer may be a loop's count, such as the tokens to generate.
  double steps = 1;
};

/// A call that has begun to write state can be interrupted only if there is a
/// copy to go back to. This allows one where it costs next to nothing: the
/// state is small, or the method's last call says that this one will be long.
class BackupPolicy {
public:
  using Seconds = std::chrono::duration<double>;

  BackupPolicy(const Program &program, bool hasBudget) {
    for (const TensorInfo &info : program.description().state)
      bytes += std::max<size_t>(info.byteSize(), abi::kAlignment);
    mostBytes = hasBudget
                    ? kSmallBytes
                    : std::max(kLargeBytes,
                               program.weights().file().bytes().size() / 4);
  }

  size_t getBytes() const { return bytes; }

  bool allowsCopy(const Function &method, const CallSize &size) const {
    if (bytes <= kSmallBytes || bytes > mostBytes)
      return bytes <= kSmallBytes;
    auto last = lastCalls.find(&method);
    if (last == lastCalls.end())
      return true;
    double growth = size.getGrowth(last->second.size);
    return double(bytes) <=
           last->second.time.count() * growth * kBytesPerSecondOfCall;
  }

  void recordCall(const Function &method, const CallSize &size, Seconds time) {
    if (bytes > kSmallBytes)
      lastCalls.insert_or_assign(&method, LastCall{size, time});
  }

private:
  static constexpr size_t kSmallBytes = 16 << 10, kLargeBytes = 32 << 20;
  /// A hundredth of what a core copies into new memory.
  static constexpr double kBytesPerSecondOfCall = 40e6;

  struct LastCall {
    CallSize size;
    Seconds time;
  };

  size_t bytes = 0, mostBytes;
  std::unordered_map<const Function *, LastCall> lastCalls;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_BACKUPPOLICY_H
