//===- WarpOps.cpp - Barriers, shuffles, votes and matrix products --------===//

#include "Decoder.h"
#include "Halves.h"

#include <cstring>

namespace ingle::emulator {

static LaneMask getMembers(const Warp &warp, Row masks, unsigned lane) {
  LaneMask members = warp.rows[masks][lane];
  if (!(members >> lane & 1))
    fail(Status::IllegalInstruction, "the lane is not in its own mask, ",
         Hex{members});
  return members & warp.active;
}

static void synchronizeWarp(const Instruction &instruction, Warp &warp) {
  LaneMask common = kAllLanes;
  warp.forEachActiveLane([&](unsigned lane) {
    common &= getMembers(warp, instruction.rows[0], lane);
  });
  // The record of accesses cannot say that only some lanes are in order.
  if (common == warp.live)
    warp.shared->synchronizeWarp(warp.firstThread / kWarpSize);
}

static void decodeBarrier(Decoder &d) {
  d.expect(d.take("sync") && d.getOperandCount() == 1);
  if (d.take("warp")) {
    Row mask = d.use(0, kU32);
    d.converge(mask, /*needsAll=*/false);
    d.emit(synchronizeWarp).rows[0] = mask;
    return;
  }
  d.take("cta");
  Instruction &barrier = d.emit(Control::Barrier);
  barrier.immediate = d.getInteger(0);
  barrier.flag = d.take("aligned") || d.getOpcode() == "bar";
}

namespace {
enum class Shuffle { Up, Down, Butterfly, Index };
enum class Vote { All, Any, Uniform, Ballot };
} // namespace

template <Shuffle Mode>
static void shuffle(const Instruction &instruction, Warp &warp) {
  const Row *rows = instruction.rows.data();
  Row value = rows[2], choice = rows[3], bounds = rows[4], mask = rows[5];
  Lanes values = {}, inRange = {};
  warp.forEachActiveLane([&](unsigned lane) {
    int b = warp.rows[choice][lane] % 32, self = lane;
    int clamp = warp.rows[bounds][lane] % 32;
    int segment = (warp.rows[bounds][lane] >> 8) % 32;
    int first = self & segment, limit = first | (clamp & ~segment);
    int source = Mode == Shuffle::Up          ? self - b
                 : Mode == Shuffle::Down      ? self + b
                 : Mode == Shuffle::Butterfly ? self ^ b
                                              : first | (b & ~segment);
    inRange[lane] = Mode == Shuffle::Up ? source >= limit : source <= limit;
    if (!inRange[lane])
      source = self;
    // What comes from a lane that takes no part is undefined.
    values[lane] = getMembers(warp, mask, lane) >> source & 1
                       ? warp.rows[value][source]
                       : ~0u;
  });
  warp.write(rows[0], values);
  warp.write(rows[1], inRange);
}

static void decodeShuffle(Decoder &d) {
  static constexpr Instruction::Handler handlers[] = {
      shuffle<Shuffle::Up>, shuffle<Shuffle::Down>, shuffle<Shuffle::Butterfly>,
      shuffle<Shuffle::Index>};
  std::optional<unsigned> mode = d.takeOneOf({"up", "down", "bfly", "idx"});
  d.expect(d.take("sync") && d.take("b32") && mode);
  std::vector<Operand> targets = d.getElements(0);
  Row wasInRange =
      targets.size() > 1 ? d.getTarget(targets[1], kPred) : d.temporary();
  Row value = d.use(1, kU32), choice = d.use(2, kU32), bounds = d.use(3, kU32);
  Row mask = d.use(4, kU32);
  d.converge(mask, /*needsAll=*/true);
  d.emit(handlers[*mode]).rows = {
      d.getTarget(targets[0], kU32), wasInRange, value, choice, bounds, mask};
}

static void vote(const Instruction &instruction, Warp &warp) {
  LaneMask ayes = warp.getLanesWhere(instruction.rows[1]);
  Lanes results = {};
  warp.forEachActiveLane([&](unsigned lane) {
    LaneMask members = getMembers(warp, instruction.rows[2], lane);
    LaneMask ballot = ayes & members;
    auto mode = Vote(instruction.immediate);
    results[lane] = mode == Vote::All       ? ballot == members
                    : mode == Vote::Any     ? ballot != 0
                    : mode == Vote::Uniform ? ballot == members || ballot == 0
                                            : ballot;
  });
  warp.write(instruction.rows[0], results);
}

static void decodeVote(Decoder &d) {
  std::optional<unsigned> mode = d.takeOneOf({"all", "any", "uni", "ballot"});
  d.expect(d.take("sync") && mode);
  Row result = d.getTarget(d.getOperand(0), d.takeType());
  Row predicate = d.use(1, kPred), mask = d.use(2, kU32);
  d.converge(mask, /*needsAll=*/false);
  Instruction &instruction = d.emit(vote);
  instruction.rows = {result, predicate, mask};
  instruction.immediate = *mode;
}

//===----------------------------------------------------------------------===//
// mma
//===----------------------------------------------------------------------===//

namespace {

template <typename Half>
struct HalfElements {
  static constexpr unsigned kPerWord = 2;
  static float get(uint32_t word, unsigned index) {
    return Half::widen(word >> 16 * index);
  }
};

struct TensorFloatElements {
  static constexpr unsigned kPerWord = 1;
  /// A tensor core ignores the low bits.
  static float get(uint32_t word, unsigned) {
    return std::bit_cast<float>(word & ~0x1fffu);
  }
};

} // namespace

/// Computes D = A * B + C for A of 16 rows and B of 8 columns, from the rows of
/// D, A, B and C in that order. One register of a warp holds a tile of 8 lines
/// of 4 words, and lane l has word l % 4 of line l / 4. The lines are rows of A
/// and columns of B. A's tiles go down and then along k, and B's along k. The
/// first two registers of C or D hold the even and the odd columns of its top
/// half.
template <typename Elements, unsigned Steps>
static void multiplyMatrices(const Instruction &instruction, Warp &warp) {
  warp.requireAllLanes();
  constexpr unsigned perWord = Elements::kPerWord, depth = 4 * perWord;
  const Row *d = instruction.rows.data(), *a = d + 4,
            *b = a + size_t(2) * Steps;
  const Row *c = b + Steps;
  auto unpack = [&](Row row, float *tile) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      for (unsigned index = 0; index < perWord; ++index)
        tile[lane * perWord + index] =
            Elements::get(warp.rows[row][lane], index);
  };

