//===- MappedStore.h - Streamed weights on the host -------------*- C++ -*-===//
//
// Each weight gets a mapping of its own, which costs no copy. One mapping of
// the whole file would not do: a fault there brings in megabytes of the weights
// around it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_MAPPEDSTORE_H
#define INGLE_LIB_RUNTIME_MAPPEDSTORE_H

#include "Streamer.h"

namespace ingle::runtime {

struct MappedWeight : WeightStore::Copy {
  explicit MappedWeight(Mapping mapping) : mapping(std::move(mapping)) {}

  Mapping mapping;
  std::atomic<bool> isResident = false;
};

/// A thread that makes mappings resident, in the order in which it gets them.
class ReadAhead {
public:
  ~ReadAhead();
  void add(const std::shared_ptr<MappedWeight> &weight);

private:
  void serve();

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::weak_ptr<MappedWeight>> queue;
  bool isStopping = false;
  std::thread thread;
};

class MappedStore : public WeightStore {
public:
  MappedStore(const MappedFile &file, Slots &slots)
      : file(file), slots(slots) {}

  std::shared_ptr<Copy> fetch(std::span<const std::byte> part,
                              bool isAhead) override;
  const void *await(Copy &copy, const std::string &name) override;
  void drop(const std::shared_ptr<Copy> &copy) override;
  size_t getSlotBytes() const override { return slots.size(); }
  bool trimSlots() override { return slots.trim(); }

private:
  const MappedFile &file;
  Slots &slots;
  ReadAhead readAhead;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_MAPPEDSTORE_H
