//===- File.h - Descriptors and mapped files --------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_PLATFORM_FILE_H
#define INGLE_RUNTIME_PLATFORM_FILE_H

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace ingle::runtime {

class Checksums;

/// Throws an Error that gives `what` and errno's text.
[[noreturn]] void throwSystemError(const std::string &what);

/// Throws if the system would take `path` for a shorter one.
void checkPath(const std::string &path);

/// Owns a file descriptor.
class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { reset(-1); }

  int get() const { return number; }
  /// Whether `path` leads to the open file.
  bool isAt(const std::string &path) const;
  /// A path that opens the file for as long as the descriptor stays open.
  std::string getAlias() const;
  void reset(int other);
  /// Leaves the descriptor open for good.
  void leak() { number = -1; }
  /// These throw an Error that names `path`.
  void read(const std::string &path, uint64_t offset,
            std::span<std::byte> to) const;
  void write(const std::string &path, uint64_t offset,
             std::span<const std::byte> bytes) const;

private:
  int number;
};

/// Owns a range of addresses.
class Mapping {
public:
  Mapping() = default;
  /// Maps zeros, of which only the pages that are written take memory.
  explicit Mapping(size_t size);

  /// Has an address even if it is empty.
  std::span<std::byte> bytes() const { return part; }
  /// The memory that a part of a file takes once all of it has been read.
  static size_t getResidentSize(uint64_t offset, size_t size);
  /// Makes part of a file resident. Returns false if it cannot be read.
  static bool populate(std::span<const std::byte> part);
  /// Takes part of a file out of the resident set. It stays readable.
  static void evict(std::span<const std::byte> part);

private:
  friend class MappedFile;

  /// Maps part of a file, and guards it as BusErrors.h describes.
  Mapping(const std::string &path, int descriptor, uint64_t offset, size_t size,
          int access, std::atomic<bool> &hasFaulted);

  struct Unmap {
    size_t size;
    void operator()(std::byte *start) const;
  };

  std::unique_ptr<std::byte, Unmap> pages{nullptr, {0}};
  std::span<std::byte> part;
};

/// A regular file, mapped for reading. It outlives its name, and any threads
/// may share it.
///
/// Another process may write to the file at any time. So use `read`, or else
/// touch the mapped bytes only within `whileMapped`.
class MappedFile {
public:
  explicit MappedFile(std::string path);
  ~MappedFile();

  const std::string &path() const { return name; }
  const Descriptor &descriptor() const { return opened; }
  std::span<const std::byte> bytes() const { return mapping.bytes(); }
  uint64_t getOffset(std::span<const std::byte> part) const {
    return part.data() - bytes().data();
  }
  /// Maps `part` a second time. The result must not outlive this file.
  Mapping map(std::span<const std::byte> part) const;

  /// Copies `part` without making it resident. Throws if it fails its
  /// checksums, or if the file has changed.
  void read(std::span<const std::byte> part, std::byte *to) const;
  std::string readText(std::span<const std::byte> part) const;

  /// Runs `body`, and throws if the file changed before or during that. What
  /// `body` computed, or the Error that it threw, then came from other data.
  /// A body that `isDisposable` leaves nothing behind if it fails, so a change
  /// that came just before it may be found only afterwards.
  void whileMapped(const std::function<void()> &body,
                   bool isDisposable = false) const;

  /// Throws if the file has been written to since it was opened, so that what
  /// has been read from it cannot be trusted.
  void checkUnchanged() const;
  /// Whether a mapping has been replaced by zeros. Asking costs no system call.
  bool hasFaulted() const { return faulted; }

  /// Null if the file has none.
  const Checksums *checksums() const { return sums.get(); }
  void setChecksums(std::unique_ptr<Checksums> checksums);

private:
  bool wasTruncated() const;
  /// Throws if the file shows a write. Returns whether it may be hiding one.
  bool checkStatus() const;

  std::string name;
  Descriptor opened;
  mutable std::atomic<bool> faulted = false;
  Mapping mapping;
  /// A private copy of the first page, with a mark in it. Truncating the file
  /// drops the copy, which shows a `cp -p` that leaves size and time the same.
  Mapping canary;
  /// The file's mtime and ctime, in nanoseconds.
  uint64_t modifiedAt = 0;
  mutable std::atomic<uint64_t> changedAt = 0;
  std::unique_ptr<Checksums> sums;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_FILE_H
