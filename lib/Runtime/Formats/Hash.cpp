//===- Hash.cpp - Telling whether memory has changed ----------------------===//

#include "ingle/Runtime/Formats/Hash.h"

#include "Platform/AvailableCPUs.h"
#include "Platform/ThreadPool.h"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

using namespace ingle;
using namespace ingle::runtime;

std::vector<uint64_t>
runtime::computeDigests(std::span<const std::span<const std::byte>> parts,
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
    block.hash = XXH3_64bits(block.bytes.data(), block.bytes.size());
  };
  if (size_t useful = total / kBytesPerThread; useful > 1)
    ThreadPool(std::min<size_t>(useful, threads ? threads : getAvailableCPUs()))
        .parallelFor(hashBlock, blocks.data(), blocks.size());
  else
    for (size_t index = 0; index < blocks.size(); ++index)
      hashBlock(blocks.data(), index, nullptr);

  std::vector<uint64_t> digests(parts.size());
  for (const Block &block : blocks)
    digests[block.part] = XXH3_64bits_withSeed(&block.hash, sizeof(block.hash),
                                               digests[block.part]);
  return digests;
}
