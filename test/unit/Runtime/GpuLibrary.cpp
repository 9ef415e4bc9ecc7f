//===- GpuLibrary.cpp - A hand-written model.so for a GPU -----------------===//
//
// test/python/runtime/cuda/gpu_library.py runs it on the emulator. It
// edits the bytes of the built file to get other targets.
//
//===----------------------------------------------------------------------===//

#include "ingle/Runtime/ABI.h"

#include <initializer_list>

using namespace ingle::abi;

static constexpr char kDescription[] = R"({
"target": "cuda:sm_80" , "host": "x86-64" , "fingerprint": "f00d",
"state": [{"name": "total", "dtype": "float32", "shape": [64]}],
"functions": [
{"name": "forward", "role": "method", "workspace_bytes": 256,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [64]}],
 "weights": [{"name": "a", "dtype": "float32", "shape": [64, 12288]},
             {"name": "b", "dtype": "float32", "shape": [64, 12288]},
             {"name": "c", "dtype": "float32", "shape": [64, 12288]},
             {"name": "d", "dtype": "float32", "shape": [64, 12288]}],
 "loans": [{"weight": 0, "until": 0}, {"weight": 1, "until": 1},
           {"weight": 2, "until": 2}, {"weight": 3, "until": 3}],
 "steps": [{"layer": "sum", "kind": "map", "shape": "64", "kernel": "add"}],
 "outputs": [{"name": "y", "dtype": "float32", "shape": [64]}]},
{"name": "start", "role": "initializer", "workspace_bytes": 0, "inputs": [],
 "weights": [{"name": "half", "dtype": "float32", "shape": [64]}],
 "outputs": []},
{"name": "accumulate", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [64]},
            {"name": "failure", "dtype": "int64", "shape": []}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [64]}]},
{"name": "triple", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [-1]}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [-1]}]},
{"name": "double", "role": "method", "workspace_bytes": 256,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [8, 8]}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [8, 8], "writes_back": 0},
             {"name": "y", "dtype": "float32", "shape": [8, 8]}]},
{"name": "negate", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [-1]}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [-1]}]},
{"name": "echo", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "", "dtype": "bool", "shape": [-1]},
            {"name": "", "dtype": "int16", "shape": [-1, -1, -1, -1, -1, -1, -1]}],
 "weights": [],
 "outputs": [{"name": "", "dtype": "uint8", "shape": [-1]},
             {"name": "", "dtype": "int16", "shape": [-1, -1, -1, -1, -1, -1, -1]}]},
{"name": "repeat", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "x", "dtype": "float32", "shape": [1]},
            {"name": "count", "dtype": "int64", "shape": []}], "weights": [],
 "outputs": [{"name": "", "dtype": "float32", "shape": [1]}]},
{"name": "misbehave", "role": "method", "workspace_bytes": 0,
 "inputs": [{"name": "how", "dtype": "int64", "shape": []}], "weights": [],
 "outputs": []}
]})";

/// to[i] = a[i] + b[i * step]
static constexpr char kAddPtx[] = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry add(.param .u64 to, .param .u64 a, .param .u64 b,
                    .param .u64 step, .param .u64 count) {
  .reg .pred %p;
  .reg .b32 %r<3>;
  .reg .b64 %rd<4>;
  .reg .f32 %f<2>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.s32 %r0, %r0, %r1, %r2;
  cvt.u64.u32 %rd0, %r0;
  ld.param.u64 %rd1, [count];
  setp.ge.u64 %p, %rd0, %rd1;
  @%p bra END;
  shl.b64 %rd0, %rd0, 2;
  ld.param.u64 %rd1, [a];
  add.s64 %rd1, %rd1, %rd0;
  ld.global.f32 %f0, [%rd1];
  ld.param.u64 %rd2, [b];
  ld.param.u64 %rd3, [step];
  mad.lo.s64 %rd2, %rd0, %rd3, %rd2;
  ld.global.f32 %f1, [%rd2];
  add.rn.f32 %f0, %f0, %f1;
  ld.param.u64 %rd1, [to];
  add.s64 %rd1, %rd1, %rd0;
  st.global.f32 [%rd1], %f0;
END:
  ret;
})";

/// Copies a byte for each block.
static constexpr char kCopyPtx[] = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from) {
  .reg .b32 %r<2>;
  .reg .b64 %rd<2>;
  mov.u32 %r0, %ctaid.x;
  cvt.u64.u32 %rd0, %r0;
  ld.param.u64 %rd1, [from];
  add.s64 %rd1, %rd1, %rd0;
  ld.global.u8 %r1, [%rd1];
  ld.param.u64 %rd1, [to];
  add.s64 %rd1, %rd1, %rd0;
  st.global.u8 [%rd1], %r1;
  ret;
})";

static constexpr int64_t kThreads = 32, kLength = 64, kRowLength = 12288;

/// The second asks for shared memory that only some chips have.
static constexpr Kernel kKernels[] = {{kAddPtx, "add", kThreads, 0},
                                      {kCopyPtx, "copy", 1, 100 << 10}};

static int64_t toWord(const void *pointer) {
  return reinterpret_cast<intptr_t>(pointer);
}

static void add(Instance *instance, void *to, const void *a, const void *b,
                int64_t count = kLength, int64_t step = 1) {
  int64_t words[] = {toWord(to), toWord(a), toWord(b), step, count};
  instance->launch(instance, 0, (count + kThreads - 1) / kThreads, words, 5);
}

static void copy(Instance *instance, void *to, const void *from,
                 int64_t bytes) {
  int64_t words[] = {toWord(to), toWord(from)};
  instance->launch(instance, 1, bytes, words, 2);
}

