//===- External.h - Write a custom op in C ------------------------*- C -*-===//
//
// How a compiled model calls the function that a custom op is bound to. There
// is nothing to link. docs/external-ops.md has an example.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_C_EXTERNAL_H
#define INGLE_C_EXTERNAL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Later releases may append dtypes.
enum IngleDType {
  /// An optional argument that is None. It has no data.
  INGLE_NONE = 0,
  /// One byte, which must be 0 or 1.
  INGLE_BOOL = 1,
  INGLE_UINT8 = 2,
  INGLE_INT8 = 3,
  INGLE_INT16 = 4,
  INGLE_INT32 = 5,
  INGLE_INT64 = 6,
  INGLE_FLOAT16 = 7,
  INGLE_BFLOAT16 = 8,
  INGLE_FLOAT32 = 9,
  INGLE_FLOAT64 = 10
};

/// A dense row-major tensor in the CPU's memory, aligned as one element is.
/// An int, a float or a bool is one of no axes, and a list of them one of one
/// axis, with the dtype INGLE_INT64, INGLE_FLOAT64 or INGLE_BOOL.
typedef struct IngleBuffer {
  void *data;
  const int64_t *shape;
  /// The number of elements, which may be 0.
  int64_t count;
  int32_t ndim;
  /// An IngleDType.
  int32_t dtype;
} IngleBuffer;

/// All that it points to lasts until the function returns. Later releases may
/// append fields.
typedef struct IngleCall {
  /// One for each argument of the op's schema, defaults included. They are
  /// read-only, and may overlap each other.
  const IngleBuffer *arguments;
  int64_t numArguments;
  /// The function must write every element. They overlap no other buffer.
  const IngleBuffer *results;
  int64_t numResults;
} IngleCall;

/// Returns 0, or another number to fail the model's call with an error that
/// shows it. It runs on the thread that called the model, so several instances
/// may be in it at once. It must not throw, or leave by longjmp.
///
/// `IngleExternalFunction name;` before a definition has the compiler check it.
typedef int IngleExternalFunction(const IngleCall *call);

#ifdef __cplusplus
}
#endif

#endif // INGLE_C_EXTERNAL_H