  float left[2 * Steps][8 * depth], right[Steps][depth][8];
  for (unsigned tile = 0; tile < 2 * Steps; ++tile)
    unpack(a[tile], left[tile]);
  for (unsigned step = 0; step < Steps; ++step) {
    float columns[8 * depth];
    unpack(b[step], columns);
    for (unsigned k = 0; k < depth; ++k)
      for (unsigned column = 0; column < 8; ++column)
        right[step][k][column] = columns[column * depth + k];
  }

  using Line = float __attribute__((vector_size(8 * sizeof(float))));
  Lanes results[4];
  for (unsigned half = 0; half < 2; ++half) {
    Line sums[8] = {};
    for (unsigned step = 0; step < Steps; ++step) {
      for (unsigned k = 0; k < depth; ++k) {
        Line line;
        std::memcpy(&line, right[step][k], sizeof(line));
        for (unsigned row = 0; row < 8; ++row)
          sums[row] += left[2 * step + half][row * depth + k] * line;
      }
    }
    float flat[2 * kWarpSize];
    std::memcpy(flat, sums, sizeof(flat));
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      for (unsigned odd = 0; odd < 2; ++odd)
        results[2 * half + odd][lane] = std::bit_cast<uint32_t>(
            flat[2 * lane + odd] +
            std::bit_cast<float>(warp.rows[c[2 * half + odd]][lane]));
  }
  for (unsigned index = 0; index < 4; ++index)
    warp.rows[d[index]] = results[index];
}

template <typename Elements>
static Instruction::Handler getProduct(unsigned steps) {
  return steps == 1 ? multiplyMatrices<Elements, 1>
                    : multiplyMatrices<Elements, 2>;
}

static void decodeMatrixProduct(Decoder &d) {
  std::optional<unsigned> shape =
      d.takeOneOf({"m16n8k4", "m16n8k8", "m16n8k16"});
  d.expect(d.take("sync") && d.take("aligned") && shape && d.takeNext("row") &&
           d.takeNext("col") && d.takeType() == kF32);
  Type type = d.takeType();
  d.expect(d.takeType() == type && d.takeType() == kF32 && type.isFloat());
  bool isTensorFloat = type.kind == Type::TensorFloat;
  unsigned steps = (4 << *shape) * type.bits / 128;
  d.expect((isTensorFloat || type.bits == 16) && (steps == 1 || steps == 2));

  std::array<Row, 14> rows = {};
  size_t count = 0, place = 0;
  for (size_t size : {4u, 2 * steps, steps, 4u}) {
    std::vector<Operand> fragment = d.getElements(place);
    d.expect(fragment.size() == size);
    for (const Operand &element : fragment)
      rows[count++] =
          place == 0 ? d.getTarget(element, kF32) : d.use(element, kF32);
    ++place;
  }
  d.converge(d.constant(kAllLanes), /*needsAll=*/true);
  d.emit(isTensorFloat               ? getProduct<TensorFloatElements>(steps)
         : type.kind == Type::BFloat ? getProduct<HalfElements<BF16>>(steps)
                                     : getProduct<HalfElements<F16>>(steps))
      .rows = rows;
}

bool decodeWarpOp(Decoder &decoder) {
  std::string_view op = decoder.getOpcode();
  if (op == "bar" || op == "barrier")
    decodeBarrier(decoder);
  else if (op == "shfl")
    decodeShuffle(decoder);
  else if (op == "vote")
    decodeVote(decoder);
  else if (op == "mma")
    decodeMatrixProduct(decoder);
  else
    return false;
  return true;
}

} // namespace ingle::emulator
