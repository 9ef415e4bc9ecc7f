//===- DynamicLibrary.cpp - A hand-written model.so whose sizes vary ------===//

#include "ingle/Runtime/ABI.h"

#include <algorithm>

using namespace ingle::abi;

static constexpr char kDescription[4096] = R"({
"target": "x86-64", "fingerprint": "f00d", "functions": [
{"name": "forward", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "rows", "dtype": "int64", "shape": [-1, 1]},
            {"name": "buffer", "dtype": "int64", "shape": []}],
 "weights": [{"name": "bias", "dtype": "float32", "shape": [2, 3]}],
 "loans": [{"weight": 0, "until": 0, "rows": -1}],
 "outputs": [{"name": "", "dtype": "float32", "shape": [-1, 3]},
             {"name": "address", "dtype": "int64", "shape": []}]},
{"name": "fill", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [-1]},
            {"name": "count", "dtype": "int64", "shape": []}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [-1], "writes_back": 0}]}
]})";

/// Looks up rows of `bias` by way of a dynamic buffer, and tells where that
/// was.
static int32_t forward(Instance *instance, const Buffer *inputs, Source *source,
                       Sink *sink) {
  const auto *rows = static_cast<const int64_t *>(inputs[0].data);
  int64_t buffer = *static_cast<const int64_t *>(inputs[1].data);
  int64_t count = inputs[0].shape[0];
  int64_t shape[] = {count, 3};
  auto *found = static_cast<float *>(
      instance->allocate(instance, buffer, shape, 2, sizeof(float)));
  if (!found)
    return 1;
  const auto *table =
      static_cast<const float *>(source->getRows(source, 0, rows, count));
  auto *y = static_cast<float *>(sink->reserve(sink, 0, shape));
  auto *address = static_cast<float **>(sink->reserve(sink, 1, nullptr));
  if (!table || !y || !address)
    return 1;
  for (int64_t i = 0; i < count; ++i)
    std::copy_n(table + rows[i] * 3, 3, found + i * 3);
  source->release(source, 0);
  std::copy_n(found, count * 3, y);
  *address = found;
  return sink->deliver(sink, 0) || sink->deliver(sink, 1);
}

/// Gives x the value of `count` ones.
static int32_t fill(Instance *, const Buffer *inputs, Source *, Sink *sink) {
  const auto *count = static_cast<const int64_t *>(inputs[1].data);
  auto *ones = static_cast<float *>(sink->reserve(sink, 0, count));
  if (!ones)
    return 1;
  std::fill_n(ones, *count, 1.0F);
  return sink->deliver(sink, 0);
}

static constexpr EntryPoint kEntryPoints[] = {forward, fill};

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const Library ingle_library = {kVersion, kDescription, kEntryPoints};
