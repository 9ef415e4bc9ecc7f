//===- Sort.cpp - The loops of a sort -------------------------------------===//
//
// A sort wants k of the n keys of each row, or the key of one rank:
//
//   k is tiny beside n   a heap, which most keys pass by as vectors
//   k is at most 4       the minimum of what is left, k times
//   one rank             a selection, and a search for where its key lies
//   k is up to half      a selection of the last key, then a sort of the k
//   otherwise            a sort of all n
//
// A sort counts the smaller keys if there are few, and is else a radix sort.
// Threads share out short rows, and work in their scratch memory. They take
// long rows one by one, together, in the workspace. Where sizes vary, the code
// makes these choices at run time. All ways give the same result.
//
//===----------------------------------------------------------------------===//

#include "SortSteps.h"
#include "Unscheduled.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Runtime/ABI.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace ingle::te::code {

/// Fewer keys do not pay for waking another thread.
constexpr int64_t kKeysPerItem = 1 << 11;
/// From this length on, threads gain by sharing a lone row.
constexpr int64_t kMinSharedKeys = 1 << 15;
/// A heap is best if it gets at most one in so many keys.
constexpr int64_t kKeysPerHeapNode = 128;
/// Up to so many keys, a pass for each beats a selection.
constexpr int64_t kMostMinima = 4;
/// Counting beats a selection, and a radix sort, up to so many vectors of keys.
constexpr int64_t kVectorsNotSelected = 8, kVectorsCounted = 24;

namespace {
class SortEmitter {
public:
  SortEmitter(KernelBuilder &builder, SortOp sort, const Target &target)
      : builder(builder), sort(sort),
        type(sort.getKeys().getType().getElementType()),
        lanes(target.vectorBytes / getElementBytes(type)),
        length(getSizes(sort.getKeys()).back()),
        count(getSizes(sort.getSorted()).back()),
        rows(getProduct(ArrayRef(getSizes(sort.getKeys())).drop_back())) {}

  void emit();

private:
  Int get(const Size &size) { return getIndex(builder, size); }
  Int isAtMost(const Size &a, const Size &b) {
    return code::isAtMost(builder, a, b);
  }
  Array getRow(Value tensor, Int row) {
    return {builder.flatten(builder.mapping.lookup(tensor)),
            row * get(getSizes(tensor).back())};
  }
  Row getKeys(Int row) {
    return {getRow(sort.getKeys(), row), get(length), lanes};
  }
  SortedRow getResults(Int row) {
    return {getRow(sort.getSorted(), row), getRow(sort.getPositions(), row)};
  }
  /// Whether a selection comes first, and so not all keys are sorted.
  Int selects() {
    Int isLong = isAtMost(kVectorsNotSelected * lanes + 1, length);
    return isLong & isAtMost(count * 2, length);
  }
  /// How many entries of a row are put in order.
  Int countEntries() { return select(selects(), get(count), get(length)); }

  Array allocateInWorkspace(Int size, Type element);
  void shareRows(bool needsScratch, function_ref<void(Int)> body);
  void emitRow(Int number, const Team &team, const Entries &entries, Int room);
  void emitShortRows(int64_t longest);
  void emitLongRows();

  KernelBuilder &builder;
  SortOp sort;
  Type type;
  int64_t lanes;
  Size length, count, rows;
};
} // namespace

Array SortEmitter::allocateInWorkspace(Int size, Type element) {
  std::optional<int64_t> known = getConstantIntValue(size.value);
  auto buffer = MemRefType::get(known.value_or(ShapedType::kDynamic), element);
  return {memref::AllocOp::create(builder, buffer,
                                  known ? Values() : Values{size.value}),
          get(0)};
}

void SortEmitter::shareRows(bool needsScratch, function_ref<void(Int)> body) {
  Int each = divideCeil(get(kKeysPerItem), get(length));
  auto runItem = [&](const IndexExpr &item) {
    Int first = each * Int{&builder, builder.materialize(item)};
    forEach(first, min(first + each, get(rows)), body);
  };
  builder.parallel(Size::of(divideCeil(get(rows), each).value), runItem,
                   needsScratch);
}

