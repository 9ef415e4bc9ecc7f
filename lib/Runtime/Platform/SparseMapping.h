//===- SparseMapping.h - A mapping of which only parts are read -*- C++ -*-===//
//
// A page fault maps the pages around it too, up to megabytes of them, but never
// any that cannot be read. So all that is not open is kept unreadable.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_SPARSEMAPPING_H
#define INGLE_LIB_RUNTIME_PLATFORM_SPARSEMAPPING_H

#include "ingle/Runtime/Platform/Memory.h"

#include <set>

namespace ingle::runtime {

class SparseMapping {
public:
  /// Takes a read-only mapping of a file, with no part open.
  explicit SparseMapping(Mapping mapping);

  std::span<const std::byte> bytes() const { return mapping.bytes(); }
  /// Lets a part be read. It is not empty, and overlaps no open part.
  void open(std::span<const std::byte> part);
  /// Takes its pages out of the resident set, but for any that another has too.
  void close(std::span<const std::byte> part) noexcept;

private:
  Mapping mapping;
  /// The first and the last page of each open part.
  std::multiset<const std::byte *> edges;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_SPARSEMAPPING_H
