//===- Memory.h - Allocated and mapped memory -------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_PLATFORM_MEMORY_H
#define INGLE_RUNTIME_PLATFORM_MEMORY_H

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace ingle::runtime {

class Descriptor;

size_t getPageSize();

/// Uninitialised memory with the ABI's alignment. It has an address even when
/// its size is 0.
class Memory {
public:
  Memory() = default;
  explicit Memory(size_t size);

  std::byte *data() const;
  explicit operator bool() const { return block != nullptr; }

private:
  std::unique_ptr<std::byte[]> block;
};

/// Owns a range of addresses.
class Mapping {
public:
  Mapping() = default;
  /// Maps zeros, of which only the pages that are written take memory.
  explicit Mapping(size_t size);
  /// Maps part of a file, and guards it as BusErrors.h describes. A write
  /// changes only this mapping. Throws an Error that names `path`.
  Mapping(const std::string &path, const Descriptor &file, uint64_t offset,
          size_t size, bool isWritable, std::atomic<bool> &hasFaulted);

  /// Has an address even if it is empty.
  std::span<std::byte> bytes() const { return part; }
  /// The memory that a part of a file takes once all of it has been read.
  static size_t getResidentSize(uint64_t offset, size_t size);
  /// Makes part of a file resident. Returns false if it cannot be read.
  static bool populate(std::span<const std::byte> part);
  /// Takes part of a file out of the resident set. It stays readable.
  static void evict(std::span<const std::byte> part);

private:
  struct Unmap {
    size_t size;
    void operator()(std::byte *start) const;
  };

  std::unique_ptr<std::byte, Unmap> pages{nullptr, {0}};
  std::span<std::byte> part;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_MEMORY_H
