//===- DeviceBuffers.cpp - Device memory, kept between calls --------------===//

#include "DeviceBuffers.h"

#include <algorithm>

namespace ingle::runtime::cuda {

void DeviceBuffers::beginCall() {
  for (Entry &entry : entries)
    entry.isUsed = false;
}

void DeviceBuffers::free(Entry &entry) {
  if (!entry.memory)
    return;
  queue.wait();
  total -= entry.memory.size();
  entry.memory = Buffer();
}

Address DeviceBuffers::allocate(size_t index, size_t size,
                                const std::function<void()> &makeRoom) {
  if (index >= entries.size())
    entries.resize(index + 1);
  Entry &entry = entries[index];
  entry.isUsed = true;
  size_t capacity = entry.memory.size();
  if (entry.memory && (isExact ? size == capacity : size <= capacity))
    return entry.memory.address();
  if (!isExact)
    size = std::max(size, capacity + capacity / 2);
  free(entry);
  total += size;
  try {
    if (makeRoom)
      makeRoom();
    entry.memory = Buffer(context, size);
  } catch (...) {
    total -= size;
    throw;
  }
  return entry.memory.address();
}

bool DeviceBuffers::trim() {
  size_t before = total;
  for (Entry &entry : entries)
    if (!entry.isUsed)
      free(entry);
  return total < before;
}

} // namespace ingle::runtime::cuda
