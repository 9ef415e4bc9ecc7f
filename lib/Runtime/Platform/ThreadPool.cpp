//===- ThreadPool.cpp - The threads of one instance -----------------------===//

#include "ThreadPool.h"

#include "BusErrors.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Platform/Interrupt.h"
#include "ingle/Runtime/Platform/StackSwitching.h"

#include <algorithm>
#include <chrono>
#include <csetjmp>
#include <pthread.h>
#include <system_error>
#include <utility>

using namespace ingle::runtime;

/// Longer than the usual gap between kernels, and short next to a time slice.
static constexpr std::chrono::microseconds kSpinTime(500);

/// Where a worker goes to leave its item. It is null on other threads.
static thread_local jmp_buf *workerExit = nullptr;

struct ThreadPool::Worker {
  ThreadPool *pool;
  size_t thread;
  pthread_t id;
};

template <typename Condition>
bool ThreadPool::Signal::waitUntil(
    Condition &&holds, std::optional<std::chrono::milliseconds> patience) {
  if (holds())
    return true;
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < 16; ++spin) {
      if (holds())
        return true;
#ifdef __aarch64__
      // Most cores take `yield` for a no-op, whereas this stalls for a moment.
      asm volatile("isb");
#else
      __builtin_ia32_pause();
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);

  // Either `notify` sees this sleeper, or `wait` sees the condition.
  std::unique_lock lock(mutex);
  ++sleepers;
  bool held = true;
  if (patience)
    held = wakeUp.wait_for(lock, *patience, holds);
  else
    wakeUp.wait(lock, holds);
  --sleepers;
  return held;
}

void ThreadPool::Signal::notify() {
  if (sleepers == 0)
    return;
  // A sleeper holds the mutex between its last check and its sleep.
  mutex.lock();
  mutex.unlock();
  wakeUp.notify_all();
}

static uint64_t packRange(uint32_t begin, uint32_t end) {
  return uint64_t(end) << 32 | begin;
}

void ThreadPool::Share::assign(uint32_t begin, uint32_t end) {
  range.store(packRange(begin, end), std::memory_order_release);
}

std::pair<uint32_t, uint32_t> ThreadPool::Share::claim(bool fromFront) {
  uint64_t seen = range;
  while (true) {
    uint32_t begin = seen, end = seen >> 32;
    if (begin == end)
      return {0, 0};
    // Many small items cost few claims, and the last ones still go singly.
    uint32_t size = std::max((end - begin) / 8, 1U);
    uint32_t cut = fromFront ? begin + size : end - size;
    if (range.compare_exchange_weak(seen, fromFront ? packRange(cut, end)
                                                    : packRange(begin, cut)))
      return fromFront ? std::pair(begin, cut) : std::pair(cut, end);
  }
}

ThreadPool::ThreadPool(int threads) : shares(threads) {
  try {
    for (int thread = 0; thread < threads; ++thread)
      scratch.emplace_back(abi::kScratchBytes);
    workers.reserve(threads - 1);
    for (int thread = 1; thread < threads; ++thread)
      startWorker(thread);
  } catch (const std::exception &error) {
    stop();
    throw Error("cannot start " + std::to_string(threads) +
                " threads: " + error.what() + "; ask for fewer");
  }
}

ThreadPool::~ThreadPool() { stop(); }

// The stack of a std::thread follows `ulimit -s`, however low that is.
void ThreadPool::startWorker(size_t thread) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kOwnStackBytes);
  auto start = [](void *argument) -> void * {
    auto &worker = *static_cast<Worker *>(argument);
    worker.pool->serve(worker.thread);
    return nullptr;
  };
  workers.push_back({this, thread, {}});
  int status =
      pthread_create(&workers.back().id, &attributes, start, &workers.back());
  pthread_attr_destroy(&attributes);
  if (status == 0)
    return;
  workers.pop_back();
  throw std::system_error(status, std::generic_category());
}

void ThreadPool::stop() {
  isStopping = true;
  launched.notify();
  for (const Worker &worker : workers)
    pthread_join(worker.id, nullptr);
}

void ThreadPool::serve(size_t thread) {
  BusErrorScope scope;
  jmp_buf exit;
  workerExit = &exit;
  // Starting over counts what the thread had claimed as finished.
  _setjmp(exit);
  for (uint64_t seen = 0; !isStopping; runItems(thread)) {
    launched.waitUntil([&] { return launchCount != seen || isStopping; });
    seen = launchCount;
  }
  workerExit = nullptr;
}

// A thread that comes late may claim items of a later launch than woke it. That
// is sound, since it looks at `launch` only after claiming.
void ThreadPool::runItems(size_t thread, Poller *poller) {
  for (size_t step = 0; step < shares.size();) {
    auto [begin, end] =
        shares[(thread + step) % shares.size()].claim(step == 0);
    if (begin == end)
      ++step;
    shares[thread].claimed += end - begin;
    for (int64_t item = begin; item < end && !isCancelled; ++item) {
      launch.work(launch.context, launch.firstItem + item,
                  scratch[thread].data());
      if (poller)
        poller->poll();
    }
  }
  int64_t done = std::exchange(shares[thread].claimed, 0);
  if (done > 0 && unfinished.fetch_sub(done) == done)
    finished.notify();
}

void ThreadPool::parallelFor(abi::WorkItem work, void *context, int64_t count,
                             Poller *poller) {
  if (workers.empty() || count == 1) {
    for (int64_t item = 0; item < count; ++item) {
      if (poller && item > 0)
        poller->poll();
      work(context, item, scratch[0].data());
    }
    return;
  }
  for (int64_t first = 0; first < count; first += UINT32_MAX) {
    int64_t size = std::min<int64_t>(count - first, UINT32_MAX);
    launch = {work, context, first};
    unfinished = size;
    int64_t threads = shares.size();
    auto getStart = [&](int64_t t) {
      return (size * t + threads - 1) / threads;
    };
    for (int64_t thread = 0; thread < threads; ++thread)
      shares[thread].assign(getStart(thread), getStart(thread + 1));
    ++launchCount;
    launched.notify();
    runItems(0, poller);
    auto isDone = [&] { return unfinished == 0; };
    if (!poller)
      finished.waitUntil(isDone);
    while (poller && !finished.waitUntil(isDone, InterruptScope::kInterval))
      poller->poll();
  }
}

void ThreadPool::cancel() {
  isCancelled = true;
  runItems(0);
  finished.waitUntil([&] { return unfinished == 0; });
  isCancelled = false;
}

bool ThreadPool::isOnWorker() { return workerExit; }

void ThreadPool::leaveIfCancelled() const {
  if (isCancelled)
    _longjmp(*workerExit, 1);
}
