//===- DynamicBuffers.cpp - Memory that grows with the sizes --------------===//

#include "DynamicBuffers.h"

#include <algorithm>

using namespace ingle::runtime;

void DynamicBuffers::beginCall() {
  for (Buffer &buffer : buffers)
    buffer.used = 0;
}

std::byte *DynamicBuffers::allocate(size_t index, size_t size) {
  if (index >= buffers.size())
    buffers.resize(index + 1);
  Buffer &buffer = buffers[index];
  if (size > buffer.capacity || !buffer.memory) {
    // Growing by half at least keeps a loop from allocating each time.
    size_t capacity = std::max(size, buffer.capacity + buffer.capacity / 2);
    // The allocator may keep a block that is freed, and its pages with it.
    buffer.used = 0;
    trim(buffer);
    buffer = Buffer();
    buffer.memory = Memory(capacity);
    buffer.capacity = capacity;
  }
  buffer.used = size;
  if (size > buffer.touched) {
    totalTouched += size - buffer.touched;
    buffer.touched = size;
  }
  return buffer.memory.data();
}

void DynamicBuffers::trim(Buffer &buffer) {
  // Eviction zeroes whole pages, so those at either end have to stay.
  std::byte *unused = buffer.memory.data() + buffer.used;
  size_t size = buffer.touched - buffer.used;
  size_t page = getPageSize();
  size_t lead = -reinterpret_cast<uintptr_t>(unused) % page;
  if (size >= lead + page)
    Mapping::evict({unused + lead, (size - lead) / page * page});
  totalTouched -= size;
  buffer.touched = buffer.used;
}

bool DynamicBuffers::trim() {
  size_t before = totalTouched;
  for (Buffer &buffer : buffers)
    trim(buffer);
  return totalTouched < before;
}
