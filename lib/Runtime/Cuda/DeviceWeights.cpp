//===- DeviceWeights.cpp - Weights on a GPU, resident or streamed ---------===//

#include "DeviceWeights.h"

#include "ingle/Runtime/Error.h"

#include <algorithm>

namespace ingle::runtime::cuda {

size_t getAllocatedSize(size_t size) {
  constexpr size_t kStep = 512;
  return std::max(size + -size % kStep, kStep);
}

std::span<const Address> ResidentWeights::load(const PackedWeights &weights,
                                               const Function &function,
                                               Queue &queue) {
  std::scoped_lock lock(mutex);
  if (auto found = addresses.find(&function); found != addresses.end())
    return found->second;
  std::vector<Address> loaded;
  for (std::span<const std::byte> part : weights.getParts(function)) {
    Buffer &buffer = buffers[{part.data(), part.size()}];
    if (!buffer) {
      Buffer fresh =
          withContext("weight '" + function.weights[loaded.size()].name + "'",
                      [&] { return Buffer(context, part.size()); });
      try {
        queue.upload(fresh.address(), part, &weights.file());
        queue.wait();
      } catch (...) {
        queue.drain();
        throw;
      }
      buffer = std::move(fresh);
    }
    loaded.push_back(buffer.address());
  }
  return addresses[&function] = std::move(loaded);
}

struct DeviceStore::DeviceCopy : Copy {
  DeviceCopy(DeviceStore &store, size_t size)
      : store(store), arrived(store.context) {
    const auto &allocate = driver().allocateInStream;
    checkAllocation(allocate.unchecked(&address, std::max<size_t>(size, 1),
                                       store.stream.get()),
                    size, allocate.symbol);
  }

  ~DeviceCopy() override {
    store.context.cleanUp(
        [&] { driver().freeInStream.unchecked(address, store.stream.get()); });
  }

  DeviceStore &store;
  Event arrived;
  Address address = 0;
  /// Whether the queue has been made to wait for it.
  bool isAwaited = false;
};

DeviceStore::DeviceStore(const Context &context, const MappedFile &file,
                         Queue &queue)
    : context(context), file(file), queue(queue), stream(createStream(context)),
      uploader(context), lastRead(context) {}

DeviceStore::~DeviceStore() {
  context.cleanUp([&] { driver().waitForStream.unchecked(stream.get()); });
}

std::shared_ptr<WeightStore::Copy>
DeviceStore::fetch(std::span<const std::byte> part, bool) {
  // The kernels so far run while the file is read.
  queue.submit();
  auto copy = std::make_shared<DeviceCopy>(*this, part.size());
  uploader.upload(copy->address, part, stream.get(), &file);
  copy->arrived.record(stream.get());
  return copy;
}

const void *DeviceStore::await(Copy &copy, const std::string &) {
  auto &weight = static_cast<DeviceCopy &>(copy);
  if (!weight.isAwaited)
    weight.arrived.holdUp(queue.submit());
  weight.isAwaited = true;
  return toPointer(weight.address);
}

void DeviceStore::drop(const std::shared_ptr<Copy> &copy) {
  if (!static_cast<DeviceCopy &>(*copy).isAwaited)
    return;
  lastRead.record(queue.submit());
  lastRead.holdUp(stream.get());
}

void DeviceStore::settle() {
  driver().waitForStream(stream.get());
  uploader.restart();
}

} // namespace ingle::runtime::cuda
