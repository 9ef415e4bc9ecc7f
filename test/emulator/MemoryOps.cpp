//===- MemoryOps.cpp - Loads, stores and asynchronous copies --------------===//

#include "Decoder.h"

#include <algorithm>
#include <cstring>

namespace ingle::emulator {
namespace {

/// An operand in brackets. An instruction keeps its row, its offset as
/// `immediate`, and in `flag` whether the row has 64 bits.
struct Pointer {
  Row row;
  int64_t offset;
  bool isWide;
};

class Addresses {
public:
  Addresses(const Warp &warp, Row row, int64_t offset, bool isWide) {
    const Lanes *base = warp.rows + row;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      addresses[lane] =
          isWide ? (uint64_t(base[1][lane]) << 32 | base[0][lane]) + offset
                 : uint32_t(base[0][lane] + offset);
  }
  Addresses(const Warp &warp, const Instruction &instruction, size_t index)
      : Addresses(warp, instruction.rows[index], instruction.immediate,
                  instruction.flag) {}

  uint64_t getAligned(unsigned lane, uint32_t size) const {
    if (addresses[lane] & (size - 1)) [[unlikely]]
      fail(Status::MisalignedAddress, "misaligned access of ", size,
           " bytes at ", Hex{addresses[lane]});
    return addresses[lane];
  }

  uint64_t operator[](unsigned lane) const { return addresses[lane]; }

  /// The allocation in which every active lane may access `size` bytes, if
  /// there is one. This is much quicker than a check of each lane.
  Allocation *findCommonAllocation(const Warp &warp, uint32_t size) const {
    Module &module = *warp.launch->module;
    Allocation *allocation =
        module.memory.find(addresses[std::countr_zero(warp.active)]);
    if (!allocation || allocation->device != module.device)
      return nullptr;
    uint64_t last = allocation->bytes.size() - size, suspect = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      uint64_t offset = addresses[lane] - allocation->base;
      // The first is negative below the allocation, and the second beyond it.
      uint64_t bits = offset | ((last - offset) & kSignBit);
      suspect |= warp.active & (uint64_t(1) << lane) ? bits : 0;
    }
    return suspect & (kSignBit | (size - 1)) ? nullptr : allocation;
  }

private:
  static constexpr uint64_t kSignBit = uint64_t(1) << 63;

  uint64_t addresses[kWarpSize];
};

} // namespace

static std::byte *translateAny(Warp &warp, unsigned lane, Space space,
                               uint64_t address, uint32_t size, bool writes) {
  if (space == Space::Generic) {
    space = Space::Global;
    for (Space window : {Space::Shared, Space::Local, Space::Const})
      if (address >> 56 == windowOf(window) >> 56)
        space = window;
    address -= windowOf(space);
  }
  Module &module = *warp.launch->module;
  unsigned thread = warp.firstThread + lane;
  if (space == Space::Global)
    return module.memory.translate(address, size, module.device);
  if (space == Space::Shared)
    return writes ? warp.shared->write(address, size, thread)
                  : warp.shared->read(address, size, thread);

  bool isLocal = space == Space::Local;
  if (writes && !isLocal)
    fail(Status::IllegalAddress, "write to constant memory");
  uint64_t limit =
      isLocal ? warp.launch->kernel->localBytes : module.constantBank.size();
  if (address >= limit || size > limit - address)
    fail(Status::IllegalAddress, "out of bounds: ", size, " bytes at offset ",
         int64_t(address), " of ", limit, " bytes of ",
         isLocal ? "local" : "constant", " memory");
  return (isLocal ? warp.local + lane * limit : module.constantBank.data()) +
         address;
}

