//===- CudaDevice.h - What an instance has on a GPU -------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_CUDADEVICE_H
#define INGLE_LIB_RUNTIME_CUDA_CUDADEVICE_H

#include "CudaProgram.h"
#include "DeviceBuffers.h"
#include "Execution/EntryPoint.h"
#include "OutputPool.h"
#include "ScalarReader.h"
#include "StridedCopier.h"
#include "ingle/Runtime/Execution/Instance.h"

namespace ingle::runtime {

/// The workspace, the state and the dynamic buffers. It serves one thread at a
/// time, and takes tensors that have been checked against the description.
class GpuInstance {
public:
  /// Leaves the state uninitialised. `weightCapacity` is as for WeightStreamer.
  static std::unique_ptr<GpuInstance>
  create(const Program &program, std::optional<size_t> weightCapacity);
  ~GpuInstance() { queue.drain(); }

  /// As Instance::run, for a method or the initializer. It takes the threads,
  /// the host's dynamic buffers and the observer from `host`.
  std::vector<Tensor> run(const Function &function,
                          std::span<const DLTensor> inputs, CallContext &host,
                          const OutputCallback &onOutput,
                          const GpuOptions &options);

  void readState(size_t index, std::byte *to);
  /// `stream` counts only for a tensor on the device.
  void writeState(size_t index, const DLTensor &tensor, void *stream);
  void writeState(size_t index, std::span<const std::byte> part,
                  const MappedFile &file);
  void copyState(GpuInstance &other);

private:
  class Call;

  GpuInstance(const Program &program, std::optional<size_t> weightCapacity);

  const Program &program;
  const cuda::Context &context;
  cuda::Queue queue;
  cuda::ScalarReader scalars;
  cuda::StridedCopier copier;
  cuda::Buffer workspace;
  std::vector<cuda::Buffer> state;
  std::vector<abi::Buffer> stateBuffers;
  /// For the code; for inputs that it cannot take as they are; and for results
  /// that the caller does not get on the device.
  cuda::DeviceBuffers dynamicBuffers, inputBuffers, resultBuffers;
  /// For dense copies of tensors on the host, by the index of an input.
  DynamicBuffers staging;
  std::shared_ptr<cuda::OutputPool> outputs;
  /// These exist under a budget.
  std::optional<cuda::DeviceStore> store;
  std::optional<WeightStreamer> streamer;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_CUDA_CUDADEVICE_H
