//===- Queue.h - An instance's work for the device, in order ----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_QUEUE_H
#define INGLE_LIB_RUNTIME_CUDA_QUEUE_H

#include "Launcher.h"
#include "Transfers.h"

#include <optional>

namespace ingle::runtime::cuda {

class Queue {
public:
  explicit Queue(const Context &context);

  /// Opens the queue on a caller's stream, or else on its own. What it is given
  /// follows the work of earlier uses, whatever their streams. Launches and
  /// downloads that are left at the end are dropped.
  class Use {
  public:
    explicit Use(Queue &queue, std::optional<Stream> stream = std::nullopt,
                 bool mayUseGraphs = true);
    ~Use();

  private:
    Context::Scope scope;
    Queue &queue;
  };

  void launch(const Kernel &kernel, int64_t blocks,
              std::span<const int64_t> words);
  /// As for Uploader.
  void upload(Address to, std::span<const std::byte> bytes,
              const MappedFile *file = nullptr);
  /// `to` is written by the time that `wait` returns.
  void download(std::span<std::byte> to, Address from);
  /// Returns the stream, which has all the work so far.
  Stream submit();
  void wait();
  /// For destructors: waits for what has been submitted.
  void drain() const noexcept;

private:
  const Context &context;
  OwnedStream ownStream;
  Event lastUse;
  Launcher launcher;
  Uploader uploader;
  Downloader downloader;
  Stream stream = nullptr;
  bool isOpen = false, mayUseGraphs = true;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_QUEUE_H
