//===- Progress.cpp - How far packing has come ----------------------------===//

#include "ingle/Runtime/Weights/Progress.h"

#include "ingle/Runtime/Platform/File.h"

#include <chrono>
#include <cstdio>
#include <optional>

using namespace ingle;
using namespace ingle::runtime;

Progress runtime::printProgress() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  // A terminal gets one line that is redrawn, and a log a few lines.
  bool redraws = isStandardErrorATerminal();
  return [redraws, next = std::optional<Clock::time_point>(),
          isShown = false](uint64_t done, uint64_t total) mutable {
    Clock::time_point now = Clock::now();
    if (!next)
      next = now + (redraws ? 0s : 2s);
    if (done < total ? now < *next : !isShown)
      return;
    next = now + (redraws ? 100ms : 2s);
    isShown = done < total;
    // The cursor goes back to the start, where an error would overwrite it.
    std::fprintf(stderr, "Packing weights: %.0f of %.0f MB%c", done / 1e6,
                 total / 1e6, redraws && isShown ? '\r' : '\n');
  };
}
