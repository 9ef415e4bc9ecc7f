//===- DeviceWeights.h - Weights on a GPU, resident or streamed -*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_DEVICEWEIGHTS_H
#define INGLE_LIB_RUNTIME_CUDA_DEVICEWEIGHTS_H

#include "Queue.h"
#include "Weights/WeightStreamer.h"

#include <mutex>

namespace ingle::runtime::cuda {

/// The memory that a weight of `size` bytes takes. A device allocates in steps,
/// and takes no rows by themselves.
size_t getAllocatedSize(size_t size);

/// Weights that stay for as long as it lives. Any threads may share it.
class ResidentWeights {
public:
  explicit ResidentWeights(const Context &context) : context(context) {}

  /// The first time, this uploads those that no other function has. Any stream
  /// may read them once it returns.
  std::span<const Address> load(const PackedWeights &weights,
                                const Function &function, Queue &queue);

private:
  const Context &context;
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
  DeviceStore(const Context &context, const MappedFile &file, Queue &queue);
  ~DeviceStore() override;

  size_t getSize(const TensorInfo &, std::span<const std::byte> part,
                 std::optional<size_t>) const override {
    return getAllocatedSize(part.size());
  }
  std::shared_ptr<Copy> fetch(std::span<const std::byte> part,
                              bool isAhead) override;
  const void *await(Copy &copy, const std::string &name) override;
  void drop(const std::shared_ptr<Copy> &copy) override;

  /// Waits until what was dropped is free for other uses than weights.
  void settle();

private:
  struct DeviceCopy;

  const Context &context;
  const MappedFile &file;
  Queue &queue;
  OwnedStream stream;
  Uploader uploader;
  Event lastRead;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_DEVICEWEIGHTS_H
