//===- MappedWeights.h - Weights on the host, streamed or not ---*- C++ -*-===//
//
// A streamed weight gets a mapping of its own, which costs no copy. One mapping
// of the whole file would not do: a fault there brings in megabytes of the
// weights around it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDWEIGHTS_H
#define INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDWEIGHTS_H

#include "Platform/ThreadPool.h"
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

/// WeightStore::getSize, for a part of `file`.
size_t getMappedSize(const MappedFile &file, const TensorInfo &info,
                     std::span<const std::byte> part,
                     std::optional<size_t> rows);

class MappedStore : public WeightStore {
public:
  explicit MappedStore(const MappedFile &file) : file(file) {}

  size_t getSize(const TensorInfo &info, std::span<const std::byte> part,
                 std::optional<size_t> rows) const override {
    return getMappedSize(file, info, part, rows);
  }
  std::shared_ptr<Copy> fetch(std::span<const std::byte> part,
                              bool isAhead) override;
  const void *await(Copy &copy, const std::string &name) override;
  void drop(const std::shared_ptr<Copy> &copy) override;

private:
  const MappedFile &file;
  ReadAhead readAhead;
};

/// Gives a function's weights from the mapping of the whole file, as when there
/// is no budget. The pool checks those blocks that have not been read before.
class MappedSource : public WeightSource {
public:
  MappedSource(const PackedWeights &weights, const Function &function,
               ThreadPool &pool)
      : file(weights.file()), infos(function.weights),
        parts(weights.getParts(function)), pool(pool) {}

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
