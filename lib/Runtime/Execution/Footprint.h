//===- Footprint.h - Whether tensors share memory ---------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_FOOTPRINT_H
#define INGLE_LIB_RUNTIME_EXECUTION_FOOTPRINT_H

#include "ingle/Runtime/Formats/Tensor.h"

namespace ingle::runtime {

/// The bytes that a tensor's elements take up. It is exact, so two columns of
/// one matrix do not overlap.
class Footprint {
public:
  explicit Footprint(const DLTensor &tensor);

  bool overlapsItself() const;
  bool overlaps(const Footprint &other) const;

private:
  /// The sorted addresses of stretches of `runBytes` each.
  std::vector<uintptr_t> runs;
  size_t runBytes;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_FOOTPRINT_H
