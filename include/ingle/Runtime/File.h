//===- File.h - Mapped files, and files written whole -----------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FILE_H
#define INGLE_RUNTIME_FILE_H

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <span>
#include <string>

namespace ingle::runtime {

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
  /// A path that opens the file for as long as the descriptor stays open.
  std::string getAlias() const;
  void reset(int other);
  /// Leaves the descriptor open for good.
  void leak() { number = -1; }
  /// Throws an Error that names `path`.
  void write(const std::string &path, uint64_t offset,
             std::span<const std::byte> bytes) const;

private:
  int number;
};

/// Owns a range of addresses.
class Mapping {
public:
  Mapping() = default;
  /// Maps part of a file for reading.
  Mapping(const std::string &path, int descriptor, uint64_t offset,
          size_t size);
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
  struct Unmap {
    size_t size;
    void operator()(std::byte *start) const;
  };

  std::unique_ptr<std::byte, Unmap> pages{nullptr, {0}};
  std::span<std::byte> part;
};

/// A regular file, mapped for reading. It outlives its name.
class MappedFile {
public:
  explicit MappedFile(std::string path);

  const std::string &path() const { return name; }
  int number() const { return descriptor.get(); }
  std::span<const std::byte> bytes() const { return mapping.bytes(); }
  uint64_t getOffset(std::span<const std::byte> part) const {
    return part.data() - bytes().data();
  }
  /// Copies `part` without making it resident.
  void read(std::span<const std::byte> part, std::byte *to) const;
  /// Throws if the file has been written to, since reading on would give other
  /// data or a signal.
  void checkUnchanged() const;

private:
  std::string name;
  Descriptor descriptor;
  Mapping mapping;
  timespec modified{};
};

/// A file that is written under a temporary name, and is removed again unless
/// it is committed.
class PendingFile {
public:
  explicit PendingFile(std::string path);
  /// Makes a file in TMPDIR that has no name, and so is never left behind.
  PendingFile();
  ~PendingFile();

  const std::string &name() const { return path; }
  std::string getAlias() const { return descriptor.getAlias(); }
  void write(uint64_t offset, std::span<const std::byte> bytes) const;
  /// Waits for the disk if there is an older file to lose.
  void flush() const;
  /// Takes the place of `path`. Call `flush` first.
  void commit();

private:
  std::string path;
  std::string temporaryPath;
  Descriptor descriptor;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FILE_H
