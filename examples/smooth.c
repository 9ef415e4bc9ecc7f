// The custom op of docs/external-ops.md: a moving average along the last axis.

#include <ingle-c/External.h>

int mySmooth(const IngleCall *call) {
  const IngleBuffer *x = &call->arguments[0];
  if (x->dtype != INGLE_FLOAT32 || x->ndim == 0)
    return 1;
  const float *in = x->data;
  const double *decay = call->arguments[1].data;
  float *out = call->results[0].data;
  int64_t length = x->shape[x->ndim - 1];
  for (int64_t i = 0; i < x->count; ++i) {
    double past = i % length == 0 ? 0 : out[i - 1];
    out[i] = (float)(*decay * past + (1 - *decay) * in[i]);
  }
  return 0;
}
