//===- Checksums.h - Checking a file's blocks as they are read --*- C++ -*-===//
//
// Each tensor is cut into blocks, of which only its last may be short, and each
// block has a checksum. A block is checked when it is first read, and a bit
// then says so. A load thus reads no data, and a lookup only the blocks of its
// rows.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_CHECKSUMS_H
#define INGLE_LIB_RUNTIME_FORMATS_CHECKSUMS_H

#include "ingle/Runtime/Formats/MappedFile.h"

#include <vector>

namespace ingle::runtime {

class ThreadPool;

/// The low half of the 64-bit XXH3.
uint32_t computeChecksum(std::span<const std::byte> bytes);

/// For a file with this many bytes of tensors.
uint64_t chooseBlockSize(uint64_t dataSize);

inline size_t countBlocks(uint64_t size, uint64_t blockSize) {
  return (size + blockSize - 1) / blockSize;
}

/// Any threads may share it. Each check throws an Error that names the file and
/// the tensor, and takes parts of the file's own mapping to say where to look.
class Checksums {
public:
  struct Tensor {
    std::span<const std::byte> bytes;
    /// The index of its first checksum.
    size_t firstBlock;
    std::string name;
  };

  /// No tensor may be empty. `advice` ends the message of a failure.
  Checksums(const MappedFile &file, uint64_t blockSize,
            std::vector<Tensor> tensors, std::vector<uint32_t> sums,
            std::string advice);

  /// Checks a whole tensor, which is mapped at `data`.
  void checkTensor(std::span<const std::byte> part, const std::byte *data,
                   ThreadPool *pool = nullptr) const;
  /// Checks some of the `extent` rows of a tensor. It skips those out of range.
  void checkRows(std::span<const std::byte> part, int64_t extent,
                 std::span<const int64_t> rows, ThreadPool &pool) const;
  /// Checks the blocks that overlap any part of the file, given a copy of it.
  /// It makes nothing resident.
  void checkCopy(std::span<const std::byte> part, const std::byte *copy) const;

  /// Has every block checked again when it is next read.
  void forget() const;
  /// Checks again, now, each block that has been checked. It makes nothing
  /// resident.
  void recheck() const;

private:
  /// The first tensor that ends after `place`.
  std::vector<Tensor>::const_iterator findTensor(const std::byte *place) const;
  /// The first checksum from `next` on that has not been checked, or `stop`.
  size_t findUnchecked(size_t next, size_t stop) const;
  /// Blocks count from the start of their tensor. Adds to `blocks` those that
  /// overlap its bytes from `begin` to `end`, and have not been checked.
  void addUnchecked(const Tensor &tensor, uint64_t begin, uint64_t end,
                    std::vector<size_t> &blocks) const;
  std::span<const std::byte> getBytes(const Tensor &tensor, size_t block) const;
  /// Returns whether the block is sound, given its bytes at `data`.
  bool checkBlock(const Tensor &tensor, size_t block,
                  const std::byte *data) const;
  /// Reads the block from the file, into `room`.
  void checkStoredBlock(const Tensor &tensor, size_t block,
                        std::vector<std::byte> &room) const;
  void checkBlocks(const Tensor &tensor, std::span<const size_t> blocks,
                   const std::byte *data, ThreadPool *pool) const;
  [[noreturn]] void throwMismatch(const Tensor &tensor) const;

  const MappedFile &file;
  uint64_t blockSize;
  /// In the order of the file.
  std::vector<Tensor> tensors;
  std::vector<uint32_t> sums;
  /// A bit for each of `sums`.
  mutable std::vector<std::atomic<uint64_t>> checked;
  std::string advice;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_CHECKSUMS_H
