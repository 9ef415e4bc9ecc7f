//===- Transfers.cpp - Copies between the host and the device -------------===//

#include "Transfers.h"

#include <algorithm>
#include <cstring>

namespace ingle::runtime::cuda {

static constexpr size_t kChunkBytes = size_t(2) << 20;
static constexpr size_t kChunks = 4;

void Uploader::upload(Address to, std::span<const std::byte> bytes,
                      Stream stream, const MappedFile *file) {
  while (!bytes.empty()) {
    if (used == kChunkBytes) {
      chunks[current].copied.record(stream);
      size_t next = (current + 1) % kChunks;
      if (next < chunks.size())
        chunks[next].copied.wait();
      current = next;
      used = 0;
    }
    if (current == chunks.size())
      chunks.push_back({allocatePinned(context, kChunkBytes), Event(context)});
    auto piece = bytes.first(std::min(bytes.size(), kChunkBytes - used));
    std::byte *pinned = chunks[current].memory.get() + used;
    if (file)
      file->read(piece, pinned);
    else
      std::memcpy(pinned, piece.data(), piece.size());
    driver().copyToDevice(to, pinned, piece.size(), stream);
    used += piece.size();
    to += piece.size();
    bytes = bytes.subspan(piece.size());
  }
}

void Downloader::request(std::span<std::byte> to, Address from, Stream stream) {
  if (to.empty())
    return;
  // The driver overlaps the two steps of a large copy.
  if (to.size() > kChunkBytes) {
    driver().copyToHost(to.data(), from, to.size(), stream);
    return finish(stream);
  }
  if (to.size() > kChunkBytes - used)
    finish(stream);
  if (!memory)
    memory = allocatePinned(context, kChunkBytes);
  driver().copyToHost(memory.get() + used, from, to.size(), stream);
  requests.push_back(to);
  used += to.size();
}

void Downloader::finish(Stream stream) {
  driver().waitForStream(stream);
  const std::byte *next = memory.get();
  for (std::span<std::byte> to : requests) {
    std::memcpy(to.data(), next, to.size());
    next += to.size();
  }
  discard();
}

void Downloader::discard() {
  requests.clear();
  used = 0;
}

} // namespace ingle::runtime::cuda
