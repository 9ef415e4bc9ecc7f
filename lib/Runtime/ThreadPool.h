//===- ThreadPool.h - The threads of one instance ---------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_THREADPOOL_H
#define INGLE_LIB_RUNTIME_THREADPOOL_H

#include "ingle/Runtime/ABI.h"

struct pthreadpool;

namespace ingle::runtime {

/// The CPUs that this process may use, by its affinity and its cgroup's quota.
int getAvailableCPUs();

/// Serves one caller at a time, who is one of its threads. The others start
/// when they are first needed.
class ThreadPool {
public:
  explicit ThreadPool(int threads) : threads(threads) {}
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  /// Gives each thread a contiguous range. One that finishes early takes items
  /// from the end of another's. Afterwards the threads spin, ready for more.
  void parallelFor(abi::WorkItem work, void *context, int64_t count);
  /// Puts the threads to sleep. Left alone they spin for tens of milliseconds.
  void rest();

private:
  int threads;
  pthreadpool *pool = nullptr;
  bool isSpinning = false;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_THREADPOOL_H
