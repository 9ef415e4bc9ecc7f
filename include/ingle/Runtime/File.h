//===- File.h - Mapped files, and files written whole -----------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FILE_H
#define INGLE_RUNTIME_FILE_H

#include <cstddef>
#include <cstdint>
#include <ctime>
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
  void reset(int other);
  /// Leaves the descriptor open for good.
  void leak() { number = -1; }
  /// Throws an Error that names `path`.
  void write(const std::string &path, uint64_t offset,
             std::span<const std::byte> bytes) const;

private:
  int number;
};

/// A regular file, mapped for reading. It outlives its name.
class MappedFile {
public:
  explicit MappedFile(std::string path);
  ~MappedFile();

  const std::string &path() const { return name; }
  int number() const { return descriptor.get(); }
  std::span<const std::byte> bytes() const { return mapping; }
  /// Takes the pages of `part` out of the resident set. They stay readable.
  void evict(std::span<const std::byte> part) const;
  /// Throws if the file has been written to, since reading on would give other
  /// data or a signal.
  void checkUnchanged() const;

private:
  std::string name;
  Descriptor descriptor;
  std::span<const std::byte> mapping;
  timespec modified{};
};

/// A file that is written under a temporary name, and is removed again unless
/// it is committed.
class PendingFile {
public:
  explicit PendingFile(std::string path);
  ~PendingFile();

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
