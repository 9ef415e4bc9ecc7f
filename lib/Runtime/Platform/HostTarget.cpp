//===- HostTarget.cpp - Which code this CPU runs --------------------------===//

#include "HostTarget.h"

#include "ingle/Runtime/Error.h"

#include <sys/auxv.h>

using namespace ingle;
using namespace ingle::runtime;

// A feature that is not looked for here has its targets refused.
FeatureSet runtime::getHostFeatures() {
  FeatureSet features;
  auto addIf = [&](Feature feature, bool isPresent) {
    if (isPresent)
      features = features + feature;
  };
#if defined(__x86_64__)
  features = {Feature::X86V1};
  addIf(Feature::X86V2, __builtin_cpu_supports("x86-64-v2"));
  addIf(Feature::X86V3, __builtin_cpu_supports("x86-64-v3"));
  addIf(Feature::X86V4, __builtin_cpu_supports("x86-64-v4"));
  addIf(Feature::FMA, __builtin_cpu_supports("fma"));
  addIf(Feature::AVX512BF16, __builtin_cpu_supports("avx512bf16"));
  addIf(Feature::AVX512VNNI, __builtin_cpu_supports("avx512vnni"));
  addIf(Feature::AVXVNNI, __builtin_cpu_supports("avxvnni"));
#elif defined(__aarch64__)
  features = kArm;
  addIf(Feature::DotProd, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
  addIf(Feature::I8MM, (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0);
#else
#error "The runtime is for x86-64 and AArch64."
#endif
  return features;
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
