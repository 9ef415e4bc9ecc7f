//===- File.cpp - Open files ----------------------------------------------===//

#include "ingle/Runtime/Platform/File.h"

#include "ingle/Runtime/Error.h"

#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

using namespace ingle::runtime;

void ingle::runtime::throwSystemError(const std::string &what) {
  throw Error(what + ": " + std::generic_category().message(errno));
}

void ingle::runtime::checkPath(const std::string &path) {
  if (path.find('\0') != std::string::npos)
    throw Error("a path cannot hold a null byte");
}

void ingle::runtime::throwFileChanged(const std::string &path) {
  throw Error(path + ": changed while in use; load it again, and replace "
                     "such a file by renaming another onto it");
}

bool ingle::runtime::isStandardErrorATerminal() {
  return isatty(STDERR_FILENO);
}

static Descriptor openOrThrow(const std::string &path, int flags,
                              const std::string &failure) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (file.get() < 0)
    throwSystemError(failure);
  return file;
}

Descriptor Descriptor::openToRead(const std::string &path,
                                  const std::string &failure) {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  return openOrThrow(path, O_RDONLY | O_NONBLOCK, failure);
}

Descriptor Descriptor::create(const std::string &path,
                              const std::string &failure) {
  return openOrThrow(path, O_WRONLY | O_CREAT | O_EXCL, failure);
}

bool Descriptor::isAt(const std::string &path) const {
  struct stat own, named;
  return fstat(number, &own) == 0 && stat(path.c_str(), &named) == 0 &&
         own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

std::string Descriptor::getAlias() const {
  return "/proc/self/fd/" + std::to_string(number);
}

void Descriptor::reset(int other) {
  if (number >= 0)
    close(number);
  number = other;
}

static uint64_t toNanoseconds(const timespec &time) {
  return uint64_t(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

FileStatus Descriptor::getStatus(const std::string &path) const {
  struct stat status;
  if (fstat(number, &status) != 0)
    throwSystemError(path + ": cannot read");
  return {S_ISREG(status.st_mode), uint64_t(status.st_size),
          toNanoseconds(status.st_mtim), toNanoseconds(status.st_ctim)};
}

void Descriptor::read(const std::string &path, uint64_t offset,
                      std::span<std::byte> to) const {
  while (!to.empty()) {
    ssize_t count = pread(number, to.data(), to.size(), offset);
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      throwSystemError(path + ": cannot read");
    if (count == 0)
      throwFileChanged(path);
    offset += count;
    to = to.subspan(count);
  }
}

void Descriptor::write(const std::string &path, uint64_t offset,
                       std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    ssize_t written = pwrite(number, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR)
      continue;
    if (written < 0)
      throwSystemError(path + ": cannot write");
    offset += written;
    bytes = bytes.subspan(written);
  }
}
