//===- Warp.h - What an instruction works on --------------------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_WARP_H
#define INGLE_TEST_EMULATOR_WARP_H

#include "SharedMemory.h"

#include <bit>

namespace ingle::emulator {

using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask(0);

struct alignas(64) Lanes : std::array<uint32_t, kWarpSize> {};

/// A kernel with its arguments.
struct Launch {
  std::shared_ptr<Module> module;
  const Kernel *kernel;
  uint32_t blocks, threads, dynamicSharedBytes;
  std::vector<std::byte> parameters;
};

struct Warp {
  /// Lanes that wait at a place in the code.
  struct Path {
    uint32_t place;
    LaneMask lanes;
  };

  /// Leaves the lanes that are not active as they are.
  void write(Row row, const Lanes &values) {
    if (active == kAllLanes) [[likely]]
      rows[row] = values;
    else
      blend(row, values);
  }
  void blend(Row row, const Lanes &values);
  /// The active lanes for which a predicate holds.
  LaneMask getLanesWhere(Row predicate) const;

  void requireAllLanes() const {
    if (active != kAllLanes)
      fail(Status::IllegalInstruction, "the warp has fewer than 32 threads");
  }

  template <typename Fn>
  void forEachActiveLane(Fn fn) {
    for (LaneMask rest = active; rest; rest &= rest - 1) {
      unsigned lane = std::countr_zero(rest);
      currentLane = lane;
      fn(lane);
    }
  }

  Lanes *rows = nullptr;
  LaneMask active = 0, live = 0, launched = 0;
  unsigned firstThread = 0;
  /// Which lane to blame for a trap.
  unsigned currentLane = 0;
  /// In order of place. The active lanes are not among them.
  std::vector<Path> paths;

  const Launch *launch = nullptr;
  SharedMemory *shared = nullptr;
  /// The lanes' frames, one after another.
  std::byte *local = nullptr;
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_WARP_H
