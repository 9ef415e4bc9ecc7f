//===- Devices.cpp - Which kind of device a target needs ------------------===//

#include "Cuda/CudaProgram.h"
#include "Execution/CpuDevice.h"

using namespace ingle;
using namespace ingle::runtime;

std::unique_ptr<DeviceProgram>
runtime::createDeviceProgram(std::string_view target) {
  if (std::optional<CudaTarget> gpu = parseCudaTarget(target))
    return std::make_unique<CudaProgram>(*gpu);
  // It refuses a target that is no CPU's either.
  return std::make_unique<CpuProgram>();
}
