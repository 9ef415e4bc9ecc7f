//===- DeviceMemory.cpp - Allocations, at addresses of their own ----------===//

#include "DeviceMemory.h"

namespace ingle::emulator {

uint64_t DeviceMemory::reserve(uint64_t size, int device) {
  // The driver promises this alignment, so give no more.
  constexpr uint64_t alignment = 256;
  require(size <= kMaxSize, Status::OutOfMemory);
  uint64_t region = kFirstRegion + (allocations.size() << kRegionBits);
  Allocation &allocation = allocations.emplace_back();
  allocation.base = region + (uint64_t(1) << (kRegionBits - 1)) + alignment;
  allocation.size = size;
  allocation.device = device;
  return allocation.base;
}

void DeviceMemory::commit(uint64_t base) {
  Allocation &allocation = *find(base);
  if (allocation.state != Allocation::State::Reserved)
    return;
  allocation.bytes.assign(allocation.size, kGarbage);
  allocation.state = Allocation::State::Usable;
}

void DeviceMemory::release(uint64_t base) {
  Allocation &allocation = *find(base);
  allocation.bytes = std::vector<std::byte>();
  allocation.state = Allocation::State::Freed;
}

void DeviceMemory::explainFault(uint64_t address, uint64_t size, int device) {
  Allocation *allocation = find(address);
  if (!allocation)
    fail(Status::IllegalAddress, "access to ", Hex{address},
         ", which is not device memory");
  const char *reason = "out of bounds";
  if (allocation->state == Allocation::State::Freed)
    reason = "use after free";
  else if (allocation->state == Allocation::State::Reserved)
    reason = "use before the stream has allocated it";
  else if (allocation->device != device)
    reason = "memory of another device";
  fail(Status::IllegalAddress, reason, ": ", size, " bytes at offset ",
       int64_t(address - allocation->base), " of an allocation of ",
       allocation->size, " bytes");
}

} // namespace ingle::emulator