/// Moves `Size` bytes between memory and as many rows as they fill, which
/// follow the address. Space::Generic stands for each space but the two that
/// are common.
template <Space Where, uint32_t Size, bool Writes>
static void transfer(const Instruction &instruction, Warp &warp) {
  constexpr size_t count = (Size + 3) / 4, part = std::min(Size, 4u);
  Addresses addresses(warp, instruction, 0);
  Lanes *rows[count];
  for (size_t index = 0; index < count; ++index)
    rows[index] = warp.rows + instruction.rows[index + 1];
  auto move = [&](unsigned lane, std::byte *bytes) {
    for (size_t index = 0; index < count; ++index) {
      uint32_t &word = (*rows[index])[lane];
      if constexpr (Writes) {
        std::memcpy(bytes + 4 * index, &word, part);
      } else {
        uint32_t loaded = 0;
        std::memcpy(&loaded, bytes + 4 * index, part);
        word = loaded;
      }
    }
  };

  if constexpr (Where == Space::Shared) {
    SharedMemory &shared = *warp.shared;
    warp.forEachActiveLane([&, first = warp.firstThread](unsigned lane) {
      uint64_t address = addresses.getAligned(lane, Size);
      move(lane, Writes ? shared.write(address, Size, first + lane)
                        : shared.read(address, Size, first + lane));
    });
    return;
  }
  if constexpr (Where == Space::Global) {
    if (Allocation *allocation = addresses.findCommonAllocation(warp, Size)) {
      std::byte *bytes = allocation->bytes.data();
      uint64_t base = allocation->base;
      for (LaneMask rest = warp.active; rest; rest &= rest - 1) {
        unsigned lane = std::countr_zero(rest);
        move(lane, bytes + (addresses[lane] - base));
      }
      return;
    }
  }
  warp.forEachActiveLane([&](unsigned lane) {
    move(lane, translateAny(warp, lane, instruction.space,
                            addresses.getAligned(lane, Size), Size, Writes));
  });
}

template <bool Writes, uint32_t Size = 32>
static Instruction::Handler getTransfer(Space space, uint32_t size) {
  if constexpr (Size > 1)
    if (size < Size)
      return getTransfer<Writes, Size / 2>(space, size);
  return space == Space::Global   ? transfer<Space::Global, Size, Writes>
         : space == Space::Shared ? transfer<Space::Shared, Size, Writes>
                                  : transfer<Space::Generic, Size, Writes>;
}

static Space takeSpace(Decoder &d) {
  static constexpr Space spaces[] = {Space::Global, Space::Shared,
                                     Space::Shared, Space::Local,
                                     Space::Const,  Space::Param};
  std::optional<unsigned> index = d.takeOneOf(
      {"global", "shared", "shared::cta", "local", "const", "param"});
  return index ? spaces[*index] : Space::Generic;
}

