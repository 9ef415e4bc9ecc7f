//===- DeviceMemory.h - Allocations, at addresses of their own --*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_DEVICEMEMORY_H
#define INGLE_TEST_EMULATOR_DEVICEMEMORY_H

#include "Error.h"

#include <vector>

namespace ingle::emulator {

/// Fills fresh memory. It is a NaN in every float type.
inline constexpr std::byte kGarbage{0xff};

struct Allocation {
  /// A stream's allocation is Reserved until the stream gets that far.
  enum class State { Reserved, Usable, Freed };

  uint64_t base = 0, size = 0;
  int device = 0;
  State state = State::Reserved;
  /// Empty unless it is Usable.
  std::vector<std::byte> bytes;
};

/// Each allocation lies amid a region that is never used again, so an address
/// leads straight to the allocation that it has strayed from or outlived. No
/// region is a valid address on the host.
class DeviceMemory {
public:
  static constexpr int kRegionBits = 37;
  static constexpr uint64_t kMaxSize = uint64_t(1) << (kRegionBits - 2);

  uint64_t reserve(uint64_t size, int device);
  void commit(uint64_t base);
  void release(uint64_t base);

  /// The allocation in whose region the address lies, or null.
  Allocation *find(uint64_t address) {
    uint64_t region = (address - kFirstRegion) >> kRegionBits;
    return region < allocations.size() ? &allocations[region] : nullptr;
  }

  /// Where the host keeps these bytes. Fails unless `device` may use them.
  std::byte *translate(uint64_t address, uint64_t size, int device) {
    Allocation *allocation = find(address);
    if (allocation && allocation->device == device) {
      uint64_t offset = address - allocation->base;
      uint64_t usable = allocation->bytes.size();
      if (offset < usable && size <= usable - offset)
        return allocation->bytes.data() + offset;
    }
    explainFault(address, size, device);
  }

private:
  static constexpr uint64_t kFirstRegion = uint64_t(1) << 62;

  [[noreturn]] void explainFault(uint64_t address, uint64_t size, int device);

  std::vector<Allocation> allocations;
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_DEVICEMEMORY_H
