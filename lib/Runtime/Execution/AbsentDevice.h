//===- AbsentDevice.h - A device that this machine lacks --------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_ABSENTDEVICE_H
#define INGLE_LIB_RUNTIME_EXECUTION_ABSENTDEVICE_H

#include "Device.h"
#include "ingle/Runtime/Error.h"

namespace ingle::runtime {

/// Lets a model that cannot run here have an instance, through which it can be
/// saved. It has no memory, and any use throws `refusal`.
class AbsentDevice final : public Device {
public:
  explicit AbsentDevice(std::string refusal) : refusal(std::move(refusal)) {}

  void checkUsable() const override { refuse(); }
  bool canUndoCalls() const override { return false; }
  std::vector<Tensor> call(const Function &, std::span<const DLTensor>,
                           CallContext &, const OutputCallback &,
                           const DeviceOptions &) override {
    refuse();
  }
  void readState(size_t, std::byte *) override { refuse(); }
  const std::byte *viewState(size_t, Memory &) override { refuse(); }
  void writeState(size_t, const DLTensor &, void *) override { refuse(); }
  void loadState(size_t, const MappedFile &,
                 std::span<const std::byte>) override {
    refuse();
  }
  void copyState(Device &) override { refuse(); }

private:
  [[noreturn]] void refuse() const { throw Error(refusal); }

  std::string refusal;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_ABSENTDEVICE_H
