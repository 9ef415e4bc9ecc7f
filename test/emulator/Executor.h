//===- Executor.h - Runs the blocks of a launch -----------------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_EXECUTOR_H
#define INGLE_TEST_EMULATOR_EXECUTOR_H

#include "Warp.h"

namespace ingle::emulator {

/// Runs one block at a time, and each of its warps from barrier to barrier.
class Executor {
public:
  /// A trap fails with the kernel, the line, the block and the thread. Returns
  /// how many of the emulator's instructions the lanes ran.
  int64_t run(const Launch &launch);

private:
  void beginLaunch(const Launch &launch);
  void runBlock();
  void runWarp(Warp &warp);
  void runPath(Warp &warp, uint32_t place);
  /// Returns false if every thread has exited.
  bool passBarrier();
  [[noreturn]] void trap(const Error &error, const Warp &warp, unsigned lane,
                         const Instruction &instruction) const;

  const Instruction *code = nullptr;
  uint32_t block = 0;
  int64_t laneInstructions = 0;
  /// These keep their memory between launches.
  std::vector<Warp> warps;
  std::vector<Lanes> registers;
  std::vector<std::byte> frames;
  SharedMemory shared;
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_EXECUTOR_H
