//===- Hash.cpp - Hashing memory ------------------------------------------===//

#include "ingle/Runtime/Formats/Hash.h"

#include "Platform/AvailableCPUs.h"
#include "Platform/ThreadPool.h"

#include <algorithm>

// So that the runtime needs no further library.
#define XXH_INLINE_ALL
// Blocks come from memory and not from a cache, which the default is too short
// for. This takes a sixth less time.
#define XXH_PREFETCH_DIST 2048
#include <xxhash.h>

using namespace ingle;
using namespace ingle::runtime;

uint64_t runtime::hashBytes(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::vector<uint64_t>
runtime::hashParts(std::span<const std::span<const std::byte>> parts,
                   int threads) {
  constexpr size_t kBlockBytes = 256 << 10;
  // Hashing this much takes far longer than starting a thread.
  constexpr size_t kBytesPerThread = 8 << 20;

  struct Block {
    std::span<const std::byte> bytes;
    size_t part;
    uint64_t hash;
  };
  std::vector<Block> blocks;
  size_t total = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    for (std::span<const std::byte> rest = parts[index]; !rest.empty();
         rest = rest.subspan(blocks.back().bytes.size()))
      blocks.push_back(
          {rest.first(std::min(rest.size(), kBlockBytes)), index, 0});
    total += parts[index].size();
  }

  auto hashBlock = [](void *context, int64_t index, void *) {
    Block &block = static_cast<Block *>(context)[index];
    block.hash = hashBytes(block.bytes);
  };
  if (size_t useful = total / kBytesPerThread; useful > 1)
    ThreadPool(std::min<size_t>(useful, threads ? threads : getAvailableCPUs()))
        .parallelFor(hashBlock, blocks.data(), blocks.size());
  else
    for (size_t index = 0; index < blocks.size(); ++index)
      hashBlock(blocks.data(), index, nullptr);

  std::vector<uint64_t> hashes(parts.size());
  for (const Block &block : blocks)
    hashes[block.part] = XXH3_64bits_withSeed(&block.hash, sizeof(block.hash),
                                              hashes[block.part]);
  return hashes;
}
