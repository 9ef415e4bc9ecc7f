//===- OutputPool.h - Device memory that callers keep -----------*- C++ -*-===//
//
// The driver is slow to allocate, and waits for the device when it frees. So an
// output that is freed comes back here, with an event behind the work that its
// streams had by then, and the next call to take it waits for that event.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_CUDA_OUTPUTPOOL_H
#define INGLE_LIB_RUNTIME_CUDA_OUTPUTPOOL_H

#include "Context.h"
#include "ingle/Runtime/Formats/Tensor.h"

#include <list>
#include <mutex>

namespace ingle::runtime::cuda {

/// Its outputs keep it alive, and any thread may free them.
class OutputPool : public std::enable_shared_from_this<OutputPool> {
public:
  /// It keeps up to `maxIdle` blocks that have been freed.
  OutputPool(std::shared_ptr<const Context> context, size_t maxIdle)
      : context(std::move(context)), maxIdle(maxIdle) {}

  /// `stream` may use the memory from now on. With `mayGrow`, later calls may
  /// well ask for a little more.
  std::shared_ptr<DeviceMemory> allocate(size_t size, bool mayGrow,
                                         Stream stream);

private:
  struct Block {
    Block(const Context &context, size_t size)
        : memory(context, size), freed(context) {}
    ~Block() { freed.waitQuietly(); }

    Buffer memory;
    Event freed;
  };
  class Lease;

  std::shared_ptr<const Context> context;
  size_t maxIdle;
  std::mutex mutex;
  /// The one that was freed last is at the front.
  std::list<Block> idle;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_OUTPUTPOOL_H
