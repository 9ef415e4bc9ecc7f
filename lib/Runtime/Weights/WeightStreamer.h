//===- WeightStreamer.h - Weights within a memory budget --------*- C++ -*-===//
//
// Calls read the weights in a cycle, so the one that was used last is needed
// again last, and is the first to go. Those from the start of a call thus stay,
// and the rest stream through the room that is left.
//
// Large rows, such as the experts of a mixture, are kept one by one. A call may
// not need them again, so they go before any whole weight does. Of those, the
// first to go are the ones that calls have stopped asking for.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTSTREAMER_H
#define INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTSTREAMER_H

#include "MappedRow.h"
#include "PackedWeights.h"
#include "TrimmableMemory.h"
#include "WeightSource.h"

#include <deque>
#include <list>

namespace ingle::runtime {

/// The memory that a budget bounds: the host's, or a device's.
class WeightStore {
public:
  /// Holds the memory of one weight.
  struct Copy {
    virtual ~Copy() = default;
  };

  virtual ~WeightStore() = default;
  /// The memory that a weight takes while `rows` of it, or all of it, are live.
  virtual size_t getSize(const TensorInfo &info,
                         std::span<const std::byte> part,
                         std::optional<size_t> rows) const = 0;
  /// Begins to bring in a part of the weights file, which is needed at once
  /// unless it `isAhead`.
  virtual std::shared_ptr<Copy> fetch(std::span<const std::byte> part,
                                      bool isAhead) = 0;
  /// Returns the data, which the code may read from now on.
  virtual const void *await(Copy &copy, const std::string &name) = 0;
  /// Comes just before a copy is given up for its room.
  virtual void drop(const std::shared_ptr<Copy> &copy) = 0;
};

/// Serves one instance, and so one call at a time.
class WeightStreamer : public WeightSource {
public:
  /// `capacity` bounds the weights in `store` and the dynamic `buffers`
  /// together.
  WeightStreamer(const PackedWeights &weights, WeightStore &store,
                 TrimmableMemory &buffers, size_t capacity)
      : weights(weights), store(store), buffers(buffers), capacity(capacity) {}

  /// Comes before each call. It takes back what a failed one left unreleased.
  void begin(const Function &next);

  const void *get(size_t index) override;
  const void *getRows(size_t index, std::span<const int64_t> rows) override;
  void release(size_t index) noexcept override;
  void giveWayToBuffers() override;

private:
  /// A weight that is in the store, or else one large row of a weight.
  struct Entry {
    std::span<const std::byte> part;
    size_t size;
    std::shared_ptr<WeightStore::Copy> weight;
    std::unique_ptr<MappedRow> row = nullptr;
    /// The live ranges, present and expected, that keep it from `idle`.
    int pins = 0;
    /// The number of the last call that has held it.
    size_t lastCall = 0;
  };
  using Entries = std::list<Entry>;

  /// What a live range holds: a whole weight, some large rows, or else a copy
  /// of some small ones.
  struct Held {
    size_t weight;
    std::vector<Entries::iterator> entries;
    Mapping rows;
    size_t rowsSize = 0;
  };

  /// Each of these returns nothing, or false, if the idle weights cannot give
  /// up enough room.
  bool makeRoom(size_t size);
  std::optional<Entries::iterator> pin(size_t weight, bool isAhead = false);
  /// Nothing if no entry has this part of the file.
  std::optional<Entries::iterator> pinPresent(std::span<const std::byte> part);
  /// These take room that has been made, and pin what they add.
  Entries::iterator addPinned(Entry entry);
  Entries::iterator addRow(size_t weight, size_t row);
  void unpin(Entries::iterator entry);
  Entries &getIdleList(const Entry &entry) {
    return entry.row ? idleRows : idle;
  }
  Entries::iterator chooseEvicted();

  void advance(size_t weight, bool isForRows);
  void lookAhead();
  void stopExpectingLast();
  /// Gives up something that is only kept for speed, in order to make room for
  /// `size` more bytes. Throws if nothing is left.
  void giveUpMore(size_t size);
  const void *getWhole(size_t index);
  /// These take distinct rows that the weight has.
  const void *mapRows(size_t index, std::span<const int64_t> rows);
  const void *copyRows(size_t index, std::span<const int64_t> rows);
  std::span<const std::byte> getRow(size_t weight, size_t row) const;
  size_t getSize(size_t weight,
                 std::optional<size_t> rows = std::nullopt) const;

  const PackedWeights &weights;
  WeightStore &store;
  TrimmableMemory &buffers;
  size_t capacity;
  /// The memory of all entries and rows, and that of the idle entries alone.
  size_t used = 0, idleSize = 0;
  /// The one that was released last is at the back.
  Entries pinned, idle, idleRows;
  /// By where each starts in the file, and its size.
  std::map<std::pair<const std::byte *, size_t>, Entries::iterator> entries;

  /// By where its weight starts in the file: the mapping that rows share.
  std::map<const std::byte *, std::weak_ptr<SparseMapping>> tables;

  size_t calls = 0;
  const Function *function = nullptr;
  std::span<const std::span<const std::byte>> parts;
  std::vector<Held> held;
  /// The first live range that has not begun, and the first that is not
  /// expected.
  size_t nextRange = 0, nextUnexpected = 0;
  /// The live ranges whose weights have been fetched ahead of time, and their
  /// size.
  std::deque<std::pair<size_t, Entries::iterator>> expected;
  size_t expectedSize = 0;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTSTREAMER_H
