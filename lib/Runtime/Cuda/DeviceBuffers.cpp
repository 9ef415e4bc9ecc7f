//===- DeviceBuffers.cpp - Device memory, kept between calls --------------===//

#include "DeviceBuffers.h"

#include <algorithm>

namespace ingle::runtime::cuda {

void DeviceSlots::beginCall() {
  for (Slot &slot : slots)
    slot.isUsed = false;
}

void DeviceSlots::free(Slot &slot) {
  if (!slot.memory)
    return;
  queue.wait();
  total -= slot.memory.size();
  slot.memory = Buffer();
}

Address DeviceSlots::allocate(size_t index, size_t size,
                              const std::function<void()> &makeRoom) {
  if (index >= slots.size())
    slots.resize(index + 1);
  Slot &slot = slots[index];
  slot.isUsed = true;
  size_t capacity = slot.memory.size();
  if (slot.memory && (isExact ? size == capacity : size <= capacity))
    return slot.memory.address();
  if (!isExact)
    size = std::max(size, capacity + capacity / 2);
  free(slot);
  total += size;
  try {
    if (makeRoom)
      makeRoom();
    slot.memory = Buffer(context, size);
  } catch (...) {
    total -= size;
    throw;
  }
  return slot.memory.address();
}

bool DeviceSlots::trim() {
  size_t before = total;
  for (Slot &slot : slots)
    if (!slot.isUsed)
      free(slot);
  return total < before;
}

} // namespace ingle::runtime::cuda
