//===- Process.cpp - Forks, and the main thread ---------------------------===//

#include "ingle/Runtime/Platform/Process.h"

#include <pthread.h>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

/// It changes only in a new child, which has one thread.
static int64_t forkDepth = 0;
[[maybe_unused]] static const int kForkCounter =
    pthread_atfork(nullptr, nullptr, [] { ++forkDepth; });

int64_t runtime::getForkDepth() { return forkDepth; }

bool runtime::isMainThread() {
  static thread_local struct {
    int64_t forkDepth = -1;
    bool isMain = false;
  } known;
  // The thread that forks becomes the child's main thread.
  if (known.forkDepth != forkDepth)
    known = {forkDepth, gettid() == getpid()};
  return known.isMain;
}

void runtime::sleepForever() {
  while (true)
    pause();
}
