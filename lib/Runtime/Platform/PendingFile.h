//===- PendingFile.h - Files that are written whole -------------*- C++ -*-===//
//
// A writer works under a temporary name, and holds a lock on that file or
// folder. The lock ends with the process, so a later writer can tell what a
// killed one left from the work of one that is still running.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_PENDINGFILE_H
#define INGLE_LIB_RUNTIME_PLATFORM_PENDINGFILE_H

#include "ingle/Runtime/Platform/File.h"

namespace ingle::runtime {

/// In the name of each temporary file and folder.
inline constexpr std::string_view kTemporaryMark = ".ingle-tmp";

/// Makes a temporary folder in `parent`, which is in use for as long as `lock`
/// stays open. Returns its absolute path.
std::string makeTemporaryFolder(const std::string &parent, Descriptor &lock);

/// Removes the file or folder at `path`, unless a writer has it locked.
void removeIfAbandoned(const std::string &path);

/// Readies `file` to take the place of the one at `path`, if there is one:
/// gives it that file's permissions, and waits for the disk.
void prepareToReplace(const Descriptor &file, const std::string &path);

/// Renames a file, in one step. Throws an Error that names `to`.
void moveFile(const std::string &from, const std::string &to);

/// Keeps the renames of two writers apart, for as long as it lives.
class FolderLock {
public:
  explicit FolderLock(const std::string &folder);
  ~FolderLock();

private:
  Descriptor descriptor;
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
  void read(uint64_t offset, std::span<std::byte> to) const {
    descriptor.read(path, offset, to);
  }
  void write(uint64_t offset, std::span<const std::byte> bytes) const {
    descriptor.write(path, offset, bytes);
  }
  /// Takes the place of `path`.
  void commit();

private:
  std::string path;
  std::string temporaryPath;
  Descriptor descriptor;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_PENDINGFILE_H
