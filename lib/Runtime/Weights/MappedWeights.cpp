//===- MappedWeights.cpp - Weights on the host, streamed or not -----------===//

#include "MappedWeights.h"

#include "Formats/Checksums.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>

using namespace ingle::runtime;

/// Ends a call that would otherwise run on zeros, perhaps in an endless loop.
static void stopIfFaulted(const MappedFile &file) {
  if (file.hasFaulted())
    file.checkUnchanged();
}

//===----------------------------------------------------------------------===//
// ReadAhead
//===----------------------------------------------------------------------===//

ReadAhead::~ReadAhead() {
  if (!thread.joinable())
    return;
  {
    std::scoped_lock lock(mutex);
    isStopping = true;
  }
  changed.notify_one();
  thread.join();
}

void ReadAhead::add(const std::shared_ptr<MappedWeight> &weight) {
  if (!thread.joinable())
    thread = std::thread(&ReadAhead::serve, this);
  {
    std::scoped_lock lock(mutex);
    queue.emplace_back(weight);
  }
  changed.notify_one();
}

void ReadAhead::serve() {
  constexpr size_t kStep = size_t(4) << 20;
  std::unique_lock lock(mutex);
  while (true) {
    changed.wait(lock, [&] { return isStopping || !queue.empty(); });
    if (isStopping)
      return;
    std::weak_ptr<MappedWeight> next = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    // In steps, so that a mapping that is given up does not stay for long.
    for (size_t done = 0; auto weight = next.lock(); done += kStep) {
      std::span<const std::byte> rest = weight->mapping.bytes().subspan(done);
      if (weight->isResident ||
          !Mapping::populate(rest.first(std::min(kStep, rest.size()))))
        break;
      if (rest.size() <= kStep) {
        weight->isResident = true;
        break;
      }
    }
    lock.lock();
  }
}

//===----------------------------------------------------------------------===//
// MappedStore
//===----------------------------------------------------------------------===//

size_t ingle::runtime::getMappedSize(const MappedFile &file,
                                     const TensorInfo &info,
                                     std::span<const std::byte> part,
                                     std::optional<size_t> rows) {
  size_t whole = Mapping::getResidentSize(file.getOffset(part), part.size());
  if (!rows || info.shape.empty() || *rows >= size_t(info.shape[0]))
    return whole;
  // A row may begin at the very end of a page.
  size_t row =
      Mapping::getResidentSize(getPageSize() - 1, part.size() / info.shape[0]);
  return std::min(whole, *rows * row);
}

std::shared_ptr<WeightStore::Copy>
MappedStore::fetch(std::span<const std::byte> part, bool isAhead) {
  auto weight = std::make_shared<MappedWeight>(file, part);
  if (isAhead)
    readAhead.add(weight);
  return weight;
}

const void *MappedStore::await(Copy &copy, const std::string &name) {
  stopIfFaulted(file);
  auto &weight = static_cast<MappedWeight &>(copy);
  if (!weight.isResident && !Mapping::populate(weight.mapping.bytes()))
    throw Error(file.path() + ": cannot read weight '" + name + "'");
  weight.isResident = true;
  if (const Checksums *sums = file.checksums())
    sums->checkTensor(weight.part, weight.mapping.bytes().data());
  return weight.mapping.bytes().data();
}

void MappedStore::drop(const std::shared_ptr<Copy> &copy) {
  // The other thread may hold on to the mapping for one more step.
  if (copy.use_count() > 1)
    Mapping::evict(static_cast<MappedWeight &>(*copy).mapping.bytes());
}

//===----------------------------------------------------------------------===//
// MappedSource
//===----------------------------------------------------------------------===//

const void *MappedSource::get(size_t index) {
  stopIfFaulted(file);
  if (const Checksums *sums = file.checksums())
    sums->checkTensor(parts[index], parts[index].data(), &pool);
  return parts[index].data();
}

const void *MappedSource::getRows(size_t index, std::span<const int64_t> rows) {
  const Shape &shape = infos[index].shape;
  if (shape.empty() || !file.checksums())
    return get(index);
  stopIfFaulted(file);
  file.checksums()->checkRows(parts[index], shape[0], rows, pool);
  return parts[index].data();
}
