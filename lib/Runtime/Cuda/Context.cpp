//===- Context.cpp - A GPU, and owners for what lives on it ---------------===//

#include "Context.h"

#include "ingle/Runtime/Error.h"

#include <algorithm>

namespace ingle::runtime::cuda {

Context::Context() {
  loadDriver();
  CUctx_st *current = nullptr;
  driver().getCurrentContext(&current);
  if (current)
    driver().getCurrentDevice(&ordinal);
  else
    driver().getDevice(&ordinal, 0);
  driver().retainContext(&handle, ordinal);
}

Context::~Context() {
  if (!isForkedChild())
    driver().releaseContext.unchecked(ordinal);
}

std::string Context::getName() const {
  char name[256] = "";
  driver().getDeviceName(name, sizeof(name) - 1, ordinal);
  return name;
}

int Context::getAttribute(DeviceAttribute attribute) const {
  int value = 0;
  driver().getDeviceAttribute(&value, attribute, ordinal);
  return value;
}

void Context::pop() noexcept {
  CUctx_st *popped = nullptr;
  driver().popContext.unchecked(&popped);
}

Context::Scope::Scope(const Context &context) {
  checkNotForkedChild();
  driver().pushContext(context.handle);
}

Context::Scope::~Scope() { pop(); }

OwnedStream createStream(const Context &context) {
  Stream stream = nullptr;
  driver().createStream(&stream, kNonBlockingStream);
  return {stream, {&context}};
}

PinnedMemory allocatePinned(const Context &context, size_t size) {
  void *memory = nullptr;
  driver().allocatePinned(&memory, size, 0);
  return {static_cast<std::byte *>(memory), {&context}};
}

Event::Event(const Context &context) {
  CUevent_st *event = nullptr;
  driver().createEvent(&event, kUntimedEvent);
  handle = {event, {&context}};
}

void Event::waitQuietly() const noexcept {
  handle.get_deleter().context->cleanUp(
      [&] { driver().waitForEvent.unchecked(get()); });
}

void checkAllocation(Status status, size_t size, const char *symbol) {
  if (status == Status::Success)
    return;
  if (status != Status::OutOfMemory)
    throwDriverError(status, symbol);
  size_t free = 0, total = 0;
  driver().getMemoryInfo(&free, &total);
  throw Error("the GPU is out of memory: cannot allocate " +
              std::to_string(size) + " bytes, with " + std::to_string(free) +
              " of " + std::to_string(total) +
              " free; free some, or give the model a memory budget that fits");
}

Buffer::Buffer(const Context &context, size_t size) : bytes(size) {
  Address start = 0;
  const auto &allocate = driver().allocate;
  checkAllocation(allocate.unchecked(&start, std::max<size_t>(size, 1)), size,
                  allocate.symbol);
  memory = {toPointer(start), {&context}};
}

void Buffer::Free::operator()(void *pointer) const {
  context->cleanUp([&] { driver().free.unchecked(toAddress(pointer)); });
}

} // namespace ingle::runtime::cuda
