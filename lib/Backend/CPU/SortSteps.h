//===- SortSteps.h - The algorithms that a sort is made of ------*- C++ -*-===//
//
// Each works on one row of keys, and is stable. Sort.cpp chooses among them.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_SORTSTEPS_H
#define INGLE_LIB_BACKEND_CPU_SORTSTEPS_H

#include "IntegerCode.h"

namespace ingle::te::code {

/// The most keys that a step takes at once.
inline constexpr int64_t kMaxKeysAtOnce = 32;

struct Row {
  Array keys;
  Int length;
  /// How many keys a vector register holds.
  int64_t lanes;
};

/// Keys in memory, each followed by its position in the row. Positions have the
/// keys' type, and no sign.
struct Entries {
  Int getKey(Int i) const { return words[i * 2]; }
  Int getKeys(Int first, int64_t count) const;
  Int getPosition(Int i) const { return toIndex(words[i * 2 + 1]); }
  void set(Int i, Int key, Int position) const;
  /// A whole entry, as a vector.
  Int get(Int i) const { return words.load(i * 2, 2); }
  void set(Int i, Int entry) const { words.set(i * 2, entry); }
  Entries operator+(Int count) const { return {words + count * 2}; }

  Array words;
};

/// A row of a sort's results.
struct SortedRow {
  void set(Int i, Int key, Int position) const;

  Array keys, positions;
};

/// The threads that work on a row: the current one, or all of them. They cut it
/// into chunks by its length alone.
struct Team {
  /// The elements that `counters` must have.
  Int countCounters(Int length, bool selects) const;
  Int countChunks(Int length) const;
  /// Runs `body` with the number, the start and the end of each chunk.
  void run(Int length, llvm::function_ref<void(Int, Int, Int)> body) const;

  bool isShared;
  /// Memory for the steps, whose elements are i64.
  Array counters = {};
};

/// Where the key of some rank is: among the keys from `low` to `high`, which
/// are all equal, it has `before` others before it in the row.
struct Window {
  Int low, high, before;
};

Window findRank(const Row &row, Int rank, const Team &team);
/// The position of the key that a window has been found for.
Int locate(const Row &row, const Window &window);

/// These keep the order of the row.
void collectAll(const Row &row, const Entries &to, const Team &team);
void collectUpTo(const Row &row, const Window &last, const Entries &to);

/// Takes count * count / lanes steps. It reads up to kMaxKeysAtOnce entries
/// past the last.
void sortByCounting(const Entries &from, const Entries &to, Int count,
                    int64_t lanes);
/// A radix sort of some entries of `row`, which moves them to and fro between
/// `entries` and `entries + room`. Returns 0 or `room`, for where they end up.
Int sortByDigits(const Row &row, const Entries &entries, Int room, Int count,
                 const Team &team);
/// Takes the least key that is left, `count` times, with no branch and no other
/// memory. The row's positions must fit in a key.
void sortByMinima(const Row &row, Int count, const SortedRow &to);
/// Finds the `count` smallest keys in O(length * log(count)) steps at worst,
/// and needs no other memory. `count` is at least 1.
void sortByHeap(const Row &row, Int count, const SortedRow &to);

} // namespace ingle::te::code

#endif // INGLE_LIB_BACKEND_CPU_SORTSTEPS_H
