//===- Driver.cpp - The state behind the driver's calls -------------------===//

#include "Driver.h"

#include <cstdio>
#include <cstdlib>

namespace ingle::emulator {

static constexpr Handle kLegacyStream = 1, kPerThreadStream = 2;

Handle makeHandle() {
  static Handle last = Handle(1) << 60;
  return last += 16;
}

std::shared_ptr<Stream> Context::getStream(Handle handle) {
  if (handle == 0 || handle == kLegacyStream)
    return legacyStream;
  if (handle != kPerThreadStream)
    return streams.get(handle);
  auto &stream = perThreadStreams[std::this_thread::get_id()];
  if (!stream)
    stream = allStreams.emplace_back(std::make_shared<Stream>(true));
  return stream;
}

Stream &Context::prepareStream(Handle handle) {
  std::shared_ptr<Stream> stream = getStream(handle);
  if (stream->isBlocking)
    stream->waitFor(legacyStream->mark());
  if (stream == legacyStream)
    for (const auto &other : allStreams)
      if (other->isBlocking)
        stream->waitFor(other->mark());
  return *stream;
}

void Context::enqueue(Stream &stream, std::function<void()> work) {
  stream.enqueue([this, work = std::move(work)] {
    if (stickyError != Status::Success)
      return;
    try {
      work();
    } catch (const Error &error) {
      stickyError = error.status;
      Driver::get().lastTrap = error.what();
      std::fprintf(stderr, "ingle-cuda-emulator: trap: %s\n", error.what());
    }
  });
}

void Context::drain() {
  legacyStream->mark().finish();
  for (const auto &stream : allStreams)
    stream->mark().finish();
}

void Context::synchronize(const Marker &marker) {
  ++Driver::get().counters.synchronizations;
  marker.finish();
  require(stickyError == Status::Success, stickyError);
}

void Context::synchronize() {
  drain();
  synchronize(Marker());
}

Driver &Driver::get() {
  // It outlives the static objects of its callers.
  static auto *driver = new Driver;
  return *driver;
}

static int64_t getSetting(const char *name, int64_t otherwise) {
  const char *text = std::getenv(name);
  return text && *text ? std::strtoll(text, nullptr, 10) : otherwise;
}

int Driver::getChip() { return getSetting("INGLE_EMULATOR_CHIP", 90); }

int Driver::getDeviceCount() { return getSetting("INGLE_EMULATOR_DEVICES", 1); }

uint64_t Driver::getCapacity() {
  return getSetting("INGLE_EMULATOR_MEMORY", int64_t(16) << 30);
}

int64_t Driver::getMaxSharedBytes() {
  int chip = getChip();
  if (chip < 80)
    return 64 << 10;
  if (chip == 80 || chip == 87)
    return 163 << 10;
  return chip < 90 || chip >= 120 ? 99 << 10 : 227 << 10;
}

Context &Driver::getPrimaryContext(int device) {
  require(device >= 0 && device < getDeviceCount(), Status::InvalidDevice);
  Context &context = contexts[device];
  context.device = device;
  return context;
}

Context &Driver::getCurrentContext() {
  Context *context = ContextStack::get().getTop();
  require(context, Status::InvalidContext);
  require(context->references > 0, Status::ContextIsDestroyed);
  require(context->stickyError == Status::Success, context->stickyError);
  return *context;
}

ContextStack &ContextStack::get() {
  static thread_local ContextStack stack;
  return stack;
}

Status call(const std::function<void(Driver &)> &body) {
  Driver &driver = Driver::get();
  std::lock_guard lock(driver.mutex);
  try {
    require(driver.isInitialized, Status::NotInitialized);
    body(driver);
    return Status::Success;
  } catch (const Error &error) {
    return error.status;
  } catch (const std::bad_alloc &) {
    return Status::OutOfMemory;
  }
}

Status callInContext(const std::function<void(Driver &, Context &)> &body) {
  return call(
      [&](Driver &driver) { body(driver, driver.getCurrentContext()); });
}

//===----------------------------------------------------------------------===//
// For tests
//===----------------------------------------------------------------------===//

extern "C" {

/// Returns -1 for a name that it does not know.
int64_t ingleEmulatorCounter(const char *name) {
  static constexpr std::pair<std::string_view, int64_t Counters::*> names[] = {
      {"launches", &Counters::launches},
      {"graph_launches", &Counters::graphLaunches},
      {"graph_instantiations", &Counters::graphInstantiations},
      {"node_updates", &Counters::nodeUpdates},
      {"synchronizations", &Counters::synchronizations},
      {"lane_instructions", &Counters::laneInstructions},
      {"bytes_to_device", &Counters::bytesToDevice},
      {"bytes_to_host", &Counters::bytesToHost},
      {"bytes_within_device", &Counters::bytesWithinDevice},
      {"live_bytes", &Counters::liveBytes},
      {"peak_bytes", &Counters::peakBytes}};
  Driver &driver = Driver::get();
  std::lock_guard lock(driver.mutex);
  for (auto [known, counter] : names)
    if (known == name)
      return driver.counters.*counter;
  return -1;
}

/// The peak starts again from the bytes that are live.
void ingleEmulatorResetCounters() {
  Driver &driver = Driver::get();
  std::lock_guard lock(driver.mutex);
  int64_t live = driver.counters.liveBytes;
  driver.counters = {.liveBytes = live, .peakBytes = live};
}

/// Empty if there was none. The text lasts until the next trap or clearing.
const char *ingleEmulatorLastTrap() {
  Driver &driver = Driver::get();
  std::lock_guard lock(driver.mutex);
  return driver.lastTrap.c_str();
}

/// Lets each context that has trapped go on, less the work that it had queued.
void ingleEmulatorClearError() {
  Driver &driver = Driver::get();
  std::lock_guard lock(driver.mutex);
  for (auto &[device, context] : driver.contexts) {
    if (context.stickyError != Status::Success)
      context.drain();
    context.stickyError = Status::Success;
  }
  driver.lastTrap.clear();
}

} // extern "C"

} // namespace ingle::emulator
