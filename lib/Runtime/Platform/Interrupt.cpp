//===- Interrupt.cpp - Ending long work early -----------------------------===//

#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
#include <ctime>
#include <utility>

using namespace ingle;
using namespace ingle::runtime;

static thread_local InterruptScope *innermostScope = nullptr;

/// It is right to a few milliseconds, and quicker to read than steady_clock.
static std::chrono::nanoseconds readCoarseClock() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) +
         std::chrono::nanoseconds(now.tv_nsec);
}

InterruptScope::InterruptScope(void (*handler)())
    : handler(handler),
      outer(std::exchange(innermostScope, handler ? this : nullptr)) {}

InterruptScope::~InterruptScope() { innermostScope = outer; }

InterruptScope *InterruptScope::get() { return innermostScope; }

bool InterruptScope::isDue() {
  std::chrono::nanoseconds now = readCoarseClock();
  if (next.count() == 0)
    next = now + kInterval;
  return now >= next;
}

void InterruptScope::runHandler() {
  constexpr std::chrono::milliseconds kLongestInterval(250);
  std::chrono::nanoseconds start = readCoarseClock();
  handler();
  // A handler that has to wait, as for Python's GIL, runs less often.
  std::chrono::nanoseconds end = readCoarseClock();
  next = end + std::clamp<std::chrono::nanoseconds>(
                   50 * (end - start), kInterval, kLongestInterval);
}

void runtime::checkInterrupt() {
  if (innermostScope && innermostScope->isDue())
    innermostScope->runHandler();
}
