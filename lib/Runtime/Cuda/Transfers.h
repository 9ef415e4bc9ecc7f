//===- Transfers.h - Copies between the host and the device -----*- C++ -*-===//
//
// The device copies later, and only with pinned memory does the host go on
// meanwhile. So both directions pass through pinned memory of our own.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_CUDA_TRANSFERS_H
#define INGLE_LIB_RUNTIME_CUDA_TRANSFERS_H

#include "Context.h"
#include "ingle/Runtime/Formats/MappedFile.h"

#include <vector>

namespace ingle::runtime::cuda {

/// Fills a ring of chunks, and waits only when it catches up with the device.
/// Each stream that it is given must be ordered after the one before.
class Uploader {
public:
  explicit Uploader(const Context &context) : context(context) {}

  /// `bytes` may be changed once this returns. If they are a part of `file`,
  /// they are not made resident.
  void upload(Address to, std::span<const std::byte> bytes, Stream stream,
              const MappedFile *file = nullptr);
  /// Says that the device has made all copies.
  void restart() { current = used = 0; }

private:
  struct Chunk {
    PinnedMemory memory;
    Event copied;
  };

  const Context &context;
  std::vector<Chunk> chunks;
  size_t current = 0, used = 0;
};

/// Lets several copies share one wait.
class Downloader {
public:
  explicit Downloader(const Context &context) : context(context) {}

  /// `to` is written by the time that `finish` returns.
  void request(std::span<std::byte> to, Address from, Stream stream);
  /// Waits for all the work of `stream`.
  void finish(Stream stream);
  void discard();

private:
  const Context &context;
  PinnedMemory memory;
  /// They lie in `memory` one after the other.
  std::vector<std::span<std::byte>> requests;
  size_t used = 0;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_TRANSFERS_H
