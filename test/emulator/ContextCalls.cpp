//===- ContextCalls.cpp - Devices, contexts, streams and events -----------===//

#include "Driver.h"

#include <algorithm>
#include <cstdio>

namespace ingle::emulator {
namespace {

struct StatusText {
  Status status;
  const char *name, *description;
};

constexpr StatusText kStatusTexts[] = {
    {Status::Success, "CUDA_SUCCESS", "no error"},
    {Status::InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Status::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Status::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED",
     "the driver is not initialized"},
    {Status::NoDevice, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {Status::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
    {Status::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {Status::InvalidPtx, "CUDA_ERROR_INVALID_PTX", "the PTX was refused"},
    {Status::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {Status::NotFound, "CUDA_ERROR_NOT_FOUND", "no such symbol"},
    {Status::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS",
     "illegal memory access"},
    {Status::ContextIsDestroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED",
     "the context is destroyed"},
    {Status::IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
     "illegal instruction"},
    {Status::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS",
     "misaligned address"},
    {Status::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {Status::NotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not supported"}};

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxSharedMemoryPerBlock = 8,
  WarpSize = 10,
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptIn = 97,
  MemoryPoolsSupported = 115,
};

} // namespace

static Status describeStatus(Status status, const char **text,
                             const char *StatusText::*field) {
  if (!text)
    return Status::InvalidValue;
  *text = nullptr;
  for (const StatusText &known : kStatusTexts)
    if (known.status == status)
      *text = known.*field;
  return *text ? Status::Success : Status::InvalidValue;
}

static int getAttribute(DeviceAttribute attribute) {
  switch (attribute) {
  case DeviceAttribute::MaxThreadsPerBlock:
    return 1024;
  case DeviceAttribute::MaxSharedMemoryPerBlock:
    return kDefaultMaxSharedBytes;
  case DeviceAttribute::WarpSize:
    return kWarpSize;
  case DeviceAttribute::MultiprocessorCount:
    return Driver::getChip() >= 90 ? 132 : 108;
  case DeviceAttribute::ComputeCapabilityMajor:
    return Driver::getChip() / 10;
  case DeviceAttribute::ComputeCapabilityMinor:
    return Driver::getChip() % 10;
  case DeviceAttribute::MaxSharedMemoryPerBlockOptIn:
    return Driver::getMaxSharedBytes();
  case DeviceAttribute::MemoryPoolsSupported:
    return 1;
  }
  fail(Status::InvalidValue, "unknown attribute");
}

/// The last release of a primary context destroys all that it holds.
static void resetContext(Driver &driver, Context &context) {
  context.drain();
  for (const auto &[base, block] : context.blocks)
    driver.memory.release(base);
  driver.counters.liveBytes -= context.allocatedBytes;
  context = Context();
}

extern "C" {

Status cuGetErrorName(Status status, const char **name) {
  return describeStatus(status, name, &StatusText::name);
}

Status cuGetErrorString(Status status, const char **description) {
  return describeStatus(status, description, &StatusText::description);
}

Status cuDriverGetVersion(int *version) {
  if (!version)
    return Status::InvalidValue;
  *version = 13000;
  return Status::Success;
}

Status cuInit(unsigned flags) {
  if (flags != 0)
    return Status::InvalidValue;
  if (Driver::getDeviceCount() <= 0)
    return Status::NoDevice;
  std::lock_guard lock(Driver::get().mutex);
  Driver::get().isInitialized = true;
  return Status::Success;
}

Status cuDeviceGetCount(int *count) {
  return call([&](Driver &) { dereference(count) = Driver::getDeviceCount(); });
}

Status cuDeviceGet(int *device, int ordinal) {
  return call([&](Driver &driver) {
    dereference(device) = driver.getPrimaryContext(ordinal).device;
  });
}

Status cuDeviceGetName(char *name, int size, int device) {
  return call([&](Driver &driver) {
    driver.getPrimaryContext(device);
    require(name && size > 0);
    std::snprintf(name, size, "Ingle emulator (sm_%d)", Driver::getChip());
  });
}

Status cuDeviceGetAttribute(int *value, int attribute, int device) {
  return call([&](Driver &driver) {
    driver.getPrimaryContext(device);
    dereference(value) = getAttribute(DeviceAttribute(attribute));
  });
}

// NOLINTBEGIN(readability-identifier-naming)

Status cuDevicePrimaryCtxRetain(Context **context, int device) {
  return call([&](Driver &driver) {
    dereference(context) = &driver.getPrimaryContext(device);
    ++(*context)->references;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return call([&](Driver &driver) {
    Context &context = driver.getPrimaryContext(device);
    require(context.references > 0, Status::InvalidContext);
    if (--context.references == 0)
      resetContext(driver, context);
  });
}

Status cuCtxPushCurrent_v2(Context *context) {
  return call([&](Driver &driver) {
    auto isGiven = [&](auto &entry) { return &entry.second == context; };
    require(std::ranges::any_of(driver.contexts, isGiven),
            Status::InvalidContext);
    ContextStack &stack = ContextStack::get();
    require(stack.size < stack.entries.size(), Status::OutOfMemory);
    stack.entries[stack.size++] = context;
  });
}

Status cuCtxPopCurrent_v2(Context **context) {
  return call([&](Driver &) {
    ContextStack &stack = ContextStack::get();
    require(stack.getTop(), Status::InvalidContext);
    if (context)
      *context = stack.getTop();
    --stack.size;
  });
}

Status cuCtxGetCurrent(Context **context) {
  return call(
      [&](Driver &) { dereference(context) = ContextStack::get().getTop(); });
}

Status cuCtxGetDevice(int *device) {
  return call([&](Driver &) {
    Context *context = ContextStack::get().getTop();
    require(context, Status::InvalidContext);
    dereference(device) = context->device;
  });
}

Status cuCtxSynchronize() {
  return callInContext(
      [](Driver &, Context &context) { context.synchronize(); });
}

Status cuStreamCreate(Handle *stream, unsigned flags) {
  return callInContext([&](Driver &, Context &context) {
    constexpr unsigned nonBlocking = 1;
    require(stream && flags <= nonBlocking);
    *stream = context.streams.add(context.allStreams.emplace_back(
        std::make_shared<Stream>(flags != nonBlocking)));
  });
}

Status cuStreamDestroy_v2(Handle stream) {
  return callInContext([&](Driver &, Context &context) {
    context.streams.remove(stream);
    std::erase_if(context.allStreams, [](const auto &other) {
      return other.use_count() == 1 && other->isIdle();
    });
  });
}

Status cuStreamSynchronize(Handle stream) {
  return callInContext([&](Driver &, Context &context) {
    context.synchronize(context.prepareStream(stream).mark());
  });
}

Status cuStreamBeginCapture_v2(Handle stream, unsigned mode) {
  return callInContext([&](Driver &, Context &context) {
    context.getStream(stream)->isCapturing = true;
  });
}

Status cuStreamIsCapturing(Handle stream, unsigned *status) {
  return callInContext([&](Driver &, Context &context) {
    require(status);
    *status = context.getStream(stream)->isCapturing;
  });
}

Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return callInContext([&](Driver &, Context &context) {
    require(flags == 0);
    context.prepareStream(stream).waitFor(context.events.get(event));
  });
}

Status cuEventCreate(Handle *event, unsigned flags) {
  return callInContext([&](Driver &, Context &context) {
    constexpr unsigned blockingSync = 1, disableTiming = 2;
    require(event && flags <= (blockingSync | disableTiming));
    *event = context.events.add(Marker());
  });
}

Status cuEventRecord(Handle event, Handle stream) {
  return callInContext([&](Driver &, Context &context) {
    context.events.get(event) = context.prepareStream(stream).mark();
  });
}

Status cuEventSynchronize(Handle event) {
  return callInContext([&](Driver &, Context &context) {
    context.synchronize(context.events.get(event));
  });
}

Status cuEventDestroy_v2(Handle event) {
  return callInContext(
      [&](Driver &, Context &context) { context.events.remove(event); });
}

// NOLINTEND(readability-identifier-naming)

} // extern "C"

} // namespace ingle::emulator
