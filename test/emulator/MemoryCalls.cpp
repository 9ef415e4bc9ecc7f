//===- MemoryCalls.cpp - Allocations and copies ---------------------------===//

#include "Driver.h"

#include <algorithm>
#include <cstring>

namespace ingle::emulator {

static uint64_t getFreeBytes(const Context &context) {
  uint64_t capacity = Driver::getCapacity();
  return capacity - std::min(capacity, context.allocatedBytes);
}

static uint64_t addBlock(Driver &driver, Context &context, uint64_t size,
                         bool isStreamOrdered) {
  require(size <= getFreeBytes(context), Status::OutOfMemory);
  uint64_t base = driver.memory.reserve(size, context.device);
  context.blocks[base] = {size, isStreamOrdered};
  context.allocatedBytes += size;
  Counters &counters = driver.counters;
  counters.liveBytes += size;
  counters.peakBytes = std::max(counters.peakBytes, counters.liveBytes);
  return base;
}

static Context::Block removeBlock(Driver &driver, Context &context,
                                  uint64_t base) {
  auto entry = context.blocks.extract(base);
  require(!entry.empty());
  context.allocatedBytes -= entry.mapped().size;
  driver.counters.liveBytes -= entry.mapped().size;
  return entry.mapped();
}

static bool isWithin(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

static void checkRange(Driver &driver, Context &context, uint64_t address,
                       uint64_t size) {
  Allocation *allocation = driver.memory.find(address);
  require(allocation && context.blocks.contains(allocation->base) &&
          isWithin(address - allocation->base, size, allocation->size));
}

/// Fails if the bytes start in pinned memory and run past its end.
static bool isPinned(Context &context, const void *host, uint64_t size) {
  require(host);
  auto after = context.pinned.upper_bound(static_cast<const std::byte *>(host));
  if (after == context.pinned.begin())
    return false;
  const auto &[base, pinned] = *std::prev(after);
  uint64_t offset = uintptr_t(host) - uintptr_t(base);
  if (offset >= pinned.size)
    return false;
  require(isWithin(offset, size, pinned.size));
  return true;
}

/// Pageable memory is staged at once. Pinned memory is read when the copy runs.
static void enqueueUpload(Driver &driver, Context &context, Stream &stream,
                          uint64_t target, const void *source, size_t size) {
  checkRange(driver, context, target, size);
  const auto *bytes = static_cast<const std::byte *>(source);
  std::vector<std::byte> staged;
  if (!isPinned(context, source, size))
    staged.assign(bytes, bytes + size);
  driver.counters.bytesToDevice += size;
  context.enqueue(stream, [=, &driver, &context, staged = std::move(staged)] {
    std::memcpy(driver.memory.translate(target, size, context.device),
                staged.empty() ? bytes : staged.data(), size);
  });
}

static Status download(void *target, uint64_t source, size_t size,
                       Handle handle, bool waits) {
  return callInContext([&](Driver &driver, Context &context) {
    Stream &stream = context.prepareStream(handle);
    if (size == 0)
      return;
    checkRange(driver, context, source, size);
    bool isPageable = !isPinned(context, target, size);
    driver.counters.bytesToHost += size;
    context.enqueue(stream, [=, &driver, &context] {
      std::memcpy(target, driver.memory.translate(source, size, context.device),
                  size);
    });
    if (waits || isPageable)
      context.synchronize(stream.mark());
  });
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Status cuMemGetInfo_v2(size_t *free, size_t *total) {
  return callInContext([&](Driver &, Context &context) {
    dereference(free) = getFreeBytes(context);
    dereference(total) = Driver::getCapacity();
  });
}

Status cuMemAlloc_v2(uint64_t *address, size_t size) {
  return callInContext([&](Driver &driver, Context &context) {
    require(address && size > 0);
    *address = addBlock(driver, context, size, /*isStreamOrdered=*/false);
    driver.memory.commit(*address);
  });
}

Status cuMemFree_v2(uint64_t address) {
  return callInContext([&](Driver &driver, Context &context) {
    if (!address)
      return;
    // For memory from a stream, the caller must have waited.
    if (!removeBlock(driver, context, address).isStreamOrdered)
      context.drain();
    driver.memory.release(address);
  });
}

Status cuMemAllocAsync(uint64_t *address, size_t size, Handle handle) {
  return callInContext([&](Driver &driver, Context &context) {
    Stream &stream = context.prepareStream(handle);
    dereference(address) = 0;
    if (size == 0)
      return;
    *address = addBlock(driver, context, size, /*isStreamOrdered=*/true);
    stream.enqueue([&driver, base = *address] { driver.memory.commit(base); });
  });
}

Status cuMemFreeAsync(uint64_t address, Handle handle) {
  return callInContext([&](Driver &driver, Context &context) {
    Stream &stream = context.prepareStream(handle);
    if (!address)
      return;
    removeBlock(driver, context, address);
    stream.enqueue([&driver, address] { driver.memory.release(address); });
  });
}

Status cuMemHostAlloc(void **host, size_t size, unsigned flags) {
  return callInContext([&](Driver &, Context &context) {
    // The driver hands out whole pages.
    constexpr size_t page = 4096;
    require(host && size > 0 && flags < 8);
    require(size <= DeviceMemory::kMaxSize, Status::OutOfMemory);
    Context::Pinned pinned{size, std::vector(size + page, kGarbage)};
    std::byte *base = pinned.storage.data();
    *host = base += -uintptr_t(base) % page;
    context.pinned[base] = std::move(pinned);
  });
}

Status cuMemFreeHost(void *host) {
  return callInContext([&](Driver &, Context &context) {
    if (!host)
      return;
    context.drain();
    require(context.pinned.erase(static_cast<std::byte *>(host)));
  });
}

Status cuMemcpyHtoDAsync_v2(uint64_t target, const void *source, size_t size,
                            Handle handle) {
  return callInContext([&](Driver &driver, Context &context) {
    Stream &stream = context.prepareStream(handle);
    if (size > 0)
      enqueueUpload(driver, context, stream, target, source, size);
  });
}

Status cuMemcpyHtoD_v2(uint64_t target, const void *source, size_t size) {
  return callInContext([&](Driver &driver, Context &context) {
    if (size == 0)
      return;
    Stream &stream = context.prepareStream(0);
    Marker before = stream.mark();
    enqueueUpload(driver, context, stream, target, source, size);
    // From pageable memory, it may return before the data has arrived.
    context.synchronize(isPinned(context, source, size) ? stream.mark()
                                                        : before);
  });
}

Status cuMemcpyDtoHAsync_v2(void *target, uint64_t source, size_t size,
                            Handle stream) {
  return download(target, source, size, stream, /*waits=*/false);
}

Status cuMemcpyDtoH_v2(void *target, uint64_t source, size_t size) {
  return download(target, source, size, 0, /*waits=*/true);
}

Status cuMemcpyDtoDAsync_v2(uint64_t target, uint64_t source, size_t size,
                            Handle handle) {
  return callInContext([&](Driver &driver, Context &context) {
    Stream &stream = context.prepareStream(handle);
    if (size == 0)
      return;
    checkRange(driver, context, target, size);
    checkRange(driver, context, source, size);
    driver.counters.bytesWithinDevice += size;
    context.enqueue(stream, [=, &memory = driver.memory, &context] {
      if (target < source + size && source < target + size)
        fail(Status::IllegalAddress, "a copy overlaps itself");
      std::memcpy(memory.translate(target, size, context.device),
                  memory.translate(source, size, context.device), size);
    });
  });
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)

} // namespace ingle::emulator
