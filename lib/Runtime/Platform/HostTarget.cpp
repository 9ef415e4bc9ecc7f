//===- HostTarget.cpp - Which code this CPU runs --------------------------===//

#include "HostTarget.h"

#include "ingle/Runtime/Error.h"

using namespace ingle;
using namespace ingle::runtime;

// A feature that is not looked for here has its targets refused.
FeatureSet runtime::getHostFeatures() {
#if defined(__x86_64__)
  FeatureSet features = {Feature::X86V1};
  auto addIf = [&](Feature feature, bool isPresent) {
    if (isPresent)
      features = features + feature;
  };
  addIf(Feature::X86V2, __builtin_cpu_supports("x86-64-v2"));
  addIf(Feature::X86V3, __builtin_cpu_supports("x86-64-v3"));
  addIf(Feature::X86V4, __builtin_cpu_supports("x86-64-v4"));
  addIf(Feature::FMA, __builtin_cpu_supports("fma"));
  addIf(Feature::AVX512BF16, __builtin_cpu_supports("avx512bf16"));
  return features;
#elif defined(__aarch64__)
  return {Feature::NEON, Feature::FMA};
#else
#error "The runtime is for x86-64 and AArch64."
#endif
}

std::string_view runtime::getBestTarget(FeatureSet host) {
  std::string_view best;
  for (const TargetSpec &spec : kTargets)
    if (host.contains(spec.features))
      best = spec.name;
  return best;
}

void runtime::checkTarget(std::string_view target, FeatureSet host) {
  const TargetSpec *spec = findTargetSpec(target);
  if (!spec)
    throw Error("compiled for '" + std::string(target) +
                "', a target that this runtime does not know; upgrade Ingle");
  if (host.contains(spec->features))
    return;
  std::string best(getBestTarget(host));
  throw Error("compiled for " + std::string(target) + ", but this CPU is " +
              best + "; compile the model again with the target " + best);
}
