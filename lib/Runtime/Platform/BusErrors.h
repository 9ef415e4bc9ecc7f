//===- BusErrors.h - Surviving a mapped file that is cut short --*- C++ -*-===//
//
// `cp` truncates a file before it writes to it, and a thread that then reads a
// mapping of that file gets SIGBUS. If the mapping is guarded, a handler sets a
// flag and puts zeros in its place. The reader runs on, and its caller sees the
// flag and drops the result. Any other SIGBUS goes to the previous handler.
//
// A read lease would give notice of the write, but only the file's owner may
// take one, network file systems refuse it, and a stopped process holds up the
// writer.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_BUSERRORS_H
#define INGLE_LIB_RUNTIME_PLATFORM_BUSERRORS_H

#include <atomic>
#include <cstddef>
#include <span>

namespace ingle::runtime {

/// From now on a fault in `pages` sets `hasFaulted`, and replaces them all by
/// zeros with this `access`, which is as for mmap.
void guardPages(std::span<std::byte> pages, int access,
                std::atomic<bool> &hasFaulted);
/// Call this before unmapping them. It ignores pages that are not guarded.
void unguardPages(std::byte *start);

/// Puts the handler in front of any other, such as Python's faulthandler, which
/// would end the process without asking.
void installBusErrorHandler();

/// Unblocks SIGBUS for this thread. A fault would otherwise bypass the handler.
class BusErrorScope {
public:
  BusErrorScope();
  BusErrorScope(const BusErrorScope &) = delete;
  BusErrorScope &operator=(const BusErrorScope &) = delete;
  ~BusErrorScope();

  bool isNeeded() const { return wasBlocked; }

private:
  bool wasBlocked;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_BUSERRORS_H
