//===- SortSteps.cpp - The algorithms that a sort is made of --------------===//

#include "SortSteps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using vector::CombiningKind;

namespace ingle::te::code {

/// A sort writes to a stream for each value of a digit, and those must stay in
/// the L1 cache. A selection only counts.
constexpr int64_t kSortDigitBits = 8, kSelectDigitBits = 11;
constexpr int64_t kMinChunkKeys = 1 << 13, kMaxChunks = 64;

/// How far apart the counters of two chunks are. The extra cache line keeps
/// those of one digit out of each other's cache set.
static int64_t getCounterStride(int64_t digitBits) {
  return (int64_t(1) << digitBits) + 8;
}

void Entries::set(Int i, Int key, Int position) const {
  words.set(i * 2, key);
  words.set(i * 2 + 1, convert(position, key.getElementType()));
}

Int Entries::getKeys(Int first, int64_t count) const {
  Value both = words.load(first * 2, 2 * count).value;
  return {first.builder,
          vector::DeinterleaveOp::create(*first.builder, both).getRes1()};
}

void SortedRow::set(Int i, Int key, Int position) const {
  keys.set(i, key);
  positions.set(i, convert(position, i.builder->getI64Type()));
}

Int Team::countCounters(Int length, bool selects) const {
  return countChunks(length) * getCounterStride(isShared && selects
                                                    ? kSelectDigitBits
                                                    : kSortDigitBits);
}

Int Team::countChunks(Int length) const {
  // An even number keeps both of two threads busy to the end.
  return isShared ? min(max(length / kMinChunkKeys & -2, 2), kMaxChunks)
                  : length.like(1);
}

void Team::run(Int length, function_ref<void(Int, Int, Int)> body) const {
  if (!isShared)
    return body(length.like(0), length.like(0), length);
  KernelBuilder &builder = *length.builder;
  Int chunks = countChunks(length);
  builder.parallel(Size::of(chunks.value), [&](const IndexExpr &item) {
    Int chunk{&builder, builder.materialize(item)};
    Int begin = chunk * length / chunks;
    body(chunk, begin, (chunk + 1) * length / chunks);
  });
}

//===----------------------------------------------------------------------===//
// Passes over a row
//===----------------------------------------------------------------------===//

/// Several registers, so that no step waits for the one before.
static int64_t countKeysAtOnce(const Row &row) {
  return std::min(4 * row.lanes, kMaxKeysAtOnce);
}

/// Runs `body` with each vector of keys, its position, and how many of its
/// lanes are keys, or null if all are. The other lanes hold `pad`.
static Ints
forEachVector(const Row &row, Int begin, Int end, Int pad, const Ints &first,
              function_ref<Ints(Int, Int, Int, const Ints &)> body) {
  int64_t width = countKeysAtOnce(row);
  Int rest = (end - begin) & (width - 1), last = end - rest;
  Ints whole =
      forEach(begin, last, width, first, [&](Int at, const Ints &state) {
        return body(row.keys.load(at, width), at, Int(), state);
      });
  return choose(
      rest == 0, [&] { return whole; },
      [&] {
        return body(row.keys.load(last, width, rest, pad), last, rest, whole);
      });
}

/// Runs `body` with the position of each key for which `matches`, which takes a
/// vector of them, holds. The other keys cost a fraction of a cycle.
static Ints forEachMatch(const Row &row, Int begin, Int end, const Ints &first,
                         function_ref<Int(Int)> matches,
                         function_ref<Ints(Int, const Ints &)> body) {
  KernelBuilder &builder = *begin.builder;
  auto visit = [&](Int keys, Int at, Int count, Ints state) {
    Int bits = toBits(matches(keys));
    if (count.value)
      bits =
          bits & ((bits.like(1) << convert(count, builder.getI64Type())) - 1);
    state.push_back(bits);
    state = repeatWhile(
        state, [](const Ints &now) { return now.back() != 0; },
        [&](Ints now) {
          Int left = now.pop_back_val();
          now = body(at + findLowestBit(left), now);
          now.push_back(left & (left - 1));
          return now;
        });
    state.pop_back();
    return state;
  };
  Int zero = convert(begin.like(0), getElementTypeOrSelf(row.keys.memory));
  return forEachVector(row, begin, end, zero, first, visit);
}

/// The least and the greatest key.
static std::pair<Int, Int> findRange(const Row &row, const Team &team) {
  Int any = row.keys[0];
  auto ofPart = [&](Int begin, Int end) -> Ints {
    Int all = broadcast(any, countKeysAtOnce(row));
    Ints lanes =
        forEachVector(row, begin, end, any, {all, all},
                      [](Int keys, Int, Int, const Ints &ends) -> Ints {
                        return {min(ends[0], keys), max(ends[1], keys)};
                      });
    return {reduce(CombiningKind::MINSI, lanes[0]),
            reduce(CombiningKind::MAXSI, lanes[1])};
  };
  Int zero = row.length.like(0);
  if (!team.isShared) {
    Ints ends = ofPart(zero, row.length);
    return {ends[0], ends[1]};
  }
  team.run(row.length, [&](Int chunk, Int begin, Int end) {
    for (auto [side, key] : llvm::enumerate(ofPart(begin, end)))
      team.counters.set(chunk * 2 + int64_t(side),
                        convert(key, any.builder->getI64Type()));
  });
  Ints ends = forEach(zero, team.countChunks(row.length) * 2, 1, {any, any},
                      [&](Int i, const Ints &ends) -> Ints {
                        Int key =
                            convert(team.counters[i], any.getElementType());
                        return {min(ends[0], key), max(ends[1], key)};
                      });
  return {ends[0], ends[1]};
}

/// Runs `body` with a few positions at a time. It should do its loads first,
/// since a load may have to wait for the addresses of all stores before it.
static void forEachBatch(Int begin, Int end,
                         function_ref<void(Int, int64_t)> body) {
  constexpr int64_t kBatch = 8;
  Int last = end - ((end - begin) & (kBatch - 1));
  forEach(begin, last, kBatch, {}, [&](Int first, const Ints &) {
    body(first, kBatch);
    return Ints();
  });
  forEach(last, end, [&](Int first) { body(first, 1); });
}

static void clearCounters(const Array &counters, int64_t digitBits) {
  constexpr int64_t kWidth = 8;
  Int zero = counters.start.like(0);
  Int zeros = broadcast(convert(zero, zero.builder->getI64Type()), kWidth);
  forEach(zero, zero.like((int64_t(1) << digitBits) / kWidth),
          [&](Int i) { counters.set(i * kWidth, zeros); });
}

/// Adds 1 to a counter, and gives what it held.
static Int increment(const Array &counters, Int digit) {
  Int count = counters[digit];
  counters.set(digit, count + 1);
  return toIndex(count);
}

//===----------------------------------------------------------------------===//
// Selection
//===----------------------------------------------------------------------===//

/// Halves the range of values until one key or one value is left. Each halving
/// counts the whole row, but with vectors and no branch that depends on a key.
static Window findRankByHalving(const Row &row, Int rank, const Team &team) {
  auto [least, most] = findRange(row, team);
  Int zero = rank.like(0);
  auto countBelow = [&](Int limit) {
    Int none = broadcast(limit.like(0), countKeysAtOnce(row));
    Ints lanes = forEachVector(
        row, zero, row.length, limit, {none},
        [&](Int keys, Int, Int, const Ints &counts) -> Ints {
          return {counts[0] + convert(keys < limit, limit.getElementType())};
        });
    // The lanes of a huge row add up to more than one of them holds.
    std::optional<int64_t> length = getConstantIntValue(row.length.value);
    if (!length || *length > INT32_MAX)
      lanes[0] = convert(lanes[0], rank.builder->getI64Type());
    return toIndex(reduce(CombiningKind::ADD, lanes[0]));
  };
  // The ends of the range, and how many keys lie below it and up to its end.
  enum : uint8_t { Low, High, Below, UpTo };
  Ints found = repeatWhile(
      {least, most, zero, row.length},
      [](const Ints &now) {
        return (now[Low] < now[High]) & (now[Below] + 1 < now[UpTo]);
      },
      [&](const Ints &now) -> Ints {
        Int middle = now[Low] + ((now[High] - now[Low]) >> 1) + 1;
        Int count = countBelow(middle), isUpper = count <= rank;
        return {select(isUpper, middle, now[Low]),
                select(isUpper, now[High], middle - 1),
                select(isUpper, count, now[Below]),
                select(isUpper, now[UpTo], count)};
      });
  return {found[Low], found[High], rank - found[Below]};
}

/// Finds the key's digits from the highest down, each by a histogram of the
/// keys that have the digits so far. That reads the row only a few times.
static Window findRankByDigits(const Row &row, Int rank, const Team &team) {
  auto [least, most] = findRange(row, team);
  Type type = least.getElementType();
  Int zero = rank.like(0), chunks = team.countChunks(row.length);
  Int passes = divideCeil(countBits(most - least), kSelectDigitBits);
  int64_t stride = getCounterStride(kSelectDigitBits);

  auto findDigit = [&](Int pass, const Ints &state) -> Ints {
    Int low = state[0], left = state[1];
    Int shift = convert((passes - pass - 1) * kSelectDigitBits, type);
    auto getDigit = [&](Int key) { return (key - low) >> shift; };
    team.run(row.length, [&](Int chunk, Int begin, Int end) {
      Array counters = team.counters + chunk * stride;
      clearCounters(counters, kSelectDigitBits);
      forEachMatch(
          row, begin, end, {},
          [&](Int keys) { return (getDigit(keys) >> kSelectDigitBits) == 0; },
          [&](Int at, const Ints &) {
            increment(counters, toIndex(getDigit(row.keys[at])));
            return Ints();
          });
    });
    // The first chunk's counters become the totals.
    constexpr int64_t kWidth = 8;
    forEach(zero + 1, chunks, [&](Int chunk) {
      forEach(zero, zero.like((1 << kSelectDigitBits) / kWidth), [&](Int i) {
        Int total = team.counters.load(i * kWidth, kWidth);
        team.counters.set(
            i * kWidth,
            total + team.counters.load(chunk * stride + i * kWidth, kWidth));
      });
    });
    auto getCount = [&](Int digit) { return toIndex(team.counters[digit]); };
    Ints found = repeatWhile(
        {zero, left},
        [&](const Ints &now) { return getCount(now[0]) <= now[1]; },
        [&](const Ints &now) -> Ints {
          return {now[0] + 1, now[1] - getCount(now[0])};
        });
    return {low + (convert(found[0], type) << shift), found[1]};
  };
  Ints found = forEach(zero, passes, 1, {least, rank}, findDigit);
  return {found[0], found[0], found[1]};
}

Window findRank(const Row &row, Int rank, const Team &team) {
  return team.isShared ? findRankByDigits(row, rank, team)
                       : findRankByHalving(row, rank, team);
}

Int locate(const Row &row, const Window &window) {
  Int zero = row.length.like(0);
  return forEachMatch(
      row, zero, row.length, {zero, window.before},
      [&](Int keys) { return (window.low <= keys) & (keys <= window.high); },
      [](Int at, const Ints &state) -> Ints {
        return {select(state[1] == 0, at, state[0]), state[1] - 1};
      })[0];
}

void collectAll(const Row &row, const Entries &to, const Team &team) {
  team.run(row.length, [&](Int, Int begin, Int end) {
    forEach(begin, end, [&](Int i) { to.set(i, row.keys[i], i); });
  });
}

void collectUpTo(const Row &row, const Window &last, const Entries &to) {
  Int zero = row.length.like(0);
  // A key that is not kept is overwritten, or stays just past the others.
  forEachMatch(
      row, zero, row.length, {zero, last.before},
      [&](Int keys) { return keys <= last.high; },
      [&](Int at, const Ints &state) -> Ints {
        Int count = state[0], ties = state[1], key = row.keys[at];
        to.set(count, key, at);
        Int isBelow = key < last.low, isKept = isBelow | (zero <= ties);
        return {count + toIndex(isKept), ties - toIndex(!isBelow)};
      });
}

//===----------------------------------------------------------------------===//
// Sorting
//===----------------------------------------------------------------------===//

static void moveEntries(const Entries &from, const Entries &to,
                        const Ints &places) {
  Ints entries;
  for (int64_t i : llvm::seq(std::ssize(places)))
    entries.push_back(from.get(places[0].like(i)));
  for (auto [place, entry] : llvm::zip(places, entries))
    to.set(place, entry);
}

void sortByCounting(const Entries &from, const Entries &to, Int count,
                    int64_t lanes) {
  KernelBuilder &builder = *count.builder;
  Type type = getElementTypeOrSelf(from.words.memory);
  int64_t most = getConstantIntValue(count.value).value_or(kMaxKeysAtOnce);
  int64_t width = std::clamp<int64_t>(llvm::PowerOf2Ceil(most), 2, 2 * lanes);
  Int zero = count.like(0);
  Array places{builder.allocateScratch(width, type), zero};

  // The place of a key is the number of keys that go before it.
  forEach(zero, divideCeil(count, width), [&](Int block) {
    Int begin = block * width, end = min(begin + width, count);
    Int own = from.getKeys(begin, width);
    Ints found = {broadcast(own.like(0), width)};
    auto add = [&](Int first, Int last, function_ref<Int(Int, Int)> precedes) {
      found = forEach(first, last, 1, found, [&](Int j, const Ints &sums) {
        return Ints{sums[0] + convert(precedes(from.getKey(j), j), type)};
      });
    };
    add(zero, begin, [&](Int key, Int) { return key <= own; });
    add(begin, end, [&](Int key, Int j) {
      Int isEarlier = convert(j - begin, type) < getLanes(builder, type, width);
      return (key < own) | ((key == own) & isEarlier);
    });
    add(end, count, [&](Int key, Int) { return key < own; });
    places.set(0, found[0]);
    forEachBatch(begin, end, [&](Int first, int64_t size) {
      Int own = places.load(first - begin, size);
      moveEntries(from + first, to,
                  llvm::map_to_vector<4>(unpack(own), toIndex));
    });
  });
}

Int sortByDigits(const Row &row, const Entries &entries, Int room, Int count,
                 const Team &team) {
  // Small integers and 16-bit floats have few digits above the least key.
  auto [least, most] = findRange(row, team);
  Int passes = divideCeil(countBits(most - least), kSortDigitBits);
  Int zero = count.like(0), chunks = team.countChunks(count);
  int64_t digits = 1 << kSortDigitBits;
  int64_t stride = getCounterStride(kSortDigitBits);

  forEach(zero, passes, [&](Int pass) {
    Entries from = entries + (pass & 1) * room;
    Entries to = entries + ((pass + 1) & 1) * room;
    Int shift = convert(pass * kSortDigitBits, least.getElementType());
    auto countDigits = [&](const Array &counters, Int first, int64_t size) {
      Int own = ((from.getKeys(first, size) - least) >> shift) & (digits - 1);
      return llvm::map_to_vector<4>(unpack(own), [&](Int digit) {
        return increment(counters, toIndex(digit));
      });
    };
    team.run(count, [&](Int chunk, Int begin, Int end) {
      Array counters = team.counters + chunk * stride;
      clearCounters(counters, kSortDigitBits);
      forEachBatch(begin, end, [&](Int first, int64_t size) {
        countDigits(counters, first, size);
      });
    });
    // Each count becomes the place of the chunk's first entry with that digit.
    Ints none = {convert(zero, count.builder->getI64Type())};
    forEach(zero, zero + digits, 1, none, [&](Int digit, const Ints &before) {
      return forEach(zero, chunks, 1, before, [&](Int chunk, const Ints &sum) {
        Int at = chunk * stride + digit, own = team.counters[at];
        team.counters.set(at, sum[0]);
        return Ints{sum[0] + own};
      });
    });
    team.run(count, [&](Int chunk, Int begin, Int end) {
      Array places = team.counters + chunk * stride;
      forEachBatch(begin, end, [&](Int first, int64_t size) {
        moveEntries(from + first, to, countDigits(places, first, size));
      });
    });
  });
  return (passes & 1) * room;
}

void sortByMinima(const Row &row, Int count, const SortedRow &to) {
  Type type = getElementTypeOrSelf(row.keys.memory);
  int64_t width = countKeysAtOnce(row), bits = type.getIntOrFloatBitWidth();
  Int zero = count.like(0),
      most = convert(zero, type).like(llvm::maxIntN(bits));
  // The least of what `get` gives for each key and its position.
  auto findLeast = [&](function_ref<Int(Int, Int)> get) {
    Ints lanes =
        forEachVector(row, zero, row.length, most, {broadcast(most, width)},
                      [&](Int keys, Int at, Int, const Ints &least) -> Ints {
                        Int positions = getLanes(*at.builder, type, width) +
                                        convert(at, type);
                        return {min(least[0], get(keys, positions))};
                      });
    return reduce(CombiningKind::MINSI, lanes[0]);
  };
  Ints before = {most.like(llvm::minIntN(bits)), most.like(-1)};
  forEach(zero, count, 1, before, [&](Int i, const Ints &last) -> Ints {
    auto isLeft = [&](Int keys, Int positions) {
      Int isGreater = last[0] < keys, ties = keys == last[0];
      return isGreater | (ties & (last[1] < positions));
    };
    Int key = findLeast([&](Int keys, Int positions) {
      return select(isLeft(keys, positions), keys, most);
    });
    Int after = select(key == last[0], last[1], -1);
    Int position = findLeast([&](Int keys, Int positions) {
      Int isEqual = keys == key;
      return select(isEqual & (after < positions), positions, most);
    });
    to.set(i, key, position);
    return {key, position};
  });
}

namespace {
/// The smallest keys so far, with the largest of them on top.
struct Heap {
  struct Node {
    Int key, position;
  };

