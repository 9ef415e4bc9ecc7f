//===- ThreadPool.h - The threads of one instance ---------------*- C++ -*-===//
//
// A launch waits for its items, never for its threads. So where other work
// keeps a thread from its CPU, the rest do its share. A pool that has every
// thread check in, as pthreadpool does, then loses a time slice on each launch.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_THREADPOOL_H
#define INGLE_LIB_RUNTIME_PLATFORM_THREADPOOL_H

#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Platform/Memory.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace ingle::runtime {

/// Is given the caller's thread between its items, and while it waits.
class Poller {
public:
  /// Either returns, or has the pool `cancel` and then leaves by longjmp.
  virtual void poll() noexcept = 0;

protected:
  ~Poller() = default;
};

/// Serves one caller at a time, who counts as the first of its threads.
class ThreadPool {
public:
  /// Throws if the system has no more threads to give.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  /// Gives each thread a contiguous range. One that finishes early takes items
  /// from the end of another's.
  void parallelFor(abi::WorkItem work, void *context, int64_t count,
                   Poller *poller = nullptr);

  /// For the caller, at any point in a launch that it will not return to. Drops
  /// the items that have not begun, and waits for the other threads.
  void cancel();
  /// Whether this is one of the threads that a pool has started.
  static bool isOnWorker();
  /// For an item on such a thread. Does not return if the launch is cancelled.
  void leaveIfCancelled() const;

private:
  static constexpr size_t kCacheLine = 64;

  /// Lets threads wait for a condition on sequentially consistent atomics:
  /// first by spinning, since launches come close together, and then asleep.
  class alignas(kCacheLine) Signal {
  public:
    /// Returns false if `patience` ran out first.
    template <typename Condition>
    bool waitUntil(Condition &&holds,
                   std::optional<std::chrono::milliseconds> patience = {});
    /// Call this after making a condition true.
    void notify();

  private:
    std::atomic<int> sleepers = 0;
    std::mutex mutex;
    std::condition_variable wakeUp;
  };

  /// The items that nobody has claimed from one thread's range.
  class alignas(kCacheLine) Share {
  public:
    void assign(uint32_t begin, uint32_t end);
    /// Takes a few from the front or from the back, or none if none are left.
    std::pair<uint32_t, uint32_t> claim(bool fromFront);

    /// What this share's thread has claimed from any share, and has not yet
    /// counted as finished. No other thread uses it.
    int64_t claimed = 0;

  private:
    std::atomic<uint64_t> range = 0;
  };

  struct Worker;

  void startWorker(size_t thread);
  void serve(size_t thread);
  void runItems(size_t thread, Poller *poller = nullptr);
  void stop();

  /// May be read only by a thread that has claimed an unfinished item.
  struct {
    abi::WorkItem work;
    void *context;
    int64_t firstItem;
  } launch{};
  std::vector<Share> shares;
  /// For each thread. Only the pages that items touch take memory.
  std::vector<Memory> scratch;
  std::vector<Worker> workers;
  std::atomic<bool> isStopping = false, isCancelled = false;
  std::atomic<uint64_t> launchCount = 0;
  Signal launched;
  std::atomic<int64_t> unfinished = 0;
  Signal finished;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_THREADPOOL_H
