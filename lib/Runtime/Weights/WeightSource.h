//===- WeightSource.h - Where a call gets its weights -----------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTSOURCE_H
#define INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTSOURCE_H

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingle::runtime {

/// Hands out a function's weights. Getting one may throw.
class WeightSource {
public:
  virtual ~WeightSource() = default;
  virtual const void *get(size_t index) = 0;
  /// As `get`, when only these places along the first axis will be read.
  virtual const void *getRows(size_t index, std::span<const int64_t> rows) {
    return get(index);
  }
  virtual void release(size_t index) noexcept {}
  /// Says that the call's dynamic buffers take more memory than they did. It
  /// may throw.
  virtual void giveWayToBuffers() {}
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTSOURCE_H
