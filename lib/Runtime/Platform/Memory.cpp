//===- Memory.cpp - Allocated and mapped memory ---------------------------===//

#include "ingle/Runtime/Platform/Memory.h"

#include "BusErrors.h"
#include "HugePages.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Platform/File.h"

#include <algorithm>
#include <cerrno>
#include <sys/mman.h>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

size_t runtime::getPageSize() { return getpagesize(); }

// Aligned by hand, since glibc's aligned_alloc does not reuse the block that
// the last call's result has just freed.
Memory::Memory(size_t size)
    : block(new (std::nothrow) std::byte[size + abi::kAlignment]) {
  if (!block)
    throw Error("out of memory: cannot allocate " + std::to_string(size) +
                " bytes");
}

std::byte *Memory::data() const {
  auto address = reinterpret_cast<uintptr_t>(block.get());
  return block.get() + -address % abi::kAlignment;
}

static size_t getPlaceInPage(uint64_t offset) { return offset % getPageSize(); }

void Mapping::Unmap::operator()(std::byte *start) const {
  unguardPages(start);
  munmap(start, size);
}

size_t Mapping::getResidentSize(uint64_t offset, size_t size) {
  size_t reach = getPlaceInPage(offset) + std::max<size_t>(size, 1);
  return reach + getPlaceInPage(-reach);
}

Mapping::Mapping(const std::string &path, const Descriptor &file,
                 uint64_t offset, size_t size, bool isWritable,
                 std::atomic<bool> &hasFaulted) {
  size_t length = getResidentSize(offset, size);
  int access = isWritable ? PROT_READ | PROT_WRITE : PROT_READ;
  void *start = mmap(nullptr, length, access, MAP_PRIVATE, file.get(),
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

void runtime::adviseHugePages(std::byte *start, size_t size) {
  // glibc reuses a smaller block, but maps one of this size anew each time.
  constexpr size_t kAlwaysMapped = size_t(32) << 20;
  if (size >= kAlwaysMapped)
    advise({start, size}, MADV_HUGEPAGE);
}

bool Mapping::populate(std::span<const std::byte> part) {
  // EFAULT stands for the SIGBUS that a read would get. After another error,
  // as from Linux before 5.14, the pages come in as they are read.
  return advise(part, MADV_POPULATE_READ) == 0 || errno != EFAULT;
}

void Mapping::evict(std::span<const std::byte> part) {
  advise(part, MADV_DONTNEED);
}
