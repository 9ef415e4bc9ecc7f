//===- Kernel.h - A module, decoded and ready to run ------------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_KERNEL_H
#define INGLE_TEST_EMULATOR_KERNEL_H

#include "DeviceMemory.h"

#include <array>
#include <memory>
#include <string>

namespace ingle::emulator {

struct Warp;

inline constexpr unsigned kWarpSize = 32;

/// A warp's registers are rows of one 32-bit word for each lane. A 64-bit value
/// has its high half in the next row. The spare bits of a narrow value mean
/// nothing, and a predicate is 0 or 1. Constants have rows too.
using Row = uint32_t;

enum FixedRow : Row {
  ThreadRow,
  ThreadCountRow,
  BlockRow,
  BlockCountRow,
  LaneRow,
  WarpRow,
  CarryRow,
  FixedRowCount
};

enum class Space : uint8_t { Generic, Global, Shared, Local, Const, Param };

/// What `cvta` adds to make an address generic.
constexpr uint64_t windowOf(Space space) {
  return space == Space::Global ? 0 : uint64_t(space) << 56;
}

/// As on a GPU, the first shared addresses are not the kernel's.
inline constexpr uint32_t kSharedBase = 1024;

enum class Control : uint8_t {
  /// Calls `run`.
  None,
  /// Goes to rows[1] if the predicate in rows[0] holds, and else to rows[2].
  Branch,
  /// Goes to rows[1].
  Jump,
  /// Goes where rows[0] indexes the jump table `immediate`.
  Switch,
  Exit,
  /// Waits for the block at barrier `immediate`. If `flag` is set, every thread
  /// must wait at this very instruction.
  Barrier,
  /// Waits for the lanes of the mask in rows[0]. If `flag` is set, they must
  /// not have exited either.
  Converge,
};

/// A PTX instruction becomes one or more of these.
struct Instruction {
  using Handler = void (*)(const Instruction &, Warp &);

  Handler run = nullptr;
  int64_t immediate = 0;
  uint32_t line = 0;
  Control control = Control::None;
  Space space = Space::Generic;
  bool flag = false;
  /// Results come before sources.
  std::array<Row, 14> rows = {};
};

struct Kernel {
  struct Parameter {
    uint32_t offset, size;
  };

  std::string name;
  std::vector<Parameter> parameters;
  uint32_t parameterBytes = 0, localBytes = 0;
  /// Dynamic shared memory starts here.
  uint32_t staticSharedBytes = 0;
  /// The size of the narrowest access that may reach shared memory.
  uint32_t sharedGranule = 16;
  uint32_t maxThreads = 1024, requiredThreads = 0;

  /// Lanes that have parted meet again if those at the lowest place run first.
  std::vector<Instruction> code;
  std::vector<std::vector<uint32_t>> jumpTables;
  Row rowCount = FixedRowCount;
  std::vector<std::pair<Row, uint32_t>> constants;
};

class Module {
public:
  /// Fails with the line that it cannot take, or that `chip` cannot run.
  static std::shared_ptr<Module> parse(const char *ptx, int chip,
                                       DeviceMemory &memory, int device);

  Module(const char *ptx, DeviceMemory &memory, int device)
      : text(ptx), memory(memory), device(device) {}
  Module(const Module &) = delete;
  ~Module();

  std::string_view getLine(uint32_t line) const;

  std::string text;
  DeviceMemory &memory;
  int device;
  std::vector<Kernel> kernels;
  std::vector<std::byte> constantBank;
  /// The allocations of its .global variables.
  std::vector<uint64_t> globals;
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_KERNEL_H
