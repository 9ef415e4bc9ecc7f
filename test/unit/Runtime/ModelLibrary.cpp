//===- ModelLibrary.cpp - A hand-written model.so -------------------------===//
//
// It follows ABI.h as compiled code does. Tests make other models from it by
// editing the bytes of the built file, so the description has room to grow.
//
//===----------------------------------------------------------------------===//

#include "ingle/Runtime/ABI.h"

#include <atomic>
#include <cfloat>
#include <cstring>
#include <initializer_list>
#include <unistd.h>

using namespace ingle::abi;

static constexpr char kDescription[8192] = R"({
"target": "x86-64", "fingerprint": "f00d", "functions": [
{"name": "forward", "role": "method", "workspace_bytes": 24, "metadata": "",
 "inputs": [{"name": "x", "dtype": "float32", "shape": [2, 3]}],
 "weights": [{"name": "doubled", "dtype": "float32", "shape": [3]},
             {"name": "copied", "dtype": "float32", "shape": [2, 3]}],
 "outputs": [{"name": "y", "dtype": "float32", "shape": [2, 3]}]},
{"name": "prepare", "role": "prepare", "workspace_bytes": 0, "metadata": "",
 "inputs": [],
 "weights": [{"name": "scale", "dtype": "float32", "shape": [3]},
             {"name": "bias", "dtype": "float32", "shape": [2, 3]}],
 "outputs": [{"name": "doubled", "dtype": "float32", "shape": [3]},
             {"name": "copied", "dtype": "float32", "shape": [2, 3]},
             {"name": "nothing", "dtype": "int8", "shape": [0]}]},
{"name": "echo", "role": "method", "workspace_bytes": 0, "metadata": "",
 "inputs": [{"name": "", "dtype": "bool", "shape": [4]},
            {"name": "", "dtype": "int16", "shape": [2, 3]},
            {"name": "", "dtype": "float64", "shape": [2, 1, 2]},
            {"name": "", "dtype": "float32", "shape": [2, 0]}],
 "weights": [],
 "outputs": [{"name": "", "dtype": "bool", "shape": [4]},
             {"name": "", "dtype": "bfloat16", "shape": [2, 3]},
             {"name": "", "dtype": "float64", "shape": [2, 1, 2]},
             {"name": "", "dtype": "float32", "shape": [2, 0]}]},
{"name": "misbehave", "role": "method", "workspace_bytes": 0, "metadata": "",
 "inputs": [{"name": "how", "dtype": "int64", "shape": []}], "weights": [],
 "outputs": [{"name": "", "dtype": "int8", "shape": [1]}]},
{"name": "survey", "role": "method", "workspace_bytes": 0, "metadata": "",
 "inputs": [{"name": "wait", "dtype": "bool", "shape": []}], "weights": [],
 "outputs": [{"name": "threads", "dtype": "int32", "shape": [64]},
             {"name": "denormals", "dtype": "float32", "shape": [64]}]}
]})";

static constexpr int64_t kMatrix[] = {2, 3};

template <typename Body>
static void parallelFor(Instance *instance, int64_t count, Body body) {
  auto work = [](void *self, int64_t item, void *) {
    (*static_cast<Body *>(self))(item);
  };
  instance->parallelFor(instance, work, &body, count);
}

/// x * doubled + copied, by way of the workspace.
static int32_t forward(Instance *instance, const Buffer *inputs, Source *source,
                       Sink *sink) {
  const auto *x = static_cast<const float *>(inputs[0].data);
  const auto *scale = static_cast<const float *>(source->get(source, 0));
  const auto *bias = static_cast<const float *>(source->get(source, 1));
  auto *y = static_cast<float *>(sink->reserve(sink, 0, kMatrix));
  if (!scale || !bias || !y)
    return 1;
  auto *product = static_cast<float *>(instance->workspace);
  parallelFor(instance, 6, [&](int i) { product[i] = x[i] * scale[i % 3]; });
  parallelFor(instance, 6, [&](int i) { y[i] = product[i] + bias[i]; });
  source->release(source, 0);
  source->release(source, 1);
  return sink->deliver(sink, 0);
}

static int32_t prepare(Instance *instance, const Buffer *, Source *source,
                       Sink *sink) {
  static constexpr int64_t shapes[][2] = {{3}, {2, 3}, {0}};
  // Out of order, which the ABI allows.
  for (int index : {1, 0}) {
    const auto *from = static_cast<const float *>(source->get(source, index));
    auto *to = static_cast<float *>(sink->reserve(sink, index, shapes[index]));
    if (!from || !to)
      return 1;
    parallelFor(instance, index ? 6 : 3,
                [&](int i) { to[i] = index ? from[i] : 2 * from[i]; });
    source->release(source, index);
    if (sink->deliver(sink, index))
      return 1;
  }
  return !sink->reserve(sink, 2, shapes[2]) || sink->deliver(sink, 2);
}

/// Gives back the bytes that it was handed.
static int32_t echo(Instance *, const Buffer *inputs, Source *, Sink *sink) {
  static constexpr size_t sizes[] = {4, 12, 32, 0};
  for (int index = 0; index < 4; ++index) {
    void *to = sink->reserve(sink, index, inputs[index].shape);
    if (!to)
      return 1;
    std::memcpy(to, inputs[index].data, sizes[index]);
    if (sink->deliver(sink, index))
      return 1;
  }
  return 0;
}

static int32_t misbehave(Instance *instance, const Buffer *inputs,
                         Source *source, Sink *sink) {
  switch (*static_cast<const int64_t *>(inputs[0].data)) {
  case 0:
    parallelFor(instance, 100, [&](int) {
      int64_t values[] = {-7, 3};
      instance->fail(instance, "index {} is not below {}",
                     "module '{}' (model.py:4)", values, 2);
    });
    return 1;
  case 1:
    return 1;
  case 2:
    return 0;
  case 3:
    return !source->get(source, 0);
  case 4:
    return !sink->reserve(sink, 0, kMatrix);
  default:
    return sink->deliver(sink, 0);
  }
}

/// Records which thread ran each item, and whether it kept a denormal. With
/// `wait`, the first item ends only after another has.
static int32_t survey(Instance *instance, const Buffer *inputs, Source *,
                      Sink *sink) {
  constexpr int64_t count = 64;
  auto *threads = static_cast<int32_t *>(sink->reserve(sink, 0, &count));
  auto *denormals = static_cast<float *>(sink->reserve(sink, 1, &count));
  if (!threads || !denormals)
    return 1;
  bool wait = *static_cast<const bool *>(inputs[0].data);
  std::atomic<int> done = 0;
  parallelFor(instance, count, [&](int i) {
    while (wait && i == 0 && done == 0)
      usleep(100);
    volatile float smallest = FLT_MIN;
    threads[i] = gettid();
    denormals[i] = smallest / 2;
    ++done;
  });
  return sink->deliver(sink, 0) || sink->deliver(sink, 1);
}

static constexpr EntryPoint kEntryPoints[] = {forward, prepare, echo, misbehave,
                                              survey};

#ifndef ABI_VERSION
#define ABI_VERSION kVersion
#endif

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const Library ingle_library = {ABI_VERSION, kDescription,
                                          kEntryPoints};
