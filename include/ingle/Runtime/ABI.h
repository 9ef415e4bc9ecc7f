//===- ABI.h - What a compiled library and the runtime agree on -*- C++ -*-===//
//
// A library exports one symbol, an abi::Library. It imports nothing but libc
// and libm: all else reaches it through the arguments of an entry point. Saved
// models depend on these layouts, so a field may be appended but never moved.
// docs/formats.md describes the JSON that goes with them.
//
// In a library for a GPU, `prepare` is CPU code as in any other. The other
// entry points run on the CPU too, but each buffer that they are given lies on
// the device, and has kDeviceAlignment: inputs, weights, state, results, the
// workspace and what `allocate` returns. Shapes stay on the host.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_ABI_H
#define INGLE_RUNTIME_ABI_H

#include <cstdint>

namespace ingle::abi {

inline constexpr uint32_t kVersion = 1;
inline constexpr const char *kLibrarySymbol = "ingle_library";

/// The workspace has this alignment. Other buffers need only their element's,
/// but are read faster with it.
inline constexpr int64_t kAlignment = 64;

/// That of the widest load of a GPU.
inline constexpr int64_t kDeviceAlignment = 16;

/// In a description: an extent of an input or an output, or a number of rows,
/// that each call decides.
inline constexpr int64_t kDynamicExtent = -1;

/// For the FLOPs or the bytes of a step.
inline constexpr int64_t kUnknownWork = -1;

/// A dense row-major tensor. A bool takes one byte, and is 0 or 1.
struct Buffer {
  void *data;
  const int64_t *shape;
};

/// What a work item may use of the stack, and of its thread's scratch memory.
inline constexpr int64_t kStackBytes = 128 << 10;
inline constexpr int64_t kScratchBytes = 1 << 20;

/// One item of a kernel's work. Items may run in any order, and at once.
/// `scratch` is the item's own until it returns, and has the workspace's
/// alignment.
using WorkItem = void (*)(void *context, int64_t item, void *scratch);

/// What one call has to itself.
struct Instance {
  void *workspace;
  /// The state tensors, in the order of the description. Each has the
  /// workspace's alignment, and overlaps no other buffer.
  Buffer *state;
  /// Runs items 0 to `count` - 1 and waits for them. With a `count` of 0 it
  /// is a poll, which a work item may make too. To end an interrupted call,
  /// this and `beginStep` may leave by longjmp.
  void (*parallelFor)(Instance *self, WorkItem work, void *context,
                      int64_t count);
  /// Records why the call is about to fail. Each "{}" in `message` stands for
  /// the next of `values`. `place` is plain text, and may be empty.
  void (*fail)(Instance *self, const char *message, const char *place,
               const int64_t *values, int64_t count);
  /// Starts at 0. The code sets it to 1 just before its first write to state,
  /// so a call that fails with it still 0 has left the state as it was.
  int32_t stateWritten;
  /// Returns memory for a tensor whose shape is known only now, or null after
  /// recording why not. It has room for one element at least, and lasts until
  /// the call returns or asks for the same dynamic `buffer` again. Those count
  /// from 0, and have the workspace's alignment. A work item must not call it.
  void *(*allocate)(Instance *self, int64_t buffer, const int64_t *shape,
                    int64_t rank, int64_t elementBytes);
  /// These come before and after a kernel, so that a profile can time it.
  /// `step` is its index in the function's description. Steps do not nest.
  void (*beginStep)(Instance *self, int64_t step, int64_t flops, int64_t bytes);
  void (*endStep)(Instance *self);

  // Only code for a GPU calls the rest. The device does its work in the order
  // of these calls, at any time before the entry point's caller goes on.

  /// Queues one of the library's kernels, with a word for each parameter.
  /// `blocks` may be 0. A failure shows in the next copy, or after the call.
  void (*launch)(Instance *self, int64_t kernel, int64_t blocks,
                 const int64_t *words, int64_t count);
  /// These return 0 once the host's memory may be used again, or 1 after
  /// recording why not. `bytes` may be 0.
  int32_t (*download)(Instance *self, void *host, const void *device,
                      int64_t bytes);
  int32_t (*upload)(Instance *self, void *device, const void *host,
                    int64_t bytes);
  /// As `allocate`, but on the host, and with dynamic buffers of its own.
  void *(*allocateOnHost)(Instance *self, int64_t buffer, const int64_t *shape,
                          int64_t rank, int64_t elementBytes);
};

/// Hands out a function's weights, by their index in its description.
struct Source {
  /// Returns read-only data that stays valid until `release`, or null after
  /// recording why not. A call that fails may leave weights unreleased.
  const void *(*get)(Source *self, int64_t index);
  /// Ends the weight's latest live range. It may have several at once.
  void (*release)(Source *self, int64_t index);
  /// As `get`, for code that reads only these places along the first axis.
  const void *(*getRows)(Source *self, int64_t index, const int64_t *rows,
                         int64_t count);
};

/// Takes a function's results, by their index in its description.
struct Sink {
  /// Returns memory for a result of this shape, or null after recording why
  /// not. An empty result gets a pointer too.
  void *(*reserve)(Sink *self, int64_t index, const int64_t *shape);
  /// Says that a reserved result is complete, and returns 0 or, after recording
  /// why, 1. A method may read the memory until it returns; `prepare` does not
  /// touch it again.
  int32_t (*deliver)(Sink *self, int64_t index);
};

/// Returns 0, or 1 once a callback has recorded a failure. The caller has
/// checked the inputs against the description. Of an extent that the call
/// decides, it knows only that it is not negative.
using EntryPoint = int32_t (*)(Instance *instance, const Buffer *inputs,
                               Source *source, Sink *sink);

/// A function that a GPU runs. Its grid and its blocks have one dimension.
struct Kernel {
  /// A module, ended by a null byte, and the name of its only entry.
  const char *ptx;
  const char *name;
  int64_t threads;
  /// The dynamic shared memory of a block.
  int64_t sharedBytes;
};

struct Library {
  uint32_t version;
  /// JSON, ended by a null byte.
  const char *description;
  /// One for each of the description's functions, in its order.
  const EntryPoint *entryPoints;
  /// These exist only if the description's target is a GPU.
  const Kernel *kernels = nullptr;
  int64_t kernelCount = 0;
};

/// The one symbol of a static library.
struct Linked {
  const Library *library;
  /// That of the model.so with the same code, which the weights name.
  const char *digest;
  /// That of the header that was written with it.
  uint64_t signature;
};

} // namespace ingle::abi

#endif // INGLE_RUNTIME_ABI_H
