//===- Executor.cpp - Runs the blocks of a launch -------------------------===//

#include "Executor.h"

#include <algorithm>
#include <numeric>

namespace ingle::emulator {

void Warp::blend(Row row, const Lanes &values) {
  Lanes blended = rows[row];
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    uint32_t select = active & (1u << lane) ? ~0u : 0;
    blended[lane] = (values[lane] & select) | (blended[lane] & ~select);
  }
  rows[row] = blended;
}

LaneMask Warp::getLanesWhere(Row predicate) const {
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    lanes |= (rows[predicate][lane] & 1) << lane;
  return lanes & active;
}

static void park(Warp &warp, uint32_t place, LaneMask lanes) {
  if (!lanes)
    return;
  auto path =
      std::ranges::lower_bound(warp.paths, place, {}, &Warp::Path::place);
  if (path != warp.paths.end() && path->place == place)
    path->lanes |= lanes;
  else
    warp.paths.insert(path, {place, lanes});
}

/// Whom `lanes` still wait for at a Control::Converge.
static LaneMask getAbsentLanes(const Warp &warp, const Instruction &instruction,
                               LaneMask lanes) {
  const Lanes &masks = warp.rows[instruction.rows[0]];
  LaneMask named = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    named |= masks[lane] & (lanes & (1u << lane) ? ~0u : 0);
  return named & ~lanes & (instruction.flag ? warp.launched : warp.live);
}

int64_t Executor::run(const Launch &launch) {
  beginLaunch(launch);
  // Blocks and warps go backwards. One that writes past its share would
  // otherwise be covered up by the next.
  for (block = launch.blocks; block-- > 0;)
    runBlock();
  return laneInstructions;
}

void Executor::beginLaunch(const Launch &launch) {
  const Kernel &kernel = *launch.kernel;
  code = kernel.code.data();
  laneInstructions = 0;
  warps.resize((launch.threads + kWarpSize - 1) / kWarpSize);
  Lanes garbage;
  garbage.fill(~0u);
  registers.assign(warps.size() * kernel.rowCount, garbage);
  frames.resize(warps.size() * kWarpSize * kernel.localBytes);
  shared.beginLaunch(kernel.staticSharedBytes + launch.dynamicSharedBytes,
                     kernel.sharedGranule, launch.threads);

  for (size_t index = 0; index < warps.size(); ++index) {
    Warp &warp = warps[index];
    warp.launch = &launch;
    warp.shared = &shared;
    warp.firstThread = index * kWarpSize;
    warp.local = frames.data() + size_t(warp.firstThread) * kernel.localBytes;
    unsigned lanes = std::min(kWarpSize, launch.threads - warp.firstThread);
    warp.launched = kAllLanes >> (kWarpSize - lanes);

    Lanes *rows = warp.rows = &registers[index * kernel.rowCount];
    std::iota(rows[ThreadRow].begin(), rows[ThreadRow].end(), warp.firstThread);
    std::iota(rows[LaneRow].begin(), rows[LaneRow].end(), 0);
    rows[WarpRow].fill(index);
    rows[ThreadCountRow].fill(launch.threads);
    rows[BlockCountRow].fill(launch.blocks);
    for (auto [row, value] : kernel.constants)
      rows[row].fill(value);
  }
}

void Executor::runBlock() {
  shared.beginBlock();
  std::ranges::fill(frames, kGarbage);
  for (Warp &warp : warps) {
    warp.rows[BlockRow].fill(block);
    warp.live = warp.launched;
    warp.paths.assign(1, {0, warp.launched});
  }
  do {
    for (auto warp = warps.rbegin(); warp != warps.rend(); ++warp)
      runWarp(*warp);
  } while (passBarrier());
}

void Executor::runWarp(Warp &warp) {
  auto canRun = [&](Warp::Path path) {
    const Instruction &next = code[path.place];
    if (next.control == Control::Converge)
      return !getAbsentLanes(warp, next, path.lanes);
    return next.control != Control::Barrier;
  };
  while (true) {
    auto path = std::ranges::find_if(warp.paths, canRun);
    if (path == warp.paths.end())
      break;
    uint32_t place = path->place;
    warp.active = path->lanes;
    warp.paths.erase(path);
    runPath(warp, place);
  }

  for (auto [place, lanes] : warp.paths)
    if (code[place].control == Control::Converge)
      trap({Status::IllegalInstruction,
            concat("lanes ", Hex{getAbsentLanes(warp, code[place], lanes)},
                   " of the mask never execute this instruction")},
           warp, std::countr_zero(lanes), code[place]);
}

void Executor::runPath(Warp &warp, uint32_t place) {
  const Instruction *next = code + place;
  try {
    while (true) {
      const Instruction *first = next;
      for (; next->control == Control::None; ++next)
        next->run(*next, warp);
      laneInstructions += (next - first + 1) * std::popcount(warp.active);

      switch (next->control) {
      case Control::Branch: {
        LaneMask taken = warp.getLanesWhere(next->rows[0]);
        if (taken && taken != warp.active) {
          park(warp, next->rows[1], taken);
          return park(warp, next->rows[2], warp.active & ~taken);
        }
        place = next->rows[taken ? 1 : 2];
        break;
      }
      case Control::Jump:
        place = next->rows[1];
        break;
      case Control::Switch:
        return warp.forEachActiveLane([&](unsigned lane) {
          const auto &table = warp.launch->kernel->jumpTables[next->immediate];
          uint32_t index = warp.rows[next->rows[0]][lane];
          if (index >= table.size())
            fail(Status::IllegalInstruction, "there is no target ", index);
          park(warp, table[index], 1u << lane);
        });
      case Control::Converge:
        if (getAbsentLanes(warp, *next, warp.active))
          return park(warp, next - code, warp.active);
        ++next;
        continue;
      case Control::Barrier:
        return park(warp, next - code, warp.active);
      case Control::None:
      case Control::Exit:
        warp.live &= ~warp.active;
        return;
      }

      if (!warp.paths.empty() && warp.paths.front().place <= place)
        return park(warp, place, warp.active);
      next = code + place;
    }
  } catch (const Error &error) {
    bool isKnown = warp.active >> warp.currentLane & 1;
    trap(error, warp,
         isKnown ? warp.currentLane : std::countr_zero(warp.active), *next);
  }
}

bool Executor::passBarrier() {
  const Instruction *first = nullptr;
  unsigned firstThread = 0;
  for (Warp &warp : warps) {
    for (Warp::Path &path : warp.paths) {
      const Instruction &barrier = code[path.place++];
      unsigned lane = std::countr_zero(path.lanes);
      if (!first) {
        first = &barrier;
        firstThread = warp.firstThread + lane;
      }
      if (&barrier != first && (barrier.flag || first->flag ||
                                barrier.immediate != first->immediate))
        trap({Status::IllegalInstruction,
              concat("not all threads reach this barrier: thread ", firstThread,
                     " waits at line ", first->line)},
             warp, lane, barrier);
    }
  }
  shared.synchronizeBlock();
  return first;
}

void Executor::trap(const Error &error, const Warp &warp, unsigned lane,
                    const Instruction &instruction) const {
  fail(error.status, error.what(), "\n  in kernel ", warp.launch->kernel->name,
       ", block ", block, ", thread ", warp.firstThread + lane, "\n  at line ",
       instruction.line, ": ", warp.launch->module->getLine(instruction.line));
}

} // namespace ingle::emulator
