//===- Checksums.cpp - Checking a file's blocks as they are read ----------===//

#include "Checksums.h"

#include "Platform/ThreadPool.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/Hash.h"

#include <algorithm>
#include <bit>

using namespace ingle::runtime;

static constexpr size_t kBitsPerWord = 64;

uint32_t ingle::runtime::computeChecksum(std::span<const std::byte> bytes) {
  return uint32_t(hashBytes(bytes));
}

uint64_t ingle::runtime::chooseBlockSize(uint64_t dataSize) {
  // What Linux maps around a page fault, so a lookup makes no more resident.
  constexpr uint64_t kLeastSize = 64 << 10;
  // Every load reads the checksums, and these take 2 MB.
  constexpr uint64_t kMostBlocks = 1 << 18;
  return std::max(kLeastSize, std::bit_ceil(dataSize / kMostBlocks));
}

Checksums::Checksums(const MappedFile &file, uint64_t blockSize,
                     std::vector<Tensor> tensors, std::vector<uint32_t> sums,
                     std::string advice)
    : file(file), blockSize(blockSize), tensors(std::move(tensors)),
      sums(std::move(sums)),
      checked(countBlocks(this->sums.size(), kBitsPerWord)),
      advice(std::move(advice)) {
  std::ranges::sort(this->tensors, std::less(),
                    [](const Tensor &tensor) { return tensor.bytes.data(); });
}

void Checksums::forget() const {
  for (std::atomic<uint64_t> &word : checked)
    word = 0;
}

void Checksums::recheck() const {
  std::vector<uint64_t> before;
  before.reserve(checked.size());
  for (std::atomic<uint64_t> &word : checked)
    before.push_back(word.exchange(0));
  std::vector<std::byte> room;
  for (const Tensor &tensor : tensors) {
    size_t count = countBlocks(tensor.bytes.size(), blockSize);
    for (size_t block = 0; block < count; ++block) {
      size_t index = tensor.firstBlock + block;
      if (before[index / kBitsPerWord] >> index % kBitsPerWord & 1)
        checkStoredBlock(tensor, block, room);
    }
  }
}

std::vector<Checksums::Tensor>::const_iterator
Checksums::findTensor(const std::byte *place) const {
  return std::ranges::partition_point(tensors, [&](const Tensor &tensor) {
    return tensor.bytes.data() + tensor.bytes.size() <= place;
  });
}

size_t Checksums::findUnchecked(size_t next, size_t stop) const {
  while (next < stop) {
    uint64_t bits = checked[next / kBitsPerWord] >> next % kBitsPerWord;
    if (!(bits & 1))
      return next;
    next += std::countr_one(bits);
  }
  return stop;
}

void Checksums::addUnchecked(const Tensor &tensor, uint64_t begin, uint64_t end,
                             std::vector<size_t> &blocks) const {
  size_t next = tensor.firstBlock + begin / blockSize;
  size_t stop = tensor.firstBlock + countBlocks(end, blockSize);
  while ((next = findUnchecked(next, stop)) < stop)
    blocks.push_back(next++ - tensor.firstBlock);
}

std::span<const std::byte> Checksums::getBytes(const Tensor &tensor,
                                               size_t block) const {
  std::span<const std::byte> rest = tensor.bytes.subspan(block * blockSize);
  return rest.first(std::min<uint64_t>(rest.size(), blockSize));
}

bool Checksums::checkBlock(const Tensor &tensor, size_t block,
                           const std::byte *data) const {
  size_t index = tensor.firstBlock + block;
  std::atomic<uint64_t> &word = checked[index / kBitsPerWord];
  uint64_t bit = uint64_t(1) << index % kBitsPerWord;
  if (word & bit)
    return true;
  if (computeChecksum({data, getBytes(tensor, block).size()}) != sums[index])
    return false;
  word |= bit;
  return true;
}

void Checksums::throwMismatch(const Tensor &tensor) const {
  file.checkUnchanged();
  throw Error(file.path() + ": is damaged: tensor '" + tensor.name +
              "' does not match its checksum; " + advice);
}

void Checksums::checkStoredBlock(const Tensor &tensor, size_t block,
                                 std::vector<std::byte> &room) const {
  std::span<const std::byte> bytes = getBytes(tensor, block);
  room.resize(bytes.size());
  file.descriptor().read(file.path(), file.getOffset(bytes), room);
  if (!checkBlock(tensor, block, room.data()))
    throwMismatch(tensor);
}

void Checksums::checkBlocks(const Tensor &tensor,
                            std::span<const size_t> blocks,
                            const std::byte *data, ThreadPool *pool) const {
  auto check = [&](size_t item) {
    return checkBlock(tensor, blocks[item], data + blocks[item] * blockSize);
  };
  // The threads share the page faults too, which cost as much as the sums.
  if (pool && blocks.size() > 1)
    pool->parallelFor(
        [](void *context, int64_t item, void *) {
          (*static_cast<decltype(check) *>(context))(item);
        },
        &check, blocks.size());
  // An item cannot throw. This finds those that left their bit unset.
  for (size_t item = 0; item < blocks.size(); ++item)
    if (!check(item))
      throwMismatch(tensor);
}

void Checksums::checkTensor(std::span<const std::byte> part,
                            const std::byte *data, ThreadPool *pool) const {
  if (part.empty())
    return;
  const Tensor &tensor = *findTensor(part.data());
  std::vector<size_t> blocks;
  addUnchecked(tensor, 0, part.size(), blocks);
  checkBlocks(tensor, blocks, data, pool);
}

void Checksums::checkRows(std::span<const std::byte> part, int64_t extent,
                          std::span<const int64_t> rows,
                          ThreadPool &pool) const {
  if (part.empty())
    return;
  const Tensor &tensor = *findTensor(part.data());
  // To look at each row takes as long as a kernel takes to read it.
  size_t stop = tensor.firstBlock + countBlocks(part.size(), blockSize);
  if (findUnchecked(tensor.firstBlock, stop) == stop)
    return;
  uint64_t rowSize = part.size() / extent;
  std::vector<size_t> blocks;
  for (int64_t row : rows)
    if (row >= 0 && row < extent)
      addUnchecked(tensor, row * rowSize, (row + 1) * rowSize, blocks);
  std::ranges::sort(blocks);
  blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
  checkBlocks(tensor, blocks, part.data(), &pool);
}

void Checksums::checkCopy(std::span<const std::byte> part,
                          const std::byte *copy) const {
  const std::byte *begin = part.data(), *end = begin + part.size();
  std::vector<std::byte> room;
  for (auto tensor = findTensor(begin);
       tensor != tensors.end() && tensor->bytes.data() < end; ++tensor) {
    const std::byte *start = tensor->bytes.data();
    std::vector<size_t> blocks;
    addUnchecked(*tensor, std::max(begin, start) - start,
                 std::min<uint64_t>(end - start, tensor->bytes.size()), blocks);
    for (size_t block : blocks) {
      std::span<const std::byte> bytes = getBytes(*tensor, block);
      if (bytes.data() < begin || bytes.data() + bytes.size() > end)
        checkStoredBlock(*tensor, block, room);
      else if (!checkBlock(*tensor, block, copy + (bytes.data() - begin)))
        throwMismatch(*tensor);
    }
  }
}
