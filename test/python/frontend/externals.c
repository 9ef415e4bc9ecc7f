// The functions of test_external.py.

#include <ingle-c/External.h>
#include <string.h>

static int64_t getBytes(const IngleBuffer *buffer) {
  static const int64_t kElementBytes[] = {0, 1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return buffer->count * kElementBytes[buffer->dtype];
}

/// Gives back each argument that is not None, and then what it saw of them all.
int testEcho(const IngleCall *call) {
  const IngleBuffer *result = call->results;
  int64_t *seen = call->results[call->numResults - 1].data;
  for (int64_t i = 0; i < call->numArguments; ++i) {
    const IngleBuffer *argument = &call->arguments[i];
    *seen++ = argument->dtype;
    *seen++ = argument->count;
    if (argument->dtype == INGLE_NONE)
      continue;
    if (result->dtype != argument->dtype || result->ndim != argument->ndim ||
        memcmp(result->shape, argument->shape, sizeof *seen * result->ndim) !=
            0)
      return 1;
    memcpy(result++->data, argument->data, getBytes(argument));
  }
  return 0;
}

/// Each row, `times` times, and the sum of each row. Refuses a sum over 1,000.
int testRepeat(const IngleCall *call) {
  const IngleBuffer *x = &call->arguments[0], *repeated = &call->results[0];
  int64_t times = *(const int64_t *)call->arguments[1].data;
  if (x->dtype != INGLE_FLOAT32 || repeated->count != x->count * times)
    return 1;
  const float *in = x->data;
  float *out = repeated->data, *sums = call->results[1].data;
  int64_t width = x->shape[1];
  for (int64_t row = 0; row < repeated->shape[0]; ++row)
    memcpy(out + row * width, in + row / times * width, sizeof *in * width);
  for (int64_t row = 0; row < x->shape[0]; ++row) {
    sums[row] = 0;
    for (int64_t column = 0; column < width; ++column)
      sums[row] += in[row * width + column];
    if (sums[row] > 1000)
      return -7;
  }
  return 0;
}

/// How often it has been called. Its name is also a method's.
int forward(const IngleCall *call) {
  static int64_t count;
  *(int64_t *)call->results[0].data = ++count;
  return 0;
}
