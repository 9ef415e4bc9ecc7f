//===- Interrupt.h - Ending long work early ---------------------*- C++ -*-===//
//
// Python runs a signal's handler only when its main thread asks for that. So
// long work on that thread stops now and then to ask, and ends if the handler
// raises. The runtime installs no signal handler for this.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_PLATFORM_INTERRUPT_H
#define INGLE_RUNTIME_PLATFORM_INTERRUPT_H

#include <chrono>
#include <exception>

namespace ingle::runtime {

/// Ends work and leaves the state whole. It is no std::exception, so nothing
/// takes it for a failure.
struct Interrupted {
  std::exception_ptr cause;
};

/// While it lives, the runtime's work on this thread calls `handler` now and
/// then, which may throw Interrupted. With a null one, nothing is interrupted.
class InterruptScope {
public:
  /// The least time before the handler first runs, and between its runs.
  static constexpr std::chrono::milliseconds kInterval{25};

  explicit InterruptScope(void (*handler)());
  InterruptScope(const InterruptScope &) = delete;
  InterruptScope &operator=(const InterruptScope &) = delete;
  ~InterruptScope();

  /// Null if this thread has no handler.
  static InterruptScope *get();

  /// This takes a few nanoseconds.
  bool isDue();
  void runHandler();

private:
  void (*handler)();
  InterruptScope *outer;
  /// Zero until `isDue` is first asked.
  std::chrono::nanoseconds next{0};
};

/// Runs this thread's handler if it is due. Call it only where an exception
/// loses no state, which rules out a weight source.
void checkInterrupt();

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_INTERRUPT_H
