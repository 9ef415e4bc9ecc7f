//===- StackSwitching.h - Enough stack, whatever the caller has -*- C++ -*-===//
//
// Compiled code keeps tiles and rows on the stack, and a caller's thread or
// fiber may have only a few pages of it. The runtime then switches to a stack
// of its own, on the same thread.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_PLATFORM_STACKSWITCHING_H
#define INGLE_RUNTIME_PLATFORM_STACKSWITCHING_H

#include <cstddef>
#include <functional>

namespace ingle::runtime {

/// That of a stack that the runtime makes. Only the pages in use take memory.
inline constexpr size_t kOwnStackBytes = 8 << 20;

namespace detail {
bool hasEnoughStack();
void runOnOwnStack(const std::function<void()> &body);
bool isOnOwnStack();
void runOnCallersStack(const std::function<void()> &body);
} // namespace detail

/// Runs `body`, which may throw, with room for compiled code.
template <typename Body>
void withEnoughStack(Body &&body) {
  if (detail::hasEnoughStack())
    body();
  else
    detail::runOnOwnStack(std::ref(body));
}

/// Runs a caller's callback, which may throw, on the stack that the caller came
/// with. Interpreters and garbage collectors check the bounds of that.
template <typename Body>
void onCallersStack(Body &&body) {
  if (detail::isOnOwnStack())
    detail::runOnCallersStack(std::ref(body));
  else
    body();
}

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_STACKSWITCHING_H