  Node get(Int i) const { return {nodes.keys[i], toIndex(nodes.positions[i])}; }
  void set(Int i, const Node &node) const {
    nodes.set(i, node.key, node.position);
  }
  static Int precedes(const Node &a, const Node &b) {
    Int isSmaller = a.key < b.key, ties = a.key == b.key;
    return isSmaller | (ties & (a.position < b.position));
  }

  /// Puts `node` at `hole`, or as far below as it belongs in `size` nodes.
  void sink(const Node &node, Int hole, Int size) const {
    // Reading the last node in place of a missing one spares a branch.
    auto findChild = [&](Int parent) {
      Int left = min(parent * 2 + 1, size - 1), right = min(left + 1, size - 1);
      Node first = get(left);
      return select(precedes(first, get(right)), right, left);
    };
    Ints found = repeatWhile(
        {hole, findChild(hole)},
        [&](const Ints &now) {
          Int exists = now[0] * 2 + 1 < size;
          return exists & precedes(node, get(now[1]));
        },
        [&](const Ints &now) -> Ints {
          set(now[0], get(now[1]));
          return {now[1], findChild(now[1])};
        });
    set(found[0], node);
  }

  SortedRow nodes;
};
} // namespace

void sortByHeap(const Row &row, Int count, const SortedRow &to) {
  Heap heap{to};
  Int top = count.like(0);
  forEach(top, count, [&](Int done) {
    Int i = count - 1 - done;
    Heap::Node node{row.keys[i], i};
    heap.set(i, node);
    heap.sink(node, i, count);
  });
  forEachMatch(
      row, count, row.length, {}, [&](Int keys) { return keys < to.keys[top]; },
      [&](Int i, const Ints &) {
        // An earlier lane may have lowered the top.
        Heap::Node node{row.keys[i], i};
        when(node.key < to.keys[top], [&] { heap.sink(node, top, count); });
        return Ints();
      });
  forEach(top + 1, count, [&](Int taken) {
    Int rest = count - taken;
    Heap::Node displaced = heap.get(rest);
    heap.set(rest, heap.get(top));
    heap.sink(displaced, top, rest);
  });
}

} // namespace ingle::te::code
