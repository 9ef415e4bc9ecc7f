//===- StridedCopy.h - Between strided and dense elements -------*- C++ -*-===//
//
// The copy goes in tiles of two axes. The columns run along the axis on which
// the target's elements are nearest to each other. If the source's are nearer
// on another axis, as in a transposed matrix, the rows run along that one. Then
// both sides use whole cache lines.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_STRIDEDCOPY_H
#define INGLE_LIB_RUNTIME_FORMATS_STRIDEDCOPY_H

#include "ingle/Runtime/Formats/Tensor.h"

namespace ingle::runtime {

class StridedCopy {
public:
  /// The tensor must not be empty. Neither side needs to be aligned.
  static StridedCopy toDense(const DLTensor &tensor, std::byte *dense);
  static StridedCopy fromDense(const std::byte *dense, const DLTensor &tensor);

  int64_t countParts() const;
  /// Several threads may each copy a part at once.
  void copyPart(int64_t part) const;
  void copyAll() const;

private:
  /// The steps are in bytes.
  struct Axis {
    int64_t extent = 1, fromStep = 0, toStep = 0;
  };

  StridedCopy(const DLTensor &tensor, std::byte *dense, bool isToDense);

  template <typename Element>
  void copyTile(const std::byte *source, std::byte *target, int64_t height,
                int64_t width) const;
  int64_t countTiles() const;

  const std::byte *from;
  std::byte *to;
  size_t elementSize;
  bool isBool;
  /// The two axes of a tile, and the others.
  Axis rows, columns;
  std::vector<Axis> outer;
  int64_t tileRows, tileColumns, tilesPerPart;
  /// Whether the source is read along the rows' axis.
  bool transposes = false;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_STRIDEDCOPY_H
