//===- File.cpp - Descriptors and mapped files ----------------------------===//

#include "ingle/Runtime/Platform/File.h"

#include "BusErrors.h"
#include "Formats/Checksums.h"
#include "ingle/Runtime/Error.h"

#include <cerrno>
#include <chrono>
#include <fcntl.h>
#include <optional>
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

[[noreturn]] static void throwChanged(const std::string &path) {
  throw Error(path + ": changed while in use; load it again, and replace "
                     "such a file by renaming another onto it");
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

void Descriptor::read(const std::string &path, uint64_t offset,
                      std::span<std::byte> to) const {
  while (!to.empty()) {
    ssize_t count = pread(number, to.data(), to.size(), offset);
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      throwSystemError(path + ": cannot read");
    if (count == 0)
      throwChanged(path);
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

static size_t getPlaceInPage(uint64_t offset) { return offset % getpagesize(); }

void Mapping::Unmap::operator()(std::byte *start) const {
  unguardPages(start);
  munmap(start, size);
}

size_t Mapping::getResidentSize(uint64_t offset, size_t size) {
  size_t reach = getPlaceInPage(offset) + std::max<size_t>(size, 1);
  return reach + getPlaceInPage(-reach);
}

Mapping::Mapping(const std::string &path, int descriptor, uint64_t offset,
                 size_t size, int access, std::atomic<bool> &hasFaulted) {
  size_t length = getResidentSize(offset, size);
  void *start = mmap(nullptr, length, access, MAP_PRIVATE, descriptor,
                     offset - getPlaceInPage(offset));
  if (start == MAP_FAILED)
    throwSystemError(path + ": cannot map");
  pages = {static_cast<std::byte *>(start), {length}};
  part = {pages.get() + getPlaceInPage(offset), size};
  guardPages({pages.get(), length}, access, hasFaulted);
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

static constexpr uint64_t kCanaryMark = 0x9e3779b97f4a7c15;

static volatile uint64_t &getMark(const Mapping &canary) {
  return *reinterpret_cast<volatile uint64_t *>(canary.bytes().data());
}

static uint64_t toNanoseconds(const timespec &time) {
  return uint64_t(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

MappedFile::MappedFile(std::string path) : name(std::move(path)) {
  checkPath(name);
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  opened.reset(open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  if (opened.get() < 0 || fstat(opened.get(), &status) != 0)
    throwSystemError(name + ": cannot open");
  if (!S_ISREG(status.st_mode))
    throw Error(name + ": not a regular file");
  modifiedAt = toNanoseconds(status.st_mtim);
  changedAt = toNanoseconds(status.st_ctim);
  mapping = Mapping(name, opened.get(), 0, status.st_size, PROT_READ, faulted);
  if (bytes().empty())
    return;
  installBusErrorHandler();
  BusErrorScope scope;
  canary = Mapping(name, opened.get(), 0, sizeof(kCanaryMark),
                   PROT_READ | PROT_WRITE, faulted);
  getMark(canary) = kCanaryMark;
}

MappedFile::~MappedFile() = default;

Mapping MappedFile::map(std::span<const std::byte> part) const {
  return {name, opened.get(), getOffset(part), part.size(), PROT_READ, faulted};
}

void MappedFile::read(std::span<const std::byte> part, std::byte *to) const {
  opened.read(name, getOffset(part), {to, part.size()});
  checkUnchanged();
  if (sums)
    sums->checkCopy(part, to);
}

std::string MappedFile::readText(std::span<const std::byte> part) const {
  std::string text(part.size(), 0);
  read(part, reinterpret_cast<std::byte *>(text.data()));
  return text;
}

/// The system calls before a body take a good part of a tiny call's time. So
/// they also serve the bodies that follow this soon on the same thread, which
/// are then as safe as the parts of one longer body.
static constexpr std::chrono::microseconds kPreparationLifetime(100);

void MappedFile::whileMapped(const std::function<void()> &body,
                             bool isDisposable) const {
  static thread_local struct {
    const MappedFile *file = nullptr;
    std::chrono::steady_clock::time_point expiry;
  } prepared;
  auto now = std::chrono::steady_clock::now();
  bool isPrepared = prepared.file == this && now < prepared.expiry;
  std::optional<BusErrorScope> scope;
  if (!isPrepared) {
    installBusErrorHandler();
    scope.emplace();
  }
  if (!(isPrepared && isDisposable) && checkStatus() && sums)
    sums->forget();
  if (scope && !scope->isNeeded())
    prepared = {this, now + kPreparationLifetime};
  try {
    body();
  } catch (const Error &) {
    checkUnchanged();
    throw;
  }
  checkUnchanged();
}

bool MappedFile::wasTruncated() const {
  return !bytes().empty() && getMark(canary) != kCanaryMark;
}

void MappedFile::checkUnchanged() const {
  if (checkStatus() && sums)
    sums->recheck();
}

bool MappedFile::checkStatus() const {
  struct stat status;
  if (fstat(opened.get(), &status) != 0)
    throwSystemError(name + ": cannot read");
  if (size_t(status.st_size) != bytes().size() ||
      toNanoseconds(status.st_mtim) != modifiedAt || wasTruncated())
    throwChanged(name);
  if (faulted)
    throw Error(name + ": cannot read: the disk failed, or the file was cut "
                       "short while in use; load it again");
  // A rename or a chmod does this, but so does a write that restores the mtime.
  uint64_t now = toNanoseconds(status.st_ctim);
  return now != changedAt && changedAt.exchange(now) != now;
}

void MappedFile::setChecksums(std::unique_ptr<Checksums> checksums) {
  sums = std::move(checksums);
}
