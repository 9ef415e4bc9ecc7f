//===- WeightStreamer.cpp - Lend weights within a memory budget -----------===//

#include "WeightStreamer.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"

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

bool Streamer::makeRoom(size_t size) {
  size += store.getSlotBytes();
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

std::optional<Streamer::Entries::iterator> Streamer::pin(size_t weight,
                                                         bool isAhead) {
  std::span<const std::byte> part = parts[weight];
  if (auto found = entries.find(getKey(part)); found != entries.end()) {
    auto entry = found->second;
    if (entry->pins++ == 0) {
      idleSize -= entry->size;
      pinned.splice(pinned.end(), idle, entry);
    }
    return entry;
  }
  size_t size = getLoanSize(program, *function, weight, std::nullopt);
  if (!makeRoom(size))
    return std::nullopt;
  auto entry = pinned.insert(
      pinned.end(), {part, size, store.fetch(part, isAhead), /*pins=*/1});
  entries.emplace(getKey(part), entry);
  used += size;
  return entry;
}

void Streamer::unpin(Entries::iterator entry) {
  if (--entry->pins > 0)
    return;
  idleSize += entry->size;
  idle.splice(idle.end(), pinned, entry);
}

//===----------------------------------------------------------------------===//
// What comes next
//===----------------------------------------------------------------------===//

/// Moves past the loan that is beginning, and those that a branch has skipped.
/// A loop's later iterations find none.
void Streamer::advance(size_t weight, bool isForRows) {
  const std::vector<Loan> &loans = function->loans;
  auto found = std::find_if(
      loans.begin() + nextLoan, loans.end(), [&](const Loan &loan) {
        return loan.weight == weight && loan.rows.has_value() == isForRows;
      });
  if (found == loans.end())
    return;
  nextLoan = found - loans.begin() + 1;
  nextUnexpected = std::max(nextUnexpected, nextLoan);
  for (; !expected.empty() && expected.front().first < nextLoan;
       expected.pop_front()) {
    expectedSize -= expected.front().second->size;
    unpin(expected.front().second);
  }
}

void Streamer::lookAhead() {
  for (; nextUnexpected < function->loans.size() &&
         expectedSize < kLookAheadSize && expected.size() < kMaxMappings / 2;
       ++nextUnexpected) {
    const Loan &loan = function->loans[nextUnexpected];
    if (loan.rows)
      continue;
    std::optional<Entries::iterator> entry = pin(loan.weight, /*isAhead=*/true);
    if (!entry)
      return;
    expected.emplace_back(nextUnexpected, *entry);
    expectedSize += (*entry)->size;
  }
}

void Streamer::stopExpectingLast() {
  auto [loan, entry] = expected.back();
  expected.pop_back();
  nextUnexpected = loan;
  expectedSize -= entry->size;
  unpin(entry);
}

void Streamer::giveUpMore(size_t size) {
  if (!expected.empty())
    return stopExpectingLast();
  if (store.trimSlots())
    return;
  if (store.getSlotBytes() == 0 &&
      std::ranges::none_of(function->loans, &Loan::rowsVary))
    throw Error("the library holds more weights at once than it describes, "
                "and the memory budget has no room for them");
  size_t lack = used - idleSize + store.getSlotBytes() + size - capacity;
  throw Error("the memory budget is at least " + std::to_string(lack) +
              " bytes too small for a call of this size; raise it, or pass "
              "smaller inputs");
}

void Streamer::giveWayToSlots() {
  while (!makeRoom(0))
    giveUpMore(0);
}

//===----------------------------------------------------------------------===//
// Loans
//===----------------------------------------------------------------------===//

void Streamer::begin(const Function &next) {
  while (!held.empty())
    release(held.back().weight);
  while (!expected.empty())
    stopExpectingLast();
  function = &next;
  parts = program.getWeights(next);
  nextLoan = nextUnexpected = 0;
  // A call that did not fit has left its slots too large.
  giveWayToSlots();
  lookAhead();
}

const void *Streamer::get(size_t index) {
  advance(index, /*isForRows=*/false);
  return lendWhole(index);
}

const void *Streamer::lendWhole(size_t index) {
  Held &loan = held.emplace_back(Held{index, std::nullopt, {}});
  for (loan.entry = pin(index); !loan.entry; loan.entry = pin(index))
    giveUpMore(getLoanSize(program, *function, index, std::nullopt));
  lookAhead();
  return store.await(*(*loan.entry)->weight, function->weights[index].name);
}

const void *Streamer::getRows(size_t index, std::span<const int64_t> rows) {
  advance(index, /*isForRows=*/true);
  std::vector<int64_t> sorted(rows.begin(), rows.end());
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  size_t size = getLoanSize(program, *function, index, sorted.size());
  if (size == getLoanSize(program, *function, index, std::nullopt))
    return lendWhole(index);
  while (!makeRoom(size))
    giveUpMore(size);
  std::span<const std::byte> part = parts[index];
  Held &loan =
      held.emplace_back(Held{index, std::nullopt, Mapping(part.size()), size});
  used += size;
  lookAhead();

  int64_t extent = function->weights[index].shape[0];
  size_t rowSize = part.size() / extent;
  std::byte *table = loan.rows.bytes().data();
  for (int64_t row : sorted)
    if (row >= 0 && row < extent)
      program.weightsFile().read(part.subspan(row * rowSize, rowSize),
                                 table + row * rowSize);
  return table;
}

void Streamer::release(size_t index) noexcept {
  // A loop may look up rows of a table that it also holds whole.
  auto loan =
      std::ranges::find(held.rbegin(), held.rend(), index, &Held::weight);
  if (loan == held.rend())
    return;
  if (loan->entry)
    unpin(*loan->entry);
  used -= loan->rowsSize;
  held.erase(std::next(loan).base());
}
