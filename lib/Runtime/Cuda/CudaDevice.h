//===- CudaDevice.h - What an instance has on a GPU -------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_CUDADEVICE_H
#define INGLE_LIB_RUNTIME_CUDA_CUDADEVICE_H

#include "CudaProgram.h"
#include "DeviceBuffers.h"
#include "Execution/DynamicBuffers.h"
#include "OutputPool.h"
#include "ScalarReader.h"
#include "StridedCopier.h"

namespace ingle::runtime {

class CudaDevice final : public Device {
public:
  /// The context must be current.
  CudaDevice(const Program &program, CudaResources &shared,
             std::optional<size_t> capacity);
  ~CudaDevice() override { queue.drain(); }

  void checkUsable() const override { cuda::checkNotForkedChild(); }
  bool canUndoCalls() const override { return false; }

  std::vector<Tensor> call(const Function &function,
                           std::span<const DLTensor> inputs, CallContext &host,
                           const OutputCallback &onOutput,
                           const DeviceOptions &options) override;

  void readState(size_t index, std::byte *to) override;
  const std::byte *viewState(size_t index, Memory &staging) override;
  void writeState(size_t index, const DLTensor &tensor, void *stream) override;
  void loadState(size_t index, const MappedFile &file,
                 std::span<const std::byte> part) override;
  void copyState(Device &source) override;

private:
  class Call;

  const Program &program;
  CudaResources &shared;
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
  /// On the host: for the code, and for dense copies of inputs.
  DynamicBuffers hostBuffers, inputStaging;
  std::shared_ptr<cuda::OutputPool> outputs;
  /// These exist under a budget.
  std::optional<cuda::DeviceStore> store;
  std::optional<WeightStreamer> streamer;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_CUDA_CUDADEVICE_H
