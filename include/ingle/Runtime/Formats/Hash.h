//===- Hash.h - Telling whether memory has changed --------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_HASH_H
#define INGLE_RUNTIME_FORMATS_HASH_H

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ingle::runtime {

/// A hash of each part, which is not for storing. With 0 `threads`, it may use
/// one for each CPU.
std::vector<uint64_t>
computeDigests(std::span<const std::span<const std::byte>> parts, int threads);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_HASH_H
