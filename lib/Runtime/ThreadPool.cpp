//===- ThreadPool.cpp - The threads of one instance -----------------------===//

#include "ThreadPool.h"

#include <pthreadpool.h>

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <thread>

using namespace ingle::runtime;

int ingle::runtime::getAvailableCPUs() {
  cpu_set_t allowed;
  int64_t count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::thread::hardware_concurrency();
  // A container sees its own cgroup here. With no limit, the quota is "max".
  int64_t quota = 0, period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    count = std::min(count, (quota + period - 1) / period);
  return std::max<int64_t>(count, 1);
}

ThreadPool::~ThreadPool() { pthreadpool_destroy(pool); }

void ThreadPool::parallelFor(abi::WorkItem work, void *context, int64_t count) {
  if (threads == 1 || count <= 1) {
    for (int64_t item = 0; item < count; ++item)
      work(context, item);
    return;
  }
  if (!pool)
    pool = pthreadpool_create(threads);
  auto task = [&](size_t item) { work(context, item); };
  // No PTHREADPOOL_FLAG_DISABLE_DENORMALS: eager keeps them too.
  pthreadpool_parallelize_1d(
      pool,
      [](void *self, size_t item) {
        (*static_cast<decltype(task) *>(self))(item);
      },
      &task, count, /*flags=*/0);
  isSpinning = true;
}

void ThreadPool::rest() {
  if (isSpinning)
    pthreadpool_parallelize_1d(
        pool, [](void *, size_t) {}, nullptr, threads,
        PTHREADPOOL_FLAG_YIELD_WORKERS);
  isSpinning = false;
}
