//===- CudaProgram.cpp - What a program has on a GPU ----------------------===//

#include "CudaProgram.h"

#include "CudaDevice.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Targets.h"

#include <charconv>

namespace ingle::runtime {

std::optional<CudaTarget> parseCudaTarget(std::string_view target) {
  constexpr std::string_view kPrefix = "cuda:sm_";
  if (!target.starts_with(kPrefix))
    return std::nullopt;
  CudaTarget gpu{/*chip=*/0, /*isExact=*/target.ends_with('a')};
  const char *end = target.end() - gpu.isExact;
  if (std::from_chars(target.begin() + kPrefix.size(), end, gpu.chip).ptr !=
          end ||
      gpu.chip <= 0)
    return std::nullopt;
  return gpu;
}

/// The last that both `chip` and later chips run.
static std::string_view getBestTargetFor(int chip) {
  std::string_view best = "host";
  for (const TargetSpec &spec : kTargets)
    if (auto target = parseCudaTarget(spec.name);
        target && !target->isExact && target->chip <= chip)
      best = spec.name;
  return best;
}

static void checkChip(const cuda::Context &context, CudaTarget target,
                      std::span<const abi::Kernel> kernels) {
  using enum cuda::DeviceAttribute;
  int chip = 10 * context.getAttribute(CapabilityMajor) +
             context.getAttribute(CapabilityMinor);
  auto refuse = [&](const std::string &fault) {
    throw Error("GPU " + std::to_string(context.device()) + " (" +
                context.getName() + ") " + fault +
                "; compile the model again with the target " +
                std::string(getBestTargetFor(chip)));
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

CudaResources::CudaResources(CudaTarget target,
                             std::span<const abi::Kernel> sources)
    : context(std::make_shared<cuda::Context>()), weights(*context) {
  checkChip(*context, target, sources);
  cuda::Context::Scope scope(*context);
  kernels.reserve(sources.size());
  for (const abi::Kernel &source : sources)
    kernels.emplace_back(*context, source);
}

DLDevice CudaProgram::start(const Library &library) {
  try {
    resources.emplace(target, library.getKernels());
  } catch (const Error &error) {
    throw Error("compiled for " + library.description().target + ", but " +
                error.what());
  }
  return {kDLCUDA, resources->context->device()};
}

std::unique_ptr<Device>
CudaProgram::createDevice(const Program &program,
                          std::optional<size_t> capacity) {
  cuda::Context::Scope scope(*resources->context);
  return std::make_unique<CudaDevice>(program, *resources, capacity);
}

} // namespace ingle::runtime
