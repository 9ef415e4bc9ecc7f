//===- WeightStreamer.cpp - Weights within a memory budget ----------------===//

#include "WeightStreamer.h"

#include "ingle/Runtime/Error.h"

#include <algorithm>

using namespace ingle::runtime;

/// Enough to keep a disk busy. More would only push out weights that can stay.
static constexpr size_t kLookAheadSize = size_t(32) << 20;
/// Linux allows a process about 65,000 mappings.
static constexpr size_t kMaxMappings = 8192;
/// A smaller row is copied in less time than it takes to map it.
static constexpr size_t kLeastMappedRowSize = size_t(64) << 10;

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

WeightStreamer::Entries::iterator WeightStreamer::chooseEvicted() {
  if (idleRows.empty())
    return std::prev(idle.end());
  // The rows of the last call may be next in the cycle.
  return idleRows.front().lastCall + 1 < calls ? idleRows.begin()
                                               : std::prev(idleRows.end());
}

bool WeightStreamer::makeRoom(size_t size) {
  size += buffers.size();
  if (used - idleSize + size > capacity)
    return false;
  while (!(idle.empty() && idleRows.empty()) &&
         (used + size > capacity || entries.size() >= kMaxMappings)) {
    auto evicted = chooseEvicted();
    if (evicted->weight)
      store.drop(evicted->weight);
    used -= evicted->size;
    idleSize -= evicted->size;
    entries.erase(getKey(evicted->part));
    getIdleList(*evicted).erase(evicted);
  }
  return true;
}

std::optional<WeightStreamer::Entries::iterator>
WeightStreamer::pinPresent(std::span<const std::byte> part) {
  auto found = entries.find(getKey(part));
  if (found == entries.end())
    return std::nullopt;
  auto entry = found->second;
  if (entry->pins++ == 0) {
    idleSize -= entry->size;
    pinned.splice(pinned.end(), getIdleList(*entry), entry);
  }
  return entry;
}

WeightStreamer::Entries::iterator WeightStreamer::addPinned(Entry entry) {
  auto added = pinned.insert(pinned.end(), std::move(entry));
  added->pins = 1;
  entries.emplace(getKey(added->part), added);
  used += added->size;
  return added;
}

std::optional<WeightStreamer::Entries::iterator>
WeightStreamer::pin(size_t weight, bool isAhead) {
  std::span<const std::byte> part = parts[weight];
  if (auto entry = pinPresent(part))
    return entry;
  size_t size = getSize(weight);
  if (!makeRoom(size))
    return std::nullopt;
  return addPinned({part, size, store.fetch(part, isAhead)});
}

std::span<const std::byte> WeightStreamer::getRow(size_t weight,
                                                  size_t row) const {
  size_t size = parts[weight].size() / function->weights[weight].shape[0];
  return parts[weight].subspan(row * size, size);
}

WeightStreamer::Entries::iterator WeightStreamer::addRow(size_t weight,
                                                         size_t row) {
  std::weak_ptr<SparseMapping> &shared = tables[parts[weight].data()];
  std::shared_ptr<SparseMapping> table = shared.lock();
  if (!table)
    shared = table =
        std::make_shared<SparseMapping>(weights.file().map(parts[weight]));
  std::span<const std::byte> part = getRow(weight, row);
  auto mapped = std::make_unique<MappedRow>(
      std::move(table), part.data() - parts[weight].data(), part.size());
  return addPinned(
      {part, getSize(weight, 1), /*weight=*/nullptr, std::move(mapped)});
}

void WeightStreamer::unpin(Entries::iterator entry) {
  entry->lastCall = calls;
  if (--entry->pins > 0)
    return;
  idleSize += entry->size;
  Entries &list = getIdleList(*entry);
  list.splice(list.end(), pinned, entry);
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
  ++calls;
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
  Held &range = held.emplace_back(Held{index, {}, {}});
  std::optional<Entries::iterator> entry;
  for (entry = pin(index); !entry; entry = pin(index))
    giveUpMore(getSize(index));
  range.entries.push_back(*entry);
  lookAhead();
  return store.await(*(*entry)->weight, function->weights[index].name);
}

const void *WeightStreamer::mapRows(size_t index,
                                    std::span<const int64_t> rows) {
  Held &range = held.emplace_back(Held{index, {}, {}});
  // Those that are present come first, so that none is evicted for another.
  std::vector<int64_t> absent;
  for (int64_t row : rows)
    if (auto entry = pinPresent(getRow(index, row)))
      range.entries.push_back(*entry);
    else
      absent.push_back(row);
  size_t size = absent.size() * getSize(index, 1);
  while (!makeRoom(size))
    giveUpMore(size);
  for (int64_t row : absent)
    range.entries.push_back(addRow(index, row));
  lookAhead();
  for (auto entry : range.entries)
    entry->row->await(weights.file(), entry->part,
                      function->weights[index].name);
  return range.entries.front()->row->getTable();
}

const void *WeightStreamer::copyRows(size_t index,
                                     std::span<const int64_t> rows) {
  size_t size = getSize(index, rows.size());
  while (!makeRoom(size))
    giveUpMore(size);
  std::span<const std::byte> whole = parts[index];
  Held &range = held.emplace_back(Held{index, {}, Mapping(whole.size()), size});
  used += size;
  lookAhead();

  std::byte *table = range.rows.bytes().data();
  for (int64_t row : rows) {
    std::span<const std::byte> part = getRow(index, row);
    weights.file().read(part, table + (part.data() - whole.data()));
  }
  return table;
}

const void *WeightStreamer::getRows(size_t index,
                                    std::span<const int64_t> rows) {
  advance(index, /*isForRows=*/true);
  const Shape &shape = function->weights[index].shape;
  if (shape.empty())
    return getWhole(index);
  std::vector<int64_t> sorted(rows.begin(), rows.end());
  std::erase_if(sorted,
                [&](int64_t row) { return row < 0 || row >= shape[0]; });
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  if (getSize(index, sorted.size()) == getSize(index))
    return getWhole(index);
  return sorted.empty() || getRow(index, 0).size() < kLeastMappedRowSize
             ? copyRows(index, sorted)
             : mapRows(index, sorted);
}

void WeightStreamer::release(size_t index) noexcept {
  // A loop may look up rows of a table that it also holds whole.
  auto range =
      std::ranges::find(held.rbegin(), held.rend(), index, &Held::weight);
  if (range == held.rend())
    return;
  for (auto entry : range->entries)
    unpin(entry);
  used -= range->rowsSize;
  held.erase(std::next(range).base());
}
