//===- WeightStreamer.cpp - Weights within a memory budget ----------------===//

#include "WeightStreamer.h"

#include "ingle/Runtime/Error.h"

#include <algorithm>

using namespace ingle::runtime;

/// Enough to keep a disk busy. More would only push out weights that can stay.
static constexpr size_t kLookAheadSize = size_t(32) << 20;
/// Linux allows a process about 65,000 mappings.
static constexpr size_t kMaxMappings = 8192;

//===----------------------------------------------------------------------===//
// What is in the store
//===----------------------------------------------------------------------===//

static auto getKey(std::span<const std::byte> part) {
  return std::pair(part.data(), part.size());
}

size_t WeightStreamer::getSize(size_t weight,
                               std::optional<size_t> rows) const {
  return store.getSize(function->weights[weight], parts[weight], rows);
}

bool WeightStreamer::makeRoom(size_t size) {
  size += buffers.size();
  if (used - idleSize + size > capacity)
    return false;
  while (!idle.empty() &&
         (used + size > capacity || entries.size() >= kMaxMappings)) {
    Entry &last = idle.back();
    store.drop(last.weight);
    used -= last.size;
    idleSize -= last.size;
    entries.erase(getKey(last.part));
    idle.pop_back();
  }
  return true;
}

std::optional<WeightStreamer::Entries::iterator>
WeightStreamer::pin(size_t weight, bool isAhead) {
  std::span<const std::byte> part = parts[weight];
  if (auto found = entries.find(getKey(part)); found != entries.end()) {
    auto entry = found->second;
    if (entry->pins++ == 0) {
      idleSize -= entry->size;
      pinned.splice(pinned.end(), idle, entry);
    }
    return entry;
  }
  size_t size = getSize(weight);
  if (!makeRoom(size))
    return std::nullopt;
  auto entry = pinned.insert(
      pinned.end(), {part, size, store.fetch(part, isAhead), /*pins=*/1});
  entries.emplace(getKey(part), entry);
  used += size;
  return entry;
}

void WeightStreamer::unpin(Entries::iterator entry) {
  if (--entry->pins > 0)
    return;
  idleSize += entry->size;
  idle.splice(idle.end(), pinned, entry);
}

//===----------------------------------------------------------------------===//
// What comes next
//===----------------------------------------------------------------------===//

/// Moves past the live range that is beginning, and those that a branch has
/// skipped. A loop's later iterations find none.
void WeightStreamer::advance(size_t weight, bool isForRows) {
  const std::vector<LiveRange> &ranges = function->liveRanges;
  auto found = std::find_if(
      ranges.begin() + nextRange, ranges.end(), [&](const LiveRange &range) {
        return range.weight == weight && range.rows.has_value() == isForRows;
      });
  if (found == ranges.end())
    return;
  nextRange = found - ranges.begin() + 1;
  nextUnexpected = std::max(nextUnexpected, nextRange);
  for (; !expected.empty() && expected.front().first < nextRange;
       expected.pop_front()) {
    expectedSize -= expected.front().second->size;
    unpin(expected.front().second);
  }
}

void WeightStreamer::lookAhead() {
  for (; nextUnexpected < function->liveRanges.size() &&
         expectedSize < kLookAheadSize && expected.size() < kMaxMappings / 2;
       ++nextUnexpected) {
    const LiveRange &range = function->liveRanges[nextUnexpected];
    if (range.rows)
      continue;
    std::optional<Entries::iterator> entry =
        pin(range.weight, /*isAhead=*/true);
    if (!entry)
      return;
    expected.emplace_back(nextUnexpected, *entry);
    expectedSize += (*entry)->size;
  }
}

void WeightStreamer::stopExpectingLast() {
  auto [range, entry] = expected.back();
  expected.pop_back();
  nextUnexpected = range;
  expectedSize -= entry->size;
  unpin(entry);
}

void WeightStreamer::giveUpMore(size_t size) {
  if (!expected.empty())
    return stopExpectingLast();
  if (buffers.trim())
    return;
  if (buffers.size() == 0 &&
      std::ranges::none_of(function->liveRanges, &LiveRange::rowsVary))
    throw Error("the library holds more weights at once than it describes, "
                "and the memory budget has no room for them");
  size_t lack = used - idleSize + buffers.size() + size - capacity;
  throw Error("the memory budget is at least " + std::to_string(lack) +
              " bytes too small for a call of this size; raise it, or pass "
              "smaller inputs");
}

void WeightStreamer::giveWayToBuffers() {
  while (!makeRoom(0))
    giveUpMore(0);
}

//===----------------------------------------------------------------------===//
// Live ranges
//===----------------------------------------------------------------------===//

void WeightStreamer::begin(const Function &next) {
  while (!held.empty())
    release(held.back().weight);
  while (!expected.empty())
    stopExpectingLast();
  function = &next;
  parts = weights.getParts(next);
  nextRange = nextUnexpected = 0;
  // A call that did not fit has left its dynamic buffers too large.
  giveWayToBuffers();
  lookAhead();
}

const void *WeightStreamer::get(size_t index) {
  advance(index, /*isForRows=*/false);
  return getWhole(index);
}

const void *WeightStreamer::getWhole(size_t index) {
  Held &range = held.emplace_back(Held{index, std::nullopt, {}});
  for (range.entry = pin(index); !range.entry; range.entry = pin(index))
    giveUpMore(getSize(index));
  lookAhead();
  return store.await(*(*range.entry)->weight, function->weights[index].name);
}

const void *WeightStreamer::getRows(size_t index,
                                    std::span<const int64_t> rows) {
  advance(index, /*isForRows=*/true);
  std::vector<int64_t> sorted(rows.begin(), rows.end());
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  size_t size = getSize(index, sorted.size());
  if (size == getSize(index))
    return getWhole(index);
  while (!makeRoom(size))
    giveUpMore(size);
  std::span<const std::byte> part = parts[index];
  Held &range =
      held.emplace_back(Held{index, std::nullopt, Mapping(part.size()), size});
  used += size;
  lookAhead();

  int64_t extent = function->weights[index].shape[0];
  size_t rowSize = part.size() / extent;
  std::byte *table = range.rows.bytes().data();
  for (int64_t row : sorted)
    if (row >= 0 && row < extent)
      weights.file().read(part.subspan(row * rowSize, rowSize),
                          table + row * rowSize);
  return table;
}

void WeightStreamer::release(size_t index) noexcept {
  // A loop may look up rows of a table that it also holds whole.
  auto range =
      std::ranges::find(held.rbegin(), held.rend(), index, &Held::weight);
  if (range == held.rend())
    return;
  if (range->entry)
    unpin(*range->entry);
  used -= range->rowsSize;
  held.erase(std::next(range).base());
}