static int32_t fail(Instance *instance, const char *message) {
  instance->fail(instance, message, "", nullptr, 0);
  return 1;
}

/// Adds the last column of each weight.
static int32_t forward(Instance *instance, const Buffer *inputs, Source *source,
                       Sink *sink) {
  void *y = sink->reserve(sink, 0, &kLength);
  const void *sum = inputs[0].data;
  for (int index = 0; index < 4; ++index) {
    const auto *weight = static_cast<const float *>(source->get(source, index));
    if (!y || !weight)
      return 1;
    void *to = index < 3 ? instance->workspace : y;
    instance->beginStep(instance, 0, kLength, 12 * kLength);
    add(instance, to, sum, weight + kRowLength - 1, kLength, kRowLength);
    instance->endStep(instance);
    source->release(source, index);
    sum = to;
  }
  return sink->deliver(sink, 0);
}

static int32_t start(Instance *instance, const Buffer *, Source *source,
                     Sink *) {
  const void *half = source->get(source, 0);
  if (!half)
    return 1;
  instance->stateWritten = 1;
  add(instance, instance->state[0].data, half, half);
  source->release(source, 0);
  return 0;
}

/// Adds x to the state, and returns twice that.
static int32_t accumulate(Instance *instance, const Buffer *inputs, Source *,
                          Sink *sink) {
  int64_t failure = 0;
  void *y = sink->reserve(sink, 0, &kLength);
  if (!y || instance->download(instance, &failure, inputs[1].data, 8))
    return 1;
  if (failure == 1)
    return fail(instance, "too early");
  void *total = instance->state[0].data;
  instance->stateWritten = 1;
  add(instance, total, total, inputs[0].data);
  add(instance, y, total, total);
  return failure == 2 ? fail(instance, "too late") : sink->deliver(sink, 0);
}

/// Goes by way of a dynamic buffer.
static int32_t triple(Instance *instance, const Buffer *inputs, Source *,
                      Sink *sink) {
  auto [x, shape] = inputs[0];
  void *twice = instance->allocate(instance, 0, shape, 1, 4);
  void *y = sink->reserve(sink, 0, shape);
  if (!twice || !y)
    return 1;
  add(instance, twice, x, x, *shape);
  add(instance, y, twice, x, *shape);
  return sink->deliver(sink, 0);
}

/// Doubles x in place and returns twice that, unless one of three is negative.
static int32_t doubleInPlace(Instance *instance, const Buffer *inputs, Source *,
                             Sink *sink) {
  auto [x, shape] = inputs[0];
  auto *twice = static_cast<float *>(instance->workspace);
  void *newX = sink->reserve(sink, 0, shape),
       *y = sink->reserve(sink, 1, shape);
  if (!newX || !y)
    return 1;
  add(instance, twice, x, x);
  add(instance, newX, x, x);
  add(instance, y, twice, twice);
  if (sink->deliver(sink, 1) || sink->deliver(sink, 0))
    return 1;
  for (int index : {0, 20, 63}) {
    float value = 0;
    if (instance->download(instance, &value, twice + index, 4))
      return 1;
    if (value < 0)
      return fail(instance, "an element is negative");
  }
  return 0;
}

/// As for a task that falls back to the CPU.
static int32_t negate(Instance *instance, const Buffer *inputs, Source *,
                      Sink *sink) {
  auto [x, shape] = inputs[0];
  void *host = instance->allocateOnHost(instance, 0, shape, 1, 4);
  void *y = sink->reserve(sink, 0, shape);
  if (!host || !y || instance->download(instance, host, x, 4 * *shape))
    return 1;
  auto work = [](void *values, int64_t item, void *) {
    static_cast<float *>(values)[item] *= -1;
  };
  instance->parallelFor(instance, work, host, *shape);
  return instance->upload(instance, y, host, 4 * *shape) ||
         sink->deliver(sink, 0);
}

/// Gives back the bytes that it was handed.
static int32_t echo(Instance *instance, const Buffer *inputs, Source *,
                    Sink *sink) {
  int64_t sizes[] = {inputs[0].shape[0], 2};
  for (int axis = 0; axis < 7; ++axis)
    sizes[1] *= inputs[1].shape[axis];
  for (int index = 0; index < 2; ++index) {
    if (!inputs[index].data || toWord(inputs[index].data) % kDeviceAlignment)
      return fail(instance, "an input is not aligned");
    void *to = sink->reserve(sink, index, inputs[index].shape);
    if (!to)
      return 1;
    copy(instance, to, inputs[index].data, sizes[index]);
    if (sink->deliver(sink, index))
      return 1;
  }
  return 0;
}

/// x * (count + 1), with a launch for each term.
static int32_t repeat(Instance *instance, const Buffer *inputs, Source *,
                      Sink *sink) {
  auto [x, shape] = inputs[0];
  int64_t count = 0;
  void *y = sink->reserve(sink, 0, shape);
  if (!y || instance->download(instance, &count, inputs[1].data, 8))
    return 1;
  for (int64_t index = 0; index < count; ++index)
    add(instance, y, index ? y : x, x, 1);
  return sink->deliver(sink, 0);
}

static int32_t misbehave(Instance *instance, const Buffer *inputs, Source *,
                         Sink *) {
  int64_t how = 0;
  if (instance->download(instance, &how, inputs[0].data, 8))
    return 1;
  if (how == 0)
    instance->launch(instance, 2, 1, nullptr, 0);
  else
    copy(instance, nullptr, nullptr, how);
  return 0;
}

static constexpr EntryPoint kEntryPoints[] = {
    forward, start, accumulate, triple,   doubleInPlace,
    negate,  echo,  repeat,     misbehave};

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const Library ingle_library = {kVersion, kDescription, kEntryPoints,
                                          kKernels, 2};
