//===- CudaProgram.h - What a program has on a GPU --------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_CUDAPROGRAM_H
#define INGLE_LIB_RUNTIME_CUDA_CUDAPROGRAM_H

#include "DeviceWeights.h"
#include "Execution/Device.h"

namespace ingle::runtime {

/// "cuda:sm_90a" is chip 90, and exact.
struct CudaTarget {
  /// The compute capability, times ten.
  int chip;
  /// Whether later chips cannot run the code.
  bool isExact;
};

/// Nothing unless `target` is "cuda:sm_" and a number, with or without an "a".
std::optional<CudaTarget> parseCudaTarget(std::string_view target);

/// What instances share on the GPU that a program has chosen.
struct CudaResources {
  /// Chooses the device, and has the driver compile the kernels for it.
  CudaResources(CudaTarget target, std::span<const abi::Kernel> sources);

  std::shared_ptr<const cuda::Context> context;
  std::vector<cuda::Kernel> kernels;
  /// Those of methods, for instances that have no budget.
  cuda::ResidentWeights weights;
};

class CudaProgram final : public DeviceProgram {
public:
  explicit CudaProgram(CudaTarget target) : target(target) {}

  DLDevice start(const Library &library) override;
  size_t getWeightSize(const MappedFile &, const TensorInfo &,
                       std::span<const std::byte> part,
                       std::optional<size_t>) const override {
    return cuda::getAllocatedSize(part.size());
  }
  std::unique_ptr<Device> createDevice(const Program &program,
                                       std::optional<size_t> capacity) override;
  std::optional<PeakRates> findPeakRates(const Description &,
                                         int) const override {
    return std::nullopt;
  }

private:
  CudaTarget target;
  /// Made by `start`.
  std::optional<CudaResources> resources;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_CUDA_CUDAPROGRAM_H