/// `entries` has two parts of `room` each.
void SortEmitter::emitRow(Int number, const Team &team, const Entries &entries,
                          Int room) {
  Row row = getKeys(number);
  SortedRow results = getResults(number);
  Int zero = get(0);
  if (sort.getRanks()) {
    Int rank = getRow(sort.getRanks(), number)[0];
    rank = min(toIndex(max(rank, 0)), row.length - 1);
    auto bySelection = [&] {
      return Ints{locate(row, findRank(row, rank, team))};
    };
    auto byCounting = [&] {
      collectAll(row, entries, team);
      sortByCounting(entries, entries + room, row.length, lanes);
      return Ints{(entries + room).getPosition(rank)};
    };
    Int at = (team.isShared ? bySelection()
                            : choose(selects(), bySelection, byCounting))[0];
    return results.set(zero, row.keys[at], at);
  }

  when(
      selects(),
      [&] { collectUpTo(row, findRank(row, get(count - 1), team), entries); },
      [&] { collectAll(row, entries, team); });
  Int kept = countEntries();
  auto byDigits = [&] {
    return Ints{sortByDigits(row, entries, room, kept, team)};
  };
  auto byCounting = [&] {
    sortByCounting(entries, entries + room, kept, lanes);
    return Ints{room};
  };
  Entries sorted =
      entries + (team.isShared ? byDigits()
                               : choose(kept <= kVectorsCounted * lanes,
                                        byCounting, byDigits))[0];
  team.run(get(count), [&](Int, Int begin, Int end) {
    forEach(begin, end, [&](Int i) {
      Int key = sorted.getKey(i);
      results.set(i, key, sorted.getPosition(i));
    });
  });
}

/// No row has more than `longest` entries to put in order.
void SortEmitter::emitShortRows(int64_t longest) {
  longest = getConstantIntValue(countEntries().value)
                .value_or(std::min(longest, length.getBounds().max));
  int64_t room = longest + kMaxKeysAtOnce;
  shareRows(/*needsScratch=*/true, [&](Int row) {
    Team team{/*isShared=*/false};
    Value counters = team.countCounters(get(length), /*selects=*/false).value;
    team.counters = {builder.allocateScratch(*getConstantIntValue(counters),
                                             builder.getI64Type()),
                     get(0)};
    Entries entries{{builder.allocateScratch(4 * room, type), get(0)}};
    emitRow(row, team, entries, get(room));
  });
}

void SortEmitter::emitLongRows() {
  Team team{/*isShared=*/true};
  team.counters =
      allocateInWorkspace(team.countCounters(get(length), mayHold(selects())),
                          builder.getI64Type());
  Int room = countEntries() + 1;
  Entries entries;
  if (!sort.getRanks())
    entries.words = allocateInWorkspace(room * 4, type);
  forEach(get(0), get(rows),
          [&](Int row) { emitRow(row, team, entries, room); });
}

void SortEmitter::emit() {
  // An entry is two words, there are two of each, and the counters need room.
  int64_t longest = abi::kScratchBytes / (4 * getElementBytes(type)) - 1024;
  Int isLong = isAtMost(longest + 1, length);
  Int isLone = isAtMost(rows, 1);
  Int isShared = isLong | (isLone & isAtMost(kMinSharedKeys, length));
  // Only a method has a workspace.
  auto function = sort->getParentOfType<func::FuncOp>();
  isShared = isShared & int64_t(function.isPublic());

  Int usesHeap = isShared.like(0);
  if (sort.getRanks()) {
    longest = kVectorsNotSelected * lanes;
  } else {
    usesHeap = isAtMost(count * kKeysPerHeapNode, length);
    usesHeap = usesHeap | (isLong & !isShared);
    if (type.isInteger(32))
      usesHeap = usesHeap | !isAtMost(length, UINT32_MAX);
  }
  auto byHeaps = [&] {
    shareRows(/*needsScratch=*/false, [&](Int row) {
      Row keys = getKeys(row);
      sortByHeap(keys, get(count), getResults(row));
    });
  };
  auto byEntries = [&] {
    when(isShared, [&] { emitLongRows(); }, [&] { emitShortRows(longest); });
  };
  auto byMinima = [&] {
    shareRows(/*needsScratch=*/false, [&](Int row) {
      Row keys = getKeys(row);
      sortByMinima(keys, get(count), getResults(row));
    });
  };
  bool wantsFew = !sort.getRanks() && count.isAtMost(kMostMinima);
  // A selection from an empty row has no key to give.
  Int hasWork = isAtMost(1, count * rows);
  when(hasWork & isAtMost(count, length), [&] {
    when(usesHeap, byHeaps, [&] { wantsFew ? byMinima() : byEntries(); });
  });
}

} // namespace ingle::te::code

StringRef te::findWhyNoThreads(SortOp sort) {
  Sizes rows = getSizes(sort.getKeys());
  Size length = rows.pop_back_val(), count = getSizes(sort.getSorted()).back();
  return getProduct(rows) == 1 && !sort.getRanks() &&
                 (count * code::kKeysPerHeapNode).isAtMost(length)
             ? "threads share the rows when a heap finds so few keys, and "
               "there is one row"
             : "";
}

void te::emitSortLoops(KernelBuilder &builder, SortOp sort,
                       const Target &target) {
  code::SortEmitter(builder, sort, target).emit();
}
