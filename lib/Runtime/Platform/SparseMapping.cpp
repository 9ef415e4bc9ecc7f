//===- SparseMapping.cpp - A mapping of which only parts are read ---------===//

#include "SparseMapping.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Platform/File.h"

#include <sys/mman.h>

using namespace ingle::runtime;

static const std::byte *getPageOf(const std::byte *place) {
  return place - reinterpret_cast<uintptr_t>(place) % getPageSize();
}

static bool setAccess(std::span<const std::byte> part, int access) {
  const std::byte *start = getPageOf(part.data());
  return mprotect(const_cast<std::byte *>(start),
                  part.data() + part.size() - start, access) == 0;
}

SparseMapping::SparseMapping(Mapping mapping) : mapping(std::move(mapping)) {
  if (!setAccess(bytes(), PROT_NONE))
    throwSystemError("cannot protect a mapping");
}

void SparseMapping::open(std::span<const std::byte> part) {
  if (!setAccess(part, PROT_READ))
    throwSystemError("cannot map " + std::to_string(part.size()) + " bytes");
  edges.insert({getPageOf(&part.front()), getPageOf(&part.back())});
}

void SparseMapping::close(std::span<const std::byte> part) noexcept {
  const std::byte *first = getPageOf(&part.front());
  const std::byte *last = getPageOf(&part.back());
  edges.erase(edges.find(first));
  edges.erase(edges.find(last));
  const std::byte *begin =
      edges.contains(first) ? first + getPageSize() : first;
  const std::byte *end = edges.contains(last) ? last : last + getPageSize();
  if (begin >= end)
    return;
  Mapping::evict({begin, end});
  // A failure leaves the pages readable, which does no harm.
  setAccess({begin, end}, PROT_NONE);
}
