//===- File.cpp - Mapped files, and files written whole -------------------===//

#include "ingle/Runtime/File.h"

#include "ingle/Runtime/Error.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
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

std::string Descriptor::getAlias() const {
  return "/proc/self/fd/" + std::to_string(number);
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

static size_t getPlaceInPage(uint64_t offset) { return offset % getpagesize(); }

void Mapping::Unmap::operator()(std::byte *start) const { munmap(start, size); }

size_t Mapping::getResidentSize(uint64_t offset, size_t size) {
  size_t reach = getPlaceInPage(offset) + std::max<size_t>(size, 1);
  return reach + getPlaceInPage(-reach);
}

Mapping::Mapping(const std::string &path, int descriptor, uint64_t offset,
                 size_t size) {
  size_t length = getResidentSize(offset, size);
  void *start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor,
                     offset - getPlaceInPage(offset));
  if (start == MAP_FAILED)
    throwSystemError(path + ": cannot map");
  pages = {static_cast<std::byte *>(start), {length}};
  part = {pages.get() + getPlaceInPage(offset), size};
}

Mapping::Mapping(size_t size) {
  size_t length = getResidentSize(0, size);
  void *start = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    throwSystemError("cannot map " + std::to_string(size) + " bytes");
  madvise(start, length, MADV_NOHUGEPAGE);
  pages = {static_cast<std::byte *>(start), {length}};
  part = {pages.get(), size};
}

static int advise(std::span<const std::byte> part, int advice) {
  size_t intoPage = getPlaceInPage(reinterpret_cast<uintptr_t>(part.data()));
  return madvise(const_cast<std::byte *>(part.data()) - intoPage,
                 part.size() + intoPage, advice);
}

bool Mapping::populate(std::span<const std::byte> part) {
  // EFAULT stands for the SIGBUS that a read would get. After another error,
  // as from Linux before 5.14, the pages come in as they are read.
  return advise(part, MADV_POPULATE_READ) == 0 || errno != EFAULT;
}

void Mapping::evict(std::span<const std::byte> part) {
  advise(part, MADV_DONTNEED);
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
  mapping = Mapping(name, descriptor.get(), 0, status.st_size);
}

void MappedFile::read(std::span<const std::byte> part, std::byte *to) const {
  while (!part.empty()) {
    ssize_t count = pread(descriptor.get(), to, part.size(), getOffset(part));
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      throwSystemError(name + ": cannot read");
    if (count == 0)
      throw Error(name + ": cannot read: the file was cut short while in use");
    to += count;
    part = part.subspan(count);
  }
}

void MappedFile::checkUnchanged() const {
  struct stat status;
  if (fstat(descriptor.get(), &status) != 0)
    throwSystemError(name + ": cannot read");
  if (size_t(status.st_size) != bytes().size() ||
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
