//===- PendingFile.cpp - Files that are written whole ---------------------===//

#include "PendingFile.h"

#include "ingle/Runtime/Error.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <thread>
#include <tuple>
#include <unistd.h>
#include <vector>

using namespace ingle;
using namespace ingle::runtime;

/// Locks what the caller has just made at `path`. Returns false if another
/// writer has taken it for abandoned in the meantime.
static bool lockTemporary(const Descriptor &temporary,
                          const std::string &path) {
  // Where there are no locks, nothing is ever taken for abandoned.
  while (flock(temporary.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  return temporary.isAt(path);
}

static int openFolder(const std::string &path) {
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

std::string runtime::makeTemporaryFolder(const std::string &parent,
                                         Descriptor &lock) {
  std::string failure = "cannot write to '" + parent + "'";
  while (true) {
    std::string path = std::filesystem::absolute(parent) / kTemporaryMark +=
        "XXXXXX";
    if (!mkdtemp(path.data()))
      throwSystemError(failure);
    lock.reset(openFolder(path));
    if (lock.get() < 0 && errno != ENOENT)
      throwSystemError(failure);
    if (lockTemporary(lock, path))
      return path;
  }
}

void runtime::removeIfAbandoned(const std::string &path) {
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  // NFS locks only a file that is open for writing.
  Descriptor temporary(open(path.c_str(), O_RDWR | kFlags));
  if (temporary.get() < 0)
    temporary.reset(open(path.c_str(), O_RDONLY | kFlags));
  std::error_code ignored;
  if (flock(temporary.get(), LOCK_EX | LOCK_NB) == 0 && temporary.isAt(path))
    std::filesystem::remove_all(path, ignored);
}

static void copyAccessList(const std::string &from, const Descriptor &to) {
  constexpr const char *kName = "system.posix_acl_access";
  ssize_t size = getxattr(from.c_str(), kName, nullptr, 0);
  std::vector<char> list(std::max<ssize_t>(size, 0));
  if (size > 0 && getxattr(from.c_str(), kName, list.data(), size) == size)
    fsetxattr(to.get(), kName, list.data(), size, 0);
  else
    fremovexattr(to.get(), kName);
}

void runtime::prepareToReplace(const Descriptor &file,
                               const std::string &path) {
  struct stat old;
  if (stat(path.c_str(), &old) != 0)
    return;
  if (!S_ISREG(old.st_mode))
    throw Error(path + ": cannot write: not a regular file");
  // Each of these may fail: only root can give a file away, and some file
  // systems have no permissions.
  copyAccessList(path, file);
  fchmod(file.get(), old.st_mode & ACCESSPERMS);
  if (fchown(file.get(), old.st_uid, old.st_gid) != 0)
    std::ignore = fchown(file.get(), -1, old.st_gid);
  if (fsync(file.get()) != 0)
    throwSystemError(path + ": cannot write");
}

void runtime::moveFile(const std::string &from, const std::string &to) {
  if (rename(from.c_str(), to.c_str()) != 0)
    throwSystemError(to + ": cannot write");
}

FolderLock::FolderLock(const std::string &folder)
    : descriptor(openFolder(folder)) {
  // A writer holds it for a few renames. Whoever holds it for longer may be
  // waiting for this process, as `flock FOLDER COMMAND` does.
  using namespace std::chrono_literals;
  auto deadline = std::chrono::steady_clock::now() + 10s;
  while (flock(descriptor.get(), LOCK_EX | LOCK_NB) != 0 &&
         errno == EWOULDBLOCK && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
}

// Closing would not do, if another thread has forked in the meantime.
FolderLock::~FolderLock() { flock(descriptor.get(), LOCK_UN); }

PendingFile::PendingFile(std::string finalPath) : path(std::move(finalPath)) {
  checkPath(path);
  // The names count up, so leftovers are found without listing a large folder.
  auto getName = [&](int number) {
    return path + std::string(kTemporaryMark) + std::to_string(number);
  };
  constexpr int kAlwaysSwept = 8;
  for (int number = 0;
       number < kAlwaysSwept || access(getName(number).c_str(), F_OK) == 0;
       ++number)
    removeIfAbandoned(getName(number));

  // The old file may be private, and its permissions come only at the end.
  mode_t mode = access(path.c_str(), F_OK) == 0 ? 0600 : 0666;
  for (int number = 0; temporaryPath.empty(); ++number) {
    std::string name = getName(number);
    int opened =
        open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (opened < 0 && errno != EEXIST)
      throwSystemError(path + ": cannot write");
    descriptor.reset(opened);
    if (opened >= 0 && lockTemporary(descriptor, name))
      temporaryPath = name;
  }
}

PendingFile::PendingFile() {
  const char *chosen = std::getenv("TMPDIR");
  std::string folder = chosen && *chosen ? chosen : "/tmp";
  path = "a temporary file in " + folder + " (TMPDIR chooses the folder)";
  std::string pattern = folder + "/ingle-XXXXXX";
  descriptor.reset(mkostemp(pattern.data(), O_CLOEXEC));
  if (descriptor.get() < 0)
    throwSystemError(path + ": cannot write");
  unlink(pattern.c_str());
}

PendingFile::~PendingFile() {
  if (!temporaryPath.empty())
    unlink(temporaryPath.c_str());
}

void PendingFile::commit() {
  prepareToReplace(descriptor, path);
  moveFile(temporaryPath, path);
  temporaryPath.clear();
}
