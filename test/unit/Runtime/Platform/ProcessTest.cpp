//===- ProcessTest.cpp - What a fork keeps and what it drops --------------===//

#include "ingle/Runtime/Platform/Process.h"

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <utility>

using namespace ingle::runtime;

static bool holdsInChild(const std::function<bool()> &condition,
                         pid_t (*makeChild)() = fork) {
  pid_t child = makeChild();
  if (child == 0)
    _exit(condition() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

namespace {

struct Counted {
  ~Counted() { ++destroyed; }

  static inline int destroyed = 0;
  int value = 0;
};

} // namespace

TEST(PerProcess, GivesAChildItsOwnAndLeavesTheParents) {
  Counted::destroyed = 0;
  std::optional<PerProcess<Counted>> holder(std::in_place);
  holder->get().value = 1;
  EXPECT_TRUE(holdsInChild([&] {
    holder.reset();
    return Counted::destroyed == 0;
  }));
  EXPECT_TRUE(holdsInChild([&] {
    bool wasNew = std::exchange(holder->get().value, 2) == 0;
    bool isNewAgain = holdsInChild([&] { return holder->get().value == 0; });
    bool isKept = holder->get().value == 2;
    holder.reset();
    return wasNew && isNewAgain && isKept && Counted::destroyed == 1;
  }));
  EXPECT_EQ(holder->get().value, 1);
  holder.reset();
  EXPECT_EQ(Counted::destroyed, 1);
}

TEST(PerProcess, KnowsAChildInWhichNoForkHandlerHasRun) {
  Counted::destroyed = 0;
  std::optional<PerProcess<Counted>> holder(std::in_place);
  holder->get();
  auto leavesTheParents = [&] {
    holder.reset();
    return Counted::destroyed == 0;
  };
  EXPECT_TRUE(holdsInChild(leavesTheParents, [] {
    return pid_t(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  }));
}

TEST(MainThread, IsTheOneThatForkedInAChild) {
  EXPECT_TRUE(isMainThread());
  std::thread([] {
    EXPECT_FALSE(isMainThread());
    EXPECT_TRUE(holdsInChild(isMainThread));
  }).join();
}
