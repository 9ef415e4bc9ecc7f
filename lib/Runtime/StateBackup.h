//===- StateBackup.h - When to copy the state before a call -----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_STATEBACKUP_H
#define INGLE_LIB_RUNTIME_STATEBACKUP_H

#include "ingle/Runtime/Program.h"

#include <algorithm>
#include <chrono>

namespace ingle::runtime {

/// A call that has begun to write state can be interrupted only if there is a
/// copy to go back to. This allows one where it costs next to nothing: the
/// state is small, or the method's last call says that this one will be long.
class BackupPolicy {
public:
  using Seconds = std::chrono::duration<double>;

  BackupPolicy(const Program &program, bool hasBudget) {
    for (const TensorInfo &info : program.description().state)
      bytes += std::max<size_t>(info.byteSize(), abi::kAlignment);
    mostBytes = hasBudget ? kSmallBytes
                          : std::max(kLargeBytes,
                                     program.weightsFile().bytes().size() / 4);
  }

  size_t getBytes() const { return bytes; }

  bool allowsCopy(const Function &method, size_t inputBytes) const {
    if (bytes <= kSmallBytes || bytes > mostBytes)
      return bytes <= kSmallBytes;
    auto last = lastCalls.find(&method);
    if (last == lastCalls.end())
      return true;
    double growth = double(inputBytes + 1) / double(last->second.bytes + 1);
    return double(bytes) <=
           last->second.time.count() * growth * kBytesPerSecondOfCall;
  }

  void recordCall(const Function &method, size_t inputBytes, Seconds time) {
    if (bytes > kSmallBytes)
      lastCalls[&method] = {inputBytes, time};
  }

private:
  static constexpr size_t kSmallBytes = 16 << 10, kLargeBytes = 32 << 20;
  /// A hundredth of what a core copies into new memory.
  static constexpr double kBytesPerSecondOfCall = 40e6;

  struct LastCall {
    size_t bytes;
    Seconds time;
  };

  size_t bytes = 0, mostBytes;
  std::unordered_map<const Function *, LastCall> lastCalls;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_STATEBACKUP_H
