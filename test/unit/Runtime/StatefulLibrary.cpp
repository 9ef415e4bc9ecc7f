//===- StatefulLibrary.cpp - A hand-written model.so with state -----------===//

#include "ingle/Runtime/ABI.h"

#include <algorithm>
#include <unistd.h>

using namespace ingle::abi;

static constexpr char kDescription[4096] = R"({
"target": "x86-64", "fingerprint": "f00d",
"state": [{"name": "used", "dtype": "bool", "shape": [1]},
          {"name": "cell.sum", "dtype": "float32", "shape": [3]},
          {"name": "count", "dtype": "int64", "shape": []}],
"functions": [
{"name": "forward", "role": "method", "workspace_bytes": 12,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [3]}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [3]}]},
{"name": "reset", "role": "method", "workspace_bytes": 0,
 "inputs": [], "weights": [], "outputs": [],
 "metadata": "{\"version\": 1, \"parameters\": [], \"result\": {\"none\": null}, \"state\": {\"scalars\": [\"count\", \"other\"], \"tied\": [[\"twin.sum\", \"cell.sum\"], [\"a\", \"b\"]]}}"},
{"name": "accumulate", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "term", "dtype": "float32", "shape": [2, 3]},
            {"name": "total", "dtype": "float32", "shape": [2, 3]}],
 "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [2, 3], "writes_back": 1},
             {"name": "old", "dtype": "float32", "shape": [2, 3]}]},
{"name": "state", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "socket", "dtype": "int32", "shape": []}], "weights": [],
 "outputs": []},
{"name": "initialize", "role": "initializer", "workspace_bytes": 0,
 "inputs": [], "outputs": [],
 "weights": [{"name": "first", "dtype": "float32", "shape": [3]}]},
{"name": "prepare", "role": "prepare", "workspace_bytes": 0, "inputs": [],
 "weights": [{"name": "scale", "dtype": "float32", "shape": [3]}],
 "outputs": [{"name": "first", "dtype": "float32", "shape": [3]}]}
]})";

static constexpr int64_t kVector[] = {3};

namespace {

struct State {
  explicit State(Instance *instance)
      : used(*static_cast<bool *>(instance->state[0].data)),
        sum(static_cast<float *>(instance->state[1].data)),
        count(*static_cast<int64_t *>(instance->state[2].data)) {
    instance->stateWritten = 1;
  }

  bool &used;
  float *sum;
  int64_t &count;
};

} // namespace

static int32_t fail(Instance *instance, const char *message) {
  instance->fail(instance, message, "", nullptr, 0);
  return 1;
}

/// Adds x to the sum, and returns that. A negative x[0] fails before the first
/// write, and a negative x[1] after it.
static int32_t forward(Instance *instance, const Buffer *inputs, Source *,
                       Sink *sink) {
  const auto *x = static_cast<const float *>(inputs[0].data);
  void *y = sink->reserve(sink, 0, kVector);
  if (!y || x[0] < 0)
    return fail(instance, "too early");
  State state(instance);
  state.used = true;
  ++state.count;
  if (x[1] < 0)
    return fail(instance, "too late");

  std::copy_n(x, 3, static_cast<float *>(instance->workspace));
  auto add = [](void *context, int64_t i, void *) {
    auto *instance = static_cast<Instance *>(context);
    static_cast<float *>(instance->state[1].data)[i] +=
        static_cast<float *>(instance->workspace)[i];
  };
  instance->parallelFor(instance, add, instance, 3);
  std::copy_n(state.sum, 3, static_cast<float *>(y));
  return sink->deliver(sink, 0);
}

/// The module's own idea of a reset, which clears only the count.
static int32_t reset(Instance *instance, const Buffer *, Source *, Sink *) {
  State(instance).count = 0;
  return 0;
}

/// total += term, and returns the old total. A negative term[0] fails at the
/// very end.
static int32_t accumulate(Instance *instance, const Buffer *inputs, Source *,
                          Sink *sink) {
  const auto *term = static_cast<const float *>(inputs[0].data);
  const auto *total = static_cast<const float *>(inputs[1].data);
  auto *sum = static_cast<float *>(sink->reserve(sink, 0, inputs[1].shape));
  auto *old = static_cast<float *>(sink->reserve(sink, 1, inputs[1].shape));
  if (!sum || !old)
    return 1;
  for (int i = 0; i < 6; ++i) {
    sum[i] = total[i] + term[i];
    old[i] = total[i];
  }
  if (sink->deliver(sink, 0) || sink->deliver(sink, 1))
    return 1;
  return term[0] < 0 ? fail(instance, "negative") : 0;
}

/// Counts a call, sends a byte to a socket, and waits for one to come back.
static int32_t stall(Instance *instance, const Buffer *inputs, Source *,
                     Sink *) {
  ++State(instance).count;
  int socket = *static_cast<const int32_t *>(inputs[0].data);
  char byte = 0;
  return write(socket, &byte, 1) != 1 || read(socket, &byte, 1) != 1;
}

static int32_t initialize(Instance *instance, const Buffer *, Source *source,
                          Sink *) {
  const auto *first = static_cast<const float *>(source->get(source, 0));
  if (!first)
    return 1;
  State state(instance);
  state.used = false;
  std::copy_n(first, 3, state.sum);
  state.count = 0;
  source->release(source, 0);
  return 0;
}

static int32_t prepare(Instance *, const Buffer *, Source *source, Sink *sink) {
  const auto *from = static_cast<const float *>(source->get(source, 0));
  auto *to = static_cast<float *>(sink->reserve(sink, 0, kVector));
  if (!from || !to)
    return 1;
  std::copy_n(from, 3, to);
  source->release(source, 0);
  return sink->deliver(sink, 0);
}

static constexpr EntryPoint kEntryPoints[] = {forward, reset,      accumulate,
                                              stall,   initialize, prepare};

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const Library ingle_library = {kVersion, kDescription, kEntryPoints};
