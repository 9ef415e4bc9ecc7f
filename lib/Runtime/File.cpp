//===- File.cpp - Mapped files, and files written whole -------------------===//

#include "ingle/Runtime/File.h"

#include "ingle/Runtime/Error.h"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <random>
#include <sys/mman.h>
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

void Descriptor::reset(int other) {
  if (number >= 0)
    close(number);
  number = other;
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

MappedFile::MappedFile(std::string path) : name(std::move(path)) {
  checkPath(name);
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  descriptor.reset(open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  if (descriptor.get() < 0 || fstat(descriptor.get(), &status) != 0)
    throwSystemError(name + ": cannot open");
  if (!S_ISREG(status.st_mode))
    throw Error(name + ": not a regular file");
  modified = status.st_mtim;
  if (status.st_size == 0)
    return;
  void *address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE,
                       descriptor.get(), 0);
  if (address == MAP_FAILED)
    throwSystemError(name + ": cannot map");
  mapping = {static_cast<const std::byte *>(address), size_t(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    munmap(const_cast<std::byte *>(mapping.data()), mapping.size());
}

void MappedFile::evict(std::span<const std::byte> part) const {
  size_t intoPage = (part.data() - mapping.data()) % getpagesize();
  madvise(const_cast<std::byte *>(part.data()) - intoPage,
          part.size() + intoPage, MADV_DONTNEED);
}

void MappedFile::checkUnchanged() const {
  struct stat status;
  if (fstat(descriptor.get(), &status) != 0)
    throwSystemError(name + ": cannot read");
  if (size_t(status.st_size) != mapping.size() ||
      status.st_mtim.tv_sec != modified.tv_sec ||
      status.st_mtim.tv_nsec != modified.tv_nsec)
    throw Error(name + ": changed while in use; load it again, and replace "
                       "such a file by renaming another onto it");
}

PendingFile::PendingFile(std::string finalPath) : path(std::move(finalPath)) {
  checkPath(path);
  // Not mkstemp, whose file ignores the umask.
  temporaryPath = path + ".tmp" + std::to_string(std::random_device()());
  descriptor.reset(open(temporaryPath.c_str(),
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (descriptor.get() < 0)
    throwSystemError(path + ": cannot write");
}

PendingFile::~PendingFile() {
  if (!temporaryPath.empty())
    unlink(temporaryPath.c_str());
}

void PendingFile::write(uint64_t offset,
                        std::span<const std::byte> bytes) const {
  descriptor.write(path, offset, bytes);
}

void PendingFile::flush() const {
  struct stat status;
  if (stat(path.c_str(), &status) != 0)
    return;
  if (!S_ISREG(status.st_mode))
    throw Error(path + ": cannot write: not a regular file");
  if (fsync(descriptor.get()) != 0)
    throwSystemError(path + ": cannot write");
}

void PendingFile::commit() {
  if (rename(temporaryPath.c_str(), path.c_str()) != 0)
    throwSystemError(path + ": cannot write");
  temporaryPath.clear();
}
