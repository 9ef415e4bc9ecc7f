//===- Process.h - Forks, and the main thread -------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_PLATFORM_PROCESS_H
#define INGLE_RUNTIME_PLATFORM_PROCESS_H

#include <atomic>
#include <memory>

namespace ingle::runtime {

/// Never 0. Where the system allows, only a process's first call asks it.
int getProcessId();

/// Whether the process began with this thread.
bool isMainThread();

[[noreturn]] void sleepForever();

/// Holds what a forked child cannot take over: the parent's threads are gone,
/// and one of them may have been in the middle of using it. A child gets a new
/// `T`, and never destroys the old, since joining those threads would hang.
template <typename T>
class PerProcess {
public:
  ~PerProcess() {
    if (Entry *own = entry; isOwn(own))
      delete own;
  }

  /// Makes the value, if this process has none yet. Any threads may ask.
  T &get() {
    Entry *current = entry;
    if (isOwn(current))
      return current->value;
    auto fresh = std::make_unique<Entry>();
    if (entry.compare_exchange_strong(current, fresh.get()))
      return fresh.release()->value;
    return current->value;
  }

private:
  struct Entry {
    T value;
    int owner = getProcessId();
  };

  static bool isOwn(const Entry *entry) {
    return entry && entry->owner == getProcessId();
  }

  std::atomic<Entry *> entry = nullptr;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_PROCESS_H
