//===- SharedMemory.cpp - A block's memory, and who has used it -----------===//

#include "SharedMemory.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingle::emulator {

void SharedMemory::beginLaunch(uint32_t size, uint32_t granule,
                               unsigned threads) {
  granuleShift = std::countr_zero(granule);
  bytes.assign(size, kGarbage);
  cells.assign(size >> granuleShift, Cell());
  if (queues.size() < threads)
    queues.resize(threads);
  now = 0;
  orderedBefore = {};
}

void SharedMemory::beginBlock() {
  copying = ++now;
  blockStart = lastBarrier = ++now;
  if (std::exchange(hasCopied, false))
    for (CopyQueue &queue : queues)
      queue.copies.clear();
}

void SharedMemory::synchronizeBlock() { lastBarrier = ++now; }

bool SharedMemory::isOrdered(Access earlier, Access later) const {
  if (earlier.time < lastBarrier)
    return true;
  unsigned warp = later.thread / kWarpSize;
  if (earlier.spread == Spread::Block || earlier.thread / kWarpSize != warp)
    return false;
  return earlier.time < orderedBefore[warp] ||
         (earlier.thread == later.thread && earlier.spread == Spread::One &&
          later.spread == Spread::One);
}

void SharedMemory::checkRecentWrite(const Cell &cell, Access access,
                                    uint64_t address) const {
  uint64_t offset = address - kSharedBase;
  if (cell.write.time == copying)
    fail(Status::LaunchFailed, "read of shared memory at offset ", offset,
         " while an asynchronous copy by thread ", cell.write.thread,
         " is pending");
  if (cell.write.time < blockStart)
    fail(Status::LaunchFailed, "read of shared memory at offset ", offset,
         ", which nothing has written: is a barrier missing?");
  if (!isOrdered(cell.write, access))
    fail(Status::LaunchFailed, "race: read of shared memory at offset ", offset,
         " with no barrier since thread ", cell.write.thread, " wrote it");
}

std::byte *SharedMemory::claim(uint64_t address, uint32_t size, Access access) {
  uint32_t offset = toOffset(address, size);
  for (Cell *cell = getCell(offset), *end = getCell(offset + size); cell != end;
       ++cell) {
    if (cell->write.time == copying)
      fail(Status::LaunchFailed, "write to shared memory at offset ", offset,
           " while an asynchronous copy by thread ", cell->write.thread,
           " is pending");
    if (!isOrdered(cell->write, access))
      fail(Status::LaunchFailed, "race: write to shared memory at offset ",
           offset, " with no barrier since thread ", cell->write.thread,
           " wrote it");
    if (!isOrdered(cell->read, access))
      fail(Status::LaunchFailed, "race: write to shared memory at offset ",
           offset, " with no barrier since thread ", cell->read.thread,
           cell->read.spread == Spread::One ? "" : " and others", " read it");
    *cell = {access, Access()};
  }
  return bytes.data() + offset;
}

void SharedMemory::startCopy(uint64_t address, uint32_t size,
                             const std::byte *source, uint32_t sourceSize,
                             unsigned thread) {
  std::byte *target =
      claim(address, size, {copying, uint16_t(thread), Spread::One});
  CopyQueue &queue = queues[thread];
  queue.copies.push_back({source, uint32_t(target - bytes.data()), size,
                          sourceSize, queue.committedGroups});
  hasCopied = true;
}

void SharedMemory::awaitCopies(unsigned thread, uint32_t pendingGroups) {
  CopyQueue &queue = queues[thread];
  for (; !queue.copies.empty(); queue.copies.pop_front()) {
    const Copy &copy = queue.copies.front();
    if (queue.committedGroups - copy.group <= pendingGroups)
      return;
    std::byte *target = bytes.data() + copy.offset;
    std::fill(std::copy_n(copy.source, copy.sourceSize, target),
              target + copy.size, std::byte(0));
    for (Cell *cell = getCell(copy.offset),
              *end = getCell(copy.offset + copy.size);
         cell != end; ++cell)
      cell->write.time = now;
  }
}

} // namespace ingle::emulator