static void takeCacheHints(Decoder &d) {
  d.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.takeOneOf({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first",
               "L1::evict_last", "L1::no_allocate"});
  d.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

static Operand getPointee(Decoder &d, size_t index) {
  d.expect(d.getOperand(index).kind == Operand::Address);
  return d.getOperand(index).elements.front();
}

static Pointer usePointer(Decoder &d, size_t index, Space space) {
  Operand base = getPointee(d, index);
  if (unsigned bits = d.getRegisterBits(base))
    return {d.use(base, kU32), int64_t(base.bits), bits == 64};
  const Symbol *symbol = d.findSymbol(base.name);
  bool needsWindow = symbol && space == Space::Generic;
  return {d.use(base, kU64), needsWindow ? int64_t(windowOf(symbol->space)) : 0,
          true};
}

static Instruction &emitAccess(Decoder &d, Instruction::Handler handler,
                               Pointer pointer, Space space, uint32_t size) {
  if (space == Space::Shared || space == Space::Generic)
    d.kernel.sharedGranule = std::min(d.kernel.sharedGranule, size);
  Instruction &instruction = d.emit(handler);
  instruction.rows[0] = pointer.row;
  instruction.immediate = pointer.offset;
  instruction.flag = pointer.isWide;
  instruction.space = space;
  return instruction;
}

static void loadParameterWord(const Instruction &instruction, Warp &warp) {
  const std::vector<std::byte> &bytes = warp.launch->parameters;
  uint32_t word = 0;
  if (bytes.size() - instruction.immediate >= 4)
    std::memcpy(&word, &bytes[instruction.immediate], 4);
  else
    std::memcpy(&word, &bytes[instruction.immediate],
                bytes.size() - instruction.immediate);
  Lanes lanes;
  lanes.fill(word);
  warp.write(instruction.rows[0], lanes);
}

static void emitParameterLoad(Decoder &d, const std::vector<Row> &words,
                              uint32_t size) {
  Operand base = getPointee(d, 1);
  const Symbol *symbol = d.findSymbol(base.name);
  d.expect(symbol && symbol->space == Space::Param);
  uint64_t offset = *symbol->address + base.bits;
  d.expect(offset <= UINT32_MAX && offset + size <= d.kernel.parameterBytes);
  for (Row word : words) {
    Instruction &instruction = d.emit(loadParameterWord);
    instruction.rows[0] = word;
    instruction.immediate = std::exchange(offset, offset + 4);
  }
}

/// Takes the modifiers of a load or a store, and returns the element type.
static Type takeAccessType(Decoder &d, size_t count) {
  takeCacheHints(d);
  d.takeOneOf({"nc", "volatile", "weak"});
  std::optional<unsigned> vector = d.takeOneOf({"v2", "v4", "v8"});
  Type type = d.takeType();
  d.expect(count == (vector ? 2u << *vector : 1) && type.bits >= 8 &&
           count * type.bits <= 256);
  return type;
}

static void decodeLoad(Decoder &d) {
  Space space = takeSpace(d);
  std::vector<Operand> targets = d.getElements(0);
  Type type = takeAccessType(d, targets.size());
  uint32_t size = targets.size() * type.bits / 8;
  bool isDirect =
      type.bits >= 32 && std::ranges::all_of(targets, [&](const Operand &to) {
        return d.getRegisterBits(to) == type.bits || to.name == "_";
      });

  std::vector<Row> words;
  if (isDirect) {
    for (const Operand &target : targets)
      for (unsigned part = 0; part < type.bits / 32; ++part)
        words.push_back(d.getTarget(target, type) + part);
  } else {
    d.expect(!type.isWide());
    while (words.size() * 4 < size)
      words.push_back(d.temporary());
  }

  if (space == Space::Param)
    emitParameterLoad(d, words, size);
  else
    std::ranges::copy(words, &emitAccess(d, getTransfer<false>(space, size),
                                         usePointer(d, 1, space), space, size)
                                  .rows[1]);
  if (isDirect)
    return;
  unsigned perWord = 32 / type.bits;
  for (unsigned index = 0; index < targets.size(); ++index)
    d.define(targets[index], type,
             d.extract(words[index / perWord], index % perWord, type.bits));
}

static void decodeStore(Decoder &d) {
  Space space = takeSpace(d);
  std::vector<Operand> sources = d.getElements(1);
  Type type = takeAccessType(d, sources.size());
  d.expect(space != Space::Param);
  uint32_t size = sources.size() * type.bits / 8;

  std::vector<Row> words, parts;
  for (const Operand &source : sources) {
    parts.push_back(d.use(source, type));
    if (parts.size() * type.bits < 32 && &source != &sources.back())
      continue;
    words.push_back(d.pack(std::exchange(parts, {}), type.bits));
    if (type.isWide())
      words.push_back(words.back() + 1);
  }
  std::ranges::copy(words, &emitAccess(d, getTransfer<true>(space, size),
                                       usePointer(d, 0, space), space, size)
                                .rows[1]);
}

static void decodeAddressConversion(Decoder &d) {
  bool toSpace = d.take("to");
  Space space = takeSpace(d);
  d.expect(d.take("u64") && space != Space::Generic && space != Space::Param);
  Row address = d.use(1, kU64);
  if (uint64_t window = windowOf(space))
    address = d.map([](uint64_t a, uint64_t b) { return a + b; }, address,
                    d.constant(toSpace ? -window : window));
  d.define(0, kU64, address);
}

//===----------------------------------------------------------------------===//
// ldmatrix
//===----------------------------------------------------------------------===//

/// Lanes 8m to 8m + 7 point to the rows of matrix m, each of eight 16-bit
/// elements. Lane l gets elements 2(l % 4) and 2(l % 4) + 1 of row l / 4, or of
/// that column if the matrix is transposed.
template <unsigned Count, bool Transposes>
static void loadMatrices(const Instruction &instruction, Warp &warp) {
  warp.requireAllLanes();
  Addresses addresses(warp, instruction, 0);
  uint64_t window =
      instruction.space == Space::Generic ? windowOf(Space::Shared) : 0;
  for (unsigned matrix = 0; matrix < Count; ++matrix) {
    uint16_t elements[8][8];
    for (unsigned row = 0; row < 8; ++row) {
      unsigned lane = warp.currentLane = 8 * matrix + row;
      std::memcpy(elements[row],
                  warp.shared->read(addresses.getAligned(lane, 16) - window, 16,
                                    warp.firstThread + lane, /*byWarp=*/true),
                  16);
    }
    Lanes &result = warp.rows[instruction.rows[matrix + 1]];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      unsigned major = lane / 4, minor = lane % 4 * 2;
      result[lane] =
          Transposes
              ? elements[minor][major] | elements[minor + 1][major] << 16
              : elements[major][minor] | elements[major][minor + 1] << 16;
    }
  }
}

