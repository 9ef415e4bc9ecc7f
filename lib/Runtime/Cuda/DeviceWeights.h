//===- DeviceWeights.h - Weights on a GPU, resident or streamed -*- C++ -*-===//
//-*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_DEVICEWEIGHTS_H
#define INGLE_LIB_RUNTIME_CUDA_DEVICEWEIGHTS_H

#include "DeviceBuffers.h"
#include "Weights/WeightStreamer.h"

namespace ingle::runtime::cuda {

/// Weights that stay for as long as it lives. Any threads may share it.
class ResidentWeights {
public:
  ResidentWeights(const Context &context, const Program &program)
      : context(context), program(program) {}

  /// The first time, this uploads those that no other function has. Any stream
  /// may read them once it returns.
  std::span<const Address> load(const Function &function, Queue &queue);

private:
  const Context &context;
  const Program &program;
  std::mutex mutex;
  /// By where each starts in the file, and its size.
  std::map<std::pair<const std::byte *, size_t>, Buffer> buffers;
  std::map<const Function *, std::vector<Address>> addresses;
};

/// Brings weights in on a stream of its own, while kernels run on the queue's.
/// Memory is taken and given back in that stream's order, so neither waits on
/// the host, and what one weight leaves the driver hands to the next.
class DeviceStore : public WeightStore {
public:
  DeviceStore(const Context &context, const MappedFile &file, Queue &queue,
              DeviceSlots &slots);
  ~DeviceStore() override;

  std::shared_ptr<Copy> fetch(std::span<const std::byte> part,
                              bool isAhead) override;
  const void *await(Copy &copy, const std::string &name) override;
  void drop(const std::shared_ptr<Copy> &copy) override;
  size_t getSlotBytes() const override { return slots.size(); }
  bool trimSlots() override { return slots.trim(); }

  /// Waits until what was dropped is free for other uses than weights.
  void settle();

private:
  struct DeviceCopy;

  const Context &context;
  const MappedFile &file;
  Queue &queue;
  DeviceSlots &slots;
  OwnedStream stream;
  Uploader uploader;
  Event lastRead;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_DEVICEWEIGHTS_H
