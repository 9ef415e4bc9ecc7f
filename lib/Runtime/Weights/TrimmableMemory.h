//===- TrimmableMemory.h - Memory that competes with weights ----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_TRIMMABLEMEMORY_H
#define INGLE_LIB_RUNTIME_WEIGHTS_TRIMMABLEMEMORY_H

#include <cstddef>

namespace ingle::runtime {

/// Memory that is kept only for speed while no call uses it, and so can be
/// given up for weights.
class TrimmableMemory {
public:
  /// The bytes that count against a budget.
  virtual size_t size() const = 0;
  /// Gives up what the present call is not using. Returns false if there is
  /// nothing to give.
  virtual bool trim() = 0;

protected:
  ~TrimmableMemory() = default;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_TRIMMABLEMEMORY_H
