//===- Process.cpp - Forks, and the main thread ---------------------------===//

#include "ingle/Runtime/Platform/Process.h"

#include <new>
#include <sys/mman.h>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

/// Maps a number that the kernel zeroes in every child, or returns null. A fork
/// handler could not do that: `_Fork` and `clone` run none, and a program's own
/// handler may use a model before the runtime's has run.
static std::atomic<int> *mapZeroedOnFork() noexcept {
  size_t size = getpagesize();
  void *page = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    return nullptr;
  // An emulator that accepts advice that does not exist ignores this one too.
  if (madvise(page, size, -1) != 0 && madvise(page, size, MADV_WIPEONFORK) == 0)
    return new (page) std::atomic<int>(0);
  munmap(page, size);
  return nullptr;
}

/// Also null for a program's static initializers that run before this one.
static std::atomic<int> *const knownProcessId = mapZeroedOnFork();

int runtime::getProcessId() {
  if (!knownProcessId)
    return getpid();
  if (int id = *knownProcessId)
    return id;
  return *knownProcessId = getpid();
}

bool runtime::isMainThread() {
  static thread_local struct {
    int process = 0;
    bool isMain = false;
  } known;
  // The thread that forks becomes the child's main thread.
  if (int process = getProcessId(); known.process != process)
    known = {process, gettid() == process};
  return known.isMain;
}

void runtime::sleepForever() {
  while (true)
    pause();
}
