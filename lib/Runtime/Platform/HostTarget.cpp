//===- HostTarget.cpp - Which code this CPU runs --------------------------===//

#include "HostTarget.h"

#include "ingle/Runtime/Error.h"

#include <algorithm>

using namespace ingle;
using namespace ingle::runtime;

/// Each has all the features of those before it.
static constexpr std::string_view kX86Targets[] = {
    "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "x86-64-v4+bf16"};
static constexpr std::string_view kArmTarget = "aarch64";

std::string_view runtime::getHostTarget() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("x86-64-v4"))
    return __builtin_cpu_supports("avx512bf16") ? "x86-64-v4+bf16"
                                                : "x86-64-v4";
  if (__builtin_cpu_supports("x86-64-v3"))
    return "x86-64-v3";
  return __builtin_cpu_supports("x86-64-v2") ? "x86-64-v2" : "x86-64";
#elif defined(__aarch64__)
  return kArmTarget;
#else
#error "The runtime is for x86-64 and AArch64."
#endif
}

void runtime::checkTarget(std::string_view target, std::string_view host) {
  const auto *needed = std::ranges::find(kX86Targets, target);
  if (needed == std::end(kX86Targets) && target != kArmTarget)
    throw Error("compiled for '" + std::string(target) +
                "', a target that this runtime does not know; upgrade Ingle");
  if (host == kArmTarget ? target != host
                         : needed > std::ranges::find(kX86Targets, host))
    throw Error("compiled for " + std::string(target) + ", but this CPU is " +
                std::string(host) +
                "; compile the model again with the target " +
                std::string(host));
}
