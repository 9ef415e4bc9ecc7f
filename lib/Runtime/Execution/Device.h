//===- Device.h - Where a program runs --------------------------*- C++ -*-===//
//
// Program and Instance do what is the same everywhere: files, checks, turns,
// interrupts and lost state. All that depends on the kind of device is behind
// these two interfaces, which CpuDevice.h and Cuda/ implement.
//
//   Program   has a  DeviceProgram   kernels, and weights that stay
//   Instance  has a  Device          workspace, state, dynamic buffers
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_DEVICE_H
#define INGLE_LIB_RUNTIME_EXECUTION_DEVICE_H

#include "EntryPoint.h"
#include "Library.h"
#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Platform/PeakRates.h"

namespace ingle::runtime {

/// Has an instance's workspace, state and dynamic buffers, and runs calls on
/// them. It serves one thread at a time, and takes tensors that have been
/// checked against the description.
class Device {
public:
  virtual ~Device() = default;

  /// Throws if this process cannot use the device. Any thread may ask.
  virtual void checkUsable() const {}
  /// Whether a call can be dropped at any poll and its writes undone, with no
  /// work of its own left running.
  virtual bool canUndoCalls() const = 0;

  /// Runs a method or the initializer, and returns all of its results. An input
  /// on the device gets its new value here. That of an input on the host is
  /// among the results.
  virtual std::vector<Tensor> call(const Function &function,
                                   std::span<const DLTensor> inputs,
                                   CallContext &context,
                                   const OutputCallback &onOutput,
                                   const DeviceOptions &options) = 0;

  // Indices are those of the description's state.

  virtual void readState(size_t index, std::byte *to) = 0;
  /// The state on the host: where it lies, or else copied to `staging`.
  virtual const std::byte *viewState(size_t index, Memory &staging) = 0;
  /// `stream` counts only for a tensor on the device.
  virtual void writeState(size_t index, const DLTensor &tensor,
                          void *stream) = 0;
  /// Takes the value from a part of `file`, and does not make that resident.
  virtual void loadState(size_t index, const MappedFile &file,
                         std::span<const std::byte> part) = 0;
  /// `other` is of the same program.
  virtual void copyState(Device &other) = 0;
};

/// What the instances of a program share on their device. Any threads may share
/// it once it has started.
class DeviceProgram {
public:
  virtual ~DeviceProgram() = default;

  /// Readies `library`, whose code for the host is known to run, and returns
  /// the device that it chose. Throws "compiled for ..., but ..." if there is
  /// none.
  virtual DLDevice start(const Library &library) = 0;

  /// As WeightStore::getSize. It needs no `start`, so a budget can be checked
  /// on any machine.
  virtual size_t getWeightSize(const MappedFile &file, const TensorInfo &info,
                               std::span<const std::byte> part,
                               std::optional<size_t> rows) const = 0;

  /// Leaves the state uninitialised. `capacity` is what a budget, if there is
  /// one, leaves for weights and dynamic buffers.
  virtual std::unique_ptr<Device>
  createDevice(const Program &program, std::optional<size_t> capacity) = 0;

  /// Nothing if they cannot be measured.
  virtual std::optional<PeakRates> findPeakRates(const Description &description,
                                                 int threads) const = 0;
};

/// Chooses the kind of device for a target. It is defined in ../Devices.cpp,
/// the one place that knows them all.
std::unique_ptr<DeviceProgram> createDeviceProgram(std::string_view target);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_DEVICE_H
