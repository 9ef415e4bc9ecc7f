//===- Hash.h - Hashing memory ----------------------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_HASH_H
#define INGLE_RUNTIME_FORMATS_HASH_H

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ingle::runtime {

/// The 64-bit XXH3, on which stored checksums depend.
uint64_t hashBytes(std::span<const std::byte> bytes);

/// A hash of each part, which tells whether it has changed and is not for
/// storing. With 0 `threads`, it may use one for each CPU.
std::vector<uint64_t>
hashParts(std::span<const std::span<const std::byte>> parts, int threads);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_HASH_H