static void decodeLoadMatrices(Decoder &d) {
  static constexpr Instruction::Handler handlers[][2] = {
      {loadMatrices<1, false>, loadMatrices<1, true>},
      {loadMatrices<2, false>, loadMatrices<2, true>},
      {loadMatrices<4, false>, loadMatrices<4, true>}};
  Space space = takeSpace(d);
  std::optional<unsigned> count = d.takeOneOf({"x1", "x2", "x4"});
  std::vector<Operand> targets = d.getElements(0);
  d.expect(d.take("sync") && d.take("aligned") && d.take("m8n8") &&
           d.take("b16") && count && targets.size() == 1u << *count &&
           (space == Space::Shared || space == Space::Generic));
  d.converge(d.constant(kAllLanes), /*needsAll=*/true);
  Instruction &instruction = emitAccess(d, handlers[*count][d.take("trans")],
                                        usePointer(d, 1, space), space, 16);
  for (size_t index = 0; index < targets.size(); ++index)
    instruction.rows[index + 1] = d.getTarget(targets[index], kU32);
}

//===----------------------------------------------------------------------===//
// cp.async
//===----------------------------------------------------------------------===//

/// After the target come the rows of the source, its offset and its size.
template <uint32_t Size>
static void startCopies(const Instruction &instruction, Warp &warp) {
  const Lanes *offset = warp.rows + instruction.rows[2];
  Addresses targets(warp, instruction, 0);
  Addresses sources(warp, instruction.rows[1],
                    uint64_t(offset[1][0]) << 32 | offset[0][0], true);
  Module &module = *warp.launch->module;
  warp.forEachActiveLane([&](unsigned lane) {
    uint32_t sourceSize = warp.rows[instruction.rows[3]][lane];
    if (sourceSize > Size)
      fail(Status::IllegalInstruction, "a copy of ", Size,
           " bytes cannot read ", sourceSize);
    const std::byte *source =
        sourceSize ? module.memory.translate(sources.getAligned(lane, Size),
                                             sourceSize, module.device)
                   : nullptr;
    warp.shared->startCopy(targets.getAligned(lane, Size), Size, source,
                           sourceSize, warp.firstThread + lane);
  });
}

static void commitCopies(const Instruction &, Warp &warp) {
  warp.forEachActiveLane([&](unsigned lane) {
    warp.shared->commitCopies(warp.firstThread + lane);
  });
}

static void awaitCopies(const Instruction &instruction, Warp &warp) {
  warp.forEachActiveLane([&](unsigned lane) {
    warp.shared->awaitCopies(warp.firstThread + lane, instruction.immediate);
  });
}

static void decodeStartCopy(Decoder &d) {
  uint64_t size = d.getInteger(2);
  d.expect(size == 16 || (d.has("ca") && (size == 4 || size == 8)));
  d.expect(d.take("global") && takeSpace(d) == Space::Shared);
  takeCacheHints(d);
  Row sourceSize = d.constant(size);
  if (d.getOperandCount() > 3)
    sourceSize = d.getRegisterBits(d.getOperand(3)) == 1
                     ? d.map([](bool ignores,
                                uint32_t all) { return ignores ? 0 : all; },
                             d.use(3, kPred), sourceSize)
                     : d.use(3, kU32);
  Pointer source = usePointer(d, 1, Space::Global);
  d.expect(source.isWide);
  Instruction::Handler handler = size == 4   ? startCopies<4>
                                 : size == 8 ? startCopies<8>
                                             : startCopies<16>;
  Instruction &instruction = emitAccess(
      d, handler, usePointer(d, 0, Space::Shared), Space::Shared, size);
  instruction.rows[1] = source.row;
  instruction.rows[2] = d.constant(source.offset);
  instruction.rows[3] = sourceSize;
}

static void decodeAsyncCopy(Decoder &d) {
  d.expect(d.take("async"));
  if (d.take("commit_group")) {
    d.emit(commitCopies);
  } else if (d.take("wait_group")) {
    d.emit(awaitCopies).immediate = d.getInteger(0);
  } else if (d.take("wait_all")) {
    d.emit(commitCopies);
    d.emit(awaitCopies);
  } else {
    decodeStartCopy(d);
  }
}

bool decodeMemoryOp(Decoder &decoder) {
  std::string_view op = decoder.getOpcode();
  if (op == "ld" || op == "ldu")
    decodeLoad(decoder);
  else if (op == "st")
    decodeStore(decoder);
  else if (op == "cvta")
    decodeAddressConversion(decoder);
  else if (op == "ldmatrix")
    decodeLoadMatrices(decoder);
  else if (op == "cp")
    decodeAsyncCopy(decoder);
  else
    return false;
  return true;
}

} // namespace ingle::emulator
