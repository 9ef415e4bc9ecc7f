//===- Queue.cpp - An instance's work for the device, in order ------------===//

#include "Queue.h"

#include "ingle/Runtime/Error.h"

#include <limits>

namespace ingle::runtime::cuda {

/// A long loop would otherwise keep the device idle, and make a huge graph.
static constexpr size_t kMaxBatch = 2048;

Queue::Queue(const Context &context)
    : context(context), ownStream(createStream(context)), lastUse(context),
      launcher(context), uploader(context), downloader(context) {}

/// A replay would bypass the host's part of a call, and going on would spoil
/// the caller's capture.
static void refuseCapture(Stream stream) {
  CaptureStatus status = CaptureStatus::None;
  driver().getCaptureStatus(stream, &status);
  if (status != CaptureStatus::None)
    throw Error(
        "the stream is being captured into a CUDA graph; call the "
        "model outside the capture, since it replays graphs of its own");
}

Queue::Use::Use(Queue &queue, std::optional<Stream> stream, bool mayUseGraphs)
    : scope(queue.context), queue(queue) {
  if (stream)
    refuseCapture(*stream);
  queue.stream = stream.value_or(queue.ownStream.get());
  queue.mayUseGraphs = mayUseGraphs;
  // Even for the same handle, which may have become another stream's.
  queue.lastUse.holdUp(queue.stream);
  queue.isOpen = true;
}

Queue::Use::~Use() {
  queue.launcher.discard();
  queue.downloader.discard();
  queue.isOpen = false;
  if (driver().recordEvent.unchecked(queue.lastUse.get(), queue.stream) !=
      Status::Success)
    driver().waitForStream.unchecked(queue.stream);
}

void Queue::launch(const Kernel &kernel, int64_t blocks,
                   std::span<const int64_t> words) {
  if (blocks == 0)
    return;
  if (blocks < 0 || blocks > std::numeric_limits<int32_t>::max())
    throw Error("a kernel needs " + std::to_string(blocks) +
                " blocks, which a GPU cannot run; pass smaller inputs");
  if (launcher.size() == kMaxBatch)
    submit();
  launcher.add(kernel, blocks, words);
}

void Queue::upload(Address to, std::span<const std::byte> bytes,
                   const MappedFile *file) {
  if (!bytes.empty())
    uploader.upload(to, bytes, submit(), file);
}

void Queue::download(std::span<std::byte> to, Address from) {
  downloader.request(to, from, submit());
}

Stream Queue::submit() {
  launcher.submit(stream, mayUseGraphs);
  return stream;
}

void Queue::wait() {
  downloader.finish(submit());
  uploader.restart();
}

void Queue::drain() const noexcept {
  if (isOpen)
    context.cleanUp([&] { driver().waitForStream.unchecked(stream); });
  else
    lastUse.waitQuietly();
}

} // namespace ingle::runtime::cuda
