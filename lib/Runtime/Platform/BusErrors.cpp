//===- BusErrors.cpp - Surviving a mapped file that is cut short ----------===//

#include "BusErrors.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <utility>

using namespace ingle::runtime;

namespace {

/// The handler may take this, unlike a mutex. It cannot interrupt the holder,
/// who reads no mapped file.
class SpinLock {
public:
  void lock() {
    while (isTaken.test_and_set(std::memory_order_acquire))
      sched_yield();
  }
  void unlock() { isTaken.clear(std::memory_order_release); }

private:
  std::atomic_flag isTaken;
};

struct GuardedPages {
  size_t size;
  int access;
  std::atomic<bool> *hasFaulted;
};

} // namespace

static SpinLock guardLock;
/// By their start. It is never freed, since a thread may outlive `exit`.
static std::map<std::byte *, GuardedPages> *guarded = nullptr;

// At load, since a fork in the middle of a lazy start would leave a lock held.
[[maybe_unused]] static const int kForkHandlers =
    pthread_atfork([] { guardLock.lock(); }, [] { guardLock.unlock(); },
                   [] { guardLock.unlock(); });

void ingle::runtime::guardPages(std::span<std::byte> pages, int access,
                                std::atomic<bool> &hasFaulted) {
  std::scoped_lock lock(guardLock);
  if (!guarded)
    guarded = new std::map<std::byte *, GuardedPages>;
  (*guarded)[pages.data()] = {pages.size(), access, &hasFaulted};
}

void ingle::runtime::unguardPages(std::byte *start) {
  std::scoped_lock lock(guardLock);
  if (guarded)
    guarded->erase(start);
}

/// Returns whether `address` is guarded, and can be read from now on.
static bool replaceByZeros(std::byte *address) {
  std::scoped_lock lock(guardLock);
  if (!guarded)
    return false;
  auto after = guarded->upper_bound(address);
  if (after == guarded->begin())
    return false;
  const auto &[start, pages] = *std::prev(after);
  if (address >= start + pages.size)
    return false;
  *pages.hasFaulted = true;
  return mmap(start, pages.size, pages.access,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
              0) != MAP_FAILED;
}

//===----------------------------------------------------------------------===//
// The handler
//===----------------------------------------------------------------------===//

/// A handler that displaced this one may pass signals back to it. So each
/// predecessor gets a function of its own, and the chain has no cycle.
static constexpr size_t kMaxPredecessors = 16;
static std::array<struct sigaction, kMaxPredecessors> predecessors;
static size_t predecessorCount = 0;

/// Does what the system would have done with `action`.
static void passOn(const struct sigaction &action, siginfo_t *info,
                   void *context) {
  bool isFault = info->si_code > 0 && info->si_code != BUS_MCEERR_AO;
  if (action.sa_handler == SIG_IGN && !isFault)
    return;
  bool isFatal = action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN;
  if (isFatal || (action.sa_flags & SA_RESETHAND))
    signal(SIGBUS, SIG_DFL);
  if (isFatal) {
    // A fault comes again by itself, and so a core dump has its address.
    if (!isFault)
      raise(SIGBUS);
  } else if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(SIGBUS, info, context);
  } else {
    action.sa_handler(SIGBUS);
  }
}

template <size_t Index>
static void onBusError(int, siginfo_t *info, void *context) {
  int savedErrno = errno;
  bool isHandled = info->si_code == BUS_ADRERR &&
                   replaceByZeros(static_cast<std::byte *>(info->si_addr));
  errno = savedErrno;
  if (!isHandled)
    passOn(predecessors[Index], info, context);
}

static constexpr auto kBusErrorHandlers =
    []<size_t... Indices>(std::index_sequence<Indices...>) {
      return std::array{&onBusError<Indices>...};
    }(std::make_index_sequence<kMaxPredecessors>());

/// Keeps `dlclose` from unmapping the handler.
static void pinThisLibrary() {
  Dl_info self;
  if (dladdr(&predecessors, &self) &&
      !dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
    dlerror(); // It is part of the program, which stays anyway.
}

void ingle::runtime::installBusErrorHandler() {
  struct sigaction present;
  if (sigaction(SIGBUS, nullptr, &present) != 0 ||
      std::ranges::count(kBusErrorHandlers, present.sa_sigaction) != 0)
    return;
  if (static std::atomic_flag isPinned; !isPinned.test_and_set())
    pinThisLibrary();

  std::scoped_lock lock(guardLock);
  size_t index = 0;
  while (index < predecessorCount &&
         predecessors[index].sa_handler != present.sa_handler)
    ++index;
  if (index == kMaxPredecessors)
    return;
  if (index == predecessorCount)
    predecessors[predecessorCount++] = present;
  struct sigaction own = present;
  own.sa_sigaction = kBusErrorHandlers[index];
  own.sa_flags = (present.sa_flags & ~SA_RESETHAND) | SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &own, nullptr);
}

/// Returns whether SIGBUS was blocked before.
static bool maskBusErrors(int how) {
  sigset_t change, before;
  sigemptyset(&change);
  sigaddset(&change, SIGBUS);
  pthread_sigmask(how, &change, &before);
  return sigismember(&before, SIGBUS);
}

BusErrorScope::BusErrorScope() : wasBlocked(maskBusErrors(SIG_UNBLOCK)) {}

BusErrorScope::~BusErrorScope() {
  if (wasBlocked)
    maskBusErrors(SIG_BLOCK);
}
