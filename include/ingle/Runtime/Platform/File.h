//===- File.h - Open files --------------------------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_PLATFORM_FILE_H
#define INGLE_RUNTIME_PLATFORM_FILE_H

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace ingle::runtime {

/// Throws an Error that gives `what` and errno's text.
[[noreturn]] void throwSystemError(const std::string &what);

/// Throws if the system would take `path` for a shorter one.
void checkPath(const std::string &path);

/// Throws an Error that says that the file was written to while it was in use.
[[noreturn]] void throwFileChanged(const std::string &path);

bool isStandardErrorATerminal();

struct FileStatus {
  bool isRegular;
  uint64_t size;
  /// The mtime and the ctime, in nanoseconds.
  uint64_t modifiedAt, changedAt;
};

/// Owns a file descriptor.
class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(Descriptor &&other) noexcept
      : number(std::exchange(other.number, -1)) {}
  ~Descriptor() { reset(-1); }

  /// These throw an Error that starts with `failure`.
  static Descriptor openToRead(const std::string &path,
                               const std::string &failure);
  /// The file must not exist yet.
  static Descriptor create(const std::string &path, const std::string &failure);

  int get() const { return number; }
  /// Whether `path` leads to the open file.
  bool isAt(const std::string &path) const;
  /// A path that opens the file for as long as the descriptor stays open.
  std::string getAlias() const;
  void reset(int other);
  /// Leaves the descriptor open for good.
  void leak() { number = -1; }
  /// These throw an Error that names `path`.
  FileStatus getStatus(const std::string &path) const;
  void read(const std::string &path, uint64_t offset,
            std::span<std::byte> to) const;
  void write(const std::string &path, uint64_t offset,
             std::span<const std::byte> bytes) const;

private:
  int number;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_FILE_H
