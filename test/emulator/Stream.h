//===- Stream.h - Work that runs as inconveniently as is legal --*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_STREAM_H
#define INGLE_TEST_EMULATOR_STREAM_H

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>

namespace ingle::emulator {

class Stream;

/// The first `count` items of a stream. Without one, it is complete.
struct Marker {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;

  void finish() const;
};

/// Work runs only once something waits for it, which shows a reader that does
/// not wait for its writer. What a stream will wait for then runs as far ahead
/// as it can, which shows a writer that does not wait for earlier readers.
class Stream : public std::enable_shared_from_this<Stream> {
public:
  explicit Stream(bool isBlocking) : isBlocking(isBlocking) {}

  void enqueue(std::function<void()> work) { queue.push_back(std::move(work)); }
  void waitFor(const Marker &marker);
  Marker mark() { return {shared_from_this(), done + queue.size()}; }
  void runUntil(uint64_t count);
  bool isIdle() const { return queue.empty(); }

  /// Whether it takes turns with the legacy stream.
  const bool isBlocking;
  /// Only the status is emulated: no work is recorded.
  bool isCapturing = false;

private:
  struct Wait {
    /// The item that it holds up.
    uint64_t item;
    Marker marker;
  };

  /// Stops, and returns false, at a wait for work that has not run.
  bool runUnlessBlocked(uint64_t count);
  void runNext();

  std::deque<std::function<void()>> queue;
  std::deque<Wait> waits;
  uint64_t done = 0;
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_STREAM_H
