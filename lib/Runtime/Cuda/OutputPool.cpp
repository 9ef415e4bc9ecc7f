//===- OutputPool.cpp - Device memory that callers keep -------------------===//

#include "OutputPool.h"

#include <algorithm>
#include <bit>

namespace ingle::runtime::cuda {

/// An output may be freed on another thread. The default stream waits for the
/// streams of all threads.
static Stream getLastingStream(Stream stream) {
  return toAddress(stream) == kPerThreadStream ? nullptr : stream;
}

class OutputPool::Lease : public DeviceMemory {
public:
  Lease(std::shared_ptr<OutputPool> owner, std::list<Block> taken, Stream home)
      : DeviceMemory(toPointer(taken.front().memory.address()),
                     owner->context->device()),
        pool(std::move(owner)), block(std::move(taken)),
        home(getLastingStream(home)) {}

  void shareWith(void *handle) override {
    auto stream = static_cast<Stream>(handle);
    if (stream == home)
      return;
    Context::Scope scope(*pool->context);
    std::scoped_lock lock(pool->mutex);
    guests.push_back(getLastingStream(stream));
    block.front().freed.record(home);
    block.front().freed.holdUp(stream);
  }

  ~Lease() override {
    std::list<Block> surplus;
    pool->context->cleanUp([&] {
      CUevent_st *freed = block.front().freed.get();
      for (Stream guest : guests) {
        driver().recordEvent.unchecked(freed, guest);
        driver().makeStreamWait.unchecked(home, freed, 0);
      }
      if (driver().recordEvent.unchecked(freed, home) != Status::Success)
        return;
      std::scoped_lock lock(pool->mutex);
      pool->idle.splice(pool->idle.begin(), block);
      if (pool->idle.size() > pool->maxIdle)
        surplus.splice(surplus.end(), pool->idle, std::prev(pool->idle.end()));
    });
  }

private:
  std::shared_ptr<OutputPool> pool;
  /// A list of one, so that giving it back allocates nothing.
  std::list<Block> block;
  Stream home;
  std::vector<Stream> guests;
};

std::shared_ptr<DeviceMemory> OutputPool::allocate(size_t size, bool mayGrow,
                                                   Stream stream) {
  if (mayGrow) {
    size_t grain = std::max<size_t>(std::bit_floor(size) / 4, 1);
    size += -size % grain;
  }
  std::list<Block> block;
  {
    std::scoped_lock lock(mutex);
    auto found = std::ranges::find(
        idle, size, [](const Block &other) { return other.memory.size(); });
    if (found != idle.end())
      block.splice(block.end(), idle, found);
  }
  if (block.empty())
    block.emplace_back(*context, size);
  else
    block.front().freed.holdUp(stream);
  return std::make_shared<Lease>(shared_from_this(), std::move(block), stream);
}

} // namespace ingle::runtime::cuda
