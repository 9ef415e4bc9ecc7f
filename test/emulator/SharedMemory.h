//===- SharedMemory.h - A block's memory, and who has used it ---*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_SHAREDMEMORY_H
#define INGLE_TEST_EMULATOR_SHAREDMEMORY_H

#include "Kernel.h"

#include <deque>

namespace ingle::emulator {

/// Remembers the last write and the reads since, so a race shows whichever of
/// its two accesses happens to run first. Addresses must be aligned.
class SharedMemory {
public:
  /// No access will be narrower than `granule`.
  void beginLaunch(uint32_t size, uint32_t granule, unsigned threads);
  void beginBlock();
  void synchronizeBlock();
  void synchronizeWarp(unsigned warp) { orderedBefore[warp] = ++now; }

  /// With `byWarp`, the data goes to other lanes than the thread's own.
  [[gnu::always_inline]] std::byte *read(uint64_t address, uint32_t size,
                                         unsigned thread, bool byWarp = false) {
    uint32_t offset = toOffset(address, size);
    Access access{now, uint16_t(thread), byWarp ? Spread::Warp : Spread::One};
    uint32_t start = blockStart, settled = lastBarrier - start;
    for (Cell *cell = getCell(offset), *end = getCell(offset + size);
         cell != end; ++cell) {
      if (cell->write.time - start >= settled) [[unlikely]]
        checkRecentWrite(*cell, access, address);
      noteRead(cell->read, access);
    }
    return bytes.data() + offset;
  }
  std::byte *write(uint64_t address, uint32_t size, unsigned thread) {
    return claim(address, size, {now, uint16_t(thread), Spread::One});
  }

  /// Starts a `cp.async`, which pads `sourceSize` bytes with zeros.
  void startCopy(uint64_t address, uint32_t size, const std::byte *source,
                 uint32_t sourceSize, unsigned thread);
  void commitCopies(unsigned thread) { ++queues[thread].committedGroups; }
  /// Lands all but the `pendingGroups` groups that were committed last.
  void awaitCopies(unsigned thread, uint32_t pendingGroups);

private:
  /// Whether the thread stands for itself, or for others of its warp or block.
  enum class Spread : uint16_t { One, Warp, Block };
  struct Access {
    uint32_t time = 0;
    uint16_t thread = 0;
    Spread spread = Spread::One;
  };
  struct Cell {
    Access write, read;
  };
  struct Copy {
    const std::byte *source;
    uint32_t offset, size, sourceSize, group;
  };
  struct CopyQueue {
    std::deque<Copy> copies;
    uint32_t committedGroups = 0;
  };

  uint32_t toOffset(uint64_t address, uint32_t size) const {
    uint64_t offset = address - kSharedBase;
    if (offset >= bytes.size() || size > bytes.size() - offset) [[unlikely]]
      fail(Status::IllegalAddress, "out of bounds: ", size, " bytes at offset ",
           int64_t(offset), " of ", bytes.size(), " bytes of shared memory");
    return offset;
  }
  Cell *getCell(uint32_t offset) {
    return cells.data() + (offset >> granuleShift);
  }

  void noteRead(Access &reads, Access access) const {
    bool isRecent = reads.time >= lastBarrier;
    if (isRecent && reads.spread == Spread::Block)
      return;
    unsigned warp = access.thread / kWarpSize;
    if (isRecent && reads.thread / kWarpSize != warp)
      reads.spread = Spread::Block;
    else if (!isRecent || reads.time < orderedBefore[warp])
      reads = access;
    else if (reads.thread != access.thread || access.spread != Spread::One)
      reads.spread = Spread::Warp;
  }
  bool isOrdered(Access earlier, Access later) const;
  void checkRecentWrite(const Cell &cell, Access access,
                        uint64_t address) const;
  std::byte *claim(uint64_t address, uint32_t size, Access access);

  std::vector<std::byte> bytes;
  std::vector<Cell> cells;
  unsigned granuleShift = 0;
  std::vector<CopyQueue> queues;
  bool hasCopied = false;

  /// Each barrier moves the clock on. A write that is stamped `copying` is an
  /// asynchronous copy in flight, and one from earlier was another block's.
  uint32_t now = 0, copying = 0, blockStart = 0, lastBarrier = 0;
  /// When each warp last met at a `bar.warp.sync`.
  std::array<uint32_t, 32> orderedBefore = {};
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_SHAREDMEMORY_H
