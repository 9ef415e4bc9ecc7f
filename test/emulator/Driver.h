//===- Driver.h - The state behind the driver's calls -----------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_DRIVER_H
#define INGLE_TEST_EMULATOR_DRIVER_H

#include "Executor.h"
#include "Stream.h"

#include <map>
#include <mutex>
#include <thread>

namespace ingle::emulator {

/// Stands for each of the driver's opaque pointers. None is used twice, so a
/// stale one is always refused.
using Handle = uintptr_t;

Handle makeHandle();

template <typename T>
class HandleTable {
public:
  Handle add(T value) {
    return entries.emplace(makeHandle(), std::move(value)).first->first;
  }
  T &get(Handle handle, Status status = Status::InvalidHandle) {
    auto entry = entries.find(handle);
    require(entry != entries.end(), status);
    return entry->second;
  }
  void remove(Handle handle, Status status = Status::InvalidHandle) {
    require(entries.erase(handle), status);
  }

  std::map<Handle, T> entries;
};

struct Function {
  std::shared_ptr<Module> module;
  const Kernel *kernel;
  int64_t maxDynamicSharedBytes;
};

struct Graph {
  struct Node {
    Handle function;
    std::shared_ptr<const Launch> launch;
    std::vector<Handle> dependencies;
  };
  HandleTable<Node> nodes;
};

struct ExecutableGraph {
  Handle source;
  Graph graph;
  std::vector<Handle> order;
  Marker lastLaunch;
};

/// A device's primary context.
struct Context {
  /// Takes the handles of the default streams too.
  std::shared_ptr<Stream> getStream(Handle handle);
  /// The stream, once it waits for what its next work implicitly follows.
  Stream &prepareStream(Handle handle);
  /// Queues work that a trap cancels, or that may trap.
  void enqueue(Stream &stream, std::function<void()> work);
  /// These wait, and fail if anything has trapped.
  void synchronize(const Marker &marker);
  void synchronize();
  void drain();

  int device = 0;
  int references = 0;
  /// Every call fails with this after a trap.
  Status stickyError = Status::Success;

  std::shared_ptr<Stream> legacyStream = std::make_shared<Stream>(false);
  std::map<std::thread::id, std::shared_ptr<Stream>> perThreadStreams;
  HandleTable<std::shared_ptr<Stream>> streams;
  /// All but the legacy stream. One that is destroyed still does its work.
  std::vector<std::shared_ptr<Stream>> allStreams;
  HandleTable<Marker> events;
  HandleTable<std::shared_ptr<Module>> modules;
  HandleTable<Function> functions;
  HandleTable<ExecutableGraph> executables;

  struct Block {
    uint64_t size;
    bool isStreamOrdered;
  };
  /// What has been allocated and not freed, in the order of the calls.
  std::map<uint64_t, Block> blocks;
  uint64_t allocatedBytes = 0;

  struct Pinned {
    uint64_t size;
    std::vector<std::byte> storage;
  };
  std::map<const std::byte *, Pinned> pinned;
};

struct Counters {
  int64_t launches = 0, graphLaunches = 0, graphInstantiations = 0;
  int64_t nodeUpdates = 0, synchronizations = 0, laneInstructions = 0;
  int64_t bytesToDevice = 0, bytesToHost = 0, bytesWithinDevice = 0;
  int64_t liveBytes = 0, peakBytes = 0;
};

struct Driver {
  static Driver &get();

  /// These follow the environment as it changes, for the sake of tests.
  static int getChip();
  static int getDeviceCount();
  static uint64_t getCapacity();
  static int64_t getMaxSharedBytes();

  Context &getPrimaryContext(int device);
  /// Fails if the thread has none, or if it has trapped.
  Context &getCurrentContext();

  std::mutex mutex;
  bool isInitialized = false;
  DeviceMemory memory;
  Executor executor;
  std::map<int, Context> contexts;
  HandleTable<Graph> graphs;
  Counters counters;
  std::string lastTrap;
};

inline constexpr int64_t kDefaultMaxSharedBytes = 48 << 10;

/// Has no destructor, so a library may still call the driver as it is unloaded.
struct ContextStack {
  static ContextStack &get();
  Context *getTop() const { return size ? entries[size - 1] : nullptr; }

  std::array<Context *, 256> entries;
  size_t size;
};

/// Runs the body of a call under the lock, and turns a failure into a status.
Status call(const std::function<void(Driver &)> &body);
Status callInContext(const std::function<void(Driver &, Context &)> &body);

template <typename T>
T &dereference(T *pointer) {
  require(pointer);
  return *pointer;
}

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_DRIVER_H
