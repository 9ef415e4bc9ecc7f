//===- DeviceBuffers.h - Device memory, kept between calls ------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_DEVICEBUFFERS_H
#define INGLE_LIB_RUNTIME_CUDA_DEVICEBUFFERS_H

#include "Queue.h"

#include <functional>

namespace ingle::runtime::cuda {

/// As Slots are on the host. A slot that changes its memory waits for `queue`.
class DeviceSlots {
public:
  /// A part of a slot cannot be given back. So under a budget they have to be
  /// `exact`, and otherwise they only grow.
  DeviceSlots(const Context &context, Queue &queue, bool exact = false)
      : context(context), queue(queue), isExact(exact) {}

  void beginCall();
  /// `makeRoom` is called before new memory is taken, which `size` then counts.
  Address allocate(size_t index, size_t size,
                   const std::function<void()> &makeRoom = nullptr);

  size_t size() const { return total; }
  /// Frees those that the present call has not used, or returns false.
  bool trim();

private:
  struct Slot {
    Buffer memory;
    bool isUsed = false;
  };

  void free(Slot &slot);

  const Context &context;
  Queue &queue;
  bool isExact;
  std::vector<Slot> slots;
  size_t total = 0;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_DEVICEBUFFERS_H
