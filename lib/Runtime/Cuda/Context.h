//===- Context.h - A GPU, and owners for what lives on it -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_CONTEXT_H
#define INGLE_LIB_RUNTIME_CUDA_CONTEXT_H

#include "Driver.h"

#include <memory>

namespace ingle::runtime::cuda {

/// The primary context of a device, which PyTorch uses too. It must be current
/// for any use of the classes below but their destruction, and outlive them.
class Context {
public:
  /// Takes the device of this thread's context, or else the first.
  Context();
  Context(const Context &) = delete;
  ~Context();

  int device() const { return ordinal; }
  std::string getName() const;
  int getAttribute(DeviceAttribute attribute) const;

  /// Makes the context current for as long as it lives.
  class Scope {
  public:
    explicit Scope(const Context &context);
    Scope(const Scope &) = delete;
    ~Scope();
  };

  /// For destructors: runs `body` in the context, unless that cannot be used.
  template <typename Body>
  void cleanUp(Body &&body) const noexcept {
    if (isForkedChild() ||
        driver().pushContext.unchecked(handle) != Status::Success)
      return;
    body();
    pop();
  }

private:
  static void pop() noexcept;

  int ordinal = 0;
  CUctx_st *handle = nullptr;
};

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T *handle) const {
    context->cleanUp([&] { (driver().*Destroy).unchecked(handle); });
  }

  const Context *context = nullptr;
};

template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using OwnedStream = Owned<CUstream_st, &Driver::destroyStream>;
/// It does not wait for the default stream, nor that for it.
OwnedStream createStream(const Context &context);

using PinnedMemory = Owned<std::byte, &Driver::freePinned>;
PinnedMemory allocatePinned(const Context &context, size_t size);

/// A point in a stream. Until it is recorded, there is nothing to wait for.
class Event {
public:
  explicit Event(const Context &context);

  void record(Stream stream) const { driver().recordEvent(get(), stream); }
  /// Has the work that `stream` gets from now on wait for this point.
  void holdUp(Stream stream) const {
    driver().makeStreamWait(stream, get(), 0);
  }
  void wait() const { driver().waitForEvent(get()); }
  /// As `wait`, for destructors.
  void waitQuietly() const noexcept;
  CUevent_st *get() const { return handle.get(); }

private:
  Owned<CUevent_st, &Driver::destroyEvent> handle;
};

/// Throws unless `status` says that `size` bytes were allocated on the device.
void checkAllocation(Status status, size_t size, const char *symbol);

/// Memory on the device, which no work may be using when it is destroyed. It
/// has an address even when its size is 0.
class Buffer {
public:
  Buffer() = default;
  Buffer(const Context &context, size_t size);

  Address address() const { return toAddress(memory.get()); }
  size_t size() const { return bytes; }
  explicit operator bool() const { return memory != nullptr; }
  bool contains(Address start, size_t size) const {
    return size <= bytes && start - address() <= bytes - size;
  }

private:
  struct Free {
    void operator()(void *pointer) const;
    const Context *context;
  };

  std::unique_ptr<void, Free> memory{nullptr, {nullptr}};
  size_t bytes = 0;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_CONTEXT_H
