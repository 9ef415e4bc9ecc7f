//===- CudaProgram.h - What a program has on a GPU --------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_CUDAPROGRAM_H
#define INGLE_LIB_RUNTIME_CUDA_CUDAPROGRAM_H

#include "DeviceWeights.h"
#include "ingle/Runtime/Execution/Program.h"

namespace ingle::runtime {

class GpuProgram {
public:
  /// Chooses the device, and has the driver compile the kernels for it. Throws
  /// "compiled for ..., but ..." if that cannot be done.
  GpuProgram(const Program &program, std::span<const abi::Kernel> sources);

  std::shared_ptr<const cuda::Context> context;
  std::vector<cuda::Kernel> kernels;
  /// Those of methods, for instances that have no budget.
  cuda::ResidentWeights weights;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_CUDA_CUDAPROGRAM_H
