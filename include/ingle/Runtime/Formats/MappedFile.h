//===- MappedFile.h - A file that may change while it is read ---*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_MAPPEDFILE_H
#define INGLE_RUNTIME_FORMATS_MAPPEDFILE_H

#include "ingle/Runtime/Platform/File.h"
#include "ingle/Runtime/Platform/Memory.h"

#include <functional>

namespace ingle::runtime {

class Checksums;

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

#endif // INGLE_RUNTIME_FORMATS_MAPPEDFILE_H
