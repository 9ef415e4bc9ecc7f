//===- DynamicBuffers.cpp - Memory that grows with the sizes --------------===//

#include "DynamicBuffers.h"

#include <algorithm>

using namespace ingle::runtime;

void Slots::beginCall() {
  for (Slot &slot : slots)
    slot.used = 0;
}

std::byte *Slots::allocate(size_t index, size_t size) {
  if (index >= slots.size())
    slots.resize(index + 1);
  Slot &slot = slots[index];
  if (size > slot.capacity || !slot.memory) {
    // Growing by half at least keeps a loop from allocating each time.
    size_t capacity = std::max(size, slot.capacity + slot.capacity / 2);
    // The allocator may keep a block that is freed, and its pages with it.
    slot.used = 0;
    trim(slot);
    slot = Slot();
    slot.memory = Memory(capacity);
    slot.capacity = capacity;
  }
  slot.used = size;
  if (size > slot.touched) {
    totalTouched += size - slot.touched;
    slot.touched = size;
  }
  return slot.memory.data();
}

void Slots::trim(Slot &slot) {
  // Eviction zeroes whole pages, so those at either end have to stay.
  std::byte *unused = slot.memory.data() + slot.used;
  size_t size = slot.touched - slot.used;
  size_t page = getPageSize();
  size_t lead = -reinterpret_cast<uintptr_t>(unused) % page;
  if (size >= lead + page)
    Mapping::evict({unused + lead, (size - lead) / page * page});
  totalTouched -= size;
  slot.touched = slot.used;
}

bool Slots::trim() {
  size_t before = totalTouched;
  for (Slot &slot : slots)
    trim(slot);
  return totalTouched < before;
}
