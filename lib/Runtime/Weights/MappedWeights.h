//===- MappedWeights.h - Weights on the host, streamed or not ---*- C++ -*-===//
//
// A streamed weight gets a mapping of its own, which costs no copy. One mapping
// of the whole file would not do: a fault there brings in megabytes of the
// weights around it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDWEIGHTS_H
#define INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDWEIGHTS_H

#include "WeightStreamer.h"

namespace ingle::runtime {

struct MappedWeight : WeightStore::Copy {
  MappedWeight(const MappedFile &file, std::span<const std::byte> part)
      : part(part), mapping(file.map(part)) {}

  std::span<const std::byte> part;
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

/// Lends a function's weights from the mapping of the whole file, as when there
/// is no budget. The pool checks those blocks that have not been read before.
class CheckedSource : public WeightSource {
public:
  CheckedSource(const Program &program, const Function &function,
                ThreadPool &pool)
      : file(program.weightsFile()), infos(function.weights),
        parts(program.getWeights(function)), pool(pool) {}

  const void *get(size_t index) override;
  const void *getRows(size_t index, std::span<const int64_t> rows) override;

private:
  const MappedFile &file;
  std::span<const TensorInfo> infos;
  std::span<const std::span<const std::byte>> parts;
  ThreadPool &pool;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDWEIGHTS_H
