//===- DeviceBuffers.h - Device memory, kept between calls ------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_DEVICEBUFFERS_H
#define INGLE_LIB_RUNTIME_CUDA_DEVICEBUFFERS_H

#include "Queue.h"
#include "Weights/TrimmableMemory.h"

#include <functional>

namespace ingle::runtime::cuda {

/// As DynamicBuffers are on the host. One that changes its memory waits for
/// `queue`.
class DeviceBuffers final : public TrimmableMemory {
public:
  /// A part of a buffer cannot be given back. So under a budget they have to be
  /// `exact`, and otherwise they only grow.
  DeviceBuffers(const Context &context, Queue &queue, bool exact = false)
      : context(context), queue(queue), isExact(exact) {}

  void beginCall();
  /// `makeRoom` is called before new memory is taken, which `size` then counts.
  Address allocate(size_t index, size_t size,
                   const std::function<void()> &makeRoom = nullptr);

  size_t size() const override { return total; }
  bool trim() override;

private:
  struct Entry {
    Buffer memory;
    bool isUsed = false;
  };

  void free(Entry &entry);

  const Context &context;
  Queue &queue;
  bool isExact;
  std::vector<Entry> entries;
  size_t total = 0;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_DEVICEBUFFERS_H
