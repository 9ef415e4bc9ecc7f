//===- StackSwitching.cpp - Enough stack, whatever the caller has ---------===//

#include "ingle/Runtime/Platform/StackSwitching.h"

#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Platform/File.h"
#include "ingle/Runtime/Platform/Memory.h"

#include <exception>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <utility>

using namespace ingle;
using namespace ingle::runtime;

/// A method, its task and a work item each have their share. The rest is for
/// spills, the runtime and external ops.
static constexpr size_t kEnoughStackBytes = 8 * abi::kStackBytes;

namespace {

/// The addresses of a thread's stack. It is empty if they cannot be found.
struct StackBounds {
  StackBounds() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
      return;
    void *start = nullptr;
    if (pthread_attr_getstack(&attributes, &start, &size) == 0)
      lowest = reinterpret_cast<uintptr_t>(start);
    pthread_attr_destroy(&attributes);
  }

  uintptr_t lowest = 0;
  size_t size = 0;
};

/// A coroutine on a stack of its own. It hands callbacks back to its caller.
class Coroutine {
public:
  /// The one that is running on this thread.
  static inline thread_local Coroutine *running = nullptr;

  Coroutine() : stack(kOwnStackBytes) {
    // An overflow then faults, and does not write over other memory.
    if (mprotect(stack.bytes().data(), kEnoughStackBytes, PROT_NONE) != 0)
      throwSystemError("cannot make a stack");
  }

  void run(const std::function<void()> &body) {
    getcontext(&own);
    own.uc_stack.ss_sp = stack.bytes().data();
    own.uc_stack.ss_size = stack.bytes().size();
    own.uc_link = &caller;
    makecontext(&own, start, 0);
    for (task = &body;; performTask()) {
      running = this;
      swapcontext(&caller, &own);
      running = nullptr;
      if (!task)
        return rethrow();
    }
  }

  void callBack(const std::function<void()> &body) {
    task = &body;
    swapcontext(&own, &caller);
    rethrow();
  }

private:
  static void start() {
    running->performTask();
    running->task = nullptr;
  }

  /// An exception cannot unwind from one stack to the other.
  void performTask() noexcept {
    try {
      (*task)();
    } catch (...) {
      failure = std::current_exception();
    }
  }

  void rethrow() {
    if (failure)
      std::rethrow_exception(std::exchange(failure, nullptr));
  }

  Mapping stack;
  ucontext_t caller{}, own{};
  /// What the side that is resumed is to run. Null once all is done.
  const std::function<void()> *task = nullptr;
  std::exception_ptr failure;
};

/// Keeps one coroutine for each thread, so that a call maps no memory. Unlike a
/// thread_local, it still works in what runs while a thread or a process ends.
class SpareCoroutine {
public:
  static std::unique_ptr<Coroutine> take() {
    std::unique_ptr<Coroutine> spare(find());
    if (!spare)
      return std::make_unique<Coroutine>();
    pthread_setspecific(*getKey(), nullptr);
    return spare;
  }

  static void keep(std::unique_ptr<Coroutine> coroutine) {
    if (getKey() && !find() &&
        pthread_setspecific(*getKey(), coroutine.get()) == 0)
      std::ignore = coroutine.release();
  }

private:
  static Coroutine *find() {
    return getKey() ? static_cast<Coroutine *>(pthread_getspecific(*getKey()))
                    : nullptr;
  }

  static const pthread_key_t *getKey() {
    static pthread_key_t key;
    static bool exists = pthread_key_create(&key, [](void *spare) {
                           delete static_cast<Coroutine *>(spare);
                         }) == 0;
    return exists ? &key : nullptr;
  }
};

} // namespace

bool runtime::detail::isOnOwnStack() { return Coroutine::running; }

bool runtime::detail::hasEnoughStack() {
  if (isOnOwnStack())
    return true;
  static thread_local StackBounds bounds;
  // On a fiber's stack, whose size is unknown, this is out of bounds.
  uintptr_t room =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - bounds.lowest;
  return room >= kEnoughStackBytes && room <= bounds.size;
}

void runtime::detail::runOnOwnStack(const std::function<void()> &body) {
  std::unique_ptr<Coroutine> coroutine = SpareCoroutine::take();
  coroutine->run(body);
  SpareCoroutine::keep(std::move(coroutine));
}

void runtime::detail::runOnCallersStack(const std::function<void()> &body) {
  Coroutine::running->callBack(body);
}
