//===- CudaProgram.cpp - What a program has on a GPU ----------------------===//

#include "CudaProgram.h"

#include "ingle/Runtime/Error.h"

namespace ingle::runtime {

/// The compute capabilities that the compiler has targets for.
static constexpr int kKnownChips[] = {80,  86,  87,  89,  90,
                                      100, 103, 110, 120, 121};

static void checkChip(const cuda::Context &context, GpuTarget target,
                      std::span<const abi::Kernel> kernels) {
  using enum cuda::DeviceAttribute;
  int chip = 10 * context.getAttribute(CapabilityMajor) +
             context.getAttribute(CapabilityMinor);
  auto refuse = [&](const std::string &fault) {
    std::string best = "host";
    for (int known : kKnownChips)
      if (known <= chip)
        best = "cuda:sm_" + std::to_string(known);
    throw Error("GPU " + std::to_string(context.device()) + " (" +
                context.getName() + ") " + fault +
                "; compile the model again with the target " + best);
  };
  if (target.isExact ? chip != target.chip : chip < target.chip)
    refuse("is sm_" + std::to_string(chip));
  // A later chip may have less than an earlier one.
  int limit = context.getAttribute(MaxSharedBytes);
  for (const abi::Kernel &kernel : kernels)
    if (kernel.sharedBytes > limit)
      refuse("has " + std::to_string(limit) +
             " bytes of shared memory for a block, and a kernel needs " +
             std::to_string(kernel.sharedBytes));
}

GpuProgram::GpuProgram(const Program &program,
                       std::span<const abi::Kernel> sources) try
    : context(std::make_shared<cuda::Context>()), weights(*context) {
  checkChip(*context, *program.description().gpu, sources);
  cuda::Context::Scope scope(*context);
  kernels.reserve(sources.size());
  for (const abi::Kernel &source : sources)
    kernels.emplace_back(*context, source);
} catch (const Error &error) {
  throw Error("compiled for " + program.description().target + ", but " +
              error.what());
}

} // namespace ingle::runtime
