//===- OriginalTensor.h - Reading one original weight -----------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_ORIGINALTENSOR_H
#define INGLE_LIB_RUNTIME_WEIGHTS_ORIGINALTENSOR_H

#include "Formats/Checkpoint.h"
#include "ingle/Runtime/Weights/OriginalWeights.h"

namespace ingle::runtime {

/// One weight, in memory or in a file, that is known to fit.
class OriginalTensor {
public:
  OriginalTensor(const TensorInfo &wanted, WeightData data);
  OriginalTensor(const TensorInfo &wanted, FileTensor stored);

  /// Gives the elements in order: dense, aligned, and of the wanted type. A
  /// file is read a few megabytes at a time.
  using Visit =
      std::function<void(size_t offset, std::span<const std::byte> piece)>;
  void forEachPiece(const Visit &visit) const;
  /// The same all at once. They last as long as this and `staging` do.
  const void *getData(Memory &staging) const;
  /// The same in memory of their own.
  Memory copy() const;

private:
  const TensorInfo *wanted;
  WeightData data;
  std::optional<FileTensor> stored;
};

/// Both must have the same shape.
bool haveSameElements(FileTensor first, FileTensor second);
/// Both must be as `info` describes.
bool haveSameElements(const TensorInfo &info, const WeightData &first,
                      const WeightData &second);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_ORIGINALTENSOR_H
