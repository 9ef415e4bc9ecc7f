//===- MappedFile.cpp - A file that may change while it is read -----------===//

#include "ingle/Runtime/Formats/MappedFile.h"

#include "Checksums.h"
#include "Platform/BusErrors.h"
#include "ingle/Runtime/Error.h"

#include <chrono>
#include <optional>

using namespace ingle;
using namespace ingle::runtime;

static constexpr uint64_t kCanaryMark = 0x9e3779b97f4a7c15;

static volatile uint64_t &getMark(const Mapping &canary) {
  return *reinterpret_cast<volatile uint64_t *>(canary.bytes().data());
}

static Descriptor openChecked(const std::string &path) {
  checkPath(path);
  return Descriptor::openToRead(path, path + ": cannot open");
}

MappedFile::MappedFile(std::string path)
    : name(std::move(path)), opened(openChecked(name)) {
  FileStatus status = opened.getStatus(name);
  if (!status.isRegular)
    throw Error(name + ": not a regular file");
  modifiedAt = status.modifiedAt;
  changedAt = status.changedAt;
  mapping =
      Mapping(name, opened, 0, status.size, /*isWritable=*/false, faulted);
  if (bytes().empty())
    return;
  installBusErrorHandler();
  BusErrorScope scope;
  canary = Mapping(name, opened, 0, sizeof(kCanaryMark),
                   /*isWritable=*/true, faulted);
  getMark(canary) = kCanaryMark;
}

MappedFile::~MappedFile() = default;

Mapping MappedFile::map(std::span<const std::byte> part) const {
  return {name,   opened, getOffset(part), part.size(), /*isWritable=*/false,
          faulted};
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
  FileStatus status = opened.getStatus(name);
  if (status.size != bytes().size() || status.modifiedAt != modifiedAt ||
      wasTruncated())
    throwFileChanged(name);
  if (faulted)
    throw Error(name + ": cannot read: the disk failed, or the file was cut "
                       "short while in use; load it again");
  // A rename or a chmod does this, but so does a write that restores the mtime.
  uint64_t now = status.changedAt;
  return now != changedAt && changedAt.exchange(now) != now;
}

void MappedFile::setChecksums(std::unique_ptr<Checksums> checksums) {
  sums = std::move(checksums);
}
