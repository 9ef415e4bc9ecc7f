//===- CpuDevice.h - Running a program on the host --------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_CPUDEVICE_H
#define INGLE_LIB_RUNTIME_EXECUTION_CPUDEVICE_H

#include "Device.h"
#include "DynamicBuffers.h"

namespace ingle::runtime {

/// A call of code that runs on the host alone.
class CpuCall final : public DeviceCall {
public:
  /// `source` is told when `buffers` grow.
  CpuCall(void *workspace, abi::Buffer *state, DynamicBuffers &buffers,
          WeightSource &source)
      : DeviceCall(workspace, state), buffers(buffers), source(source) {}

  void *allocate(size_t buffer, size_t size) override;
  void *allocateOnHost(size_t buffer, size_t size) override {
    return allocate(buffer, size);
  }
  void launch(size_t, int64_t, std::span<const int64_t>) override { refuse(); }
  void download(std::span<std::byte>, const void *) override { refuse(); }
  void upload(void *, std::span<const std::byte>) override { refuse(); }
  void wait() override {}

private:
  [[noreturn]] static void refuse();

  DynamicBuffers &buffers;
  WeightSource &source;
};

class CpuProgram final : public DeviceProgram {
public:
  DLDevice start(const Library &library) override;
  size_t getWeightSize(const MappedFile &file, const TensorInfo &info,
                       std::span<const std::byte> part,
                       std::optional<size_t> rows) const override;
  std::unique_ptr<Device> createDevice(const Program &program,
                                       std::optional<size_t> capacity) override;
  std::optional<PeakRates> findPeakRates(const Description &description,
                                         int threads) const override;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_CPUDEVICE_H
